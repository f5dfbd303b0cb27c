package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Asking is an approval with what is needed to show it.
type Asking struct {
	core.Approval
	Session core.Session
	// Ping is set on the first showing only.
	Ping []core.UserID
}

// Approval shows a call whole. One that is too long for a message comes first as a file, or,
// without files, as more messages. The last message has the buttons, and is the one to edit;
// how many there are does not depend on the verdict.
func (v View) Approval(a Asking, files bool) []chat.Message {
	whole := arguments(a.Call, 0)
	if v.roomFor(a, whole) {
		return []chat.Message{frame(a, whole)}
	}
	if !files {
		parts := v.parts(chat.Message{Summary: "Approval needed: " + a.Call.Tool, Blocks: whole}, plain(string(a.ID)))
		var p page
		p.say(plain("The whole call is in the " + count(len(parts), "message") + " above."))
		return append(parts, frame(a, p))
	}
	name := string(a.ID) + ".txt"
	file := upload("The whole call for "+string(a.ID), name, visible(a.Call.Details()))
	for limit := 1500; ; limit /= 2 {
		var p page
		if limit > 20 {
			p = arguments(a.Call, limit)
		}
		p.say(run(plain("✂️ "), bold("This is only the start."), words(" Read the whole call in `%s` before you approve.", name)))
		if limit <= 20 || v.roomFor(a, p) {
			return []chat.Message{file, frame(a, p)}
		}
	}
}

// roomFor reports whether a body fits inside the largest frame that it will ever have.
func (v View) roomFor(a Asking, body page) bool {
	a.Verdict, a.Held, a.Votes, a.Ping = core.Pending, false, nil, a.Session.Ping
	a.Session.Status = core.Running
	padded := append(page{}, body...)
	padded.say(plain(strings.Repeat("·", 400)))
	return v.Fits(frame(a, padded))
}

// arguments cuts each value to limit characters, unless limit is 0.
func arguments(call core.Call, limit int) (p page) {
	for i, argument := range call.Arguments {
		value := argument.Value
		if limit > 0 {
			value = core.Head(value, limit)
		}
		if value = visible(value); strings.TrimSpace(value) == "" {
			value = strconv.Quote(value)
		}
		if i > 0 || argument.Syntax != "sh" {
			p.note(plain(visible(argument.Name)))
		}
		p.code(value, argument.Syntax)
	}
	return p
}

func frame(a Asking, body page) chat.Message {
	tool := core.Head(visible(a.Call.Tool), 60)
	headline, tone := verdict(a)
	var p page
	p.say(run(headline, plain(" · "), mono(tool), pings(a.Ping)))
	p.quote(core.Head(visible(a.Call.Intent), 200))
	p = append(p, body...)
	if a.Call.Delegates {
		p.say(run(plain("⚠️ "), bold("Its subagents will run commands and change files without asking.")))
	}
	if a.Reason != "" {
		p.say(run(bold("Reason: "), plain(core.Line(a.Reason, 150))))
	}
	p.note(append([]chat.Text{mono(a.ID), mono(a.Session.ID)}, smallPrint(a)...)...)
	message := chat.Message{Summary: core.Line(Plain(page{chat.Paragraph{Text: headline}})+": "+tool+" for "+a.Session.Title, 150), Tone: tone, Blocks: p}
	if a.Verdict == core.Pending {
		message.Buttons = choices(a.Approval)
	}
	return message
}

func verdict(a Asking) (chat.Text, chat.Tone) {
	headline := func(icon, word, rest string) chat.Text { return run(plain(icon+" "), bold(word), plain(rest)) }
	by := core.Head(a.By, 80)
	switch a.Verdict {
	case core.Pending:
		if a.Needs > 1 {
			return headline("✋", "Approval needed", fmt.Sprintf(" (%d of %d)", len(a.Votes), a.Needs)), chat.Attention
		}
		return headline("✋", "Approval needed", ""), chat.Attention
	case core.Approved:
		return headline("✅", "Approved", " by "+by), chat.Good
	case core.Denied:
		return headline("🚫", "Denied", " by "+by), chat.Bad
	case core.Expired:
		return headline("⌛", "Expired", ": nobody decided in time, so it did not run"), chat.Quiet
	case core.Undelivered:
		return headline("⚠️", "Not delivered", ": the worker ended before a decision reached it, so it did not run"), chat.Quiet
	default:
		return headline("⏹️", "Withdrawn", ": "+cmp.Or(map[bool]string{true: "stopped by " + by}[by != ""], "the agent moved on")+", so it did not run"), chat.Quiet
	}
}

func smallPrint(a Asking) []chat.Text {
	switch {
	case a.Held && a.Session.Status == core.Parked:
		return []chat.Text{plain("the decision is kept, and waits for a free worker slot")}
	case a.Held:
		return []chat.Text{plain("the worker is being woken for it")}
	case a.Verdict == core.Pending:
		var small []chat.Text
		for _, vote := range a.Votes {
			small = append(small, plain(core.Head(vote.Person.Name, 40)+" has approved"))
		}
		return append(small, run(plain("expires "), moment(a.ExpiresAt)))
	case a.Verdict == core.Approved && a.Reach == core.AllEdits:
		return []chat.Text{plain("further edits in its directory run without asking")}
	case a.Verdict == core.Approved && a.Reach == core.ThisPrefix:
		return []chat.Text{run(mono(a.Prefix), plain(" now runs without asking in this conversation"))}
	}
	return nil
}

func choices(a core.Approval) []chat.Button {
	approve, deny := "approvals approve "+string(a.ID), "approvals deny "+string(a.ID)
	buttons := []chat.Button{{Label: "Approve", Value: approve, Tone: chat.Good}, {Label: "Deny", Value: deny, Tone: chat.Bad}}
	if a.Call.LocalEdit {
		buttons = append(buttons, chat.Button{Label: "Allow edits this session", Value: approve + " --allow edits"})
	}
	if a.Prefix != "" {
		buttons = append(buttons, chat.Button{Label: "Always allow " + a.Prefix, Value: approve + " --allow prefix"})
	}
	return append(buttons, chat.Button{Label: "Deny with a reason", Value: deny + " --", Ask: "What should it do instead?"})
}
