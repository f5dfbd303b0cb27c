package session

import (
	"testing"

	"ompbot/core"
)

func TestASubagentWithNoPriceIsUnpriced(t *testing.T) {
	s := state{policy: &Policy{}, phase: up, turn: true}
	var entered []core.Spend
	for _, tokens := range []int64{100, 100, 250} { // each report is a running total
		var effects effects
		child := core.Subagent{ID: "Scout", Model: "router/auto", Usage: core.SubagentUsage{Tokens: tokens}}
		s, effects = step(s, heard{event: core.Delegated{Subagent: child}, unpriced: true}, 1)
		entered = append(entered, effects.change.Spend...)
	}
	if len(entered) != 2 || entered[1].Model != "router/auto" || entered[1].Tokens != 150 || entered[1].Unpriced != 150 {
		t.Errorf("the ledger got %+v", entered)
	}
}
