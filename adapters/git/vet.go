package git

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"ompbot/core"
)

// refuseFiltered keeps a file that Git LFS or git-crypt should have converted from being shipped as it is.
func (c *Checkouts) refuseFiltered(ctx context.Context, t *tree, s snapshot) error {
	written, err := c.history(t).run(ctx, "diff-tree", "-r", "--name-only", "--diff-filter=d", "-z", s.from, s.tree)
	if err != nil {
		return err
	}
	attributes, err := c.files(t).fed(written).run(ctx, "check-attr", "-z", "--stdin", "filter")
	for entry := range slices.Chunk(strings.Split(attributes, "\x00"), 3) { // path, attribute and value
		if len(entry) == 3 && entry[2] != "unspecified" && entry[2] != "unset" {
			return core.Errorf(core.Conflict, "%s needs the Git filter %s, which the bot does not run, so it would be stored unconverted. Take `%s` by hand, from its worktree.",
				core.Typed(entry[0]), core.Typed(entry[2]), t.branch())
		}
	}
	return err
}

// refuseUnseen keeps a file that one commit adds and a later one removes from being shipped in the history.
func (c *Checkouts) refuseUnseen(ctx context.Context, t *tree, s snapshot, commit string) error {
	if s.head == s.from {
		return nil
	}
	paths := func(options ...string) ([]string, error) {
		output, err := c.history(t).run(ctx, slices.Concat([]string{"log", "-c", "--format=", "--name-only", "-z"}, options, []string{commit, "--not", s.from, "--"})...)
		return slices.Sorted(slices.Values(records(output))), err
	}
	added, addedErr := paths("--diff-filter=A", "--no-renames")
	removed, err := paths("--diff-filter=D", "--find-renames")
	for _, path := range removed {
		if _, ours := slices.BinarySearch(added, path); !ours {
			continue
		}
		if kind, _ := c.history(t).word(ctx, "cat-file", "-t", s.tree+":"+path); kind != "blob" { // it fails for what is not there
			return core.Errorf(core.Conflict, "Its commits add %s and then remove it, so the history holds a file that the diff does not show. "+
				"Reply in its thread to have it squash its commits.", core.Typed(path))
		}
	}
	return cmp.Or(addedErr, err)
}
