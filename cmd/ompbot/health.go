package main

import (
	"context"

	"ompbot/adapters/monitor"
)

// newMonitor reports the bot as not ready from the moment that stopping ends.
func (r *running) newMonitor(stopping context.Context) *monitor.Monitor {
	checks := map[string]func(context.Context) error{
		"accepting": func(context.Context) error { return stopping.Err() },
		"database":  r.store.Check,
	}
	for name, platform := range r.platforms {
		checks[string(name)] = func(context.Context) error { return platform.Ready() }
	}
	slots := func() int { return r.workers.slots.Load(r.workers.host.Runners("")...).Total }
	if fleet := r.workers.fleet; fleet != nil {
		checks["nats"] = fleet.Ready
	}
	return monitor.New(monitor.Sources{
		Checks: checks, Live: r.actions.Sessions.Live, Backlog: r.store.Backlog, Refused: r.store.Refused,
		Slots: slots, Runners: r.actions.Fleet, Version: version,
	})
}
