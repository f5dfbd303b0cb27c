package action

import (
	"context"
	"fmt"

	"ompbot/core/host"
)

// Runners is the machines that host workers.
type Runners struct {
	Head
	Runners []host.Runner `json:"runners"`
}

func (d *Dispatcher) runners(context.Context, Caller, struct{}) (Result, error) {
	result := &Runners{Head: Head{Text: "Workers run on the bot's own machine. To add others, set `fleet.url`."}, Runners: []host.Runner{}}
	if d.Fleet == nil {
		return result, nil
	}
	result.Runners = append(result.Runners, d.Fleet()...)
	var all host.Load
	for _, runner := range result.Runners {
		all.Used, all.Total = all.Used+runner.Used, all.Total+runner.Total
	}
	if result.Text = fmt.Sprintf("%d of %d worker slots are in use.", all.Used, all.Total); len(result.Runners) == 0 {
		result.Text = "No runner has connected. Start one with `ompbot runner --config FILE`."
	}
	return result, nil
}
