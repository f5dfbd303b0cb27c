package courier

import (
	"context"
	"slices"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/view"
	"ompbot/core"
)

const (
	// attentive is how long after a decision in a thread its approvers are taken to be still there.
	attentive = 5 * time.Minute
	// heartbeat keeps the clock on a running card moving.
	heartbeat = 10 * time.Second
)

// page is a letter as it reads now.
type page struct {
	place core.Place
	// title names the session's thread.
	title string
	parts []chat.Message
	// mark is the id that it shows in every state, when it is one message.
	mark string
	// shown is the part that was posted last, or nil when the message may read otherwise.
	shown *chat.Message
	// final says that it will never read otherwise. ticking says that it changes with time alone.
	final, ticking bool
}

// write renders a letter from the present state. Only its first showing may ping.
func (c *Courier) write(ctx context.Context, letter Letter, first bool) (page, error) {
	p := page{place: letter.Place, final: true}
	var s core.Session
	if letter.Session != "" {
		var err error
		if s, err = c.board.Session(ctx, letter.Session); err != nil {
			return p, err
		}
		if p.title = s.Title; letter.Kind != core.CardNews {
			card, err := c.store.Letter(ctx, string(s.ID))
			if err != nil {
				return p, err
			}
			p.place = card.root()
		}
	}
	v := c.View(ctx, p.place.Conversation)
	if letter.Form == Apology {
		p.parts = v.Apology(letter.News, letter.Remark)
		return p, nil
	}
	var err error
	switch letter.Kind {
	case core.CardNews:
		p.parts, p.final, p.mark = []chat.Message{v.Card(s)}, s.Status.Ended(), string(s.ID)
		p.ticking = s.Status == core.Running && len(s.PendingApprovals) == 0
	case core.ApprovalNews:
		err = c.writeApproval(ctx, &p, v, letter, s, first)
	case core.TurnNews:
		p.parts = v.Turn(s, *letter.Turn, letter.Form == Full)
	case core.EndNews:
		// The store has the end before the board does, and it alone hears of a resume.
		if s, err = c.store.Session(ctx, s.ID); err == nil {
			p.parts = []chat.Message{v.Ended(s)}
		}
	case core.NoticeNews:
		p.parts = v.Notice(*letter.Notice)
	case core.ReportNews:
		p.parts = v.Report(s.ID, *letter.Report, letter.Form == Full)
	case core.DigestNews:
		p.parts = v.Digest(*letter.Digest)
	case core.WatchNews:
		var sessions []core.Snapshot
		sessions, err = c.board.Snapshots(ctx, letter.Watch.Sessions)
		p.parts, p.final = []chat.Message{v.Watch(*letter.Watch, sessions, letter.Remark)}, letter.Remark != ""
	}
	return p, err
}

func (c *Courier) writeApproval(ctx context.Context, p *page, v view.View, letter Letter, s core.Session, first bool) error {
	approval, err := c.store.Approval(ctx, letter.Approval)
	if err != nil {
		return err
	}
	asking := view.Asking{Approval: approval, Session: s}
	if first && approval.Verdict == core.Pending {
		decided, err := c.store.LastDecision(ctx, p.place)
		if err != nil {
			return err
		}
		if v.Now.Sub(decided) >= attentive {
			asking.Ping = s.Ping
		}
	}
	if p.parts = v.Approval(asking, letter.Form == Full); len(p.parts) == 1 {
		p.mark = string(approval.ID)
	}
	// The session lists a decision until the worker has it, and it can still fail to arrive.
	p.final = !approval.Open() && !slices.ContainsFunc(s.PendingApprovals, func(a core.PendingApproval) bool { return a.ID == approval.ID })
	if !first && approval.Verdict == core.Pending && len(approval.Votes) == 0 {
		p.parts = nil // it stands as it was posted, with its pings
	}
	return nil
}
