package slack

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

// errEmptyReply stands for an answer with neither a result nor an error, which the
// library passes as a success.
var errEmptyReply = errors.New("the reply was empty")

// explain turns the library's error into a *chat.RetryError, or a refusal that names the fix.
func (a *Adapter) explain(err error) error {
	if err == nil {
		return nil
	}
	if retry := passing(err); retry != nil {
		return retry
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return core.Errorf(core.Unavailable,
			"Slack answered HTTP %d. Check `slack.api_url` and any proxy, then run `ompbot doctor`.", status.Code)
	}
	name := "omp"
	if self := a.self.Load(); self != nil {
		name = self.name
	}
	refused, _ := errors.AsType[slack.SlackErrorResponse](err)
	return refusal(refused, name)
}

// passing returns the failure as one that may pass, or nil if it is final.
func passing(err error) *chat.RetryError {
	// Reply, upload and socket addresses are secrets.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	retry := &chat.RetryError{Err: fmt.Errorf("call Slack: %w", err)}
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		retry.After, retry.Refused = limited.RetryAfter, true
	} else if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		retry.Refused = status.Code == http.StatusTooManyRequests
		if !retry.Refused && status.Code < 500 && status.Code != http.StatusRequestTimeout {
			return nil
		}
	} else if failed, ok := errors.AsType[*net.OpError](err); ok {
		retry.Refused = failed.Op == "dial"
	}
	switch codeOf(err) {
	case "ratelimited", "rate_limited", "message_limit_exceeded":
		retry.Refused = true
	case "", "internal_error", "fatal_error", "service_unavailable", "request_timeout",
		"team_added_to_org", "org_login_required", "update_failed":
	default:
		return nil
	}
	return retry
}

// codeOf returns Slack's own name for an error, or "".
func codeOf(err error) string {
	refused, _ := errors.AsType[slack.SlackErrorResponse](err)
	return refused.Err
}

func badToken(code string) bool {
	switch code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		return true
	}
	return false
}

func refusal(refused slack.SlackErrorResponse, bot string) error {
	code := refused.Err
	switch code {
	case "not_in_channel", "channel_not_found":
		return core.Errorf(core.Forbidden, "I am not in this conversation%s. Type `/invite @%s` in a channel, or send me a direct message, and try again.",
			map[string]string{"channel_not_found": ", or it has been deleted"}[code], bot)
	case "is_archived", "is_inactive":
		return core.Errorf(core.Forbidden, "This conversation is archived. Unarchive it, or use another.")
	case "missing_scope":
		return core.Errorf(core.Forbidden,
			"The Slack app lacks the scope `%s`. Add it under OAuth & Permissions, and reinstall the app.",
			cmp.Or(refused.Needed, "that this needs"))
	case "message_not_found", "thread_not_found", "cant_update_message", "edit_window_closed", "cannot_reply_to_message":
		return core.Errorf(core.NotFound, "That Slack message is gone or can no longer be changed (%s). Start a new thread.", code)
	case "user_not_found", "user_not_visible":
		return core.Errorf(core.NotFound, "Slack does not know that person. Check the id under `access`.")
	case "file_not_found", "file_deleted":
		return core.Errorf(core.NotFound, "That file is no longer in Slack. Attach it again.")
	case "file_uploads_disabled", "file_uploads_except_images_disabled", "blocked_file_type", "storage_limit_reached",
		"slack_connect_file_upload_sharing_blocked", "slack_connect_blocked_file_type", "file_upload_size_restricted":
		return core.Errorf(core.Forbidden, "This Slack workspace blocks the upload (%s). A workspace admin can allow it.", code)
	case "invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "no_text", "block_mismatch":
		return core.Errorf(core.Invalid, "Slack refused the message (%s). This is a fault in ompbot; please report it.",
			strings.Join(append([]string{code}, refused.ResponseMetadata.Messages...), ": "))
	}
	switch {
	case badToken(code):
		return core.Errorf(core.Forbidden, "Slack refused the bot token (%s). %s", code, botTokenFix)
	case strings.HasPrefix(code, "restricted_action"), code == "ekm_access_denied":
		return core.Errorf(core.Forbidden,
			"Slack does not let me post here (%s). Ask an admin to allow it, or use another channel.", code)
	}
	return core.Errorf(core.Rejected, "Slack refused the request (%s). Run `ompbot doctor` to check the app.", code)
}

// retryWait says how long to wait after so many failures in a row, or reports that err is final.
func retryWait(err error, failures int) (wait time.Duration, mayPass bool) {
	retry, ok := errors.AsType[*chat.RetryError](err)
	if !ok {
		return 0, false
	}
	return max(retry.After, min(250*time.Millisecond<<min(failures, 8), 30*time.Second)), true
}
