package action

import (
	"slices"
	"testing"

	"ompbot/core"
)

func TestModelsAreCheapestFirstAndUnknownLast(t *testing.T) {
	models := []core.Model{
		{Selector: "a/router"}, {Selector: "b/dear", Price: &core.Price{Input: 1, Output: 75}},
		{Selector: "c/cheap", Price: &core.Price{Input: 2, Output: 3}}, {Selector: "d/free", Price: &core.Price{}},
	}
	var order []string
	for _, model := range slices.SortedFunc(slices.Values(models), cheaper) {
		order = append(order, model.Selector)
	}
	if !slices.Equal(order, []string{"d/free", "c/cheap", "b/dear", "a/router"}) {
		t.Errorf("the order is %v", order)
	}
}
