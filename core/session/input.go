package session

import (
	"errors"
	"slices"

	"ompbot/core"
	"ompbot/core/host"
)

// input is anything that can move a session. An error refuses it.
type input interface{ apply(m *move) error }

// errNotYet refuses an input that can be tried again when the session next changes.
var errNotYet = errors.New("the worker is not up")

const maxUnread = 50

func notRunning(id core.SessionID) error {
	return core.Errorf(core.NotRunning, "`%s` has ended. To carry on from where it stopped, use `/omp resume %[1]s`.", id)
}

// admitted says that a queued session has its slot.
type admitted struct{}

func (admitted) apply(m *move) error {
	if m.phase == queued {
		m.phase = launching
	}
	return nil
}

// launched ends a launch. With a worker, err is about its first prompt.
type launched struct {
	started host.Started
	// prompted says that the worker accepted a prompt.
	prompted bool
	err      error
}

func (in launched) apply(m *move) error {
	started := in.started
	if started.Worktree != nil {
		m.Worktree = started.Worktree
	}
	if started.Worker == nil && m.phase == launching && m.waits() && host.IsAway(in.err) {
		m.phase = queued // a decision waits for its runner as it would for a slot
		return nil
	}
	if started.Worker == nil {
		if m.phase < parking {
			m.Error = m.text(in.err.Error(), maxError)
			m.end(core.Crashed, "")
			m.LastTurn = core.Errored
		}
		m.gone()
		return nil
	}
	m.Dir, m.File, m.AgentSessionID = started.Dir, started.Opened.File, started.Opened.ID
	m.setSettings(started.Opened.Settings)
	if started.Note != "" {
		m.Note = started.Note
	}
	m.quietSince, m.Link = m.now, core.Link{Key: started.Key}
	if m.phase != launching {
		return nil
	}
	m.phase, m.Replayable = up, false
	switch {
	case in.prompted:
		m.beginTurn()
	case in.err != nil && core.CodeOf(in.err) != core.NotRunning:
		m.beginTurn()
		m.endTurn(core.TurnEnded{Outcome: core.Errored, Error: in.err.Error()})
	case in.err != nil:
		m.beginTurn() // Exited follows, and finds it interrupted
	}
	return nil
}

func (m *move) setSettings(settings core.Settings) {
	m.Model, m.Thinking = core.Head(settings.Model, maxName), core.Head(settings.Thinking, maxName)
}

// reaching asks for the worker, for a call that does not change the turn.
type reaching struct{}

func (reaching) apply(m *move) error {
	switch m.phase {
	case up:
		return nil
	case parked, parking, queued:
		return core.Errorf(core.NotRunning, "`%s` has no worker while it waits. Try again once it is running.", m.ID)
	case over:
		return notRunning(m.ID)
	default:
		return errNotYet
	}
}

// configured carries the settings that the worker now has.
type configured struct{ settings core.Settings }

func (in configured) apply(m *move) error {
	m.setSettings(in.settings)
	m.quietSince, m.urgent = m.now, true
	return nil
}

// sending announces a message, and wakes a parked worker for it. Unless it is refused, sent follows.
type sending struct{}

func (sending) apply(m *move) error {
	switch {
	case m.draining:
		return errStopping
	case m.Unreachable:
		return m.unreachable()
	case len(m.Unread) >= maxUnread:
		return core.Errorf(core.Busy, "`%s` has %d messages that it has not read yet, so this one was not sent. Let it catch up, or stop it.", m.ID, maxUnread)
	case m.phase == over:
		return notRunning(m.ID)
	case m.phase == parked:
		m.phase, m.later = queued, true
		return nil
	case m.phase != up:
		return errNotYet
	}
	m.sending++
	return nil
}

// sent says what became of a message.
type sent struct {
	prompt core.Prompt
	// queued says that a turn was already running.
	queued bool
	// echo names the sender when the thread has not seen the message.
	echo string
	err  error
}

