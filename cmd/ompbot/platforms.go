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
			BotToken: s.BotToken, AppToken: s.AppToken, APIURL: s.APIURL, Channels: namedChannels(cfg), Log: log,
			Groups: slices.Concat(cfg.Access.Admins, cfg.Access.Approvers, cfg.Access.Users),
		})
	}
	if d := cfg.Discord; d != nil {
		platforms[discord.Platform] = discord.New(discord.Options{Token: d.Token, APIURL: d.APIURL, StateDir: cfg.DataDir, Channels: namedChannels(cfg), Log: log})
	}
	return platforms
}

// namedChannels lists the channels that the config relies on, on any platform.
func namedChannels(cfg config.Config) (ids []string) {
	for _, ws := range cfg.Workspaces {
		ids = append(ids, ws.Channels...)
	}
	for _, digest := range cfg.Digests {
		ids = append(ids, digest.Conversation.Channel())
	}
	for _, client := range cfg.Clients {
		ids = append(ids, client.Conversation.Channel())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
