package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ompbot/core"
)

// Lineage is a session and its resumes. They share their files, so they are removed together.
type Lineage struct {
	Runner   string
	Sessions []core.SessionID
}

// Archive is the records of the sessions that have ended.
type Archive interface {
	// Expired lists the lineages that had ended for good by a moment, and have neither
	// work in a worktree nor a message on its way.
	Expired(ctx context.Context, before core.Time) ([]Lineage, error)
	// Remove leaves their spend and the audit trail.
	Remove(ctx context.Context, ids []core.SessionID) error
}

// Eraser removes sessions' files from the machine that they ran on. It touches no worktree.
type Eraser func(ctx context.Context, runner string, ids []core.SessionID) error

// Expire removes the sessions that ended before a moment, and counts them. A record goes
// after its files, so those that cannot be erased now are found again by the next call.
func (s *Supervisor) Expire(ctx context.Context, archive Archive, erase Eraser, before core.Time) (removed int, err error) {
	expired, err := archive.Expired(ctx, before)
	away := map[string]bool{}
	for _, lineage := range expired {
		var names []string
		for _, id := range lineage.Sessions {
			names = append(names, string(id))
		}
		s.whileUnclaimed(ctx, names, func() {
			if away[lineage.Runner] || s.outgrown(ctx, lineage) {
				return
			}
			failure := erase(ctx, lineage.Runner, lineage.Sessions)
			if away[lineage.Runner] = failure != nil && core.CodeOf(failure) != core.Internal; failure == nil {
				failure = archive.Remove(ctx, lineage.Sessions)
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("remove %s: %w", names[0], failure))
				return
			}
			removed += len(names)
		})
	}
	return removed, err
}

// outgrown reports whether a lineage may have been resumed since it was listed.
func (s *Supervisor) outgrown(ctx context.Context, lineage Lineage) bool {
	return slices.ContainsFunc(lineage.Sessions, func(id core.SessionID) bool {
		session, err := s.store.Session(ctx, id)
		return err != nil || session.ResumedAs != "" && !slices.Contains(lineage.Sessions, session.ResumedAs)
	})
}
