package nats

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"ompbot/core"
	"ompbot/core/host"
)

// op is a command to a runner, with the types of its request and its reply.
type op[In, Out any] string

type none struct{}

const (
	opGreet    op[[]held, []asking]                       = "greet"
	opLocate   op[locating, core.Location]                = "locate"
	opCheck    op[host.Request, none]                     = "check"
	opBook     op[host.Request, host.Booking]             = "book"
	opStart    op[handle, host.Started]                   = "start"
	opLeave    op[core.SessionID, none]                   = "leave"
	opRelease  op[core.Worktree, core.Worktree]           = "release"
	opUnbooked op[none, map[core.SessionID]core.Worktree] = "unbooked"
	opErase    op[[]core.SessionID, none]                 = "erase"

	opModels  op[query, []core.Model]  = "models"
	opHistory op[query, []core.Stored] = "history"
	opInspect op[query, []core.Stored] = "inspect"

	opSend       op[to[core.Prompt], after[none]]            = "send"
	opAnswer     op[to[verdict], after[none]]                = "answer"
	opCancel     op[to[none], after[none]]                   = "cancel"
	opConfigure  op[to[core.Settings], after[core.Settings]] = "configure"
	opTranscript op[to[excerpt], after[core.Transcript]]     = "transcript"
	opClose      op[to[none], after[none]]                   = "close"

	opChanges op[core.ChangesRequest, core.Changes] = "changes"
	opVerify  op[core.Work, core.Checked]           = "verify"
	opMerge   op[core.CommitRequest, core.Shipped]  = "merge"
	opPush    op[core.PushRequest, core.Shipped]    = "push"
	opBehind  op[core.BehindRequest, core.Behind]   = "behind"
)

// handle names one worker of a session. The bot chooses the key, which is empty while there is no worker.
type handle struct {
	Session core.SessionID
	Key     string
}

func (h handle) subject(runner string) string {
	return subject(runner, "events", string(h.Session), h.Key)
}

// held is a session that the bot has on a runner. A greeting lists all of them, and the runner lets go of any other.
type held struct {
	handle
	Workspace, Source string
	Isolated          bool
}

// asking is a worker that the runner has, and its unanswered requests.
type asking struct {
	Key  string
	Open []record
}

type locating struct{ Workspace, Path string }

type query struct {
	Engine, Dir string
	Files       []string
}

type verdict struct {
	Request core.RequestID
	Approve bool
}

type excerpt struct {
	Subagent string
	Limit    int
}

// to is a request to a worker.
type to[T any] struct {
	Worker handle
	What   T
}

// after is a worker's reply. Events says how many it had reported by then.
type after[T any] struct {
	What   T
	Events uint64
}

// reply may have both a value and a refusal, as a failed start has its worktree.
type reply[T any] struct {
	Value   T
	Refusal *core.Error
	Away    bool
	// Applied and FailedStep make the refusal the cause of a core.PartialError.
	Applied    []string
	FailedStep string
}

func replyOf[T any](value T, err error) reply[T] {
	r := reply[T]{Value: value, Away: host.IsAway(err)}
	if partial, ok := errors.AsType[*core.PartialError](err); ok {
		r.Applied, r.FailedStep, err = partial.Applied, partial.FailedStep, partial.Cause
	}
	if err != nil {
		r.Refusal = &core.Error{Code: core.CodeOf(err), Message: err.Error()}
	}
	return r
}

func (r reply[T]) err() error {
	switch {
	case r.Refusal == nil:
		return nil
	case r.Refusal.Code == core.Internal:
		return errors.New(r.Refusal.Message)
	case r.Away:
		return host.Away{Refusal: r.Refusal}
	case r.FailedStep != "":
		return &core.PartialError{Applied: r.Applied, FailedStep: r.FailedStep, Cause: r.Refusal}
	}
	return r.Refusal
}

func away(code core.Code, format, runner string) error {
	return host.Away{Refusal: core.Errorf(code, format, runner)}
}

// call waits a little for a runner that has only just gone out of reach, and then sends.
func (o op[In, Out]) call(ctx context.Context, p *peer, in In) (out Out, err error) {
	if err := p.await(ctx); err != nil {
		return out, err
	}
	return o.send(ctx, p, in)
}

// send sends the request once, and waits for as long as the runner says that it is at work.
// When ctx ends it asks the runner to give up, and still waits to learn what was left.
func (o op[In, Out]) send(ctx context.Context, p *peer, in In) (out Out, err error) {
	l, steady := p.fleet.link, context.WithoutCancel(ctx)
	msg, err := pack(ctx, l, p.name, subject(p.name, "call", string(o)), in)
	if err != nil {
		return out, p.unreachable()
	}
	defer l.discard(steady, p.name, msg.Header)
	msg.Reply = subject(p.name, "reply", rand.Text())
	msg.Header.Set(protocolHeader, strconv.Itoa(Protocol))
	replies, err := l.conn.SubscribeSync(msg.Reply)
	if err != nil {
		return out, p.unreachable()
	}
	defer func() { _ = replies.Unsubscribe() }()
	if l.conn.PublishMsg(msg) != nil {
		return out, p.unreachable()
	}
	defer context.AfterFunc(ctx, func() { _ = l.conn.Publish(subject(p.name, "abort"), []byte(msg.Reply)) })()
	for {
		answer, err := replies.NextMsg(silence)
		if errors.Is(err, nats.ErrNoResponders) {
			return out, away(core.NotRunning, "The runner `%s` is not running, so that was not done. Try again once it is back.", p.name)
		}
		if err == nil && len(answer.Data) == 0 && len(answer.Header) == 0 {
			continue
		}
		var r reply[Out]
		if err == nil {
			defer l.discard(steady, p.name, answer.Header)
			r, err = unpack[reply[Out]](steady, l, p.name, answer.Header, answer.Data)
		}
		switch {
		case err != nil:
			p.doubt()
			return out, away(core.OutcomeUnknown, "The runner `%s` did not answer, so the outcome is unknown. Check `status` before you try again.", p.name)
		case r.Refusal != nil && ctx.Err() != nil:
			return r.Value, ctx.Err()
		}
		return r.Value, r.err()
	}
}
