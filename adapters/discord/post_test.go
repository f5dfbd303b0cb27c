package discord_test

import (
	"fmt"
	"testing"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/discordsim"
)

func TestThreadStartsOnFirstUse(t *testing.T) {
	k := offline(t, discordsim.Options{})
	root := k.post(at(general, ""), card("card"))
	first := k.send(chat.Post{Place: at(general, root.ID), Key: "a", Title: "Fix the\nlogin test", Message: words("one")})
	equal(t, [3]string{first.Channel, first.Thread, k.sim.AwaitThread(t, root.ID)}, [3]string{general, root.ID, "Fix the login test"})

	before := k.sim.Calls("")
	k.post(at(general, root.ID), words("two"))
	equal(t, k.sim.Calls("")-before, 1)

	bare := k.post(at(general, ""), card("another"))
	k.renew()
	equal(t, k.post(at(general, root.ID), words("three")).Thread, root.ID)
	equal(t, k.post(at(general, bare.ID), words("four")).Thread, bare.ID)
	equal(t, k.sim.Calls(discordsim.StartThread), 2)
}

func TestTitledPostStartsItsThreadAhead(t *testing.T) {
	k := running(t, discordsim.Options{})
	release := k.sim.Hold(discordsim.StartThread)
	root := k.send(chat.Post{Place: at(general, ""), Key: "a", Title: "Task", Message: card("card")})
	release()
	equal(t, k.sim.AwaitThread(t, root.ID), "Task")
	k.post(at(general, root.ID), words("approval"))
	equal(t, [2]int{k.sim.Calls(discordsim.StartThread), k.sim.Calls(discordsim.CreateMessage)}, [2]int{1, 2})
}

func TestEveryKindOfChannelHasThreads(t *testing.T) {
	for name, state := range map[string]discordsim.ChannelState{
		"text": {}, "dm": {}, "voice": {Kind: discordsim.Voice}, "threads denied": {Deny: discordsim.CreateThreads},
		"forum": {Kind: discordsim.Forum}, "tagged forum": {Kind: discordsim.Forum, NeedsTag: true},
	} {
		t.Run(name, func(t *testing.T) {
			k := offline(t, discordsim.Options{})
			channel := elsewhere
			if k.sim.SetChannel(channel, state); name == "dm" {
				channel = k.sim.DM(author)
			}
			stop := chat.Button{Label: "Stop", Value: "stop"}
			root := k.post(at(channel, ""), card("card", stop))
			thread := at(channel, root.ID)
			inner := k.post(thread, card("approval", stop))
			equal(t, [3]string{root.Thread, inner.Channel, inner.Thread}, [3]string{"", channel, root.ID})

			k.renew()
			k.run()
			k.sim.Click(t, author, root, "Stop")
			equal(t, k.next().Place, at(channel, ""))
			k.sim.Click(t, author, inner, "Stop")
			equal(t, k.next().Place, thread)
			reply := k.sim.Reply(t, author, inner.ID, "yes")
			equal(t, k.next().Place, thread)
			k.sim.Reply(t, author, reply, "and more")
			equal(t, k.next().Place, thread)

			equal(t, k.edit(at(channel, ""), root.ID, card("card 2")).Text, "card 2")
			edited := k.edit(thread, inner.ID, words("approved"))
			equal(t, edited.Text, "approved")
			equal(t, len(edited.Buttons), 0)
			equal(t, k.edit(thread, inner.ID, card("a card again")).Text, "a card again")
		})
	}
}

func TestEditReopensAnArchivedThread(t *testing.T) {
	k := offline(t, discordsim.Options{})
	thread := at(general, k.post(at(general, ""), card("card")).ID)
	inner := k.post(thread, card("waiting"))
	k.sim.Advance(48 * time.Hour)
	k.sim.SetChannel(inner.Thread, discordsim.ChannelState{Archived: true})
	equal(t, k.edit(thread, inner.ID, card("expired")).Text, "expired")

	k.sim.SetChannel(inner.Thread, discordsim.ChannelState{Archived: true, Locked: true})
	final(t, k.Edit(t.Context(), thread, core.MessageID(inner.ID), card("again")), "unlock")
}

func TestLimitOnOldEditsSparesNewMessages(t *testing.T) {
	k := offline(t, discordsim.Options{RateLimits: true})
	top := at(general, "")
	old := k.post(top, card("old"))
	k.sim.Advance(2 * time.Hour)
	fresh := k.post(top, card("fresh"))
	for range 3 {
		k.edit(top, old.ID, card("moved"))
	}
	equal(t, passing(t, k.Edit(t.Context(), top, core.MessageID(old.ID), card("again"))).Refused, true)
	equal(t, k.edit(top, fresh.ID, card("still moving")).Text, "still moving")
}

func TestLostReplyIsPostedOnce(t *testing.T) {
	file := chat.Message{Summary: "result", File: &core.File{Name: "a.txt", Data: []byte("data")}}
	for _, c := range []struct {
		name    string
		state   discordsim.ChannelState
		message chat.Message
		later   time.Duration
	}{
		{"by nonce alone", discordsim.ChannelState{Deny: discordsim.ReadHistory}, words("result"), 0},
		{"text", discordsim.ChannelState{}, words(" result\n"), time.Hour},
		{"card", discordsim.ChannelState{}, card("result", chat.Button{Label: "Go", Value: "go"}), time.Hour},
		{"file", discordsim.ChannelState{}, file, time.Hour},
		{"forum", discordsim.ChannelState{Kind: discordsim.Forum}, card("result"), time.Hour},
	} {
		t.Run(c.name, func(t *testing.T) {
			k := offline(t, discordsim.Options{})
			k.sim.SetChannel(general, c.state)
			post := chat.Post{Place: at(general, ""), Key: "key", Message: c.message}
			since := time.Now()
			for i := range 110 {
				k.post(post.Place, words(fmt.Sprint("other ", i)))
			}
			k.sim.Fail(discordsim.Fault{Kind: discordsim.LostReply, Containing: "result"})
			_, err := k.Post(t.Context(), post)
			equal(t, passing(t, err).Refused, false)

			k.sim.Advance(c.later)
			k.renew()
			post.TriedSince = since
			equal(t, k.send(post).ID, k.showing("result").ID)
			equal(t, k.count("result"), 1)
		})
	}
}

