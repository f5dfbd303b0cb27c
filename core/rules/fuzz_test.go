package rules_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"ompbot/core/rules"
)

// FuzzAllows gives each line that passes to a shell interpreter that runs
// nothing, among files whose names a glob could turn into flags.
func FuzzAllows(f *testing.F) {
	for _, table := range []map[string][]string{passes, asks} {
		for _, rule := range []string{"ls", "go test", "git"} {
			for _, line := range table[rule] {
				f.Add(line)
			}
		}
	}
	for _, line := range []string{"go test *", "go test -e*", "go test {-exec,x}", "git push", "git p*", "ls || rm x"} {
		f.Add(line)
	}
	set := rules.Set{Allow: []string{"ls", "go test", "git"}, Deny: []string{"git push"}}
	f.Fuzz(func(t *testing.T, line string) {
		if prefix, ok := rules.Prefix(line); ok {
			if _, ok := (rules.Set{Allow: []string{prefix}}).Allows(line); !ok || len(prefix) > 40 {
				t.Errorf("Prefix(%q) = %q", line, prefix)
			}
		}
		_, denied := set.Denies(line)
		if _, allowed := set.Allows(line); !allowed {
			return
		}
		if denied {
			t.Errorf("%q is both allowed and denied", line)
		}
		// Both outcomes, so that each side of && and || is reached.
		for _, outcome := range []error{nil, interp.ExitStatus(1)} {
			interpret(t, line, outcome, func(args []string) bool {
				switch args[0] {
				case "go":
					return len(args) > 1 && args[1] == "test" && !slices.Contains(args, "-exec")
				case "git":
					return len(args) == 1 || args[1] != "push" && args[1] != "-c"
				}
				return args[0] == "ls"
			})
		}
	})
}

// interpret fails the test if line opens a file, sets a variable or calls a
// command, built in or not, that is not permitted.
func interpret(t *testing.T, line string, outcome error, permitted func(args []string) bool) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		t.Fatalf("%q does not parse: %v", line, err)
	}
	files := fstest.MapFS{"-exec": {}, "-c": {}, "push": {}, "a.go": {}}
	runner, err := interp.New(
		interp.Env(expand.ListEnviron("HOME=/home", "PATH=/bin")),
		interp.CallHandler(func(ctx context.Context, args []string) ([]string, error) {
			if !permitted(args) || interp.HandlerCtx(ctx).Env.Get("PATH").String() != "/bin" {
				t.Errorf("%q runs %q", line, args)
			}
			return []string{"recorded"}, nil
		}),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(context.Context, []string) error { return outcome }
		}),
		interp.OpenHandler(func(_ context.Context, path string, _ int, _ os.FileMode) (io.ReadWriteCloser, error) {
			t.Errorf("%q opens %q", line, path)
			return nil, fs.ErrPermission
		}),
		interp.ReadDirHandler2(func(context.Context, string) ([]fs.DirEntry, error) { return files.ReadDir(".") }),
	)
	if err != nil {
		t.Fatal(err)
	}
	_ = runner.Run(t.Context(), file) // the handlers judge the line, not its status
}
