package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/core/action"
)

// noBot is the one refusal that only a terminal meets.
const noBot core.Code = "no_bot"

// The exit statuses that no refusal gives.
const (
	timedOut   = 9
	turnFailed = 10
)

var statuses = map[core.Code]int{
	core.Internal: 1, core.Invalid: 2, core.NotFound: 3, core.Forbidden: 4, core.Busy: 5, core.Conflict: 5,
	core.Unavailable: 6, core.NotRunning: 6, core.Rejected: 6, core.OutcomeUnknown: 7, noBot: 8,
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
		input, err := io.ReadAll(io.LimitReader(t.In, maxBody)) // the bot refuses what is cut short
		if err != nil {
			return t.Refuse(core.Errorf(core.Invalid, "Standard input cannot be read: %v", err))
		}
		text = command.Join(words[:n-1]) + " -- " + string(input)
	}
	response, err := t.send(ctx, text)
	if err != nil {
		return t.Refuse(err)
	}
	defer response.Body.Close()
	var shown string
	for updates := json.NewDecoder(response.Body); ; {
		var next update
		switch err := updates.Decode(&next); {
		case err != nil:
			return t.Refuse(errCutOff)
		case next.Progress == "":
			return t.print(next)
		case next.Progress != shown:
			shown = next.Progress
			fmt.Fprintln(t.Err, shown)
		}
	}
}

var errCutOff = core.Errorf(core.OutcomeUnknown, "The answer was cut off. What was started goes on; see `ompbot ctl list`.")

// Refuse reports a command that did not get its answer, and returns the exit status.
func (t Terminal) Refuse(err error) int { return t.print(refusal(err)) }

func (t Terminal) send(ctx context.Context, text string) (*http.Response, error) {
	absent := core.Errorf(noBot, "No ompbot is running on %s. Start `ompbot serve`, or pass its --config.", t.DataDir)
	var bot key
	file := filepath.Join(t.DataDir, keyFile)
	switch data, err := os.ReadFile(file); {
	case errors.Is(err, fs.ErrPermission):
		return nil, core.Errorf(core.Forbidden, "This user may not read %s. Run the command as the bot's own user.", file)
	case err != nil || json.Unmarshal(data, &bot) != nil:
		return nil, absent
	}
	body, _ := json.Marshal(request{text, t.Conversation}) // strings always encode
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+bot.Address+Path, bytes.NewReader(body))
	if err != nil {
		return nil, absent
	}
	post.Header.Set("Authorization", "Bearer "+bot.Token)
	response, err := new(http.Transport).RoundTrip(post) // never through a proxy
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, absent
	}
	switch {
	case err != nil:
		return nil, errCutOff
	case response.StatusCode == http.StatusOK:
		return response, nil
	case response.StatusCode == http.StatusUnauthorized:
		err = core.Errorf(core.Forbidden, "The bot at %s refused the token in %s. Check --config; a restart of the bot writes a new token.", bot.Address, file)
	default:
		err = absent
	}
	_ = response.Body.Close()
	return nil, err
}

func (t Terminal) print(last update) (status int) {
	if t.JSON {
		fmt.Fprintf(t.Out, "%s\n", last.Details)
		return last.Status
	}
	if last.Aside != "" {
		fmt.Fprintln(t.Err, last.Aside)
	}
	_, _ = t.Out.Write(last.Output)
	return last.Status
}
