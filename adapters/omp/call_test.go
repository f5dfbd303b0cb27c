package omp

import (
	"encoding/json"
	"testing"
)

func TestWhatRulesMayDecide(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		tool, args   string
		plain, local bool
	}{
		{"bash", `{"i":"x","command":"ls","timeout":5,"cwd":".","env":{},"pty":false}`, true, false},
		{"bash", `{"command":"ls","cwd":"sub"}`, false, false},
		{"bash", `{"command":"ls","env":{"A":"b"}}`, false, false},
		{"bash", `{"command":"ls","new":1}`, false, false},
		{"eval", `{"command":"ls","path":"a"}`, false, false},
		{"write", `{"path":"a/b.go","content":"x"}`, false, true},
		{"write", `{"path":".git/config","content":"x"}`, false, false},
		{"edit", `{"path":"a.go","old_string":"x","new_string":"y"}`, false, true},
		{"edit", `{"path":"a.go","edits":[{"rename":"../b"}]}`, false, false},
		{"edit", `{"input":"[a.go#12AB]\nPUT 1.=1:\n+[.git/x#12AB]\n[b.go#12AB]\nCUT 2.=3"}`, false, true},
		{"edit", `{"input":"[a.go#12AB]\nPUT 1.=1:\n+x\n[.git/config#12AB]\nCUT 2.=3"}`, false, false},
		{"edit", `{"input":"[a.go#12AB]\nCUT 1.=1\n  [.git/config#12AB]\nCUT 2.=3"}`, false, false},
		{"edit", `{"input":"[a.go#12AB]\nMV .git/hooks/pre-commit"}`, false, false},
		{"edit", `{"input":"*** Begin Patch\n*** Update File: a.go\n@@\n same\n-x\n+y\n*** End Patch"}`, false, true},
		{"edit", `{"input":"*** Begin Patch\n*** Update File: a.go\n*** Move to: ../a.go\n*** End Patch"}`, false, false},
	} {
		call := toolCall{name: c.tool}
		if err := json.Unmarshal([]byte(c.args), &call.args); err != nil {
			t.Fatal(err)
		}
		if got := call.describe(dir); got.Plain != c.plain || got.LocalEdit != c.local {
			t.Errorf("%s %s: plain %v, local edit %v", c.tool, c.args, got.Plain, got.LocalEdit)
		}
	}
}
