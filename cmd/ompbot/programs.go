package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"ompbot/adapters/config"
	"ompbot/adapters/ctl"
	"ompbot/adapters/mcp"
	"ompbot/adapters/web"
	"ompbot/core"
)

type ctlCommand struct {
	configFlag
	JSON         bool     `help:"Print the result as JSON."`
	Conversation string   `help:"Where new work goes, such as slack:C012AB3CD." placeholder:"ID"`
	Command      []string `arg:"" optional:"" passthrough:"partial" help:"A chat command without /omp. Try: help"`
}

func (c ctlCommand) Run(ctx context.Context) error {
	cfg, err := c.load()
	if err != nil && c.Config != "" {
		// Only data_dir matters here, so the tokens' variables need not be set.
		cfg, err = config.Load(c.Config, func(name string) (string, bool) {
			if value, set := os.LookupEnv(name); set {
				return value, true
			}
			return "the-unset-variable-" + name, true
		})
	}
	if err != nil {
		return err
	}
	terminal := ctl.Terminal{DataDir: cfg.DataDir, Conversation: core.Conversation(c.Conversation), JSON: c.JSON, In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	return exitError(terminal.Run(ctx, c.Command))
}

// mountPrograms adds the ways in for terminals and for other agents.
func (r *running) mountPrograms(mux *http.ServeMux, address string) (stop func(), err error) {
	var clients []mcp.Client
	for name, client := range r.cfg.Clients {
		clients = append(clients, mcp.Client{Name: name, Token: client.Token, Conversation: client.Conversation})
	}
	mux.Handle("/mcp", mcp.Handler(clients, r.actions, version))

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
