package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/cenkalti/backoff/v5"
	"github.com/gorilla/websocket"

	"ompbot/bot/chat"
	"ompbot/core"
)

// The gateway's operations.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opAck            = 11
)

const (
	baseIntents = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages
	// greetingTimeout bounds each step from dialling to READY.
	greetingTimeout = 30 * time.Second
	maxFrameBytes   = 32 << 20
	// settled is how long a connection must last before the back-off starts afresh. It is short, because
	// commands fail during each wait, and log-ins have an allowance of their own.
	settled = time.Second
	// resumeWithin is how long a resume is tried, in case its address has gone for good.
	resumeWithin = 5 * time.Minute
)

var (
	errSilent    = errors.New("Discord stopped answering heartbeats")
	errReconnect = errors.New("Discord asked for a new connection")
)

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int64           `json:"s,omitempty"`
	Type string          `json:"t,omitempty"`
}

// gateway keeps one session alive over a series of sockets. It drives the protocol itself,
// because discordgo's connection can hang, and redials after fatal close codes.
type gateway struct {
	*Client
	listener *listener
	logins   logins

	// session and resumeURL are empty when the next connection must identify.
	session, resumeURL string
	seq                atomic.Int64
	// lostAt is when the session's last good connection ended. It is zero while connected.
	lostAt  time.Time
	waits   *backoff.ExponentialBackOff
	intents discordgo.Intent
	// contentRefused is set once Discord has turned down the Message Content intent.
	contentRefused bool
}

func newGateway(c *Client, l *listener) *gateway {
	return &gateway{Client: c, listener: l, logins: logins{dir: c.options.StateDir}, waits: newBackOff()}
}

func (g *gateway) run(ctx context.Context) error {
	for {
		start := time.Now()
		err := g.connect(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if fatal := g.judge(err); fatal != nil {
			return fatal
		}
		wait := g.waitAfter(err, time.Since(start))
		g.setOffline(fmt.Errorf("reconnecting to Discord: %w", err))
		g.log.Info("reconnecting to Discord", "cause", err, "in", wait.Round(time.Millisecond))
		if !core.Sleep(ctx, wait) {
			return ctx.Err()
		}
	}
}

// waitAfter is how long to wait when an attempt to connect has lasted so long, and ended with err.
func (g *gateway) waitAfter(err error, lasted time.Duration) time.Duration {
	if g.lostAt.IsZero() {
		if g.lostAt = time.Now(); lasted > settled {
			g.waits.Reset()
		}
	}
	wait := g.waits.NextBackOff()
	if retry, ok := errors.AsType[*chat.RetryError](err); ok {
		wait = max(wait, retry.After)
	}
	return wait
}

// judge prepares the next connection after a failure, or returns why there can be none.
func (g *gateway) judge(err error) error {
	if errors.Is(err, errToken) || core.CodeOf(err) == core.Invalid {
		return err
	}
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok {
		return nil
	}
	switch closed.Code {
	case 4004:
		g.rest.revoke()
		return errToken
	case 4007, 4009:
		g.session = ""
	case 4010, 4011:
		return core.Errorf(core.Unavailable, "The Discord bot is in too many servers for one connection. Switch off Public Bot, and remove it from those that are not yours.")
	case 4012, 4013:
		return core.Errorf(core.Unavailable, "Discord no longer accepts this way of connecting (close code %d). Update ompbot.", closed.Code)
	case 4014:
		if g.intents == baseIntents {
			return core.Errorf(core.Forbidden, "Discord refused the bot's intents. Check Bot in the Developer Portal against `ompbot manifest discord`.")
		}
		g.session, g.contentRefused = "", true
	}
	return nil
}

// connect serves one socket, and returns why it ended.
func (g *gateway) connect(ctx context.Context) error {
	if time.Since(g.lostAt) > resumeWithin {
		g.session = ""
	}
	address := g.resumeURL
	if g.session == "" {
		var err error
		if address, err = g.prepareLogin(ctx); err != nil {
			return err
		}
	}
	dialer := websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: greetingTimeout}
	conn, _, err := dialer.DialContext(ctx, strings.TrimRight(address, "/")+"/?v=10&encoding=json", nil)
	if err != nil {
		return fmt.Errorf("open the gateway: %w", err)
	}
	conn.SetReadLimit(maxFrameBytes)
	s := &socket{conn: conn}
	open, hangUp := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() {
		<-open.Done()
		s.close(ctx.Err() != nil)
	})
	hangUp(g.read(ctx, s, func(interval time.Duration) {
		helpers.Go(func() { hangUp(g.beat(open, s, interval)) })
	}))
	helpers.Wait()
	return context.Cause(open)
}

