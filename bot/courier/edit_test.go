package courier

import (
	"testing"
	"time"

	"ompbot/core"
)

func TestEndingsGetATurnAmongDecisions(t *testing.T) {
	now := time.Now()
	e := &editor{edits: limiter(time.Second, 3), cards: map[*card]struct{}{}}
	add := func(count int, kind core.NewsKind, urgent bool) {
		for range count {
			e.cards[&card{letter: Letter{News: core.News{Kind: kind}}, editor: e, stale: true, urgent: urgent, editedAt: now.Add(-time.Second)}] = struct{}{}
		}
	}
	add(1, core.CardNews, false)
	add(2, core.CardNews, true)
	add(10, core.ApprovalNews, true)
	order := ""
	for next, _ := e.nextLocked(now); next != nil; next, _ = e.nextLocked(now) {
		switch e.takeLocked(next); {
		case next.showsDecision():
			order += "d"
		case next.urgent:
			order += "E"
		default:
			order += "p"
		}
	}
	if order != "dddEdddEddddp" {
		t.Errorf("it showed decisions (d), endings (E) and progress (p) in the order %s", order)
	}
}
