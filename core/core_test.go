package core_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"ompbot/core"
)

func TestCuts(t *testing.T) {
	for _, c := range [][2]string{
		{core.Head("héllo", 5), "héllo"}, {core.Head("héllo", 3), "hé…"},
		{core.Tail("hellé", 5), "hellé"}, {core.Tail("hellé", 3), "…lé"},
		{core.Line(" a\n\tb  c ", 5), "a b c"}, {core.Line("a\nb\nc\nd", 5), "a b …"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestLooser(t *testing.T) {
	looser := []string{"write>always-ask", "yolo>always-ask", "inherit>always-ask", "yolo>write", "inherit>write", "write>inherit", "yolo>inherit"}
	for _, mode := range core.ApprovalModes {
		for _, other := range core.ApprovalModes {
			if pair := fmt.Sprint(mode, ">", other); mode.Looser(other) != slices.Contains(looser, pair) {
				t.Errorf("%s: got %v", pair, mode.Looser(other))
			}
		}
	}
}

func TestASecretCannotBePrinted(t *testing.T) {
	holder := struct{ Open, hidden core.Secret }{core.NewSecret("hunter2"), core.NewSecret("hunter2")}
	encoded, _ := json.Marshal(holder)
	if printed := fmt.Sprintf("%v %+v %#v %s", holder, holder, holder, encoded); strings.Contains(printed, "hunter2") {
		t.Errorf("it printed %s", printed)
	}
}

func TestFingerprint(t *testing.T) {
	call := func(intent string, values ...string) string {
		c := core.Call{Tool: "bash", Intent: intent}
		for _, value := range values {
			c.Arguments = append(c.Arguments, core.Argument{Name: "a", Value: value})
		}
		return c.Fingerprint()
	}
	if call("why", "ls") != call("because", "ls") || call("", "ls") == call("", "ls ") || call("", "x", "y") == call("", `x""a""y`) {
		t.Error("a fingerprint must follow the arguments, and only them")
	}
}
