package opencode

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/core"
)

const (
	maxChildren   = 256
	maxChildTools = 8
)

// taskChanged follows the call that started a child. The call names it before the child does anything.
func (w *watcher) taskChanged(callID string, state gjson.Result) {
	id := state.Get("metadata.sessionId").Str
	if id == "" {
		return
	}
	kid := w.children[id]
	if kid == nil {
		w.makeRoom()
		kid = &core.Subagent{ID: id, Index: w.born, StartedAt: core.Now()}
		w.children[id], w.born = kid, w.born+1
	}
	kid.Agent, kid.Description = state.Get("input.subagent_type").Str, state.Get("input.description").Str
	kid.Model = state.Get("metadata.model.providerID").Str + "/" + state.Get("metadata.model.modelID").Str
	kid.ParentToolCallID, kid.Status, kid.EndedAt, kid.Error = callID, state.Get("status").Str, 0, harness.Clean(state.Get("error").Str)
	if kid.Status != "running" {
		kid.Activity, kid.EndedAt = "", core.Now()
	}
	if state.Get("metadata.interrupted").Bool() {
		kid.Status = "aborted"
	} else if kid.Status == "error" {
		kid.Status = "failed"
	}
	w.report(kid)
}

func (w *watcher) makeRoom() {
	for id, kid := range w.children {
		if len(w.children) >= maxChildren && kid.EndedAt != 0 {
			delete(w.children, id)
		}
	}
}

func (w *watcher) report(kid *core.Subagent) {
	kid.DurationMs = core.Now().Sub(kid.StartedAt).Milliseconds()
	w.worker.Report(core.Delegated{Subagent: *kid})
}

func (w *watcher) childUses(id, activity string) {
	if kid := w.children[id]; kid != nil {
		kid.Activity = activity
		kid.ToolCalls++
		w.report(kid)
	}
}

func (w *watcher) childUsed(id, tool string) {
	if kid := w.children[id]; kid != nil {
		kid.Activity = ""
		kid.RecentTools = slices.Concat([]core.SubagentTool{{Name: tool, EndedAt: core.Now()}}, kid.RecentTools[:min(len(kid.RecentTools), maxChildTools-1)])
		w.report(kid)
	}
}

func (w *watcher) childSpoke(id string, part gjson.Result) {
	switch kid, kind := w.children[id], part.Get("type").Str; {
	case kid == nil:
	case kind == "text" && part.Get("time.end").Exists():
		kid.LastText = part.Get("text").Str
	case kind == "step-finish":
		used := usageOf(part)
		kid.Usage.Tokens += used.TotalTokens - used.CacheRead
		kid.Usage.Cost += used.Cost
		kid.Usage.ContextTokens, kid.Usage.ContextWindow = used.TotalTokens, int64(w.catalog[kid.Model].ContextWindow)
		w.report(kid)
	}
}

// Transcript implements harness.Driver.
func (s *session) Transcript(ctx context.Context, subagent string, limit int) (core.Transcript, error) {
	reply, err := s.api.call(ctx, sessionPath(subagent, "/message?limit="+strconv.Itoa(max(limit, 1))), nil)
	messages := []core.TranscriptMessage{}
	for _, message := range reply.Array() {
		for _, part := range message.Get("parts").Array() {
			switch part.Get("type").Str {
			case "text":
				messages = append(messages, core.TranscriptMessage{Role: message.Get("info.role").Str, Text: part.Get("text").Str})
			case "tool":
				messages = append(messages, core.TranscriptMessage{Role: "toolResult", ToolName: part.Get("tool").Str, Text: part.Get("state.output").Str})
			}
		}
	}
	return core.Transcript{Messages: messages[len(messages)-min(max(limit, 0), len(messages)):]}, err
}
