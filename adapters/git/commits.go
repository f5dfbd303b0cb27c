package git

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// past is what the refs say was done in a worktree.
type past struct {
	head string
	// tips lead to every commit that was made there and not thrown away on purpose.
	tips    []string
	stashes int
}

// An entry is a line of a reflog.
type entry struct{ commit, parent, action, subject string }

func (e entry) isCheckout() bool { return strings.HasPrefix(e.action, "checkout:") }

func (c *Checkouts) readPast(ctx context.Context, t *tree) (p past, err error) {
	git, patterns := c.refs(t.Repo.GitDir), []string{"refs/heads/" + t.branch(), "refs/stash"}
	var moves []entry
	if isRegistered(t.GitDir) {
		git, patterns = c.refs(t.GitDir), append(patterns, "refs/worktree")
		if p.head, err = git.head(ctx); err != nil {
			return p, err
		}
		if moves, err = git.reflog(ctx, "HEAD"); err != nil {
			return p, err
		}
		p.tips = append(leftBehind(moves), p.head)
	}
	git.strict = true // a broken ref is only a warning
	refs, err := git.run(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, patterns...)...)
	for line := range strings.Lines(refs) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name != "refs/stash" {
			p.tips = append(p.tips, commit)
		} else if p.stashes, err = git.countStashes(ctx, t.branch(), moves); err != nil {
			return p, err
		}
	}
	return p, err
}

// reflog returns the entries from the newest.
func (g command) reflog(ctx context.Context, ref string) ([]entry, error) {
	output, err := g.run(ctx, "log", "--walk-reflogs", "--no-patch", "--no-notes", "-z", "--format=%H%n%P%n%gs%n%s", ref, "--")
	var entries []entry
	for _, record := range records(output) {
		if f := strings.SplitN(record, "\n", 4); len(f) == 4 {
			parent, _, _ := strings.Cut(f[1], " ")
			entries = append(entries, entry{commit: f[0], parent: parent, action: f[2], subject: f[3]})
		}
	}
	return entries, err
}

// leftBehind returns where HEAD stood before each checkout, unless it was only visiting.
func leftBehind(moves []entry) []string {
	var tips []string
	for i := 1; i < len(moves); i++ {
		if moves[i-1].isCheckout() && !moves[i].isCheckout() {
			tips = append(tips, moves[i].commit)
		}
	}
	return tips
}

// countStashes picks the worktree's from the list that all worktrees share. A stash
// names its branch. Once HEAD has left ours, any stash on a commit that it visited may be ours.
func (g command) countStashes(ctx context.Context, branch string, moves []entry) (int, error) {
	stashes, err := g.reflog(ctx, "refs/stash")
	wandered := slices.ContainsFunc(moves, entry.isCheckout)
	count := 0
	for _, stash := range stashes {
		visited := slices.ContainsFunc(moves, func(move entry) bool { return move.commit == stash.parent })
		if strings.Contains(stash.subject, " "+branch+":") || wandered && visited {
			count++
		}
	}
	return count, err
}

// countCommits counts those that the worktree did not start with, and that neither its base nor the main checkout's branch has.
func (c *Checkouts) countCommits(ctx context.Context, t *tree, tips []string) (int, error) {
	args := slices.Concat([]string{"rev-list", "--count"}, tips, []string{"^" + t.Start})
	// A detached HEAD is only somebody trying the work out.
	for _, branch := range []string{t.Onto, c.branchAt(ctx, t.Repo.GitDir)} {
		if tip := c.tip(ctx, t.Repo, branch); tip != "" && branch != t.branch() {
			args = append(args, "^"+tip)
		}
	}
	output, err := c.objects(t, t.private()).run(ctx, append(args, "--")...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(output))
}

// unfinished is 1 while Git is in the middle of something there.
func (t *tree) unfinished() int {
	t.forgetPicks()
	for _, name := range []string{"rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG"} {
		if exists(filepath.Join(t.GitDir, name)) {
			return 1
		}
	}
	return 0
}
