package slack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"ompbot/core"
)

const (
	botTokenFix = "Set `slack.bot_token` to the Bot User OAuth Token (`xoxb-…`) from the app's OAuth & Permissions page."
	appTokenFix = "Set `slack.app_token` to an App-Level Token (`xapp-…`) with the scope `connections:write`, " +
		"made on the app's Basic Information page."
)

// scopes are all that the adapter uses.
var scopes = []struct{ name, use string }{
	{"commands", "take /omp"},
	{"chat:write", "post and update messages"},
	{"channels:history", "read mentions and replies in public channels"},
	{"groups:history", "read mentions and replies in private channels"},
	{"mpim:history", "read mentions and replies in group messages"},
	{"im:history", "read direct messages"},
	{"im:write", "send a private file by direct message"},
	{"files:read", "read attachments"},
	{"files:write", "upload long results"},
	{"reactions:write", "mark a reply as accepted"},
	{"users:read", "show names and recognise people from other organisations"},
	{"usergroups:read", "honour user groups in the access lists"},
}

// manifest has no app_mention event, because the message events include mentions.
const manifest = `display_information:
  name: omp
  description: Runs coding agents on your own machine, with approvals in the thread
  background_color: "#1f2430"
features:
  bot_user:
    display_name: omp
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /omp
      description: Start and steer coding agents
      usage_hint: "start <task> | list | help"
      should_escape: true
oauth_config:
  scopes:
    bot:
%ssettings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - message.im
      - message.mpim
`

// Manifest is the YAML from which Slack creates the app.
func Manifest() string {
	var list strings.Builder
	for _, scope := range scopes {
		fmt.Fprintf(&list, "      - %-16s # to %s\n", scope.name, scope.use)
	}
	return fmt.Sprintf(manifest, list.String())
}

// Check tries the tokens, scopes, user groups and channels, and returns each fault with its fix.
// It opens no socket, so it takes nothing from a running bot.
func (a *Adapter) Check(ctx context.Context) []error {
	var faults []error
	if err := a.checkBotTokenKind(); err != nil {
		faults = append(faults, err)
	} else {
		faults = a.checkInstallation(ctx)
	}
	if err := a.checkAppTokenKind(); err != nil {
		faults = append(faults, err)
	} else if _, _, err := a.api.StartSocketModeContext(ctx); err != nil {
		faults = append(faults, a.explainSocket(err))
	}
	for i, fault := range faults {
		if _, mayPass := retryWait(fault, 0); mayPass {
			faults[i] = core.Errorf(core.Unavailable,
				"Slack is out of reach (%v). Check the network, any proxy and `slack.api_url`.", fault)
		}
	}
	return slices.CompactFunc(faults, func(a, b error) bool { return a.Error() == b.Error() })
}

func (a *Adapter) checkBotTokenKind() error {
	return checkKind(a.options.BotToken, "bot", "xoxb-", botTokenFix)
}

func (a *Adapter) checkAppTokenKind() error {
	return checkKind(a.options.AppToken, "app", "xapp-", appTokenFix)
}

func checkKind(token core.Secret, kind, prefix, fix string) error {
	switch value := token.Reveal(); {
	case value == "":
		return core.Errorf(core.Invalid, "The Slack %s token is not set. %s", kind, fix)
	case !strings.HasPrefix(value, prefix):
		return core.Errorf(core.Invalid, "The Slack %s token is another kind of token. %s", kind, fix)
	case strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }):
		return core.Errorf(core.Invalid, "The Slack %s token holds a space, line break or other stray character. %s", kind, fix)
	}
	return nil
}

func (a *Adapter) checkInstallation(ctx context.Context) []error {
	self, err := a.identify(ctx)
	if err != nil {
		return []error{err}
	}
	faults := a.missingScopes(self)
	for _, group := range a.people.groups {
		_, err := a.api.GetUserGroupMembersContext(ctx, string(group))
		switch code := codeOf(err); {
		case err == nil, code == "missing_scope":
		case passing(err) != nil:
			faults = append(faults, a.explain(err))
		default:
			faults = append(faults, core.Errorf(core.NotFound,
				"Slack cannot list the user group `%s` (%s). Check its id under `access`; user groups need a paid plan.", group, code))
		}
	}
	for _, id := range a.options.Channels {
		if !channelID.MatchString(id) {
			continue
		}
		_, err := a.fetchPage(ctx, "conversations.history", url.Values{"channel": {id}, "limit": {"1"}}, nil)
		if err != nil && codeOf(err) != "missing_scope" {
			faults = append(faults, fmt.Errorf("Channel %s: %w", id, a.explain(err)))
		}
	}
	return faults
}

func (a *Adapter) missingScopes(self *identity) []error {
	var faults []error
	for _, scope := range scopes {
		unused := scope.name == "usergroups:read" && len(a.people.groups) == 0
		if !unused && !slices.Contains(self.scopes, scope.name) {
			faults = append(faults, core.Errorf(core.Forbidden,
				"The Slack app lacks the scope `%s`, which it needs to %s. Add it under OAuth & Permissions, and reinstall the app.",
				scope.name, scope.use))
		}
	}
	return faults
}

// explainSocket is explain for a call made with the app token.
func (a *Adapter) explainSocket(err error) error {
	if code := codeOf(err); badToken(code) || code == "missing_scope" {
		return core.Errorf(core.Forbidden, "Slack refused the app token (%s). %s", code, appTokenFix)
	}
	if _, refused := errors.AsType[slack.SlackErrorResponse](err); refused && passing(err) == nil {
		return core.Errorf(core.Unavailable, "Slack refused a socket (%v). Switch on Socket Mode in the app's settings.", err)
	}
	return a.explain(err)
}
