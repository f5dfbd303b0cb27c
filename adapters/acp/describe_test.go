package acp

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"ompbot/core"
)

func TestWhatAnApproverSees(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		describe            func(*tool, string) core.Call
		update, shows, line string
		plain, local        bool
	}{
		{describeClaude, `{"_meta": {"claudeCode": {"toolName": "Bash"}}, "rawInput": {"command": "ls", "description": "List", "timeout": 5}}`, "command: ls", "ls", true, false},
		{describeClaude, `{"_meta": {"claudeCode": {"toolName": "Bash"}}, "rawInput": {"command": "ls", "novel": 1}}`, "command: ls\nnovel: 1", "ls", false, false},
		{describeClaude, `{"_meta": {"claudeCode": {"toolName": "mcp__db__query"}}, "rawInput": {"command": "ls"}}`, "command: ls", "", false, false},
		{describeClaude, `{"rawInput": {"command": "git push"}}`, "command: git push", "git push", false, false},
		{describeClaude, `{"_meta": {"claudeCode": {"toolName": "Edit"}}, "rawInput": {"file_path": "DIR/a", "old_string": "x\ny", "new_string": "z", "replace_all": true}}`,
			"path: a\ndiff:\n-x\n-y\n+z\n\nreplace_all: true", "", false, true},
		{describeClaude, `{"_meta": {"claudeCode": {"toolName": "Write"}}, "rawInput": {"file_path": "/etc/motd", "content": "x"}}`, "path: /etc/motd\ncontent: x", "", false, false},

		{describeCodex, `{"rawInput": {"call_id": "1", "command": ["/bin/bash", "-c", "ls"], "cwd": "/usr"}}`, "command: ls\ncwd: /usr", "ls", false, false},
		{describeCodex, `{"rawInput": {"command": ["DIR/bin/sh", "-c", "ls"], "cwd": "DIR"}}`, "command: ls\nprogram: DIR/bin/sh", "ls", false, false},
		{describeCodex, `{"rawInput": {"changes": {"DIR/a": {"type": "update", "unified_diff": "+x", "move_path": "DIR/b"}}}}`, "path: a\ndiff: +x\nmove to: b", "", false, true},
		{describeCodex, `{"rawInput": {"changes": {"DIR/a": {"type": "update", "unified_diff": "+x", "move_path": "DIR/.git/config"}}}}`, "path: a\ndiff: +x\nmove to: .git/config", "", false, false},
		{describeCodex, `{"rawInput": {"changes": {"DIR/a": {"type": "add", "content": "x"}, "DIR/b": {"type": "delete"}}}}`, "path: a\ncontent: x\ndelete: b", "", false, false},
		{describeCodex, `{"rawInput": {"grant_root": "/", "changes": {"DIR/a": {"type": "add", "content": "x"}}}}`, "path: a\ncontent: x\ngrant_root: /", "", false, false},

		{describeAny, `{"kind": "execute", "rawInput": {"command": "ls"}}`, "command: ls", "ls", false, false},
		{describeAny, `{"kind": "execute", "rawInput": {"command": ["git", "push"]}}`, "command:\n[\n  \"git\",\n  \"push\"\n]", "git push", false, false},
		{describeAny, `{"kind": "execute", "title": "git push"}`, "title: git push", "git push", false, false},
		{describeAny, `{"kind": "edit", "content": [{"type": "diff", "path": "a", "newText": "x\n"}]}`, "diff:\n--- a\n+++ a\n@@ -0,0 +1 @@\n+x\n", "", false, false},
	} {
		asked := &tool{named: make(chan struct{})}
		asked.merge(gjson.Parse(strings.ReplaceAll(c.update, "DIR", dir)))
		call := c.describe(asked, dir)
		if shows := strings.ReplaceAll(call.Details(), dir, "DIR"); shows != c.shows || call.Shell != c.line || call.Plain != c.plain || call.LocalEdit != c.local {
			t.Errorf("%s\nshows %q as %+v", c.update, shows, call)
		}
	}
}
