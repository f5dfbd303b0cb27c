package slack_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

func TestLayout(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	got := r.post(c1, chat.Message{Summary: "two\nlines & <more>", Blocks: []chat.Block{
		chat.Heading{Text: words("Title")},
		chat.Paragraph{Text: chat.Text{
			{Text: "approvers", Mention: "S1"}, {Text: " "}, {Text: "you", Mention: "U1"}, {Text: "role", Mention: "1234"},
			{Text: " see "}, {Text: "docs", URL: "https://example.com/a"}, {Text: " by "}, {Text: "noon", Time: time.Unix(1e9, 0)},
		}},
		chat.Paragraph{Text: chat.Text{{Text: "only a role", Mention: "1234"}}},
		chat.List{Items: []chat.Item{
			{Text: words("three"), Number: 3}, {Text: words("inner"), Depth: 1}, {Text: words("four"), Number: 4},
			{Text: words("nine"), Number: 9},
		}},
		chat.Quote{Text: words("quoted")},
		chat.Code{Text: "f(**kwargs)\n```", Syntax: "python"},
		chat.Note{Text: chat.Text{{Text: "omp_k3f9", Style: chat.Mono}, {Text: " in "}, {Text: "thread", Thread: new(inThread("17.000100"))}}},
	}, Buttons: []chat.Button{{Label: "Approve", Value: "a", Tone: chat.Good}, {Label: "Deny", Value: "d", Tone: chat.Bad}}})

	same(t, "text", got.Text, "Title\n@S1 @U1 see docs by noon\n3. three\n  • inner\n4. four\n9. nine\nquoted\nf(**kwargs)\n```\nomp_k3f9 in thread")
	same(t, "pings", fmt.Sprint(got.Pings), "[S1 U1]")
	same(t, "buttons", fmt.Sprint(got.Buttons), "map[Approve:a Deny:d]")
	same(t, "calls", r.sim.Calls(""), 1)
	for _, part := range []string{
		`"type":"context"`, `"bold":true`, `"timestamp":1000000000`, `"style":"danger"`, `/archives/C1/p17000100|thread`,
		`two lines \u0026amp; \u0026lt;more`,
	} {
		if !strings.Contains(got.Raw, part) {
			t.Errorf("no %s in %s", part, got.Raw)
		}
	}
}

func TestLinksAreNeverFetched(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	link := chat.Text{{Text: "docs", URL: "https://example.com/leak"}}
	message := chat.Message{Summary: "https://example.com/leak", Blocks: []chat.Block{chat.Paragraph{Text: link}, chat.Note{Text: link}}}
	posted := r.post(c1, message)
	same(t, "post", posted.Text, "docs\ndocs")
	if err := r.Edit(t.Context(), c1, core.MessageID(posted.ID), message); err != nil {
		t.Fatal(err)
	}
	same(t, "edit", r.last().Text, "docs (https://example.com/leak)\ndocs (https://example.com/leak)")
	same(t, "previews", len(r.sim.Unfurled()), 0)
}

func TestAnyStringIsShownAsItIs(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	pieces := []string{
		"@here", "@everyone", "<!channel>", "<@U2>", "<!subteam^S2>", "@U2", "<https://example.com|x>", "https://example.com",
		"*", "_", "~", "`", "```", "&amp;", "<", ">", "|", " ", "\n", "word", "é🙂",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		text := "x "
		for range 1 + random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		message := chat.Message{Summary: text, Buttons: []chat.Button{{Label: text, Value: "v"}}, Blocks: []chat.Block{
			chat.Heading{Text: words(text)}, chat.Paragraph{Text: words(text)}, chat.Quote{Text: words(text)},
			chat.Code{Text: text}, chat.Note{Text: words(text)},
			chat.Note{Text: chat.Text{{Text: text}, {Text: " "}, {Text: text, Time: time.Unix(1e9, 0)}, {Text: "you", Mention: "U1"}}},
		}}
		posted := r.post(c1, message)
		if err := r.Edit(t.Context(), c1, core.MessageID(posted.ID), message); err != nil {
			t.Fatal(err)
		}
		for _, got := range []room.Message{posted, r.last()} {
			same(t, "text", got.Text, strings.Repeat(text+"\n", 5)+text+" "+text+"@U1")
			same(t, "pings of "+text, fmt.Sprint(got.Pings), "[U1]")
		}
		upload := r.post(c1, chat.Message{Summary: text, File: &core.File{Name: "a", Data: []byte("a")}})
		same(t, "pings of an upload", len(upload.Pings), 0)
	}
	same(t, "previews", len(r.sim.Unfurled()), 0)
}

