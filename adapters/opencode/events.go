package opencode

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// watcher turns the server's events into the worker's. One goroutine owns it.
type watcher struct {
	*session
	// text is the root's text part that is being written. Reasoning comes in the same kind of delta.
	text string
	// step is the root's newest message. summary is the one that compacts it, whose text is for the model alone.
	step, summary string
	// usedTool says that the root's step has called one, and answered that its last step was a final answer.
	usedTool, answered bool
	// tools holds the calls that are running, in any session, by their ids.
	tools map[string]gjson.Result
	// early holds the requests that came before their call's arguments, by the call's id.
	early map[string]gjson.Result
	// refusing holds the sessions in which our denial is rejecting the step's other requests too.
	refusing map[string]bool
	// children are the subagents at any depth, by the ids of their sessions.
	children map[string]*core.Subagent
	born     int
}

func newWatcher(s *session) *watcher {
	return &watcher{
		session: s, tools: map[string]gjson.Result{}, early: map[string]gjson.Result{},
		refusing: map[string]bool{}, children: map[string]*core.Subagent{},
	}
}

func (w *watcher) watch(stream io.Reader, connected func()) {
	lines := bufio.NewScanner(stream)
	for lines.Buffer(nil, maxReply); lines.Scan(); {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			connected()
			event := gjson.ParseBytes(data)
			w.handle(event.Get("type").Str, event.Get("properties"))
		}
	}
}

func (w *watcher) handle(kind string, event gjson.Result) {
	from := event.Get("sessionID").Str
	switch kind {
	case "permission.asked":
		w.asked(event)
	case "permission.replied":
		w.replied(from, event.Get("requestID").Str, event.Get("reply").Str)
	case "message.part.updated":
		w.partChanged(from, event.Get("part"))
	default:
		if from == w.id {
			w.handleRoot(kind, event)
		}
	}
}

func (w *watcher) handleRoot(kind string, event gjson.Result) {
	switch kind {
	case "message.part.delta":
		if event.Get("partID").Str == w.text {
			w.worker.Write(event.Get("delta").Str)
		}
	case "message.updated":
		info := event.Get("info")
		if id := info.Get("id").Str; info.Get("summary").Bool() {
			w.summary = id
		} else if info.Get("role").Str == "assistant" && id > w.step { // ids ascend
			w.step = id
			w.handOver()
		}
		if info.Get("time.completed").Exists() {
			w.worker.Spoke(core.Usage{}, 0) // what was written before a failure
			w.during(func(r *run) {
				r.finished = info.Get("id").Str
				select {
				case r.progress <- struct{}{}:
				default:
				}
			})
		}
	case "session.status":
		switch status := event.Get("status"); status.Get("type").Str {
		case "busy":
			w.during(func(r *run) { r.accepted() })
		case "retry":
			w.worker.Report(core.Working{Activity: "Retrying: " + harness.Clean(status.Get("message").Str)})
			w.retrying()
		}
	case "session.error":
		w.during(func(r *run) { r.problem = explain(event.Get("error")) })
	case "todo.updated":
		var todos []core.Todo
		for _, todo := range event.Get("todos").Array() {
			status := strings.Replace(todo.Get("status").Str, "cancelled", "abandoned", 1)
			todos = append(todos, core.Todo{Content: todo.Get("content").Str, Status: status})
		}
		w.worker.Report(core.Planned{Todos: todos})
	}
}

func (w *watcher) partChanged(from string, part gjson.Result) {
	switch kind := part.Get("type").Str; {
	case kind == "tool":
		w.toolChanged(from, part)
	case kind == "step-start":
		delete(w.refusing, from)
	case from != w.id:
		w.childSpoke(from, part)
	case kind == "step-finish":
		w.stepFinished(part)
	case kind == "compaction":
		w.handOver() // the summary may take minutes, or fail
		w.worker.Report(core.Working{Activity: "Compacting the conversation"})
	case part.Get("messageID").Str == w.summary:
	case kind == "text":
		w.text = cmp.Or(textBeingWritten(part), w.text)
	case kind == "reasoning":
		w.worker.Report(core.Working{Activity: "Thinking"})
	}
}

// handOver reports the last step's answer, if it gave one, since the run goes on.
func (w *watcher) handOver() {
	if w.answered {
		w.worker.Answered()
	}
	w.usedTool, w.answered = false, false
}

func (w *watcher) stepFinished(part gjson.Result) {
	used, percent := usageOf(part), 0.0
	w.mu.Lock()
	window := w.catalog[w.settings.Model].ContextWindow
	w.mu.Unlock()
	if part.Get("messageID").Str != w.summary {
		w.answered = part.Get("reason").Str == "stop" && !w.usedTool
		if window > 0 {
			percent = 100 * float64(used.TotalTokens) / float64(window)
		}
	}
	w.worker.Spoke(used, percent)
}

// textBeingWritten returns a part's id unless the part is finished, or is a person's.
func textBeingWritten(part gjson.Result) string {
	if part.Get("time.start").Exists() && !part.Get("time.end").Exists() {
		return part.Get("id").Str
	}
	return ""
}

func usageOf(step gjson.Result) core.Usage {
	count := func(path string) int64 { return max(step.Get("tokens."+path).Int(), 0) }
	used := core.Usage{
		Input: count("input"), Output: count("output") + count("reasoning"),
		CacheRead: count("cache.read"), CacheWrite: count("cache.write"), Cost: max(step.Get("cost").Float(), 0),
	}
	used.TotalTokens = used.Input + used.Output + used.CacheRead + used.CacheWrite
	return used
}

// callKey tells calls apart, since some providers number them anew in each session.
func callKey(session, call string) string { return session + "/" + call }

func (w *watcher) toolChanged(from string, part gjson.Result) {
	id, name, status := part.Get("callID").Str, part.Get("tool").Str, part.Get("state.status").Str
	if status == "pending" {
		return
	}
	key := callKey(from, id)
	if _, started := w.tools[key]; !started && status == "running" {
		w.tools[key] = part
		summary := summarise(part.Get("state.input"), w.launch.Dir)
		if from == w.id {
			w.usedTool = true
			w.worker.Report(core.ToolStarted{ID: id, Name: name, Summary: summary})
		} else {
			w.childUses(from, name+": "+summary)
		}
	}
	if name == "task" {
		w.taskChanged(id, part.Get("state"))
	}
	request, waits := w.early[key]
	if delete(w.early, key); status == "running" {
		if waits {
			w.asked(request)
		}
		return
	}
	if delete(w.tools, key); from == w.id {
		exit := part.Get("state.metadata.exit") // null for a command that was killed
		w.worker.Report(core.ToolEnded{ID: id, Failed: status == "error" || exit.Exists() && exit.Raw != "0"})
	} else {
		w.childUsed(from, name)
	}
}

func summarise(input gjson.Result, dir string) string {
	for _, key := range []string{"command", "filePath", "pattern", "url", "query", "description"} {
		if value := input.Get(key).Str; value != "" {
			return harness.Shorten(strings.TrimPrefix(value, shellPrefix), dir)
		}
	}
	return ""
}
