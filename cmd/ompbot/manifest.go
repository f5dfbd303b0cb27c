package main

import (
	"context"
	"fmt"
	"log/slog"

	"ompbot/adapters/discord"
	"ompbot/adapters/slack"
)

type manifestCommand struct {
	configFlag
	Platform string `arg:"" enum:"slack,discord" help:"slack or discord."`
}

func (m manifestCommand) Run(ctx context.Context) error {
	if m.Platform == "slack" {
		fmt.Print(slack.Manifest())
		return nil
	}
	cfg, err := m.load()
	if err != nil {
		return err
	}
	options := discord.Options{Log: slog.New(slog.DiscardHandler)}
	if cfg.Discord != nil {
		options.Token, options.APIURL = cfg.Discord.Token, cfg.Discord.APIURL
	}
	fmt.Print(discord.New(options).Manifest(ctx))
	return nil
}