func TestTheLargestMessageThatFitsIsTaken(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	repeat := func(block chat.Block) func(int) chat.Message {
		return func(n int) (m chat.Message) {
			for range n {
				m.Blocks = append(m.Blocks, block)
			}
			return m
		}
	}
	one := func(block chat.Block) chat.Message { return chat.Message{Blocks: []chat.Block{block}} }
	for name, grow := range map[string]func(int) chat.Message{
		"code":   func(n int) chat.Message { return one(chat.Code{Text: strings.Repeat("<&", n)}) },
		"emoji":  func(n int) chat.Message { return saying(strings.Repeat("🙂", n)) },
		"note":   func(n int) chat.Message { return one(chat.Note{Text: words(strings.Repeat("a", n))}) },
		"blocks": repeat(chat.Note{Text: words("a")}),
		"links":  repeat(chat.Paragraph{Text: chat.Text{{Text: "a", URL: "https://example.com/" + strings.Repeat("a", 3500)}}}),
		"buttons": func(n int) chat.Message {
			m := saying("pick")
			for i := range n {
				m.Buttons = append(m.Buttons, chat.Button{Label: strings.Repeat("a", 99), Value: fmt.Sprint(i)})
			}
			return m
		},
	} {
		largest := 0
		for step := 1 << 13; step > 0; step /= 2 {
			if r.Fits(grow(largest + step)) {
				largest += step
			}
		}
		if largest < 2 {
			t.Errorf("%s: only %d fit", name, largest)
		}
		message := grow(largest)
		message.Summary = strings.Repeat("&", 5000)
		if err := r.Edit(t.Context(), c1, core.MessageID(r.post(c1, message).ID), message); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFailuresThatMayPass(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	card := r.post(c1, saying("card"))
	calls := map[string]func() error{
		"chat.update": func() error { return r.Edit(t.Context(), c1, core.MessageID(card.ID), saying("new")) },
		"chat.postMessage": func() error {
			_, err := r.Post(t.Context(), chat.Post{Place: c1, Key: "k", Message: saying("new")})
			return err
		},
	}
	for _, c := range []struct {
		fault   slacksim.Fault
		refused bool
	}{
		{slacksim.Fault{Kind: slacksim.RateLimit, RetryAfter: 7 * time.Second}, true},
		{slacksim.Fault{Kind: slacksim.Refusal, Code: "ratelimited"}, true},
		{slacksim.Fault{Kind: slacksim.Refusal, Code: "internal_error"}, false},
		{slacksim.Fault{Kind: slacksim.ServerError}, false},
		{slacksim.Fault{Kind: slacksim.LostReply}, false},
		{slacksim.Fault{Kind: slacksim.EmptyReply}, false},
	} {
		for method, call := range calls {
			c.fault.Method = method
			r.sim.Fail(c.fault)
			retry := wantRetry(t, call())
			same(t, fmt.Sprint(c.fault, " refused"), retry.Refused, c.refused)
			same(t, fmt.Sprint(c.fault, " wait"), retry.After, c.fault.RetryAfter)
		}
	}
}

func TestFinalFailuresNameTheFix(t *testing.T) {
	r := newRig(t, slacksim.Options{Scopes: []string{"chat:write"}})
	send := func(message chat.Message) error {
		_, err := r.Post(t.Context(), chat.Post{Place: c1, Key: "k", Message: message})
		return err
	}
	wantRefusal(t, r.Edit(t.Context(), c1, "1.000001", saying("new")), "is gone")
	wantRefusal(t, send(fileOf("a", "a")), "`files:write`")
	wantRefusal(t, send(fileOf("a", "")), "0 bytes")
	r.sim.Fail(slacksim.Fault{Method: "files.getUploadURLExternal", Kind: slacksim.Refusal, Code: "file_uploads_disabled"})
	wantRefusal(t, send(fileOf("a", "a")), "admin can allow")
	for state, want := range map[slacksim.ChannelState]string{
		slacksim.NotJoined: "`/invite @omp`", slacksim.Hidden: "`/invite @omp`", slacksim.Archived: "archived",
	} {
		r.sim.SetChannel("C1", state)
		wantRefusal(t, send(saying("hello")), want)
	}
}

func TestARetriedPostAppearsOnce(t *testing.T) {
	steps := map[string]chat.Message{
		"chat.postMessage": saying("once"), "files.getUploadURLExternal": fileOf("once", "data"),
		slacksim.UploadURL: fileOf("once", "data"), "files.completeUploadExternal": fileOf("once", "data"),
	}
	for method, message := range steps {
		for _, kind := range []slacksim.FaultKind{slacksim.LostReply, slacksim.ServerError} {
			for _, way := range []string{"top level", "thread", "restart"} {
				t.Run(fmt.Sprint(method, " ", kind, " ", way), func(t *testing.T) {
					r := newRig(t, slacksim.Options{})
					post := chat.Post{Place: c1, Key: "key", Message: message}
					if way != "top level" {
						post.Place = inThread(r.post(c1, saying("root")).ID)
					}
					r.post(post.Place, message) // The same words under another key are another post.
					r.sim.Fail(slacksim.Fault{Method: method, Kind: kind})
					started := time.Now()
					_, err := r.Post(t.Context(), post)
					wantRetry(t, err)
					for range 60 {
						r.sim.SayAsBot(t, "C1", string(post.Place.Thread), "noise")
					}
					if way == "restart" {
						r = connect(t, r.sim)
					}
					post.TriedSince = started
					id, err := r.Post(t.Context(), post)
					shown := r.sim.Screen().Messages(func(m room.Message) bool { return m.Has("once") })
					if err != nil || len(shown) != 2 || message.File == nil && string(id) != shown[1].ID {
						t.Errorf("got %q, %v, with:\n%s", id, err, r.sim.Screen())
					}
				})
			}
		}
	}
}

func TestNoRepostWhileTheSearchFails(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.sim.Fail(slacksim.Fault{Method: "conversations.history", Kind: slacksim.ServerError})
	_, err := r.Post(t.Context(), chat.Post{Place: c1, Key: "k", Message: saying("once"), TriedSince: time.Now()})
	wantRetry(t, err)
	same(t, "posts", r.sim.Calls("chat.postMessage"), 0)
}

func TestASharedFileThatHasYetToShowIsNotSentAgain(t *testing.T) {
	r := newRig(t, slacksim.Options{Scopes: []string{"files:read", "files:write"}}) // History is closed.
	r.sim.Fail(slacksim.Fault{Method: "files.completeUploadExternal", Kind: slacksim.LostReply})
	post := chat.Post{Place: c1, Key: "k", Message: fileOf("a.txt", "data")}
	_, err := r.Post(t.Context(), post)
	wantRetry(t, err)
	post.TriedSince = time.Now()
	_, err = r.Post(t.Context(), post)
	same(t, "error", err, nil)
	same(t, "files", len(r.sim.Screen().Versions()), 1)
	same(t, "content", string(r.last().File.Data), "data")
}

func TestLimitsStayUnderSlacks(t *testing.T) {
	r := newRig(t, slacksim.Options{RateLimits: true})
	limits := r.Limits()
	for range limits.PostBurst {
		r.post(c1, saying("card"))
	}
	// A whole minute's edits at once are no more than a window of a minute can hold.
	for range limits.EditBurst + int(time.Minute/limits.EditGap) {
		if err := r.Edit(t.Context(), c1, core.MessageID(r.last().ID), saying("new")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheEditAfterAClickIsFree(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	asking := saying("May I?", chat.Button{Label: "Yes", Value: "yes"})
	posted := r.post(c1, asking)
	id := core.MessageID(posted.ID)
	edit := func(message chat.Message, free bool, updates int) {
		t.Helper()
		same(t, "free", r.Limits().FreeEdit(c1.Conversation, id), free)
		if err := r.Edit(t.Context(), c1, id, message); err != nil {
			t.Fatal(err)
		}
		same(t, "shown", [3]string{r.last().ID, r.last().Text, r.last().OnlyFor}, [3]string{posted.ID, message.Summary, ""})
		same(t, "calls of chat.update", r.sim.Calls("chat.update"), updates)
	}
	r.sim.Click(t, "U1", posted, "Yes")
	r.next()
	same(t, "free in another conversation", r.Limits().FreeEdit("slack:C2", id), false)
	edit(saying("Approved"), true, 0)
	edit(saying("Done"), false, 1)

	r.sim.Click(t, "U1", posted, "Yes")
	r.next()
	r.sim.Fail(slacksim.Fault{Method: slacksim.ResponseURL, Kind: slacksim.EmptyReply})
	wantRetry(t, r.Edit(t.Context(), c1, id, saying("Again")))
	edit(saying("Again"), false, 2)
}