func (in sent) apply(m *move) error {
	m.sending--
	m.quietSince = m.now
	if in.err != nil {
		return nil
	}
	switch {
	case in.prompt.Mode == core.Redirect:
		m.Unread = nil
	case in.queued && m.turn:
		m.Unread = append(slices.Clip(m.Unread), core.Unread{Text: m.policy.Redactor.Text(in.prompt.Text), Mode: in.prompt.Mode})
		m.urgent = true
	}
	if in.echo != "" {
		verb := map[core.SendMode]string{core.Steer: "said", core.FollowUp: "queued", core.Redirect: "redirected it"}[in.prompt.Mode]
		m.notice(core.Notice{Text: in.echo + " " + verb + ":", Quote: m.text(in.prompt.Text, maxError)})
	}
	return nil
}

// stopping announces that a person cancels the turn. Without a worker, that ends the session.
type stopping struct{ by string }

func (in stopping) apply(m *move) error {
	switch {
	case m.phase >= closing:
		return notRunning(m.ID)
	case m.phase != up:
		m.end(core.ClosedIdle, in.by)
	case m.Unreachable:
		return m.unreachable()
	case m.quiet():
		return core.Errorf(core.Conflict, "`%s` has no turn to stop. To end it and free its slot, use `/omp close %[1]s`.", m.ID)
	default:
		m.stoppedBy = in.by
		m.dropRequests(core.Dropped, in.by)
	}
	return nil
}

// unstopped says that a stop never reached the worker, whose calls must go to people again.
type unstopped struct{}

func (unstopped) apply(m *move) error {
	m.stoppedBy, m.urgent = "", true
	return nil
}

// ending is a person closing the session.
type ending struct{ by string }

func (in ending) apply(m *move) error {
	m.end(core.ClosedByPerson, in.by)
	return nil
}

// draining says that the bot is stopping. When it is overdue, running turns are cut short.
type draining struct{ overdue bool }

func (in draining) apply(m *move) error {
	m.draining = true
	unstarted := m.phase == queued || m.phase == launching && m.Runner == ""
	switch {
	case !in.overdue && !unstarted, m.phase == parked, m.phase == parking, m.phase == detached:
	case m.phase == up && m.Link.Key != "":
		m.phase = detached
	case m.waits():
		m.park()
	default:
		m.end(core.ClosedShutdown, "")
	}
	return nil
}

// revived is the first input of a session that the last run of the bot left unfinished.
type revived struct{}

func (revived) apply(m *move) error {
	m.turn = !m.Status.Settled() && m.Ending == ""
	if m.before = m.Usage; m.turn && m.TurnStartedAt <= m.TurnEndedAt {
		m.Result = "" // the start of this turn was not stored, so that is the last one's
	}
	m.gone()
	m.phase = parked
	switch {
	case m.Ending != "":
		m.phase = tidying
	case len(m.requests) == 0:
		m.end(core.ClosedShutdown, "")
	}
	return nil
}

// amended is a change to the record from outside.
type amended struct {
	edit func(*core.Session)
	news []core.News
}

func (in amended) apply(m *move) error {
	in.edit(&m.Session)
	m.change.News, m.urgent = in.news, true
	return nil
}

// tick says that the deadline has come.
type tick struct{}

func (tick) apply(m *move) error {
	m.expire()
	m.remind()
	switch {
	case m.phase != up:
	case m.quiet() && m.now >= m.quietSince.Add(m.policy.IdleClose):
		m.end(core.ClosedIdle, "")
	case m.blocked() && m.now >= m.parkAt():
		m.dropHeld()
		m.park()
	}
	return nil
}

// tidied is the last input that changes anything. It carries the released worktree, if any.
type tidied struct{ worktree *core.Worktree }

func (in tidied) apply(m *move) error {
	m.Worktree, m.phase, m.turn, m.EndedAt = in.worktree, over, false, m.now
	if m.Ending == core.Crashed || m.LastTurn == core.Interrupted || m.KeptWork() {
		m.tell(core.News{Key: core.EndKey(m.ID), Kind: core.EndNews})
	}
	return nil
}
