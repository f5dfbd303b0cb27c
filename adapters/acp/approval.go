package acp

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"ompbot/core"
)

// namingTime bounds the wait for the update that says which tool a request is for. It may come after the request.
const namingTime = 2 * time.Second

// serve answers the agent's requests, each in a goroutine of its own.
func (s *session) serve(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	request := gjson.ParseBytes(params)
	t := s.toolChanged(request.Get("toolCall"), true)
	if t.kind == "" {
		select {
		case <-t.named:
		case <-time.After(namingTime):
		}
		t = s.toolChanged(request.Get("toolCall"), true) // the request's own arguments are the ones that run
	}
	s.mu.Lock()
	s.asked++
	id := core.RequestID(strconv.Itoa(s.asked))
	s.mu.Unlock()

	chosen := make(chan string, 1)
	var kills bool
	s.worker.Ask(id, s.describe(&t, s.launch.Dir), func(_ context.Context, verdict core.Verdict) error {
		option, err := s.choose(request.Get("options"), verdict)
		kills = s.denialKills && verdict == core.Denied
		s.follow(t.id, verdict == core.Approved && err == nil)
		chosen <- option
		return err
	})
	outcome := sdk.RequestPermissionOutcome{Cancelled: &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"}}
	select {
	case option := <-chosen:
		if kills {
			s.awaitRunning(ctx)
		}
		if option != "" {
			outcome = sdk.RequestPermissionOutcome{Selected: &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: sdk.PermissionOptionId(option)}}
		}
	case <-ctx.Done():
		if s.connected() { // the agent has taken the request back
			s.worker.Withdraw(id)
		}
	}
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}

// choose picks an option by its kind, and never one that lasts. None means that the request is cancelled.
func (s *session) choose(options gjson.Result, verdict core.Verdict) (string, error) {
	once := func(kind string) string { return options.Get(`#(kind=="` + kind + `_once").optionId`).Str }
	switch verdict {
	case core.Approved:
		if once("allow") == "" {
			return once("reject"), core.Errorf(core.Rejected, "%s offers no way to approve just this call, so it did not run.", s.Title)
		}
		return once("allow"), nil
	case core.Denied:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.denied = true
		return once("reject"), nil
	default:
		return "", nil
	}
}

// follow notes whether a call that has asked is now running.
func (s *session) follow(id string, runs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overLocked(id); runs && s.tools[id] != nil {
		s.running[id] = make(chan struct{})
	}
}

// awaitRunning returns once no approved call is running.
func (s *session) awaitRunning(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		running := slices.Collect(maps.Values(s.running))
		s.mu.Unlock()
		if len(running) == 0 {
			return
		}
		select {
		case <-running[0]:
		case <-ctx.Done():
		}
	}
}

func (s *session) overLocked(id string) {
	if over := s.running[id]; over != nil {
		close(over)
		delete(s.running, id)
	}
}

// allOver lets the denials through that still wait.
func (s *session) allOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.running {
		s.overLocked(id)
	}
}
