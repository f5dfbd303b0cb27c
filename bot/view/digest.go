package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Digest leads with what needs a person.
func (v View) Digest(d core.Digest) []chat.Message {
	message := chat.Message{Summary: "Digest: nothing needs anybody", Tone: chat.Quiet, Blocks: v.digest(d)}
	if needs := d.Waiting.Total + d.Troubled.Total + d.Unmerged.Total; needs > 0 {
		message.Summary, message.Tone = "Digest: "+count(needs, "thing")+" to see to", chat.Attention
	}
	period := run(plain("Up to "), moment(d.Until))
	if d.Since != 0 {
		period = run(plain("Since "), moment(d.Since))
	}
	if d.Due != 0 {
		period = dotted(period, run(plain("late: it was due "), moment(d.Due)))
	}
	return v.parts(message, period)
}

func (v View) digest(d core.Digest) (p page) {
	p.heading("Digest")
	if d.Empty() {
		p.say(plain("Nothing is running or waiting, and nothing has happened."))
	}
	section := func(title string, section core.Section, detail func(core.Snapshot) chat.Text) {
		if section.Total == 0 {
			return
		}
		lines := []chat.Text{bold(fmt.Sprintf("%s (%d)", title, section.Total))}
		for _, s := range section.Sessions {
			lines = append(lines, v.row(s, detail(s)))
		}
		p.say(append(lines, more(section.Total-len(section.Sessions)))...)
	}
	section("Waiting for approval", d.Waiting, func(s core.Snapshot) chat.Text {
		return run(mono(s.PendingApprovals[0].Tool), plain(" for "+lasted(d.Until.Sub(s.PendingApprovals[0].RequestedAt))))
	})
	section("Interrupted or failed", d.Troubled, func(s core.Snapshot) chat.Text { return plain(cmp.Or(core.Line(s.Error, 60), "interrupted")) })
	section("Unmerged work", d.Unmerged, func(s core.Snapshot) chat.Text { return plain(amount(s.Worktree.Cleanup)) })
	section("Running", d.Running, func(s core.Snapshot) chat.Text { return plain(s.Requester.Name) })
	section("Finished", d.Finished, func(s core.Snapshot) chat.Text { return plain(s.Requester.Name + " · " + dollars(s.Usage.Cost)) })
	if len(d.Spend) > 0 {
		var total core.Spend
		for _, spend := range d.Spend {
			total.Tokens, total.Cost = total.Tokens+spend.Tokens, total.Cost+spend.Cost
		}
		p.say(dotted(bold("Spend"), used(total.Tokens, total.Cost)),
			plain("By person: "+shares(d.Spend, func(s core.Spend) string { return s.Person.Name })),
			plain("By model: "+shares(d.Spend, func(s core.Spend) string { return s.Model })))
	}
	return p
}

// shares names the five largest, and sums the rest.
func shares(spend []core.Spend, by func(core.Spend) string) string {
	cost := map[string]float64{}
	for _, s := range spend {
		cost[by(s)] += s.Cost
	}
	names := slices.SortedFunc(maps.Keys(cost), func(a, b string) int { return cmp.Or(cmp.Compare(cost[b], cost[a]), cmp.Compare(a, b)) })
	var parts []string
	var rest float64
	for i, name := range names {
		if i < 5 {
			parts = append(parts, core.Head(name, 60)+" "+dollars(cost[name]))
		} else {
			rest += cost[name]
		}
	}
	if len(names) > 5 {
		parts = append(parts, count(len(names)-5, "other")+" "+dollars(rest))
	}
	return strings.Join(parts, ", ")
}
