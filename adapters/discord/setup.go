package discord

import (
	"context"
	"fmt"
	"strings"

	"github.com/bwmarrin/discordgo"

	"ompbot/core"
)

const portal = site + "/developers/applications"

// permissions are all that the invite link asks for.
var permissions = []struct {
	bit  int64
	name string
}{
	{discordgo.PermissionViewChannel, "View Channel"},
	{discordgo.PermissionSendMessages, "Send Messages"},
	{discordgo.PermissionSendMessagesInThreads, "Send Messages in Threads"},
	{discordgo.PermissionCreatePublicThreads, "Create Public Threads"},
	{discordgo.PermissionEmbedLinks, "Embed Links"},
	{discordgo.PermissionAttachFiles, "Attach Files"},
	{discordgo.PermissionReadMessageHistory, "Read Message History"},
	{discordgo.PermissionAddReactions, "Add Reactions"},
}

// neededPermissions leaves out reactions, which the bot can do without.
const neededPermissions = ^int64(discordgo.PermissionAddReactions)

func permissionNames(bits int64) string {
	var names []string
	for _, p := range permissions {
		if bits&p.bit != 0 {
			names = append(names, p.name)
		}
	}
	return strings.Join(names, ", ")
}

func inviteLink(application string) string {
	var bits int64
	for _, p := range permissions {
		bits |= p.bit
	}
	return fmt.Sprintf("%s/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", site, application, bits)
}

// Check returns all that is wrong with the bot's set-up, each with its fix. It changes nothing.
func (c *Client) Check(ctx context.Context) (problems []error) {
	app, err := c.application(ctx)
	if err != nil {
		return []error{err}
	}
	if !app.readsMessages() {
		problems = append(problems, errNoContent)
	}
	if app.Endpoint != "" {
		problems = append(problems, core.Errorf(core.Invalid,
			"Discord sends commands and clicks to an Interactions Endpoint URL, and not to the bot. Clear it under General Information in the Developer Portal."))
	}
	var servers []membership
	if err := c.rest.get(ctx, "/users/@me/guilds", &servers); err != nil {
		return append(problems, err)
	}
	if len(servers) == 0 {
		problems = append(problems, core.Errorf(core.NotFound, "The Discord bot is in no server. Invite it with %s", inviteLink(app.ID)))
	}
	for _, s := range servers {
		if missing := permissionNames(neededPermissions &^ s.Permissions); missing != "" && s.Permissions&discordgo.PermissionAdministrator == 0 {
			problems = append(problems, core.Errorf(core.Forbidden, "In the server %q the bot's role lacks %s. Invite it again with %s", s.Name, missing, inviteLink(app.ID)))
		}
	}
	for _, id := range c.options.Channels {
		if err := c.checkChannel(ctx, id); err != nil {
			problems = append(problems, fmt.Errorf("Channel %s: %w", id, err))
		}
	}
	return problems
}

func (c *Client) checkChannel(ctx context.Context, id string) error {
	if !isID(id) {
		return nil
	}
	var found channel
	err := persist(ctx, callTimeout, func() (err error) {
		found, err = c.channel(ctx, id)
		return err
	})
	if err == nil && found.isThread() {
		return core.Errorf(core.Invalid, "That is a thread, and a conversation is a whole channel. Use its channel, %s.", found.Parent)
	}
	return err
}

// Manifest is the portal's settings and the invite link. The link has the application's id
// when the token gives it, and otherwise a placeholder.
func (c *Client) Manifest(ctx context.Context) string {
	var hint string
	app, err := c.application(ctx)
	if err != nil {
		app.ID = "APPLICATION_ID"
		hint = "\nReplace APPLICATION_ID with the Application ID under General Information.\n"
		if c.options.Token.IsSet() {
			hint += "It could not be looked up: " + err.Error() + "\n"
		}
	}
	return `Create or open your application at ` + portal + ` and set:

  General Information  Interactions Endpoint URL  empty
  Installation         Installation Contexts      Guild Install only
  Installation         Install Link               None
  Bot                  Public Bot                 off
  Bot                  Message Content Intent     on
  Bot                  Reset Token                copy it to discord.token

Then invite the bot to your server:

  ` + inviteLink(app.ID) + "\n" + hint + "\nThe link asks for: " + permissionNames(-1) + ".\n"
}
