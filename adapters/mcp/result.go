package mcp

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"ompbot/core"
	"ompbot/core/action"
)

// fence marks an agent's text as data. Its name is drawn for each call, so the text cannot close it.
type fence string

func newFence() fence { return fence("untrusted-" + strings.ToLower(rand.Text()[:12])) }

func (f fence) around(text string) string {
	if text == "" {
		return ""
	}
	// A long wait shows the name in its progress, from where it could find its way back.
	return fmt.Sprintf("<%s>%s</%[1]s>", f, strings.ReplaceAll(text, string(f), "untrusted"))
}

// bare lists the fields that a caller passes back or compares. Even they are fenced unless they are one plain word.
var (
	bare = []string{
		"action", "id", "ompSessionId", "liveId", "subagentId", "status", "lastTurn", "source", "role", "conversation", "workspace", "agent", "engine",
		"cwd", "path", "repo", "branch", "base", "model", "selector", "provider", "thinking", "approvalMode", "signal", "code", "cause", "failedStep", "applied",
	}
	plainWord = regexp.MustCompile(`^[\w./:~@+-]{1,300}$`)
)

// value fences every string in some JSON, so that a field which is added later cannot be forgotten.
func (f fence) value(key string, value gjson.Result) string {
	var parts []string
	switch {
	case value.IsObject():
		for name, member := range value.ForEach {
			parts = append(parts, name.Raw+":"+f.value(name.Str, member))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case value.IsArray():
		for _, item := range value.ForEach {
			parts = append(parts, f.value(key, item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case value.Type != gjson.String, slices.Contains(bare, key) && plainWord.MatchString(value.Str):
		return value.Raw
	}
	return string(gjson.AppendJSONString(nil, f.around(value.Str)))
}

func details[T any](f fence, value T) json.RawMessage {
	raw, _ := json.Marshal(value) // results are plain data
	return json.RawMessage(f.value("", gjson.ParseBytes(raw)))
}

func (f fence) failure(err error) *mcp.CallToolResult {
	failure := action.FailureOf(err)
	text := failure.Message
	if failure.Code == core.Rejected || failure.Code == core.Unavailable || failure.FailedStep != "" {
		text = f.around(text) // these pass on the engine's own words
	}
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Error: " + text}}, StructuredContent: details(f, failure)}
}

func (f fence) success(result action.Result) *mcp.CallToolResult {
	lines := []string{result.Header().Text}
	result.Header().Text = "" // it is the bot's own, and is in the text already
	switch result := result.(type) {
	case *action.Answer:
		lines = append(lines, f.around(result.Output), f.sessions([]core.Snapshot{result.Session}, false), "session_id: "+string(result.Session.ID))
		result.Output, result.Session.Result = "", "" // said once is enough
	case *action.Sessions:
		lines = append(lines, f.sessions(result.Sessions, result.Waited),
			fmt.Sprintf("In all: %d tokens, %s", result.Usage.TotalTokens, core.Dollars(result.Usage.Cost)))
		for _, failure := range result.Errors {
			lines = append(lines, fmt.Sprintf("Task %d did not start: %s", failure.Index, f.around(failure.Error)))
		}
	case *action.Done, *action.Status:
		lines = append(lines, f.sessions(action.SessionsOf(result), true))
	default:
		// These are lists of records, which read best as they are.
		lines = append(lines, string(details(f, result)))
	}
	text := strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, StructuredContent: details(f, result)}
}

// sessions is a line for each, and for each of its subagents. In full, it adds the result and the worktree.
func (f fence) sessions(sessions []core.Snapshot, full bool) string {
	var lines []string
	for _, s := range sessions {
		line := fmt.Sprintf("%s: %s, last turn %q, %d tokens, %s %s", s.ID, s.Status, s.LastTurn, s.Usage.TotalTokens, core.Dollars(s.Usage.Cost), f.around(s.Activity))
		if len(s.PendingApprovals) > 0 {
			line += " A person must decide in the session's thread in " + string(s.Conversation) + "."
		}
		if lines = append(lines, line); s.Error != "" {
			lines = append(lines, "  error: "+f.around(s.Error))
		}
		for _, child := range s.Subagents {
			lines = append(lines, "  subagent "+f.around(child.ID+": "+child.Status+" "+child.Activity))
		}
		if tree := s.Worktree; full && tree != nil && (tree.Cleanup == nil || tree.Kept) {
			lines = append(lines, fmt.Sprintf("  worktree %s: commit what is uncommitted there, then in %s merge or cherry-pick %s", tree.Path, tree.Repo, tree.Branch))
		}
		if latest := map[bool]string{true: s.Result, false: s.LastText}[s.Status.Settled()]; full && latest != "" {
			lines = append(lines, f.around(latest))
		}
	}
	return strings.Join(lines, "\n")
}
