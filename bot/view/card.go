package view

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ompbot/bot/chat"
	"ompbot/core"
)

// look is how a session's state is shown.
type look struct {
	icon, word string
	tone       chat.Tone
}

func lookOf(s core.Snapshot) look {
	switch {
	case s.Unreachable:
		return look{"🔌", "Unreachable", chat.Attention}
	case len(s.PendingApprovals) > 0:
		return look{"✋", "Waiting for approval", chat.Attention}
	case s.Status == core.Queued, s.Status == core.Parked:
		return look{"⏳", "Queued", chat.Quiet}
	case s.Status == core.Starting:
		return look{"⏳", "Starting", chat.Active}
	case s.Status == core.Running:
		return look{"⚙️", "Running", chat.Active}
	case s.Status == core.Failed, s.LastTurn == core.Errored:
		return look{"❌", "Failed", chat.Bad}
	case s.LastTurn == core.Interrupted:
		return look{"⚠️", "Interrupted", chat.Attention}
	case s.LastTurn == core.Aborted:
		return look{"⏹️", "Stopped", chat.Quiet}
	case s.LastTurn == core.Completed:
		return look{"✅", "Done", chat.Good}
	case s.Status == core.Closed:
		return look{"⏹️", "Closed", chat.Quiet}
	}
	return look{"💬", "Ready", chat.Quiet}
}

// Card shows a session at a glance.
func (v View) Card(s core.Session) chat.Message {
	look := lookOf(s.Snapshot)
	var p page
	p.heading(s.Title)
	p.say(dotted(run(plain(look.icon+" "), bold(look.word)), state(s)))
	p.progress(s.Snapshot, 6, 3)
	if s.Status == core.Running && len(s.PendingApprovals) == 0 {
		p.quote(core.Tail(s.LastText, 280))
	}
	p.quote(core.Head(s.Error, 400))
	if s.Status.Ended() && !s.KeptWork() { // only what became of the work is still true
		s.Shipping = core.Shipping{Pull: s.Shipping.Pull, MergedInto: s.Shipping.MergedInto, MergedAs: s.Shipping.MergedAs}
	}
	p.say(v.shipping(s.Shipping)...)
	p.note(words("%s", s.Note))
	p.note(v.facts(s.Snapshot)...)
	message := chat.Message{Summary: core.Line(look.word+": "+s.Title, 150), Tone: look.tone, Blocks: p}
	switch {
	case s.Ending != "":
	case s.Status == core.Idle, s.Unreachable:
		message.Buttons = []chat.Button{{Label: "Close", Value: "close " + string(s.ID)}}
	default:
		message.Buttons = []chat.Button{{Label: "Stop", Value: "cancel " + string(s.ID), Tone: chat.Bad}}
	}
	return v.clip(message)
}

// state says what follows the state's word: the activity, or what a person can do.
func state(s core.Session) chat.Text {
	switch {
	case s.Unreachable:
		return words("the runner `%s` does not answer; this carries on when it is back", s.Runner)
	case len(s.PendingApprovals) > 0 && strings.HasPrefix(s.Activity, "Waiting for approval"):
		return dotted(mono(s.PendingApprovals[0].Tool), plain(map[bool]string{true: "parked until somebody decides"}[s.Status == core.Parked]))
	case !s.Status.Settled():
		return plain(s.Activity)
	case s.ResumedAs != "":
		return words("continued as `%s`", s.ResumedAs)
	case s.Ending == core.ClosedByPerson:
		return plain("closed by " + s.EndedBy)
	case s.Ending == core.Crashed:
		return nil
	case s.Visiting:
		return plain("mention me in this thread to carry on")
	case s.Ending != "":
		return plain("closed; a reply reopens it")
	}
	return plain("reply in the thread to carry on")
}

// progress adds the plan, the latest tools and the subagents.
func (p *page) progress(s core.Snapshot, todos, tools int) {
	p.say(plan(s.Todos, todos)...)
	var lines []chat.Text
	all := slices.Concat(s.RecentTools, s.ActiveTools)
	for _, tool := range all[max(0, len(all)-tools):] {
		mark := "✓ "
		switch {
		case tool.EndedAt == 0:
			mark = "▸ "
		case tool.Failed:
			mark = "✗ "
		}
		lines = append(lines, join(" ", plain(mark+tool.Name), mono(core.Head(visible(tool.Summary), 70))))
	}
	p.say(lines...)
	lines = nil
	for _, child := range s.Subagents[max(0, len(s.Subagents)-todos):] {
		doing := child.Status
		if child.Status == "running" && child.Activity != "" {
			doing = core.Head(child.Activity, 60)
		}
		lines = append(lines, dotted(run(plain("↳ "), mono(child.ID)), plain(doing), plain(count(child.ToolCalls, "tool")), used(child.Usage.Tokens, child.Usage.Cost)))
	}
	p.say(lines...)
}

