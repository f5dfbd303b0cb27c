// Package discord connects the bot to Discord: REST for what it says, and the gateway
// for what people do.
//
// A conversation is a channel or DM. A thread has the id of its root message; where
// Discord has no threads, replies to the root stand in for one.
package discord

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Platform opens the name of each Discord conversation.
const Platform core.Platform = "discord"

const site = "https://discord.com"

// Options configure a Client.
type Options struct {
	Token core.Secret
	// APIURL is a scheme and host. It is Discord's own when empty.
	APIURL string
	// StateDir keeps the count of recent log-ins, so that restarts cannot use up Discord's allowance.
	StateDir string
	// Channels are all the channel ids in the config. Check tries those that are Discord's.
	Channels []string
	Log      *slog.Logger
}

// Client is one Discord bot. Its chat.Chat methods work with or without Run.
type Client struct {
	options Options
	log     *slog.Logger
	rest    *rest

	// self is the bot's user id, once it is known.
	self     atomic.Pointer[string]
	channels *cache[channel]
	servers  *cache[server]
	// listed says that servers holds all that the bot is in.
	listed atomic.Bool
	// blind is set while the bot lacks the Message Content intent.
	blind atomic.Bool
	// roots are top-level messages that are known to have no thread.
	roots *cache[rootState]
	// posted maps the bot's recent messages to their keys.
	posted *cache[string]
	// directs maps people to their DM channels.
	directs *cache[string]

	// openings are threads that Run starts ahead of need. When it is full, they start on first use.
	openings chan opening
	opening  singleflight.Group

	mu         sync.Mutex
	offline    error
	registered bool
}

var _ chat.Chat = (*Client)(nil)

// New makes a client. It calls nothing.
func New(options Options) *Client {
	return &Client{
		options:  options,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		rest:     newREST(cmp.Or(options.APIURL, site), options.Token),
		channels: newCache[channel](4096),
		servers:  newCache[server](256),
		roots:    newCache[rootState](2048),
		posted:   newCache[string](2048),
		directs:  newCache[string](512),
		openings: make(chan opening, 256),
		offline:  errors.New("not connected to Discord yet"),
	}
}

// Limits keeps edits under the five in five seconds that a channel allows. Posts can go
// faster, since each thread has an allowance of its own and a spent one is never called.
func (*Client) Limits() chat.Limits {
	return chat.Limits{
		PostGap: 500 * time.Millisecond, PostBurst: 10,
		EditGap: 1300 * time.Millisecond, EditBurst: 2,
		FileBytes: maxFileBytes,
	}
}

// Run registers the commands and passes what people do to the inbox, reconnecting as
// needed. It returns nil once ctx ends, or an error that only the operator can fix.
func (c *Client) Run(ctx context.Context, inbox chat.Inbox) error {
	group, running := errgroup.WithContext(ctx)
	listener := newListener(c, inbox)
	group.Go(func() error { return newGateway(c, listener).run(running) })
	group.Go(func() error { return c.register(running, listener.commands) })
	group.Go(func() error { return c.openAhead(running) })
	group.Go(func() error {
		select {
		case <-c.rest.revoked:
			return errToken
		case <-running.Done():
			return running.Err()
		}
	})
	err := group.Wait()
	listener.wait()
	if ctx.Err() != nil {
		c.setOffline(errors.New("the connection to Discord was closed"))
		return nil
	}
	c.setOffline(err)
	return err
}

// Ready returns nil while commands and messages can reach the bot, and otherwise the reason.
func (c *Client) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.offline == nil && !c.registered {
		return errors.New("the /omp command is not registered with Discord yet")
	}
	return c.offline
}

func (c *Client) setOffline(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offline = reason
}

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Minute}
}

// persist repeats the adapter's own calls, which the bot cannot retry for it, until they
// succeed, fail for good or run out of patience. Zero patience has no end.
func persist(ctx context.Context, patience time.Duration, attempt func() error) error {
	waits, start := newBackOff(), time.Now()
	for {
		err := attempt()
		retry, ok := errors.AsType[*chat.RetryError](err)
		if !ok {
			return err
		}
		wait := max(retry.After, waits.NextBackOff())
		if patience > 0 && time.Since(start)+wait > patience || !core.Sleep(ctx, wait) {
			return err
		}
	}
}
