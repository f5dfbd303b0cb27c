package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ompbot/core"
)

const progressGap = 300 * time.Millisecond

// reporter sends a wait's progress, if the request has a token for it. It keeps its pace while
// nothing changes, because clients give up on a quiet request and an approval can take hours.
type reporter struct {
	// send is nil without a token. It reports whether the client is still there.
	send   func([]core.Snapshot) bool
	latest atomic.Pointer[[]core.Snapshot]
	over   chan struct{}
	pacing sync.WaitGroup
}

func newReporter(ctx context.Context, request *mcp.CallToolRequest, f fence) *reporter {
	r := &reporter{over: make(chan struct{})}
	if token, sent := request.Params.GetProgressToken(), 0.0; token != nil {
		r.send = func(sessions []core.Snapshot) bool {
			sent++
			params := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: f.sessions(sessions, false)}
			return ctx.Err() == nil && request.Session.NotifyProgress(ctx, params) == nil
		}
	}
	return r
}

func (r *reporter) update(sessions []core.Snapshot) {
	if r.send == nil || r.latest.Swap(&sessions) != nil {
		return
	}
	r.pacing.Go(func() {
		for r.send(*r.latest.Load()) {
			select {
			case <-time.After(progressGap):
			case <-r.over:
				r.send(*r.latest.Load())
				return
			}
		}
	})
}

// finish returns once the final update has gone.
func (r *reporter) finish() {
	close(r.over)
	r.pacing.Wait()
}
