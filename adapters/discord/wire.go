package discord

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/bwmarrin/discordgo"
)

// These are the parts of Discord's objects that the bot reads. discordgo's own types lack
// some of them, and fail on any component that they do not know.

type user struct {
	ID         string `json:"id"`
	Username   string `json:"username"`
	GlobalName string `json:"global_name"`
	Bot        bool   `json:"bot"`
}

func (u user) name() string { return cmp.Or(u.GlobalName, u.Username, u.ID) }

type member struct {
	User  user     `json:"user"`
	Nick  string   `json:"nick"`
	Roles []string `json:"roles"`
}

type role struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags struct {
		Bot string `json:"bot_id"`
	} `json:"tags"`
}

type channel struct {
	ID     string                `json:"id"`
	Type   discordgo.ChannelType `json:"type"`
	Name   string                `json:"name"`
	Server string                `json:"guild_id"`
	// Parent is a thread's channel, or a channel's category.
	Parent string `json:"parent_id"`
	Owner  string `json:"owner_id"`
}

func (c channel) isDirect() bool { return c.Type == discordgo.ChannelTypeDM }

// isThread is false for a private thread. That is a conversation of its own, since its channel's members may not see it.
func (c channel) isThread() bool {
	return c.Type == discordgo.ChannelTypeGuildNewsThread || c.Type == discordgo.ChannelTypeGuildPublicThread
}

// isForum is true of channels that hold threads and no messages.
func (c channel) isForum() bool {
	return c.Type == discordgo.ChannelTypeGuildForum || c.Type == discordgo.ChannelTypeGuildMedia
}

func (c channel) hasThreads() bool {
	return c.Type == discordgo.ChannelTypeGuildText || c.Type == discordgo.ChannelTypeGuildNews || c.isForum()
}

type message struct {
	ID           string                      `json:"id"`
	Type         discordgo.MessageType       `json:"type"`
	Channel      string                      `json:"channel_id"`
	Author       user                        `json:"author"`
	Member       *member                     `json:"member"`
	Webhook      string                      `json:"webhook_id"`
	Flags        discordgo.MessageFlags      `json:"flags"`
	Content      string                      `json:"content"`
	Embeds       []embed                     `json:"embeds"`
	Components   []component                 `json:"components"`
	Attachments  []attachment                `json:"attachments"`
	Mentions     []user                      `json:"mentions"`
	MentionRoles []string                    `json:"mention_roles"`
	Reference    *discordgo.MessageReference `json:"message_reference"`
	Referenced   *message                    `json:"referenced_message"`
	Thread       *channel                    `json:"thread"`
}

// repliesTo is the id of the message that this one answers, or "".
func (m message) repliesTo() string {
	if m.Type != discordgo.MessageTypeReply || m.Reference == nil || m.Flags&discordgo.MessageFlagsEphemeral != 0 {
		return ""
	}
	return m.Reference.MessageID
}

type embed struct {
	Description string `json:"description"`
	Color       int    `json:"color"`
}

type attachment struct {
	Name      string `json:"filename"`
	MediaType string `json:"content_type"`
	Size      int64  `json:"size"`
	URL       string `json:"url"`
}

// component is a row, a button or a form's field.
type component struct {
	ID       string      `json:"custom_id"`
	URL      string      `json:"url"`
	Value    string      `json:"value"`
	Children []component `json:"components"`
}

// inRows lists what the rows hold.
func inRows(rows []component) (all []component) {
	for _, row := range rows {
		all = append(all, row.Children...)
	}
	return all
}

type interaction struct {
	ID          string                    `json:"id"`
	Type        discordgo.InteractionType `json:"type"`
	Application string                    `json:"application_id"`
	Token       string                    `json:"token"`
	Server      string                    `json:"guild_id"`
	ChannelID   string                    `json:"channel_id"`
	Channel     channel                   `json:"channel"`
	Member      *member                   `json:"member"`
	User        user                      `json:"user"`
	Message     message                   `json:"message"`
	Data        struct {
		CustomID   string      `json:"custom_id"`
		Options    []argument  `json:"options"`
		Components []component `json:"components"`
		Resolved   struct {
			Attachments map[string]attachment `json:"attachments"`
		} `json:"resolved"`
	} `json:"data"`
}

func (i interaction) author() user {
	if i.Member != nil {
		return i.Member.User
	}
	return i.User
}

// argument is a group, a subcommand or an option's value.
type argument struct {
	Name    string                                 `json:"name"`
	Type    discordgo.ApplicationCommandOptionType `json:"type"`
	Value   json.RawMessage                        `json:"value"`
	Focused bool                                   `json:"focused"`
	Options []argument                             `json:"options"`
}

func (a argument) text() string {
	var text string
	if json.Unmarshal(a.Value, &text) == nil {
		return text
	}
	if number, err := strconv.ParseFloat(string(a.Value), 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return string(a.Value)
}

type application struct {
	ID       string `json:"id"`
	Flags    int    `json:"flags"`
	Endpoint string `json:"interactions_endpoint_url"`
}

// readsMessages reports whether the Message Content intent is switched on.
func (a application) readsMessages() bool { return a.Flags&(1<<18|1<<19) != 0 }

func isID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}

// idOrder sorts ids by age, oldest first.
func idOrder(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// idBefore is an id that is older than all made since a moment, even if our clock runs a little fast.
func idBefore(moment time.Time) string {
	const epoch, skew = 1420070400000, 5000
	return strconv.FormatInt(max(moment.UnixMilli()-skew-epoch, 0)<<22, 10)
}

// madeAt is the time that an id holds.
func madeAt(id string) time.Time {
	at, _ := discordgo.SnowflakeTimestamp(id) // what is not an id is older than all
	return at
}
