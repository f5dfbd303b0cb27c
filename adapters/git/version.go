package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"ompbot/adapters/process"
)

// Version returns what the git in env's PATH calls itself. It fails for one that is
// too old to merge, which takes `merge-tree --write-tree`.
func Version(ctx context.Context, env []string) (string, error) {
	output, err := process.Output(ctx, process.Spec{Argv: []string{"git", "--version"}, Env: env}, 1<<10)
	if err != nil {
		return "", errors.New("git is not on PATH, or does not run. Install it with your package manager.")
	}
	found := strings.TrimSpace(string(output))
	var major, minor int
	_, _ = fmt.Sscanf(found, "git version %d.%d", &major, &minor) // what cannot be read counts as old
	if major < 2 || major == 2 && minor < 38 {
		return found, fmt.Errorf("Merging needs Git 2.38 or later, and this is %q. Update it with your package manager.", found)
	}
	return found, nil
}
