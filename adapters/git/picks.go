package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ompbot/adapters/process"
)

// Git deletes a ref only under a lock in the repository's own directory, which a sandboxed worker cannot take.
// So the mark of a cherry-pick or a revert, such as a rebase's last, outlives it. Git then refuses to amend or
// merge, and gives the next commit the picked one's author. MERGE_MSG is there from a pick's start to its end.

// forgetPicks removes the marks that have been left.
func (t *tree) forgetPicks() {
	if t.scratch == "" && !exists(filepath.Join(t.GitDir, "MERGE_MSG")) {
		_, _ = os.Remove(filepath.Join(t.GitDir, "CHERRY_PICK_HEAD")), os.Remove(filepath.Join(t.GitDir, "REVERT_HEAD"))
	}
}

const wrapper = `#!/bin/sh
for mark in CHERRY_PICK_HEAD REVERT_HEAD; do
	if [ -e %[1]s/$mark ] && [ ! -e %[1]s/MERGE_MSG ]; then rm -f %[1]s/$mark; fi
done
exec %[2]s "$@"
`

// wrapGit returns a directory, which no worker can write, with a git that does the same before it runs.
func (c *Checkouts) wrapGit(t *tree) (dir string, err error) {
	git, err := process.LookPath("git", c.options.Env)
	if err != nil {
		return "", err
	}
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	dir, script := filepath.Join(t.private(), "bin"), fmt.Sprintf(wrapper, quote(t.GitDir), quote(git))
	if there, _ := os.ReadFile(filepath.Join(dir, "git")); string(there) == script { // it may be running
		return dir, nil
	}
	return dir, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "git"), []byte(script), 0o700))
}
