package session

import (
	"maps"

	"ompbot/core"
)

// link is what the next run of the bot needs in order to take up the worker. It is stored with
// the effects of the events that it counts, so each event is applied once.
func (s *state) link() core.Link {
	if s.phase != up && s.phase != detached || s.Link.Key == "" {
		return core.Link{}
	}
	link := core.Link{
		Key: s.Link.Key, Heard: s.Link.Heard, Turn: s.turn, Mixed: s.mixed, Doing: s.doing, StoppedBy: s.stoppedBy,
		Before: s.before, Children: s.children, Askers: map[core.ApprovalID]core.RequestID{},
	}
	for _, r := range s.requests {
		link.Askers[r.ID] = r.asker
	}
	return link
}

// attached is the first input of a session whose worker has outlived the last run of the bot.
type attached struct{}

func (attached) apply(m *move) error {
	link := m.Link
	m.phase, m.turn, m.mixed, m.doing, m.stoppedBy = up, link.Turn, link.Mixed, link.Doing, link.StoppedBy
	m.before, m.children, m.quietSince, m.Unreachable = link.Before, maps.Clone(link.Children), m.now, false
	for i, r := range m.requests {
		m.requests[i].asker, m.requests[i].askedAt = link.Askers[r.ID], r.RequestedAt
	}
	return nil
}

// detachable reports whether the worker can be left to run: it is on a runner, and nothing is on its way to it.
func (s *state) detachable() bool {
	for _, r := range s.requests {
		if r.delivering {
			return false
		}
	}
	return s.Link.Key != "" && s.sending == 0
}

// evict treats the end of a runner like the end of the bot: open requests wait on, and a turn can be continued.
func (m *move) evict() {
	if m.phase != up {
		return
	}
	if m.waits() {
		m.park()
		return
	}
	m.Note = "Its runner `" + m.Runner + "` has stopped."
	m.end(core.ClosedShutdown, "")
}

func (s *state) unreachable() error {
	return core.Errorf(core.Unavailable,
		"The runner `%s` is unreachable, so that was not done. Try again when it is back, or end the session with `/omp close %s`.", s.Runner, s.ID)
}
