package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"ompbot/core"
)

// message is the part of a Slack message that the adapter reads, from an event or from
// history. The library's type fails on blocks that it does not know, which would let any
// other app's post hide a whole thread.
type message struct {
	Type       string    `json:"type"`
	Subtype    string    `json:"subtype"`
	Channel    string    `json:"channel"`
	User       string    `json:"user"`
	UserTeam   string    `json:"user_team"`
	Team       string    `json:"team"`
	BotID      string    `json:"bot_id"`
	Text       string    `json:"text"`
	TS         string    `json:"ts"`
	ThreadTS   string    `json:"thread_ts"`
	ParentUser string    `json:"parent_user_id"`
	Edited     *struct{} `json:"edited"`
	Files      []fileRef `json:"files"`
	// AppName, Profile and Attachments come with another app's message.
	AppName string `json:"username"`
	Profile struct {
		Name string `json:"name"`
	} `json:"bot_profile"`
	Attachments json.RawMessage `json:"attachments"`
	Blocks      json.RawMessage `json:"blocks"`
	Metadata    struct {
		Type    string `json:"event_type"`
		Payload struct {
			Key looseString `json:"key"`
		} `json:"event_payload"`
	} `json:"metadata"`
}

func (m message) isFrom(self *identity) bool {
	return m.User == self.user || m.BotID != "" && m.BotID == self.bot
}

func (m message) hasBlock(id string) bool {
	type block struct {
		ID string `json:"block_id"`
	}
	var blocks []block
	return json.Unmarshal(m.Blocks, &blocks) == nil && slices.Contains(blocks, block{id})
}

// looseString is empty where another app has put something else under the same name.
type looseString string

func (s *looseString) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, (*string)(s))
	return nil
}

type page struct {
	slack.SlackResponse
	Messages []message `json:"messages"`
}

// history yields a place's messages since a moment: a thread's oldest first, after its
// root, and a top level's newest first. Each page waits for pace, if there is one.
func (a *Adapter) history(ctx context.Context, place core.Place, since time.Time, pace *rate.Limiter) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		method, form := "conversations.history", url.Values{
			"channel": {place.Conversation.Channel()}, "limit": {"200"}, "include_all_metadata": {"true"},
			"oldest": {fmt.Sprintf("%d.%06d", max(since.Unix(), 0), since.Nanosecond()/1000)}, "inclusive": {"true"},
		}
		if place.Thread != "" {
			method = "conversations.replies"
			form.Set("ts", string(place.Thread))
		}
		for more := true; more; more = form.Get("cursor") != "" {
			page, err := a.fetchPage(ctx, method, form, pace)
			if err != nil {
				yield(message{}, a.explain(err))
				return
			}
			for _, m := range page.Messages {
				m.Channel = place.Conversation.Channel()
				if !yield(m, nil) {
					return
				}
			}
			form.Set("cursor", page.ResponseMetadata.Cursor)
		}
	}
}

// fetchPage fails with the library's own error types.
func (a *Adapter) fetchPage(ctx context.Context, method string, form url.Values, pace *rate.Limiter) (page page, err error) {
	if pace != nil {
		if err := pace.Wait(ctx); err != nil {
			return page, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.options.APIURL+method, strings.NewReader(form.Encode()))
	if err != nil {
		return page, err
	}
	request.Header.Set("Authorization", "Bearer "+a.options.BotToken.Reveal())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := a.http.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return page, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	if response.StatusCode != http.StatusOK {
		return page, slack.StatusCodeError{Code: response.StatusCode, Status: response.Status}
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return page, err
	}
	if !page.Ok && page.Error == "" {
		return page, errEmptyReply
	}
	return page, page.Err()
}
