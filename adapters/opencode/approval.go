package opencode

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

func (w *watcher) asked(request gjson.Result) {
	id, callID := request.Get("id").Str, request.Get("tool.callID").Str
	key := callKey(request.Get("sessionID").Str, callID)
	tool, known := w.tools[key]
	if !known && callID != "" {
		w.early[key] = request
		return
	}
	call := describe(request, tool, w.launch.Dir)
	if kid := w.children[request.Get("sessionID").Str]; kid != nil {
		call.Intent = strings.TrimSpace("For the subagent \"" + kid.Description + "\". " + call.Intent)
	}
	w.worker.Ask(core.RequestID(id), call, func(ctx context.Context, verdict core.Verdict) error { return w.answer(ctx, id, verdict) })
}

// answer never replies "always", which would cover a wide pattern, and other sessions too.
func (s *session) answer(ctx context.Context, id string, verdict core.Verdict) error {
	s.mu.Lock()
	reason := s.reasons[id]
	delete(s.reasons, id)
	s.mu.Unlock()
	if verdict == core.Dropped {
		return nil // the abort has ended the call
	}
	reply, body := "once", object{}
	if verdict != core.Approved {
		reply, body["message"] = "reject", cmp.Or(reason, "This call was denied, so it did not run.")
	}
	body["reply"] = reply
	s.mu.Lock()
	s.answers[id] = reply
	s.mu.Unlock()
	_, err := s.api.call(ctx, "/permission/"+url.PathEscape(id)+"/reply", body)
	return err
}

// replied ends the worker if anybody but us has answered a request.
func (w *watcher) replied(from, id, reply string) {
	w.mu.Lock()
	ours := w.answers[id]
	delete(w.answers, id)
	w.mu.Unlock()
	switch {
	case reply == ours:
		w.refusing[from] = w.refusing[from] || reply == "reject"
	case reply == "reject" && w.refusing[from]:
		w.worker.Withdraw(core.RequestID(id))
	default:
		w.worker.Kill(core.Exited{
			Tampered: true,
			Reason: "Something other than ompbot answered one of OpenCode's requests for approval, so the worker was ended. " +
				"That call may have run. Check OpenCode's plugins, and the commands that were approved before it.",
		})
	}
}

// describe leaves out no argument, whether or not we know what it does.
func describe(request, tool gjson.Result, dir string) core.Call {
	call := core.Call{Tool: tool.Get("tool").Str}
	args, metadata := harness.ArgumentsOf(tool.Get("state.input").Raw), request.Get("metadata")
	var written []string
	switch call.Tool {
	case "bash":
		call.Intent = args.Drop("description")
		call.Shell = strings.TrimPrefix(metadata.Get("command").Str, shellPrefix)
		args.Drop("command")
		args.Show("command", call.Shell, "sh")
		args.Drop("timeout")
		if workdir := tool.Get("state.input.workdir").Str; workdir == "" || workdir == "." || workdir == dir {
			args.Drop("workdir")
		}
		call.Plain = len(args.Left) == 0
	case "write":
		written = []string{args.TakePath("filePath", dir)}
		args.Take("content", "content", harness.SyntaxOf(written[0]))
	case "edit":
		// OpenCode matches the old text loosely, so only its own diff says what will change.
		written = []string{args.TakePath("filePath", dir)}
		if _, hunks, found := strings.Cut(metadata.Get("diff").Str, "\n@@"); found {
			args.Show("diff", "@@"+hunks, "diff")
			args.Drop("oldString")
			args.Drop("newString")
		}
	case "apply_patch":
		args.Take("patchText", "patch", "diff")
		for _, file := range metadata.Get("files").Array() {
			written = append(written, file.Get("filePath").Str)
			if kind := file.Get("type").Str; kind == "move" || kind == "delete" {
				written = append(written, file.Get("movePath").Str) // a deletion has none, so it is no local edit
			}
		}
	case "":
		call.Tool = request.Get("permission").Str
		args = harness.ArgumentsOf(request.Get("{patterns,metadata}").Raw)
	}
	call.Arguments = args.TakeRest("")
	call.LocalEdit = len(written) > 0 && !slices.ContainsFunc(written, func(path string) bool { return !sandbox.Ordinary(dir, path) })
	return call
}
