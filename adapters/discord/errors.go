package discord

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"ompbot/core"
)

// Discord's error codes.
const (
	codeNoChannel     = 10003
	codeNoServer      = 10004
	codeNoMember      = 10007
	codeNoMessage     = 10008
	codeNoUser        = 10013
	codeNoWebhook     = 10015
	codeOldEdits      = 30046
	codeTooLarge      = 40005
	codeAcknowledged  = 40060
	codeNoAccess      = 50001
	codeEmpty         = 50006
	codeNoDM          = 50007
	codeNoPermission  = 50013
	codeSystemMessage = 50021
	codeChannelType   = 50024
	codeTokenExpired  = 50027
	codeArchived      = 50083
	codeNoSharedGuild = 50278
	codeNoHistory     = 160002
	codeThreadExists  = 160004
	codeLocked        = 160005
	codeThreadCap     = 160006
	codeAutoMod       = 200000
	codeAutoModTitle  = 200001
	codeHarmfulLink   = 240000
)

var (
	errLimited = errors.New("Discord's rate limit was reached")
	errToken   = core.Errorf(core.Forbidden, "Discord rejected the bot token: it is wrong or has been reset. "+
		"In the Developer Portal, open Bot, choose Reset Token, put the new one in `discord.token`, and restart.")
	errNoChannel = core.Errorf(core.NotFound, "That Discord channel or thread has been deleted, or its id is wrong. Use another channel.")
	errNoEmbeds  = core.Errorf(core.Forbidden, "The bot may not show cards in this Discord channel. Ask a server admin to give its role Embed Links here.")
)

// failure is Discord's answer to a call that it refused. It wraps a core.Error that names the fix.
type failure struct {
	status     int
	Code       int             `json:"code"`
	Message    string          `json:"message"`
	Details    json.RawMessage `json:"errors"`
	RetryAfter float64         `json:"retry_after"`
	Global     bool            `json:"global"`
}

func (f *failure) Error() string { return f.Unwrap().Error() }

func (f *failure) Unwrap() error {
	switch f.Code {
	case codeNoChannel:
		return errNoChannel
	case codeNoMessage:
		return core.Errorf(core.NotFound, "That Discord message has been deleted. Carry on from a new one.")
	case codeNoAccess, codeNoServer:
		return core.Errorf(core.Forbidden, "The bot cannot see this Discord channel. Ask a server admin to give its role View Channel here, "+
			"or to invite it with the link from `ompbot manifest discord`.")
	case codeNoPermission, codeNoHistory:
		return core.Errorf(core.Forbidden, "The bot lacks a permission in this Discord channel. Ask a server admin to give its role %s here.",
			permissionNames(neededPermissions))
	case codeEmpty: // the bot never sends an empty message, so its embed was taken out
		return errNoEmbeds
	case codeNoDM, codeNoSharedGuild:
		return core.Errorf(core.Forbidden, "Discord would not deliver a DM. Allow direct messages in this server's Privacy Settings, or use `/omp`.")
	case codeLocked, codeArchived:
		return core.Errorf(core.Forbidden, "This Discord thread is locked. Ask a moderator to unlock it.")
	case codeAutoMod, codeAutoModTitle, codeHarmfulLink:
		return core.Errorf(core.Forbidden, "Discord's filters blocked the message. Ask a server admin to exempt the bot's role from AutoMod.")
	}
	if f.Code == codeTooLarge || f.status == http.StatusRequestEntityTooLarge {
		return core.Errorf(core.Invalid, "The file is too large for Discord, which takes %d MiB.", maxFileBytes>>20)
	}
	if f.Code == 0 && f.Message == "" {
		return core.Errorf(core.Unavailable, "The answer (HTTP %d) did not come from Discord's API. Check `discord.api_url` and any proxy.", f.status)
	}
	return core.Errorf(core.Rejected, "Discord refused the request (HTTP %d, code %d): %s", f.status, f.Code, core.Line(f.Message+" "+string(f.Details), 400))
}

// refusedWith reports whether Discord answered with one of the codes.
func refusedWith(err error, codes ...int) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.Contains(codes, f.Code)
}
