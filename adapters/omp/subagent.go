package omp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"ompbot/adapters/harness"
	"ompbot/core"
)

const (
	maxChildren   = 256
	maxChildTools = 8
)

// subagentPayload is a lifecycle frame's, or with Progress a progress frame's.
type subagentPayload struct {
	ID, Agent, Status, Description, Assignment string
	ParentToolCallID, SessionFile              string
	Index                                      int
	Progress                                   *progress
}

type progress struct {
	ID, Status, Description, ResolvedModel   string
	LastIntent, CurrentTool, CurrentToolArgs string
	ToolCount                                int
	DurationMs                               float64
	core.SubagentUsage
	// Both lists are newest first.
	RecentOutput []string
	RecentTools  []struct {
		Tool  string
		EndMs core.Time
	}
	RetryState, RetryFailure struct{ ErrorMessage string }
	ExtractedToolData        struct {
		Yield []struct{ Data json.RawMessage }
	}
}

type child struct {
	core.Subagent
	file string
	// audited is how much of its file has been searched for denied calls.
	audited int64
}

func (c *conversation) childChanged(p subagentPayload) {
	id := cmp.Or(p.ID, cmp.Or(p.Progress, &progress{}).ID)
	if id == "" {
		return
	}
	kid := c.children[id]
	if kid == nil {
		if len(c.children) >= maxChildren {
			oldest := slices.MinFunc(slices.Collect(maps.Values(c.children)), func(a, b *child) int { return cmp.Compare(a.StartedAt, b.StartedAt) })
			delete(c.children, oldest.ID)
		}
		kid = &child{Subagent: core.Subagent{ID: id, Status: "running", StartedAt: core.Now(), RecentTools: []core.SubagentTool{}}}
		c.children[id] = kid
	}
	kid.Agent, kid.Index, kid.file = cmp.Or(p.Agent, kid.Agent), p.Index, cmp.Or(p.SessionFile, kid.file)
	kid.ParentToolCallID = cmp.Or(p.ParentToolCallID, kid.ParentToolCallID)
	kid.Description = cmp.Or(p.Description, kid.Description, p.Assignment)
	switch {
	case p.Progress != nil:
		kid.update(p.Progress)
	case p.Status == "started": // also when a finished one is woken
		kid.Status, kid.EndedAt = "running", 0
	default:
		kid.Status = cmp.Or(p.Status, kid.Status)
	}
	if kid.Status != "running" && kid.Status != "pending" {
		kid.Activity, kid.EndedAt = "", cmp.Or(kid.EndedAt, core.Now())
	}
	c.emit(core.Delegated{Subagent: kid.Subagent})
	if p.Progress == nil && kid.EndedAt != 0 {
		c.reportBlocked(kid)
	}
}

// reportBlocked reads from an ended child's transcript what the deny rules stopped. Its events
// would say so at once, but omp sends those only with all of the child's streamed text.
func (c *conversation) reportBlocked(kid *child) {
	c.request(command{Type: "get_subagent_messages", SubagentID: kid.ID, FromByte: kid.audited}, func(r result) {
		var said transcript
		decode(r.data, &said)
		kid.audited = max(kid.audited, said.NextByte)
		calls := map[string]*toolCall{}
		for _, m := range said.Messages {
			for _, b := range m.Content {
				if b.Type == "toolCall" {
					calls[b.ID] = &toolCall{name: toolName(b.Name), args: b.Arguments, intent: stringOf(b.Arguments["i"])}
				}
			}
			if call := calls[m.ToolCallID]; call != nil && m.IsError && isBlocked(m.Content) {
				c.emit(core.Blocked{Call: call.describe(c.dir)})
			}
		}
	})
}

func (kid *child) update(p *progress) {
	if kid.EndedAt == 0 { // progress is batched, so it can come after the end
		kid.Status = cmp.Or(p.Status, kid.Status)
	}
	kid.Description, kid.Model = cmp.Or(p.Description, kid.Description), cmp.Or(withoutThinking(p.ResolvedModel), kid.Model)
	kid.ToolCalls, kid.DurationMs, kid.Usage = p.ToolCount, int64(p.DurationMs), p.SubagentUsage
	kid.Usage.Cost = max(kid.Usage.Cost, 0)
	kid.Error = harness.Clean(cmp.Or(p.RetryFailure.ErrorMessage, p.RetryState.ErrorMessage))
	kid.Activity = p.LastIntent
	if p.CurrentTool != "" {
		kid.Activity = strings.TrimSuffix(p.CurrentTool+": "+cmp.Or(p.LastIntent, p.CurrentToolArgs), ": ")
	}
	kid.RecentTools = []core.SubagentTool{}
	for _, tool := range p.RecentTools[:min(len(p.RecentTools), maxChildTools)] {
		kid.RecentTools = append(kid.RecentTools, core.SubagentTool{Name: tool.Tool, EndedAt: tool.EndMs})
	}
	slices.Reverse(p.RecentOutput)
	kid.LastText = cmp.Or(strings.Join(p.RecentOutput, "\n"), kid.LastText)
	for _, yield := range p.ExtractedToolData.Yield {
		if len(yield.Data) > 0 && string(yield.Data) != "null" {
			kid.LastText = cmp.Or(stringOf(yield.Data), string(yield.Data))
		}
	}
}

// withoutThinking turns "provider/id:high" into a selector.
func withoutThinking(model string) string {
	if i := strings.LastIndexByte(model, ':'); i >= 0 && slices.Contains(core.ThinkingLevels, model[i+1:]) {
		return model[:i]
	}
	return model
}

// transcript is the answer to get_subagent_messages.
type transcript struct {
	Messages           []message
	FromByte, NextByte int64
	Reset              bool
}

// parseTranscript keeps the last limit messages that have text or name a tool.
func parseTranscript(data json.RawMessage, limit int) core.Transcript {
	var wire transcript
	decode(data, &wire)
	messages := []core.TranscriptMessage{}
	for _, m := range wire.Messages {
		if text := m.Content.text(); text != "" || m.ToolName != "" {
			messages = append(messages, core.TranscriptMessage{Role: m.Role, Text: text, ToolName: m.ToolName})
		}
	}
	messages = messages[len(messages)-min(max(limit, 0), len(messages)):]
	return core.Transcript{Messages: messages, FromByte: wire.FromByte, NextByte: wire.NextByte, Reset: wire.Reset}
}
