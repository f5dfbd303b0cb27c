package acp

import (
	"context"
	"encoding/json"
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
	s.worker.Ask(id, s.describe(&t, s.launch.Dir), func(_ context.Context, verdict core.Verdict) error {
		option, err := s.choose(request.Get("options"), verdict)
		chosen <- option
		return err
	})
	outcome := sdk.RequestPermissionOutcome{Cancelled: &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"}}
	select {
	case option := <-chosen:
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
