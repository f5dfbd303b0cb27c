package slack_test

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

func TestCommandArrivesAsTyped(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	text := "start fix setup.py if a<b && c>d &amp; see https://example.com/?a=1&b=2, or mail ops@example.com\n  @here"
	r.sim.Type(t, "U1", "C1", text)
	got := r.next()
	same(t, "input", got.Input, chat.Input(chat.Typed{Text: text}))
	same(t, "place", got.Place, c1)
	same(t, "name", got.From.Name, slacksim.Name("U1"))

	r.sim.Redeliver(t, r.sim.Envelopes("/omp")...)
	same(t, "key of a repeat", r.next().Key, got.Key)
	r.sim.Type(t, "U1", "C1", text)
	if r.next().Key == got.Key {
		t.Error("the same words, typed again, have the same key")
	}
}

func TestMentionHasOneKeyAcrossEventTypesAndRestarts(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	stop := r.start()
	id := r.sim.Mention(t, "U1", "C1", "", "fix it")
	first := r.next()
	same(t, "input", first.Input, chat.Input(chat.Said{ID: core.MessageID(id), Text: "fix it", Mentioned: true}))
	same(t, "place", first.Place, c1)
	same(t, "key of the second event", r.next().Key, first.Key)
	stop()

	r.sim.AwaitDisconnection(t)
	r.sim.Redeliver(t, r.sim.Envelopes(id)...)
	again := connect(t, r.sim)
	again.start()
	same(t, "key after a restart", again.next().Key, first.Key)
}

func TestOnlyPeopleWhoMayMeanTheBotArePassedOn(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	card := r.post(c1, saying("card"))
	r.post(inThread(card.ID), fileOf("a.txt", "own upload"))
	if err := r.Edit(t.Context(), c1, core.MessageID(card.ID), saying("edited")); err != nil {
		t.Fatal(err)
	}
	r.sim.SayAsBot(t, "C1", card.ID, "<@UBOT> hello from another app")
	chatter := r.sim.Say(t, "U1", "C1", "", "lunch?")
	r.sim.Reword(t, "C1", chatter, "<@UBOT> lunch?")

	r.sim.Say(t, "U1", "C1", card.ID, "a reply")
	same(t, "place", r.said("a reply").Place, inThread(card.ID))
	r.sim.Broadcast(t, "U1", "C1", card.ID, "a broadcast")
	same(t, "place", r.said("a broadcast").Place, inThread(card.ID))
	r.sim.Say(t, "U1", "D1", "", "in private")
	same(t, "direct", r.said("in private").Direct, true)
}

func TestEveryEnvelopeIsAcknowledged(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	release := r.sim.Hold("users.info")
	defer release()
	r.sim.Type(t, "U1", "C1", "list")
	r.sim.Redeliver(t,
		slacksim.Envelope{Type: "novel", Payload: []byte(`{}`)},
		slacksim.Envelope{Type: "events_api", Payload: []byte(`{"type":"event_callback","event":{"type":"novel","user":{}}}`)},
		slacksim.Envelope{Type: "interactive", Payload: []byte(`{"type":"block_actions","actions":7}`)})
	r.sim.AwaitAcks(t)
	same(t, "missed acks", r.sim.MissedAcks(), 0)
}

func TestClickNamesWhereItsMessageWasPosted(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	card := r.post(c1, saying("card", chat.Button{Label: "Stop", Value: "stop:1", Tone: chat.Bad}))
	ask := r.post(inThread(card.ID), saying("ask", chat.Button{Label: "Approve", Value: "yes:1", Tone: chat.Good}))

	r.sim.Click(t, "U1", card, "Stop")
	got := r.next()
	same(t, "input", got.Input, chat.Input(chat.Click{Value: "stop:1"}))
	same(t, "place of a root with replies", got.Place, c1)

	r.sim.Click(t, "U1", ask, "Approve")
	got = r.next()
	same(t, "place", got.Place, inThread(card.ID))
	if err := got.Responder.Whisper(t.Context(), saying("too late")); err != nil {
		t.Fatal(err)
	}
	same(t, "answer", [3]string{r.last().Text, r.last().OnlyFor, r.last().Thread}, [3]string{"too late", "U1", card.ID})
}

func TestWhisperReachesOnlyTheAuthor(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	whisper := func(request chat.Request, message chat.Message, channel, thread string) {
		t.Helper()
		if err := request.Responder.Whisper(t.Context(), message); err != nil {
			t.Fatal(err)
		}
		got := r.last()
		same(t, "seen by", [3]string{got.OnlyFor, got.Channel, got.Thread}, [3]string{"U1", channel, thread})
	}
	r.sim.SetChannel("C2", slacksim.NotJoined)
	r.sim.Type(t, "U1", "C2", "list")
	command := r.next()
	whisper(command, saying("not a member"), "C2", "")
	r.sim.Fail(slacksim.Fault{Method: slacksim.ResponseURL, Kind: slacksim.LostReply})
	wantRetry(t, command.Responder.Whisper(t.Context(), saying("cut off")))

	root := r.sim.Mention(t, "U1", "C1", "", "hello")
	r.next()
	whisper(r.next(), saying("no thread yet"), "C1", "")
	id := r.sim.Say(t, "U1", "C1", root, "reply")
	reply := r.next()
	whisper(reply, saying("in the thread"), "C1", root)

	whisper(reply, fileOf("long.txt", "private"), "C1", root)
	files := r.sim.Screen().Messages(func(m room.Message) bool { return m.File != nil })
	if len(files) != 1 || files[0].Channel != slacksim.DM("U1") {
		t.Errorf("want one file in the DM, got %+v", files)
	}

	reply.Responder.Finish(t.Context(), false)
	same(t, "reactions to a refused message", len(r.sim.Reactions("C1", id)), 0)
	reply.Responder.Finish(t.Context(), true)
	same(t, "reaction", r.sim.AwaitReaction(t, "C1", id), "eyes")
}

