package discord_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/discord"
	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/room"
)

type options = map[string]string

var note = room.File{Name: "note.txt", MediaType: "text/plain", Data: []byte("attached")}

func checkNote(t *testing.T, request chat.Request) {
	t.Helper()
	equal(t, len(request.Files), 1)
	file := request.Files[0]
	body, err := file.Open(t.Context())
	must(t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	must(t, err)
	equal(t, room.File{Name: file.Name, MediaType: file.MediaType, Data: data[:file.Size]}, note)
}

func TestCommands(t *testing.T) {
	k := running(t, discordsim.Options{})
	for _, command := range []room.Command{
		{Action: "start", Options: options{"prompt": "fix\nit", "isolate": "true", "thinking": "low", "model": "a/b"}},
		{Action: "wait", Options: options{"id": "omp_1", "timeout_seconds": "3600"}},
		{Action: "digest now", Options: options{}},
		{Action: "digest add", Options: options{}},
	} {
		k.sim.Command(t, approver, general, command)
		request := k.next()
		equal(t, request.Input, chat.Input(chat.Filled{Command: command.Action, Options: command.Options}))
		equal(t, request.From, core.Person{ID: approver, Name: "user12", Groups: []core.UserID{reviewers, discordsim.Server}})
		equal(t, request.Place, at(general, ""))
	}

	root := k.post(at(general, ""), card("card"))
	k.sim.Run(t, discordsim.Invocation{Command: room.Command{Action: "digest add"}, User: author, Channel: general, Thread: root.ID, File: &note})
	request := k.next()
	equal(t, request.Place, at(general, root.ID))
	checkNote(t, request)

	k.sim.Command(t, approver, k.sim.DM(approver), room.Command{Action: "list"})
	request = k.next()
	equal(t, request.Direct, true)
	equal(t, request.From.Groups, []core.UserID{reviewers, discordsim.Server})
}

func TestTreeOverTheLimitsIsCaught(t *testing.T) {
	var many []chat.Command
	for i := range 26 {
		tree, err := discord.CommandTree(many)
		must(t, err)
		must(t, discordsim.CheckCommands(tree))
		many = append(many, chat.Command{Name: fmt.Sprint("c", i), Help: "Help"})
	}
	tree, _ := discord.CommandTree(many)
	equal(t, discordsim.CheckCommands(tree) != nil, true)
}

// The simulator refuses a tree that breaks a limit, so registering it is the check.
func TestTheRealTreeHasRoomToGrow(t *testing.T) {
	k := offline(t, discordsim.Options{})
	k.inbox.commands = command.Menu()
	for i := range 10 {
		k.inbox.commands = append(k.inbox.commands, chat.Command{Name: fmt.Sprint("new", i), Help: strings.Repeat("h", 100), Options: commands[0].Options})
	}
	k.run()
	k.sync()
	for path, want := range map[string]string{"help": "help", "admin stop": "admin stop", "admin new9": "new9"} {
		k.sim.Command(t, author, general, room.Command{Action: path})
		equal(t, k.next().Input.(chat.Filled).Command, want)
	}
}

func TestFormTakesTheText(t *testing.T) {
	k := running(t, discordsim.Options{})
	call := discordsim.Invocation{Command: room.Command{Action: "start", Options: options{"isolate": "true"}}, User: author, Channel: general, File: &note}
	k.sim.OpenForm(t, call)("line 1\nline 2")
	request := k.next()
	equal(t, request.Input, chat.Input(chat.Filled{Command: "start", Options: options{"isolate": "true", "prompt": "line 1\nline 2"}}))
	checkNote(t, request)
	request.Responder.Finish(t.Context(), true)
	k.sim.AwaitSettled(t)

	submit := k.sim.OpenForm(t, call)
	k.renew()
	k.run()
	submit("typed during a restart")
	returned := k.showing("expired")
	equal(t, [2]string{returned.OnlyFor, string(returned.File.Data)}, [2]string{author, "typed during a restart"})
	k.sync()
}

func TestButtonAsksItsQuestion(t *testing.T) {
	k := running(t, discordsim.Options{})
	thread := at(general, k.post(at(general, ""), card("card")).ID)
	for length, text := range map[int]string{5: "too risky", 98: "too risky", 99: "too risky", 100: ""} {
		value := strings.Repeat("v", length)
		k.sim.Answer(t, approver, k.post(thread, card("approval", chat.Button{Label: "Deny", Value: value, Ask: "Why not?"})), "Deny", "too risky")
		request := k.next()
		equal(t, request.Input, chat.Input(chat.Click{Value: value, Text: text}))
		equal(t, request.Place, thread)
	}
	k.sim.AwaitSettled(t)
}

func TestAutocomplete(t *testing.T) {
	k := running(t, discordsim.Options{})
	root := k.post(at(general, ""), card("card"))
	call := discordsim.Invocation{Command: room.Command{Action: "start", Options: options{"model": "cl"}}, User: author, Channel: general, Thread: root.ID}
	choices := k.sim.Complete(t, call, "model")
	equal(t, choices[0].Name, "11 discord:31 start model cl")
	equal(t, len(choices), 25)
	call.Options["model"] = "nothing"
	equal(t, len(k.sim.Complete(t, call, "model")), 0)
}

func TestHandOverDoesNotWaitForTheAcknowledgement(t *testing.T) {
	k := running(t, discordsim.Options{})
	release := k.sim.Hold(discordsim.Callback)
	k.sim.Command(t, author, general, room.Command{Action: "list"})
	request := k.next()
	release()
	must(t, request.Responder.Whisper(t.Context(), words("nothing runs")))
	equal(t, k.showing("nothing runs").OnlyFor, author)
}

func TestWhispersArePrivate(t *testing.T) {
	list := func(k *kit) { k.sim.Command(k.t, author, general, room.Command{Action: "list"}) }
	for name, c := range map[string]struct {
		act  func(*kit)
		age  time.Duration
		byDM bool
	}{
		"command": {act: list},
		"click": {act: func(k *kit) {
			k.sim.Click(k.t, author, k.post(at(general, ""), card("card", chat.Button{Label: "Stop", Value: "s"})), "Stop")
		}},
		"lost acknowledgement": {act: func(k *kit) {
			k.sim.Fail(discordsim.Fault{Call: discordsim.Callback, Kind: discordsim.LostReply})
			list(k)
		}},
		"late acknowledgement": {act: func(k *kit) { k.sim.LateAcks(true); list(k) }, byDM: true},
		"dead token":           {act: list, age: 16 * time.Minute, byDM: true},
		"message":              {act: func(k *kit) { k.sim.Mention(k.t, author, general, "", "hello") }, byDM: true},
	} {
		t.Run(name, func(t *testing.T) {
			k := running(t, discordsim.Options{})
			c.act(k)
			responder := k.next().Responder
			k.sim.Advance(c.age)
			must(t, responder.Whisper(t.Context(), card("whisper 1", chat.Button{Label: "Continue", Value: "go"})))
			must(t, responder.Whisper(t.Context(), chat.Message{Summary: "whisper 2", File: &core.File{Name: "a.txt", Data: []byte("x")}}))
			responder.Finish(t.Context(), false)
			k.sim.AwaitSettled(t)
			first, second := k.showing("whisper 1"), k.showing("whisper 2")
			equal(t, [3]string{first.OnlyFor, second.OnlyFor, string(second.File.Data)}, [3]string{author, author, "x"})
			if c.byDM {
				equal(t, first.Channel, k.sim.DM(author))
				equal(t, strings.Contains(first.Raw, "https://discord.com/channels/"+discordsim.Server+"/"+general), true)
			}

			k.sim.Click(t, author, first, "Continue")
			click := k.next()
			equal(t, click.Place, at(general, ""))
			equal(t, click.Direct, false)
			equal(t, click.From.Groups, []core.UserID{discordsim.Server})
		})
	}
}

func TestWhisperFailsRatherThanGoPublic(t *testing.T) {
	k := running(t, discordsim.Options{})
	k.sim.RefuseDMs(author)
	k.sim.Mention(t, author, general, "", "hello")
	final(t, k.next().Responder.Whisper(t.Context(), words("private")), "Privacy Settings")

	k.sim.Fail(discordsim.Fault{Kind: discordsim.ServerError, Containing: "private"})
	k.sim.Command(t, author, general, room.Command{Action: "list"})
	responder := k.next().Responder
	if responder.Whisper(t.Context(), words("private")) == nil {
		t.Error("the whisper did not fail")
	}
	equal(t, k.count("private"), 0)

	k.sim.Fail(discordsim.Fault{Call: discordsim.EditOriginal, Kind: discordsim.LostReply})
	if err := responder.Whisper(t.Context(), words("cut off")); err != nil {
		noToken(t, err.Error())
	}
}

func TestSaid(t *testing.T) {
	k := running(t, discordsim.Options{})
	const bot, role = "<@" + discordsim.BotUser + ">", "<@&" + discordsim.BotRole + ">"
	root := k.sim.Mention(t, author, general, "", "fix it", note)
	request := k.next()
	equal(t, request.Input, chat.Input(chat.Said{ID: core.MessageID(root), Text: "fix it", Mentioned: true}))
	checkNote(t, request)
	request.Responder.Finish(t.Context(), true)
	equal(t, k.sim.AwaitReaction(t, root), "👀")

	for text, want := range map[string]chat.Said{
		"a < b && `c`":                 {Text: "a < b && `c`"},
		role + ", go":                  {Text: "go", Mentioned: true},
		"stop " + bot:                  {Text: "stop", Mentioned: true},
		bot:                            {Mentioned: true},
		"<@12> ask " + bot + " please": {Text: "@user12 ask @omp please", Mentioned: true, ToOther: true},
		"in <#31>, <@&21> <a:ship:5>":  {Text: "in #channel-31, @role21 :ship:"},
	} {
		want.ID = core.MessageID(k.sim.Say(t, author, general, root, text))
		request := k.next()
		equal(t, request.Input, chat.Input(want))
		equal(t, request.Place, at(general, root))
	}

	k.sim.Say(t, author, k.sim.DM(author), "", "hello")
	request = k.next()
	equal(t, request.Direct, true)
	equal(t, request.Place, at(k.sim.DM(author), ""))

	k.sim.Reply(t, author, root, "a reply to a person")
	k.sim.Reply(t, author, k.post(at(general, ""), words("a digest")).ID, "thanks")
	k.sim.Say(t, author, general, "", "small talk with <@12>")
	k.sim.SayAsBot(t, general, root, bot+" beep")
	k.post(at(general, root), words("our own"))
	k.sync()
}

func TestReplyToACardGoesToItsThread(t *testing.T) {
	k := running(t, discordsim.Options{})
	root := k.post(at(general, ""), card("card"))
	k.post(at(general, root.ID), words("inside"))
	k.sim.Reply(t, author, root.ID, "try the cache")
	equal(t, k.next().Place, at(general, root.ID))
}

func TestSlowLookUpKeepsOrderAndStallsNobodyElse(t *testing.T) {
	k := running(t, discordsim.Options{})
	release := k.sim.Hold(discordsim.GetMember)
	var ids []string
	for i := range 20 {
		ids = append(ids, k.sim.Say(t, author, k.sim.DM(author), "", fmt.Sprint(i)))
	}
	k.sync()
	release()
	for _, id := range ids {
		equal(t, k.next().Key, id)
	}
}

func TestWithoutMessageContent(t *testing.T) {
	for _, stale := range []bool{false, true} {
		k := running(t, discordsim.Options{NoMessageContent: true, StaleFlags: stale})
		session, other := k.post(at(general, ""), card("card")), k.post(at(general, ""), card("no session"))
		k.inbox.watch(at(general, session.ID), time.Now())
		for _, root := range []string{other.ID, session.ID} {
			k.sim.Say(t, author, general, root, "unreadable")
			k.sim.Say(t, author, general, root, "and again")
			k.sim.Mention(t, author, general, root, "readable")
			equal(t, k.next().Input.(chat.Said).Text, "readable")
		}
		equal(t, k.count("Message Content Intent"), 1)
		equal(t, k.showing("Message Content Intent").Thread, session.ID)
	}
}
