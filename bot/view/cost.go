package view

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"ompbot/core"
	"ompbot/core/action"
)

const (
	// A row of bars is narrow enough for a phone.
	barWidth, labelWidth = 8, 16
	maxBars              = 8
	maxDayBars           = 14
)

func (p *page) cost(cost *action.Cost) {
	p.say(spent(core.Usage{TotalTokens: cost.Total.Tokens, Unpriced: cost.Total.Unpriced, Cost: cost.Total.Cost}))
	p.bars("By day", cost.Days[max(0, len(cost.Days)-maxDayBars):], len(cost.Days))
	p.bars("By person", cost.People[:min(len(cost.People), maxBars)], len(cost.People))
	p.bars("By model", cost.Models[:min(len(cost.Models), maxBars)], len(cost.Models))
	p.bars("By conversation", cost.Conversations[:min(len(cost.Conversations), maxBars)], len(cost.Conversations))
}

func (p *page) bars(title string, shares []action.Share, of int) {
	if of == 0 {
		return
	}
	var largest float64
	var width int
	for _, share := range shares {
		largest, width = max(largest, share.Cost), max(width, utf8.RuneCountInString(label(share.Name)))
	}
	var rows []string
	for _, share := range shares {
		length := 0
		if share.Cost > 0 {
			length = max(1, int(math.Round(barWidth*share.Cost/largest)))
		}
		rows = append(rows, fmt.Sprintf("%-*s %-*s %s", width, label(share.Name), barWidth, strings.Repeat("█", length),
			core.Usage{TotalTokens: share.Tokens, Unpriced: share.Unpriced, Cost: share.Cost}.Price()))
	}
	p.say(dotted(bold(title), more(of-len(shares))))
	p.code(strings.Join(rows, "\n"), "")
}

// label keeps the end of a name, which tells it from others, and a conversation's platform.
func label(name string) string {
	name = visible(name)
	if platform, channel, ok := strings.Cut(name, ":"); ok && len(platform) < labelWidth/2 {
		return platform + ":" + core.Tail(channel, labelWidth-len(platform)-1)
	}
	return core.Tail(name, labelWidth)
}
