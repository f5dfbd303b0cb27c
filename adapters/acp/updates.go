package acp

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/core"
)

// maxTools bounds the calls that are followed at once.
const maxTools = 1024

// tool is what has been said of one call, which comes in pieces.
type tool struct {
	id, name, kind, title, status string
	// input is JSON.
	input   string
	content gjson.Result
	started bool
	// named closes once the kind is known.
	named chan struct{}
}

// label is the tool's own name where the agent gives it, and otherwise its kind.
func (t *tool) label() string {
	return strings.ToLower(cmp.Or(t.name, strings.Replace(t.kind, "execute", "shell", 1), "tool"))
}

func (t *tool) merge(update gjson.Result) {
	wasNamed := t.kind != ""
	t.name, t.kind = cmp.Or(update.Get("_meta.claudeCode.toolName").Str, t.name), cmp.Or(update.Get("kind").Str, t.kind)
	t.title, t.status = cmp.Or(update.Get("title").Str, t.title), cmp.Or(update.Get("status").Str, t.status)
	if input := update.Get("rawInput").Raw; input != "" && input != "{}" && input != "null" {
		t.input = input
	}
	if content := update.Get("content"); content.IsArray() {
		t.content = content
	}
	if !wasNamed && t.kind != "" {
		close(t.named)
	}
}

func (s *session) updated(update gjson.Result) {
	switch update.Get("sessionUpdate").Str {
	case "agent_message_chunk":
		if text := update.Get("content.text").Str; !startsWithAny(text, s.noise) {
			s.used.Store(0)
			s.worker.Write(text)
		}
	case "agent_thought_chunk":
		s.worker.Report(core.Working{Activity: "Thinking"})
	case "tool_call", "tool_call_update":
		s.toolChanged(update, false)
	case "plan":
		s.used.Store(0)
		s.worker.Spoke(core.Usage{}, 0)
		var todos []core.Todo
		for _, entry := range update.Get("entries").Array() {
			todos = append(todos, core.Todo{Content: entry.Get("content").Str, Status: entry.Get("status").Str})
		}
		s.worker.Report(core.Planned{Todos: todos})
	case "usage_update":
		// It follows a model call, and the context that it reports is what that call read and wrote.
		// It is said again before a compaction.
		used, size := max(update.Get("used").Int(), 0), max(update.Get("size").Float(), 1)
		if s.used.Swap(used) != used {
			s.worker.Spoke(core.Usage{TotalTokens: used}, 100*float64(used)/size)
		}
	case "config_option_update":
		s.learn(update)
	}
}

// toolChanged merges what an update or a request says of a call, and returns a copy of it.
func (s *session) toolChanged(update gjson.Result, asks bool) tool {
	id := update.Get("toolCallId").Str
	s.mu.Lock()
	t, known := s.tools[id]
	if !known {
		t = &tool{id: id, named: make(chan struct{})}
	}
	t.merge(update)
	ended := t.status == "completed" || t.status == "failed"
	// A call that waits its turn, or only holds a subagent, must not look like work while another waits for approval.
	working := asks || ended || t.status == "in_progress" || t.input != "" && (t.kind == "read" || t.kind == "search" || t.kind == "fetch")
	starts := !t.started && working && t.kind != ""
	t.started = t.started || starts
	if s.used.Store(0); ended {
		delete(s.tools, id)
		s.overLocked(id)
	} else if len(s.tools) < maxTools {
		s.tools[id] = t
	}
	now := *t
	s.mu.Unlock()

	summary := strings.ReplaceAll(strings.Trim(now.title, "`"), s.launch.Dir+"/", "")
	if verb, rest, found := strings.Cut(summary, " "); found && strings.EqualFold(verb, now.label()) {
		summary = rest
	}
	if update.Get("sessionUpdate").Str == "tool_call" {
		s.worker.Spoke(core.Usage{}, 0) // a call ends the message before it
	}
	if starts {
		s.worker.Report(core.ToolStarted{ID: id, Name: now.label(), Summary: summary})
	} else if now.kind == "think" && !ended {
		s.worker.Report(core.Working{Activity: summary})
	}
	if ended && now.started {
		s.worker.Report(core.ToolEnded{ID: id, Failed: now.status == "failed"})
	}
	return now
}

// endRun ends the calls that the agent left open, and reports whether one was denied.
func (s *session) endRun() (denied bool) {
	s.allOver()
	s.mu.Lock()
	open, denied := s.tools, s.denied
	s.tools, s.denied = map[string]*tool{}, false
	s.mu.Unlock()
	for id, t := range open {
		if t.started {
			s.worker.Report(core.ToolEnded{ID: id, Failed: true})
		}
	}
	return denied
}