func TestAttachmentsAreFetchedOnlyWhenOpened(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	card := r.post(c1, saying("card"))
	r.sim.SetOutsider("U9")
	// After an outsider has written, the channel is shared and files arrive as stubs.
	for downloads, user := range []string{"U1", "U9"} {
		r.sim.Say(t, user, "C1", card.ID, "see", room.File{Name: "a.png", MediaType: "image/png", Data: []byte("pixels")})
		file := r.said("see").Files[0]
		same(t, "file", fmt.Sprintln(file.Name, file.MediaType, file.Size), "a.png image/png 6\n")
		same(t, "downloads", r.sim.Calls(slacksim.DownloadURL), downloads)
		body, err := file.Open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(body)
		body.Close()
		same(t, "content", string(data), "pixels")
	}
}

func TestSignInPageIsNotAnAttachment(t *testing.T) {
	r := newRig(t, slacksim.Options{Scopes: []string{"im:history", "users:read"}})
	r.start()
	r.sim.Say(t, "U1", "D1", "", "see", room.File{Name: "a.txt", Data: []byte("text")})
	_, err := r.next().Files[0].Open(t.Context())
	wantRefusal(t, err, "files:read")
}

func TestPeopleHaveGroupsAndOutsidersHaveNone(t *testing.T) {
	r := newRig(t, slacksim.Options{}, access("U5", "S1", "S2", "SGONE", "123456789"))
	r.sim.SetGroup("S1", "U1", "U9")
	r.sim.SetGroup("S2", "U2")
	r.sim.SetOutsider("U9")
	r.start()
	card := r.post(c1, saying("card", chat.Button{Label: "Stop", Value: "v"}))
	for range 3 {
		r.sim.Click(t, "U1", card, "Stop")
		same(t, "colleague", fmt.Sprint(r.next().From), "{U1 name-U1 [S1] false}")
		r.sim.Click(t, "U9", card, "Stop")
		same(t, "outsider", fmt.Sprint(r.next().From), "{U9 name-U9 [] true}")
	}
	same(t, "look-ups of people", r.sim.Calls("users.info"), 2)
	same(t, "look-ups of groups", r.sim.Calls("usergroups.users.list"), 3)
	if person, err := r.Person(t.Context(), c1.Conversation, "U2"); err != nil || !slices.Equal(person.Groups, []core.UserID{"S2"}) {
		t.Errorf("got %+v, %v", person, err)
	}
}

func TestFailedLookUpGrantsNothingAndSaysSo(t *testing.T) {
	r := newRig(t, slacksim.Options{}, access("U5", "S1"))
	r.sim.SetGroup("S1", "U1", "U5")
	r.sim.SetOutsider("U9")
	r.start()
	card := r.post(c1, saying("card"))
	turnedAway := func(user string) {
		t.Helper()
		r.sim.Say(t, user, "C1", card.ID, "turned away")
		r.sim.Screen().Await(t, "a notice", func(m room.Message) bool { return m.OnlyFor == user && m.Has("try again") })
	}
	endPeople := r.sim.Fail(slacksim.Fault{Method: "users.info", Kind: slacksim.ServerError, Times: -1})
	endGroups := r.sim.Fail(slacksim.Fault{Method: "usergroups.users.list", Kind: slacksim.ServerError, Times: -1})
	turnedAway("U9")
	turnedAway("U1")
	r.sim.Say(t, "U5", "C1", card.ID, "listed by id")
	same(t, "person", fmt.Sprint(r.said("listed by id").From), "{U5 U5 [] false}")

	endPeople()
	endGroups()
	r.sim.Fail(slacksim.Fault{Method: "usergroups.users.list", Kind: slacksim.ServerError})
	r.sim.Say(t, "U1", "C1", card.ID, "after one failure")
	same(t, "person", fmt.Sprint(r.said("after one failure").From), "{U1 name-U1 [S1] false}")
}

func TestSlowLookUpKeepsOrderAndHoldsUpNoOtherConversation(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	card := r.post(c1, saying("card"))
	r.sim.Say(t, "U1", "D1", "", "warm up")
	r.next()
	release := r.sim.Hold("users.info")
	r.sim.Say(t, "U2", "C1", card.ID, "first")
	r.sim.Say(t, "U1", "C1", card.ID, "second")
	r.sim.Say(t, "U1", "D1", "", "elsewhere")
	r.said("elsewhere")
	release()
	r.said("first")
	r.said("second")
}

func TestChatterCostsNoLookUp(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	root := r.sim.Say(t, "U1", "C1", "", "lunch?")
	r.sim.Say(t, "U2", "C1", root, "yes")
	same(t, "outsider", r.said("yes").From.Outsider, false)
	same(t, "look-ups", r.sim.Calls("users.info"), 0)

	r.watch(root)
	r.sim.Say(t, "U2", "C1", root, "now it matters")
	same(t, "name", r.said("now it matters").From.Name, slacksim.Name("U2"))
}