// plan shows the stretch of the to-do list that the agent is in.
func plan(todos []core.Todo, limit int) (lines []chat.Text) {
	current := slices.IndexFunc(todos, func(t core.Todo) bool { return t.Status == "in_progress" || t.Status == "pending" })
	if current < 0 {
		current = len(todos)
	}
	from := max(0, min(current-1, len(todos)-limit))
	for _, todo := range todos[from:min(len(todos), from+limit)] {
		content := core.Head(todo.Content, 80)
		switch todo.Status {
		case "completed":
			lines = append(lines, plain("● "+content))
		case "in_progress":
			lines = append(lines, run(plain("◐ "), bold(content)))
		case "abandoned":
			lines = append(lines, run(plain("○ "), span(content, chat.Strike)))
		default:
			lines = append(lines, plain("○ "+content))
		}
	}
	if len(todos) > limit {
		lines = append(lines, span(fmt.Sprintf("step %d of %d", min(current+1, len(todos)), len(todos)), chat.Italic))
	}
	return lines
}

func (v View) facts(s core.Snapshot) []chat.Text {
	facts := []chat.Text{mono(s.ID), plain(s.Agent), plain(s.Model)}
	switch {
	case s.TurnStartedAt == 0:
	case s.Status.Settled():
		facts = append(facts, plain(lasted(s.TurnEndedAt.Sub(s.TurnStartedAt))))
	case len(s.PendingApprovals) > 0:
		facts = append(facts, run(plain("waiting since "), moment(s.PendingApprovals[0].RequestedAt)))
	default:
		facts = append(facts, plain(lasted(v.Now.Sub(s.TurnStartedAt))))
	}
	facts = append(facts, spentOn(s.LastTurn, s.Usage))
	if s.ApprovalMode != nil && *s.ApprovalMode != core.AskAlways {
		facts = append(facts, plain(string(*s.ApprovalMode)+" mode"))
	}
	if s.Approvals.ByRule > 0 {
		facts = append(facts, plain(fmt.Sprintf("%d allowed by rules", s.Approvals.ByRule)))
	}
	if s.DeclinedPrompts > 0 {
		facts = append(facts, plain(count(s.DeclinedPrompts, "prompt")+" declined"))
	}
	if tree := s.Worktree; tree != nil && (tree.Cleanup == nil || tree.Kept) {
		facts = append(facts, mono(tree.Branch))
	}
	if s.Runner != "" {
		facts = append(facts, plain("on "+s.Runner))
	}
	return append(facts, plain("by "+s.Requester.Name))
}

// worktree says where a session's work is, and how to take it.
func (p *page) worktree(tree *core.Worktree) {
	if tree == nil {
		return
	}
	quote := func(word string) string {
		quoted, _ := syntax.Quote(word, syntax.LangBash) // it fails only on a NUL, which no path has
		return quoted
	}
	lead, steps := "It works in", []string{"git -C " + quote(tree.Path) + " status   # commit what you want to keep"}
	if tree.Cleanup != nil {
		if !tree.Kept {
			p.note(plain("Its worktree held no unmerged work, and has been removed."))
			return
		}
		lead = "Its work (" + amount(tree.Cleanup) + ") is kept in"
		if tree.Dirty != nil && *tree.Dirty == 0 {
			steps = nil
		}
	}
	steps = append(steps, "git -C "+quote(tree.Repo)+" merge "+quote(tree.Tip()))
	if tree.Base != "" {
		steps = append(steps, "# or: git cherry-pick "+quote(tree.Base+".."+tree.Tip()))
	}
	where := mono(tree.Path)
	if tree.Runner != "" {
		where = run(where, plain(" on the runner "), mono(tree.Runner))
	}
	take := run(plain(", on the branch "), mono(tree.Branch), words(". Take it with `diff` and then `merge` or `pr`, or by hand:"))
	if tree.Tip() != tree.Branch {
		take = run(plain(". The worker has left its branch "), mono(tree.Branch), plain(", so take it by hand:"))
	}
	p.say(run(plain("🌿 "+lead+" "), where, take))
	p.code(strings.Join(steps, "\n"), "sh")
}

func amount(c *core.Cleanup) string {
	if c.Dirty == nil || c.Commits == nil {
		return "Git could not say how much"
	}
	return count(*c.Dirty, "uncommitted file") + ", " + count(*c.Commits, "commit")
}

// clip makes a card fit by dropping its middle, from the bottom up.
func (v View) clip(message chat.Message) chat.Message {
	for len(message.Blocks) > 2 && !v.Fits(message) {
		message.Blocks = slices.Delete(message.Blocks, len(message.Blocks)-2, len(message.Blocks)-1)
	}
	return message
}

