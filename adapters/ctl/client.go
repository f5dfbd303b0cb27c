package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/core/action"
)

// The exit statuses that no refusal gives.
const (
	noBot      = 8
	timedOut   = 9
	turnFailed = 10
)

var statuses = map[core.Code]int{
	core.Internal: 1, core.Invalid: 2, core.NotFound: 3, core.Forbidden: 4, core.Busy: 5, core.Conflict: 5,
	core.Unavailable: 6, core.NotRunning: 6, core.Rejected: 6, core.OutcomeUnknown: 7,
}

// statusOf is 0 unless the result ends a wait that did not go well.
func statusOf(result action.Result) int {
	sessions := action.SessionsOf(result)
	many, isMany := result.(*action.Sessions)
	switch {
	case isMany && len(many.Errors) > 0:
		return turnFailed
	case !result.Header().Waited:
		return 0
	case isMany && many.TimedOut, !isMany && !sessions[0].Status.Settled():
		return timedOut
	case slices.ContainsFunc(sessions, func(s core.Snapshot) bool {
		return s.Status.Settled() && s.LastTurn != core.Completed && s.LastTurn != ""
	}):
		return turnFailed
	}
	return 0
}

// Terminal is where a command comes from, and its answer goes.
type Terminal struct {
	DataDir      string
	Conversation core.Conversation
	JSON         bool
	In           io.Reader
	Out, Err     io.Writer
}

// Run sends the words as one command, and returns the exit status. A last word of "-" stands for standard input.
func (t Terminal) Run(ctx context.Context, words []string) int {
	text := command.Join(words)
	if n := len(words); n > 0 && words[n-1] == "-" {
		input, _ := io.ReadAll(io.LimitReader(t.In, maxBody)) // the bot refuses what is cut short
		text = command.Join(words[:n-1]) + "\n-- " + string(input)
	}
	response, err := t.send(ctx, text)
	if err != nil {
		fmt.Fprintf(t.Err, "No ompbot is running on %s, or this user may not read it. Start `ompbot serve`, or pass its --config.\n", t.DataDir)
		return noBot
	}
	defer response.Body.Close()
	var shown string
	for updates := json.NewDecoder(response.Body); ; {
		var next update
		switch err := updates.Decode(&next); {
		case err != nil:
			fmt.Fprintln(t.Err, "The answer was cut off. What was started goes on; see `ompbot ctl list`.")
			return statuses[core.OutcomeUnknown]
		case next.Progress == "":
			t.print(next)
			return next.Status
		case next.Progress != shown:
			shown = next.Progress
			fmt.Fprintln(t.Err, shown)
		}
	}
}

func (t Terminal) send(ctx context.Context, text string) (*http.Response, error) {
	var bot key
	data, err := os.ReadFile(filepath.Join(t.DataDir, keyFile))
	if err == nil {
		err = json.Unmarshal(data, &bot)
	}
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(request{text, t.Conversation}) // strings always encode
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+bot.Address+Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Authorization", "Bearer "+bot.Token)
	response, err := new(http.Transport).RoundTrip(post) // never through a proxy
	if err == nil && response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("status %d", response.StatusCode)
	}
	return response, err
}

func (t Terminal) print(last update) {
	switch {
	case t.JSON:
		fmt.Fprintf(t.Out, "%s\n", last.Details)
	case last.Export != nil:
		_, _ = t.Out.Write(last.Export)
	case last.Status > 0 && last.Status < noBot:
		fmt.Fprintln(t.Err, last.Text)
	default:
		fmt.Fprintln(t.Out, last.Text)
	}
}
