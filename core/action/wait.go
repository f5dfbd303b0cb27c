package action

import (
	"context"
	"errors"
	"slices"
	"time"

	"ompbot/core"
)

// Timeout is how long a wait lasts.
type Timeout struct {
	TimeoutSeconds *int `json:"timeout_seconds,omitempty" range:"1 3600" default:"600" help:"How long to wait; the work goes on afterwards"`
}

func (t Timeout) deadline() core.Time {
	return core.Now().Add(time.Duration(*t.TimeoutSeconds) * time.Second)
}

// Waiting is the arguments that make a start wait for its turn.
type Waiting struct {
	Wait bool `json:"wait,omitempty" help:"Wait until the turn ends, through approvals"`
	Timeout
}

type waitArgs struct {
	IDs     []core.SessionID `json:"ids" at:"lead" of:"session" help:"The sessions to wait for"`
	ID      core.SessionID   `json:"id" of:"session" help:"One session to wait for, in place of ids"`
	WaitFor string           `json:"wait_for" in:"all any" default:"all" help:"Whether all the sessions must settle, or any one"`
	Timeout
}

func (d *Dispatcher) wait(ctx context.Context, caller Caller, args waitArgs) (Result, error) {
	switch {
	case args.ID != "" && len(args.IDs) > 0:
		return nil, core.Errorf(core.Invalid, "Give `id` or `ids`, not both.")
	case args.ID != "":
		return d.awaitOne(ctx, caller, args.ID, args.Timeout)
	case len(args.IDs) == 0:
		return nil, core.Errorf(core.Invalid, "`wait` needs a session's id. For example: `/omp wait omp_k3f9x2ab`")
	}
	watch := core.Watch{Any: args.WaitFor == "any", Deadline: args.deadline()}
	for _, id := range args.IDs {
		if !slices.Contains(watch.Sessions, id) {
			watch.Sessions = append(watch.Sessions, id)
		}
	}
	return d.await(ctx, caller, watch)
}

func (d *Dispatcher) awaitOne(ctx context.Context, caller Caller, id core.SessionID, timeout Timeout) (Result, error) {
	result, err := d.await(ctx, caller, core.Watch{Sessions: []core.SessionID{id}, Deadline: timeout.deadline()})
	if err != nil {
		return nil, err
	}
	return &Done{Head: result.Head, Session: &result.Sessions[0], TimedOut: result.TimedOut}, nil
}

// await blocks a program, and gives a person a card that pings them.
func (d *Dispatcher) await(ctx context.Context, caller Caller, watch core.Watch) (*Sessions, error) {
	if caller.Progress == nil {
		watch.Asker = caller.Person.ID
		snapshots, err := d.Board.Snapshots(ctx, watch.Sessions)
		result := sessionsOf("The wait has a card.", snapshots)
		result.Shown = true
		return result, errors.Join(err, d.post(ctx, caller, watch))
	}
	snapshots, err := d.Board.Wait(ctx, watch, caller.Progress)
	result := sessionsOf("The wait is over.", snapshots)
	if result.Waited = true; !watch.Settled(snapshots) {
		result.TimedOut, result.Text = true, "The wait timed out, and the work goes on."
		if slices.ContainsFunc(snapshots, func(s core.Snapshot) bool { return len(s.PendingApprovals) > 0 }) {
			result.Text += " A call is waiting for a person to approve it, in the session's thread or with `ompbot ctl approvals`."
		}
	}
	return result, err
}

func (d *Dispatcher) post(ctx context.Context, caller Caller, watch core.Watch) error {
	news := core.News{Key: core.NewID[string]("watch-"), Kind: core.WatchNews, Place: caller.Place, Watch: &watch}
	return d.Records.Commit(ctx, core.Change{News: []core.News{news}})
}
