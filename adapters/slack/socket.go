package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// ackTimeout is when Slack stops waiting for an acknowledgement.
	ackTimeout = 3 * time.Second
	// drainTimeout is how long acknowledged requests get to reach the inbox at shutdown.
	drainTimeout = 3 * time.Second
)

var (
	errConnecting = errors.New("connecting")
	errStopped    = errors.New("stopped")
)

// Ready returns nil while a socket is live and the bot token is taken, and otherwise the reason.
func (a *Adapter) Ready() error {
	if reason := a.down.Load(); reason != nil {
		return fmt.Errorf("no socket to Slack: %w", *reason)
	}
	if a.rejected.Load() {
		return errors.New("Slack refuses the bot token")
	}
	return nil
}

func (a *Adapter) setDown(reason error) { a.down.Store(&reason) }

// Run passes requests to the inbox, and reconnects for as long as it takes. It returns nil
// when the context ends, and an error that names the fix when a token is no good.
func (a *Adapter) Run(ctx context.Context, inbox chat.Inbox) error {
	defer a.http.CloseIdleConnections()
	defer a.setDown(errStopped)
	if err := errors.Join(a.checkBotTokenKind(), a.checkAppTokenKind()); err != nil {
		return err
	}
	var self *identity
	for failures := 0; self == nil; failures++ {
		var err error
		if self, err = a.identify(ctx); err != nil {
			if again, err := a.backOff(ctx, err, failures); !again {
				return err
			}
		}
	}
	for _, err := range a.missingScopes(self) {
		a.log.Warn(err.Error())
	}

	ctx, stop := context.WithCancel(ctx)
	draining, abandon := context.WithCancel(context.WithoutCancel(ctx))
	s := &socket{
		adapter:   a,
		intake:    &intake{adapter: a, self: self, inbox: inbox, lanes: map[core.Conversation][]*arrival{}},
		api:       a.client(paced{a.http, rate.NewLimiter(rate.Every(2*time.Second), 5)}),
		connected: make(chan struct{}, 1),
		crowded:   true,
	}
	s.intake.workers.Go(func() { s.intake.catchUp(ctx, s.connected) })
	defer func() {
		stop()
		deadline := time.AfterFunc(drainTimeout, abandon)
		s.intake.workers.Wait()
		deadline.Stop()
		abandon()
	}()
	for ; ; s.failures++ {
		err := a.explainSocket(s.serve(ctx, draining))
		if again, err := a.backOff(ctx, err, s.failures); !again {
			return err
		}
	}
}

// backOff waits after a failure to connect. When there is no point in trying again, it
// returns what Run should.
func (a *Adapter) backOff(ctx context.Context, cause error, failures int) (again bool, err error) {
	if ctx.Err() != nil {
		return false, nil
	}
	if core.CodeOf(cause) == core.Forbidden {
		return false, cause
	}
	wait, mayPass := retryWait(cause, failures)
	if !mayPass {
		wait = 30 * time.Second
	}
	a.setDown(cause)
	a.log.Warn("could not connect", "error", cause, "retry_in", wait)
	return core.Sleep(ctx, wait), nil
}

// paced slows the library's redialling, which has no pause of its own after a success.
type paced struct {
	client *http.Client
	pace   *rate.Limiter
}

func (p paced) Do(request *http.Request) (*http.Response, error) {
	if err := p.pace.Wait(request.Context()); err != nil {
		return nil, err
	}
	return p.client.Do(request)
}

// socket is the state of Run's own goroutine.
type socket struct {
	adapter   *Adapter
	intake    *intake
	api       *slack.Client
	connected chan struct{}
	// failures counts the attempts since the last live socket.
	failures int
	// crowded says that other sockets cannot be put down to a previous one of ours.
	crowded bool
}

// serve runs the library's client, which replaces a closed or silent socket by itself,
// until it fails to connect. Left alone it would then wait up to five minutes, and would
// retry some bad tokens for ever. Requests are delivered under their own, longer context.
func (s *socket) serve(ctx, delivery context.Context) error {
	client := socketmode.New(s.api, socketmode.OptionPingInterval(s.adapter.options.Silence))
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { fail(client.RunContext(ctx)) })
	for {
		var event socketmode.Event
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case event = <-client.Events:
		}
		switch data := event.Data.(type) {
		case *slack.ConnectingEvent:
			if s.adapter.Ready() == nil {
				s.adapter.setDown(errConnecting)
				s.adapter.log.Info("the socket closed or went silent; opening another")
			}
		case *slack.ConnectionErrorEvent:
			fail(data.ErrorObj)
		case *socketmode.ErrorBadMessage:
			// The library gives up on shapes that it does not know, and we may not need them.
			var envelope socketmode.Request
			if json.Unmarshal(data.Message, &envelope) == nil {
				event.Request = &envelope
			}
		}
		if event.Request == nil {
			continue
		}
		if taken, ok := s.handle(delivery, *event.Request); ok {
			running.Go(func() {
				if taken != nil {
					s.intake.inbox.Expect(delivery, *taken)
				}
				ack, cancel := context.WithTimeout(ctx, ackTimeout)
				defer cancel()
				_ = client.AckCtx(ack, event.Request.EnvelopeID, nil) // If it is lost, the repeat is dropped.
			})
		}
	}
}

// handle never blocks. It returns the request that it took, if any, and whether to acknowledge:
// without that, Slack sends a message again, and tells the person that a command or click failed.
func (s *socket) handle(ctx context.Context, envelope socketmode.Request) (taken *chat.Request, acknowledge bool) {
	a := s.adapter
	if envelope.Type == socketmode.RequestTypeHello {
		s.greeted(envelope.NumConnections)
	}
	next, err := a.read(s.intake.self, envelope)
	if err != nil {
		a.log.Warn("could not read an envelope", "type", envelope.Type, "error", err)
	}
	if next != nil && next.ask == nil {
		taken = new(s.intake.requestOf(next, core.Person{ID: next.author.id}))
	}
	if next != nil && !s.intake.add(ctx, next) {
		a.log.Warn("too many requests are waiting; left one for Slack to repeat or refuse")
		return nil, false
	}
	return taken, envelope.EnvelopeID != ""
}

func (s *socket) greeted(sockets int) {
	a := s.adapter
	if sockets > 1 && s.crowded {
		a.log.Warn("another process is connected as this Slack app, and takes a share of the commands and clicks; "+
			"stop it, or give each bot its own app", "sockets", sockets)
	}
	s.crowded, s.failures = sockets > 1, 0
	a.down.Store(nil)
	a.log.Info("connected", "as", s.intake.self.name, "workspace", s.intake.self.site)
	select {
	case s.connected <- struct{}{}:
	default:
	}
}