func TestRetryIsNotMistakenForAnEarlierTwin(t *testing.T) {
	k := offline(t, discordsim.Options{})
	k.post(at(general, ""), words("Done."))
	k.send(chat.Post{Place: at(general, ""), Key: "second", Message: words("Done."), TriedSince: time.Now()})
	equal(t, k.count("Done."), 2)
}

func TestFailuresThatMayPass(t *testing.T) {
	for _, kind := range []discordsim.FaultKind{discordsim.ServerError, discordsim.BadGateway, discordsim.RateLimit, discordsim.GlobalRateLimit} {
		k := offline(t, discordsim.Options{})
		k.post(at(elsewhere, ""), words("warm"))
		k.sim.Fail(discordsim.Fault{Call: discordsim.CreateMessage, Kind: kind, RetryAfter: time.Hour})
		post := func(channel string) error {
			_, err := k.Post(t.Context(), chat.Post{Place: at(channel, ""), Key: "k" + channel, Message: words("text")})
			return err
		}
		retry := passing(t, post(general))
		limited := kind == discordsim.RateLimit || kind == discordsim.GlobalRateLimit
		equal(t, [2]bool{retry.Refused, retry.After == time.Hour}, [2]bool{limited, limited})
		equal(t, k.sim.Calls(discordsim.CreateMessage), 2)
		if limited {
			equal(t, passing(t, post(general)).Refused, true)
			equal(t, k.sim.Calls(discordsim.CreateMessage), 2)
		}
		equal(t, post(elsewhere) != nil, kind == discordsim.GlobalRateLimit)
	}
}

func TestSpentAllowanceIsNeverCalled(t *testing.T) {
	k := offline(t, discordsim.Options{RateLimits: true})
	var err error
	for i := 0; err == nil; i++ {
		_, err = k.Post(t.Context(), chat.Post{Place: at(general, ""), Key: fmt.Sprint(i), Message: words("text")})
	}
	retry := passing(t, err)
	equal(t, retry.Refused && retry.After > 0, true)
	equal(t, k.sim.RateLimited(), 0)
}

func TestFinalFailuresNameTheFix(t *testing.T) {
	approval := card("rm -rf build", chat.Button{Label: "Approve", Value: "yes"})
	for fix, state := range map[string]discordsim.ChannelState{
		"deleted": {Deleted: true}, "View Channel": {Deny: discordsim.ViewChannel},
		"Send Messages": {Deny: discordsim.SendMessages}, "Embed Links here": {Deny: discordsim.EmbedLinks},
	} {
		k := offline(t, discordsim.Options{})
		k.sim.SetChannel(general, state)
		_, err := k.Post(t.Context(), chat.Post{Place: at(general, ""), Key: "k", Message: approval})
		final(t, err, fix)
		for _, m := range k.sim.Screen().Versions() {
			equal(t, len(k.shown(m.ID).Buttons), 0)
		}
	}
}

func TestDeletedThreadIsNotPostedToItsChannel(t *testing.T) {
	k := offline(t, discordsim.Options{})
	root := k.post(at(general, ""), card("card"))
	k.post(at(general, root.ID), words("one"))
	k.sim.SetChannel(root.ID, discordsim.ChannelState{Deleted: true})
	_, err := k.Post(t.Context(), chat.Post{Place: at(general, root.ID), Key: "k", Message: words("two")})
	final(t, err, "deleted")

	k.sim.Delete(root.ID)
	final(t, k.Edit(t.Context(), at(general, ""), core.MessageID(root.ID), card("again")), "deleted")
}

func TestRevokedTokenStopsAllCalls(t *testing.T) {
	k := offline(t, discordsim.Options{})
	k.sim.RevokeToken()
	for range 3 {
		_, err := k.Post(t.Context(), chat.Post{Place: at(general, ""), Key: "k", Message: words("text")})
		final(t, err, "Reset Token")
	}
	equal(t, k.sim.Calls(""), 1)
}

func TestUpload(t *testing.T) {
	k := offline(t, discordsim.Options{})
	message := chat.Message{Summary: "the *answer*", File: &core.File{Name: "a \"b\"\n.md", MediaType: "text/markdown", Data: make([]byte, k.Limits().FileBytes)}}
	equal(t, k.Fits(message), true)
	shown := k.post(at(general, ""), message)
	equal(t, [2]string{shown.Text, shown.File.Name}, [2]string{"the *answer*", "a_b_.md"})
	equal(t, len(shown.File.Data), k.Limits().FileBytes)
	message.File.Data = append(message.File.Data, 0)
	equal(t, k.Fits(message), false)
}

func TestPerson(t *testing.T) {
	k := offline(t, discordsim.Options{})
	k.sim.SetOutsider(author)
	for _, channel := range []string{general, k.sim.DM(approver)} {
		person, err := k.Person(t.Context(), at(channel, "").Conversation, approver)
		must(t, err)
		equal(t, person, core.Person{ID: approver, Name: "user12", Groups: []core.UserID{reviewers, discordsim.Server}})
	}
	gone, err := k.Person(t.Context(), at(general, "").Conversation, author)
	must(t, err)
	equal(t, gone.Outsider, true)
}
