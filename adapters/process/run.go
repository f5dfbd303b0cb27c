package process

import (
	"context"
	"fmt"
	"io"
	"strings"

	"ompbot/core"
)

// tailBytes is how much of a program's chatter is kept.
const tailBytes = 16 << 10

// ExitError is a program that ended badly.
type ExitError struct {
	Exit core.Exit
	// Stderr is the end of standard error. Run leaves it empty, as it is in the output.
	Stderr string
}

func (e *ExitError) Error() string {
	if e.Exit.Signal != "" {
		return "killed by " + e.Exit.Signal
	}
	return fmt.Sprintf("exit status %d", e.Exit.Code)
}

// Run runs a program with no input, and returns the last 16 KiB of its standard output
// and error together, also when it fails. The end of ctx kills it. Nothing is left running.
func Run(ctx context.Context, spec Spec) (string, error) {
	var output tail
	err := run(ctx, spec, true, func(r io.Reader) error {
		_, err := io.Copy(&output, r)
		return err
	})
	return output.String(), err
}

// Output is like Run, but returns all of standard output, and fails past limit bytes.
func Output(ctx context.Context, spec Spec, limit int) ([]byte, error) {
	var output []byte
	err := run(ctx, spec, false, func(r io.Reader) (err error) {
		if output, err = io.ReadAll(io.LimitReader(r, int64(limit)+1)); len(output) > limit {
			return fmt.Errorf("%s wrote more than %d bytes", spec.Argv[0], limit)
		}
		return err
	})
	return output, err
}

func run(ctx context.Context, spec Spec, combined bool, read func(io.Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	child, err := start(spec, combined)
	if err != nil {
		return err
	}
	child.stdin.Close()
	defer context.AfterFunc(ctx, func() { child.Stop(0) })()
	if err = read(child); err != nil {
		child.Stop(0)
	}
	switch exit := child.Wait(); {
	case err != nil, exit == core.Exit{}:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return &ExitError{Exit: exit, Stderr: child.Stderr()}
	}
}

// tail keeps the last tailBytes written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - tailBytes; extra > 0 {
		t.kept = t.kept[:copy(t.kept, t.kept[extra:])]
	}
	return len(p), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.kept), "") }
