package schedule

import (
	"context"
	"fmt"
	"slices"

	"ompbot/core"
)

// each is how many sessions a digest names in one section.
const each = 5

// Digest posts a digest now, even one with nothing to say, and returns it.
func (c *Clock) Digest(ctx context.Context, to core.Place) (core.Digest, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	digest, err := c.take(ctx, to.Conversation)
	if err != nil {
		return digest, err
	}
	return digest, c.store.Commit(ctx, core.Change{News: []core.News{digestNews(to, digest)}})
}

// postDigest runs a scheduled digest, and advances the schedule.
func (c *Clock) postDigest(ctx context.Context, s core.Schedule) error {
	to := core.Place{Conversation: s.Conversation}
	digest, err := c.take(ctx, to.Conversation)
	if err != nil {
		return err
	}
	digest.Due = advance(&s)
	change := core.Change{Schedules: []core.Schedule{s}}
	if !digest.Empty() {
		change.News = []core.News{digestNews(to, digest)}
	}
	return c.store.Commit(ctx, change)
}

func digestNews(to core.Place, digest core.Digest) core.News {
	return core.News{Key: core.NewID[string]("digest-"), Kind: core.DigestNews, Place: to, Digest: &digest}
}

func (c *Clock) take(ctx context.Context, in core.Conversation) (core.Digest, error) {
	digest, err := c.store.Digest(ctx, in, core.Now(), each)
	if err != nil {
		return digest, fmt.Errorf("compute a digest: %w", err)
	}
	// The oldest come first, since they have waited longest or may be stuck.
	for _, live := range slices.Backward(c.board.Live(in)) {
		section := &digest.Running
		switch {
		case len(live.PendingApprovals) > 0:
			section = &digest.Waiting
		case live.Status == core.Idle && live.Worktree != nil && live.Shipping.Changes.Files > 0:
			section = &digest.Unmerged
		case live.Status.Settled():
			continue
		}
		if section.Total++; len(section.Sessions) < each {
			section.Sessions = append(section.Sessions, live.Snapshot)
		}
	}
	return digest, nil
}
