package discord

import (
	"testing"

	"github.com/bwmarrin/discordgo"
)

func TestAPrivateThreadIsItsOwnConversation(t *testing.T) {
	for kind, want := range map[discordgo.ChannelType]string{discordgo.ChannelTypeGuildPublicThread: "parent", discordgo.ChannelTypeGuildPrivateThread: "thread"} {
		if got := placeOf(channel{ID: "thread", Parent: "parent", Type: kind}).Conversation.Channel(); got != want {
			t.Errorf("a thread of type %d belongs to %s", kind, got)
		}
	}
}
