package main

import (
	"context"
	"log/slog"
	"slices"

	"ompbot/adapters/config"
	"ompbot/adapters/discord"
	"ompbot/adapters/slack"
	"ompbot/bot/chat"
	"ompbot/core"
)

// platform is a chat service that the bot dials out to.
type platform interface {
	chat.Chat
	// Run returns when ctx ends, or with an error that only the operator can mend.
	Run(ctx context.Context, inbox chat.Inbox) error
	Ready() error
	Check(ctx context.Context) []error
}

func newPlatforms(cfg config.Config, log *slog.Logger) map[core.Platform]platform {
	platforms := map[core.Platform]platform{}
	if s := cfg.Slack; s != nil {
		platforms[slack.Platform] = slack.New(slack.Options{
			BotToken: s.BotToken, AppToken: s.AppToken, APIURL: s.APIURL, Log: log,
			Groups: slices.Concat(cfg.Access.Admins, cfg.Access.Approvers, cfg.Access.Users),
		})
	}
	if d := cfg.Discord; d != nil {
		platforms[discord.Platform] = discord.New(discord.Options{Token: d.Token, APIURL: d.APIURL, StateDir: cfg.DataDir, Log: log})
	}
	return platforms
}
