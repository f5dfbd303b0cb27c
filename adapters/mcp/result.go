package mcp

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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

// word fences all but one plain word.
func (f fence) word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return f.around(text)
}

// bare lists the fields that a caller passes back or compares. Even they are fenced unless they are one plain word.
var (
	bare = []string{
		"action", "id", "sessionId", "ompSessionId", "liveId", "subagentId", "status", "lastTurn", "source", "role", "conversation", "workspace", "agent", "engine",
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

// success says the result in text, and again as structured content, because a client may read either alone.
func (f fence) success(result action.Result) *mcp.CallToolResult {
	lines := append([]string{result.Header().Text}, f.lines(result)...)
	result.Header().Text = "" // it is the bot's own, so it must not be fenced
	out := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{
		Text: strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"),
	}}}
	said, isAnswer := result.(*action.Answer)
	if !isAnswer {
		out.StructuredContent = details(f, result)
		return out
	}
	out.IsError = said.Session.Status.Settled() && said.Session.LastTurn != core.Completed && said.Session.LastTurn != ""
	said.Session.Result = "" // the output has all of it
	out.StructuredContent = details(f, answer{said, metadata{said.Session.ID}})
	return out
}

type answer struct {
	*action.Answer
	Metadata metadata `json:"metadata"`
}

type metadata struct {
	SessionID core.SessionID `json:"sessionId"`
}

func (f fence) lines(result action.Result) (lines []string) {
	switch result := result.(type) {
	case *action.Answer:
		return []string{f.around(result.Output), f.sessions([]core.Snapshot{result.Session}, false), f.worktree(result.Session), "session_id: " + string(result.Session.ID)}
	case *action.Sessions:
		if lines = append(lines, f.sessions(result.Sessions, result.Waited)); len(result.Sessions) > 1 {
			lines = append(lines, "In all: "+spent(result.Usage))
		}
		for _, failure := range result.Errors {
			lines = append(lines, fmt.Sprintf("Task %d did not start: %s", failure.Index, f.around(failure.Error)))
		}
	case *action.Catalog:
		for _, m := range result.Models {
			window := "unknown"
			if m.ContextWindow > 0 {
				window = strconv.Itoa(m.ContextWindow)
			}
			lines = append(lines, fmt.Sprintf("%s: %s, context %s, %s", f.word(m.Selector), f.around(m.Name), window, price(m)))
		}
	case *action.History:
		for _, found := range result.Sessions {
			lines = append(lines, f.stored(found))
		}
	case *action.Transcript:
		for _, message := range result.Transcript.Messages {
			lines = append(lines, f.around(strings.TrimSpace(message.Role+" "+message.ToolName)+": "+message.Text))
		}
	default:
		return []string{f.sessions(action.SessionsOf(result), true)}
	}
	return lines
}

func price(m core.Model) string {
	switch {
	case m.Price == nil:
		return "price unknown"
	case m.Free():
		return "FREE"
	}
	return fmt.Sprintf("$%.4g in, $%.4g out", m.Price.Input, m.Price.Output)
}

func spent(u core.Usage) string {
	if u.TotalTokens == 0 {
		return u.Price()
	}
	return fmt.Sprintf("%d tokens, %s", u.TotalTokens, u.Price())
}

func (f fence) stored(found action.Found) string {
	line := f.word(string(found.Stored.ID)) + ": " + f.around(found.Title)
	switch {
	case found.LiveID != "":
		line += ", open as " + string(found.LiveID)
	case found.Interrupted:
		line += ", its last turn is unfinished"
	}
	if found.Branch != "" {
		line += ", branch " + f.word(found.Branch)
	}
	return line
}

// sessions is a line for each, and for each of its subagents. In full, it adds the result and the worktree.
func (f fence) sessions(sessions []core.Snapshot, full bool) string {
	var lines []string
	for _, s := range sessions {
		facts := []string{string(s.ID) + ": " + string(s.Status), f.around(s.Activity), f.word(s.Model), spent(s.Usage), f.around(s.Title)}
		if s.Status.Settled() && s.LastTurn != "" {
			facts[0] += ", last turn " + string(s.LastTurn)
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", "))
		if len(s.PendingApprovals) > 0 {
			lines = append(lines, "  A person must decide in the session's thread in "+string(s.Conversation)+".")
		}
		if s.Error != "" {
			lines = append(lines, "  error: "+f.around(s.Error))
		}
		for _, child := range s.Subagents {
			lines = append(lines, "  subagent "+f.around(child.ID+": "+child.Status+" "+child.Activity))
		}
		if full {
			lines = append(lines, f.worktree(s), f.around(map[bool]string{true: s.Result, false: s.LastText}[s.Status.Settled()]))
			if s.Status.Settled() && utf8.RuneCountInString(s.Result) == core.MaxResult {
				lines = append(lines, "  That is the start of the answer. background_output, given this id, has all of it.")
			}
		}
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

func (f fence) worktree(s core.Snapshot) string {
	tree := s.Worktree
	if tree == nil || tree.Cleanup != nil && !tree.Kept {
		return ""
	}
	return fmt.Sprintf("  worktree %s: commit what is uncommitted there, then in %s merge or cherry-pick %s", f.word(tree.Path), f.word(tree.Repo), f.word(tree.Tip()))
}
