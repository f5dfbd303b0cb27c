package main

import (
	"ompbot/adapters/github"
	"ompbot/core"
	"ompbot/core/ship"
)

// newShipper needs the rest of the actions' parts.
func (r *running) newShipper(reviews core.Reviews) *ship.Shipper {
	shipper := &ship.Shipper{
		Reviews: reviews, Sessions: r.actions.Sessions, Board: r.actions.Board, Store: r.store, Policy: r.actions.Policy,
		Workspace: r.actions.Planner.Workspace, Permalink: r.courier.Permalink, Log: r.log,
	}
	if r.cfg.GitHub == nil {
		return shipper
	}
	if forge, err := github.New(r.cfg.GitHub.Token, r.cfg.GitHub.APIURL); err != nil {
		r.log.Error("pull requests are off", "error", err)
	} else {
		shipper.Forge = forge
	}
	return shipper
}