// Ended tells a thread what an ended session left to do.
func (v View) Ended(s core.Session) chat.Message {
	message := chat.Message{Summary: "Closed: " + s.Title, Tone: chat.Quiet}
	var p page
	switch {
	case s.Ending == core.Crashed:
		message.Summary, message.Tone = "Failed: "+s.Title, chat.Bad
		p.say(run(plain("❌ "), bold("The worker failed.")))
		p.quote(core.Head(s.Error, 600))
	case s.LastTurn == core.Interrupted:
		stopped := map[bool]string{false: "ompbot", true: "Its runner"}[s.Runner != ""]
		message.Summary, message.Tone = "Interrupted: "+s.Title, chat.Attention
		p.say(run(plain("⚠️ "), bold("Interrupted."), plain(" "+stopped+" stopped during this turn. Nothing has been run again.")))
	case !s.KeptWork() && s.ResumedAs == "":
		p.say(plain("🌿 Its worktree held no more work, and has been removed."))
	}
	if s.ResumedAs != "" {
		p.note(mono(s.ID), run(plain("continued as "), v.link(s.ResumedAs, string(s.ResumedAs))))
	} else {
		if s.KeptWork() {
			p.worktree(s.Worktree)
			message.Buttons = []chat.Button{{Label: "Diff", Value: "diff " + string(s.ID)}}
		}
		if message.Tone == chat.Quiet {
			p.note(mono(s.ID), plain("closed"))
		} else {
			p.note(mono(s.ID), run(plain("Continue has it check its work so far, and finish."), pings([]core.UserID{s.Requester.ID})))
			message.Buttons = slices.Insert(message.Buttons, 0, chat.Button{Label: "Continue", Value: "resume " + string(s.ID) + " --continue", Tone: chat.Good})
		}
	}
	message.Blocks = p
	return v.clip(message)
}

// link leads to a session's thread.
func (v View) link(id core.SessionID, label string) chat.Text {
	return chat.Text{{Text: label, Thread: v.Thread(id)}}
}

// row is one session in a list.
func (v View) row(s core.Snapshot, detail ...chat.Text) chat.Text {
	return dotted(append([]chat.Text{run(plain(lookOf(s).icon+" "), v.link(s.ID, core.Head(s.Title, 60))), mono(s.ID)}, detail...)...)
}

func (v View) stateRow(s core.Snapshot) chat.Text {
	word := strings.ToLower(lookOf(s).word)
	switch {
	case len(s.PendingApprovals) > 0:
		word += " in its thread"
	case s.Status == core.Running && s.Activity != "":
		word = core.Head(s.Activity, 40)
	case s.Status == core.Closed && s.LastTurn != "":
		word += ", closed"
	}
	var children chat.Text
	if len(s.Subagents) > 0 {
		children = plain(count(len(s.Subagents), "subagent"))
	}
	return v.row(s, plain(word), children, spentOn(s.LastTurn, s.Usage))
}

// The ways that a watch ends.
const (
	WatchSettled  = "settled"
	WatchTimedOut = "timeout"
)

// Watch is the card of a wait, or the overview of a batch. End is empty while it goes on.
func (v View) Watch(watch core.Watch, sessions []core.Snapshot, end string) chat.Message {
	var rows []chat.Text
	settled, total := 0, core.Combined(sessions)
	for _, s := range sessions {
		rows = append(rows, v.stateRow(s))
		if s.Status.Settled() {
			settled++
		}
	}
	title, tone := fmt.Sprintf("%d of %s finished", settled, count(len(sessions), "worker")), chat.Active
	var until chat.Text
	switch {
	case end == WatchTimedOut:
		title, tone = "Stopped waiting: "+title, chat.Quiet
	case end == WatchSettled:
		tone = chat.Good
	case watch.Asker != "":
		title, until = "Waiting: "+title, run(plain("until "), moment(watch.Deadline))
	}
	for shown := len(rows); ; shown-- {
		var p page
		p.heading(title)
		p.say(rows[:shown]...)
		if len(sessions) == 1 && end == "" {
			p.progress(sessions[0], 4, 2)
		}
		p.note(more(len(rows)-shown), spent(total), until)
		if message := (chat.Message{Summary: title, Tone: tone, Blocks: p}); shown == 0 || v.Fits(message) {
			return message
		}
	}
}

func more(n int) chat.Text {
	if n <= 0 {
		return nil
	}
	return plain(fmt.Sprintf("and %d more", n))
}

// WatchOver is what the asker of a wait is told.
func WatchOver(watch core.Watch, sessions []core.Snapshot) core.Notice {
	if !watch.Settled(sessions) {
		return core.Notice{Text: "⏱️ The wait timed out. The work goes on, and reports in its own thread.", Ping: []core.UserID{watch.Asker}}
	}
	var ends []string
	for _, s := range sessions {
		if s.Status.Settled() {
			ends = append(ends, fmt.Sprintf("`%s` %s", s.ID, strings.ToLower(lookOf(s).word)))
		}
	}
	return core.Notice{Text: "🔔 The wait is over: " + strings.Join(ends, ", ") + ".", Ping: []core.UserID{watch.Asker}}
}

// Progress is a line for each session that is being waited for.
func (v View) Progress(sessions []core.Snapshot) []chat.Block {
	var p page
	p.say(each(sessions, v.stateRow)...)
	return p
}
