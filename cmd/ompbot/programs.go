package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"

	"ompbot/adapters/config"
	"ompbot/adapters/ctl"
	"ompbot/adapters/mcp"
	"ompbot/adapters/web"
	"ompbot/bot/command"
	"ompbot/core"
)

type ctlCommand struct {
	configFlag
	JSON         bool     `help:"Print the result as JSON."`
	Conversation string   `help:"Where new work goes, such as slack:C012AB3CD." placeholder:"ID"`
	Command      []string `arg:"" optional:"" passthrough:"partial" help:"A chat command without /omp. Try: help"`
}

func (c ctlCommand) Run(ctx context.Context) error {
	c.liftFlags()
	terminal := ctl.Terminal{Conversation: core.Conversation(c.Conversation), JSON: c.JSON, In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	terminal.DataDir = config.Default("/", os.LookupEnv).DataDir
	if c.Config != "" {
		var err error
		if terminal.DataDir, err = config.DataDir(c.Config, os.LookupEnv); err != nil {
			return exitError(terminal.Refuse(core.Errorf(core.Invalid, "%v", err)))
		}
	}
	return exitError(terminal.Run(ctx, c.Command))
}

// liftFlags takes the flags that were typed after the action.
func (c *ctlCommand) liftFlags() {
	for before := -1; before != len(c.Command); { // one flag may hide another
		before = len(c.Command)
		var file, conversation string
		var json bool
		c.Command, file, _ = command.Lift(c.Command, "--config", true)
		c.Command, conversation, _ = command.Lift(c.Command, "--conversation", true)
		c.Command, _, json = command.Lift(c.Command, "--json", false)
		c.Config, c.Conversation, c.JSON = cmp.Or(file, c.Config), cmp.Or(conversation, c.Conversation), json || c.JSON
	}
}

// mountPrograms adds the ways in for terminals and for other agents.
func (r *running) mountPrograms(mux *http.ServeMux, address string) (stop func(), err error) {
	var clients []mcp.Client
	for name, client := range r.cfg.Clients {
		clients = append(clients, mcp.Client{Name: name, Token: client.Token, Conversation: client.Conversation})
	}
	mux.Handle("/mcp", mcp.Handler(clients, r.actions, r.actions.Planner.Agents.Enabled(), version))

	terminals := &ctl.Server{Actions: r.actions, Home: ctl.Platform.Conversation(core.LocalChannel)}
	if r.page != nil {
		terminals.Home = web.Conversation
	}
	mux.Handle("POST "+ctl.Path, terminals)
	if stop, err = terminals.Publish(r.cfg.DataDir, address); err != nil {
		return nil, fmt.Errorf("write the key for ompbot ctl: %w", err)
	}
	return stop, nil
}
