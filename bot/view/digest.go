package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/core/action"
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
	section := func(title string, section core.Section, rest string, detail func(core.Snapshot) chat.Text) {
		if section.Total == 0 {
			return
		}
		lines := []chat.Text{bold(fmt.Sprintf("%s (%s)", title, humanize.Comma(int64(section.Total))))}
		for _, s := range section.Sessions {
			lines = append(lines, v.row(s, detail(s)))
		}
		if left := section.Total - len(section.Sessions); left > 0 {
			lines = append(lines, words("and %s more; see `/omp %s`", humanize.Comma(int64(left)), rest))
		}
		p.say(lines...)
	}
	section("Waiting for approval", d.Waiting, "approvals list", func(s core.Snapshot) chat.Text {
		return run(mono(s.PendingApprovals[0].Tool), plain(" for "+lasted(d.Until.Sub(s.PendingApprovals[0].RequestedAt))))
	})
	section("Interrupted or failed", d.Troubled, "discover", func(s core.Snapshot) chat.Text { return plain(cmp.Or(core.Line(s.Error, 60), "interrupted")) })
	section("Unmerged work", d.Unmerged, "discover", func(s core.Snapshot) chat.Text {
		if s.Worktree.Cleanup == nil { // it is still open
			return plain(tally(s.Shipping.Changes))
		}
		return plain(amount(s.Worktree.Cleanup))
	})
	section("Running", d.Running, "list", func(s core.Snapshot) chat.Text { return plain(s.Requester.Name) })
	section("Finished", d.Finished, "discover", func(s core.Snapshot) chat.Text { return dotted(plain(s.Requester.Name), plain(s.Usage.Price())) })
	if len(d.Spend) > 0 {
		var total core.Usage
		for _, spend := range d.Spend {
			total = total.Plus(usageOf(spend))
		}
		p.say(dotted(bold("Spend"), spent(total)),
			plain("By person: "+shares(d.Spend, func(s core.Spend) string { return s.Person.Name })),
			plain("By model: "+shares(d.Spend, func(s core.Spend) string { return s.Model })))
	}
	return p
}

func usageOf(s core.Spend) core.Usage {
	return core.Usage{TotalTokens: s.Tokens, Unpriced: s.Unpriced, Cost: s.Cost}
}

// shares names the five largest, and sums the rest.
func shares(spend []core.Spend, by func(core.Spend) string) string {
	sums := map[string]core.Usage{}
	for _, s := range spend {
		sums[by(s)] = sums[by(s)].Plus(usageOf(s))
	}
	names := slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums[b].Cost, sums[a].Cost), cmp.Compare(sums[b].Unpriced, sums[a].Unpriced), cmp.Compare(a, b))
	})
	var parts []string
	var rest core.Usage
	for i, name := range names {
		if i < 5 {
			parts = append(parts, core.Head(name, 60)+" "+sums[name].Price())
		} else {
			rest = rest.Plus(sums[name])
		}
	}
	if len(names) > 5 {
		parts = append(parts, count(len(names)-5, "other")+" "+rest.Price())
	}
	return strings.Join(parts, ", ")
}

func (p *page) schedule(s action.Scheduled) {
	zone, _ := time.LoadLocation(s.Zone) // it was checked when the schedule was added
	var next []string
	for _, at := range s.Upcoming {
		layout := "Mon 2 Jan 15:04"
		if time.Until(at.Std()) > 180*24*time.Hour {
			layout = "Mon 2 Jan 2006 15:04"
		}
		next = append(next, at.Std().In(zone).Format(layout))
	}
	runs := plain("Next: " + strings.Join(next, ", "))
	if s.Paused {
		runs = words("Paused after %s. `/omp schedule run %s` lifts that.", count(s.Failures, "failure"), s.ID)
	}
	var held chat.Text
	if s.Running != "" {
		held = words("Its run `%s` has not ended, and runs are skipped until it has.", s.Running)
	}
	p.say(dotted(mono(s.ID), bold(s.When), plain(s.Zone), plain("by "+cmp.Or(s.Creator.Name, "the config"))), runs, held)
	p.quote(s.Title)
}