// prepareLogin chooses the intents and finds the gateway, unless it is too soon for a new session.
func (g *gateway) prepareLogin(ctx context.Context) (address string, err error) {
	if wait := g.logins.wait(time.Now()); wait > 0 {
		return "", tooManyLogins(wait)
	}
	app, err := g.application(ctx)
	if err != nil {
		return "", err
	}
	var found discordgo.GatewayBotResponse
	if err := g.rest.get(ctx, "/gateway/bot", &found); err != nil {
		return "", err
	}
	if limit := found.SessionStartLimit; limit.Total > 0 && limit.Remaining <= spareLogins {
		return "", tooManyLogins(time.Duration(limit.ResetAfter) * time.Millisecond)
	}
	g.intents, g.resumeURL = baseIntents, found.URL
	if app.readsMessages() && !g.contentRefused {
		g.intents |= discordgo.IntentMessageContent
	} else {
		g.log.Warn(errNoContent.Error())
	}
	g.blind.Store(g.intents == baseIntents)
	return found.URL, nil
}

func (g *gateway) read(ctx context.Context, s *socket, startBeating func(time.Duration)) error {
	_ = s.conn.SetReadDeadline(time.Now().Add(greetingTimeout)) // a broken socket fails the read
	for greeted := false; ; {
		var f frame
		err := s.conn.ReadJSON(&f)
		switch {
		case err != nil:
		case f.Op == opHello && !greeted:
			var hello struct {
				Interval float64 `json:"heartbeat_interval"`
			}
			if err = json.Unmarshal(f.Data, &hello); err == nil {
				greeted = true
				startBeating(time.Duration(max(hello.Interval, 10)) * time.Millisecond)
				err = g.introduce(s)
			}
		case f.Op == opAck:
			s.unanswered.Store(false)
		case f.Op == opHeartbeat:
			err = s.send(opHeartbeat, g.lastSeq())
		case f.Op == opReconnect:
			err = errReconnect
		case f.Op == opInvalidSession:
			if err = errReconnect; string(f.Data) != "true" {
				g.session = ""
			}
		case f.Op == opDispatch:
			err = g.dispatch(ctx, s, f)
		}
		if err != nil {
			return err
		}
	}
}

func (g *gateway) introduce(s *socket) error {
	token := bareToken(g.options.Token)
	if g.session != "" {
		return s.send(opResume, map[string]any{"token": token, "session_id": g.session, "seq": g.seq.Load()})
	}
	if err := g.logins.spend(time.Now()); err != nil {
		g.log.Warn("could not record the Discord log-in, so a restart will not know of it", "error", err)
	}
	g.seq.Store(0)
	return s.send(opIdentify, map[string]any{
		"token": token, "intents": g.intents,
		"properties": map[string]string{"os": runtime.GOOS, "browser": "ompbot", "device": "ompbot"},
	})
}

func (g *gateway) dispatch(ctx context.Context, s *socket, f frame) error {
	g.seq.Store(f.Seq)
	switch f.Type {
	case "READY":
		var ready struct {
			Session   string       `json:"session_id"`
			ResumeURL string       `json:"resume_gateway_url"`
			User      user         `json:"user"`
			Servers   []membership `json:"guilds"`
		}
		if err := json.Unmarshal(f.Data, &ready); err != nil {
			return fmt.Errorf("read READY: %w", err)
		}
		g.session, g.resumeURL = ready.Session, cmp.Or(ready.ResumeURL, g.resumeURL)
		g.self.Store(&ready.User.ID)
		g.learnServers(ready.Servers)
		g.listener.catchUp(ctx)
	case "RESUMED":
	default:
		if err := g.listener.event(ctx, f.Type, f.Data); err != nil {
			g.log.Warn("skipped a Discord event", "type", f.Type, "error", err)
		}
		return nil
	}
	g.lostAt = time.Time{}
	g.setOffline(nil)
	g.log.Info("connected to Discord", "resumed", f.Type == "RESUMED")
	return s.conn.SetReadDeadline(time.Time{})
}

// beat ends when a heartbeat has had no answer by the time of the next.
func (g *gateway) beat(ctx context.Context, s *socket, interval time.Duration) error {
	for wait := interval / 2; core.Sleep(ctx, wait); wait = interval {
		if s.unanswered.Swap(true) {
			return errSilent
		}
		if err := s.send(opHeartbeat, g.lastSeq()); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (g *gateway) lastSeq() *int64 {
	if seq := g.seq.Load(); seq > 0 {
		return &seq
	}
	return nil
}

// socket is one connection, with one reader and any number of writers.
type socket struct {
	conn       *websocket.Conn
	writing    sync.Mutex
	unanswered atomic.Bool
}

func (s *socket) send(op int, data any) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(callTimeout)) // a broken socket fails the write
	return s.conn.WriteJSON(frame{Op: op, Data: encoded})
}

// close keeps the session for a resume, unless this is the end. A normal closure would discard it.
func (s *socket) close(forGood bool) {
	code := websocket.CloseServiceRestart
	if forGood {
		code = websocket.CloseNormalClosure
	}
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(time.Second))
	s.conn.Close()
}
