// Package nats joins the bot to the runners that host its workers. Commands are requests
// with replies, and a worker's events travel through JetStream.
//
// All that concerns one runner lies under "ompbot.NAME.", so that the server can confine it.
package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
)

// Server says how to reach NATS.
type Server struct {
	// URL may hold a user and a password.
	URL core.Secret
	// Credentials, CA, Cert and Key are files, and may be empty.
	Credentials, CA, Cert, Key string
}

// link is a connection that is made again for as long as it takes.
type link struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// broken gets the reason when the connection must not be used any more.
	broken chan error
}

var errAnonymous = errors.New("The NATS server accepts clients without credentials, so a worker could reach it and approve its own calls. " +
	"Give it users, as in deploy/nats.conf.")

// connect calls dropped whenever the connection is lost. Replies to it arrive under inbox.
func (s Server) connect(inbox string, dropped func(), log *slog.Logger) (*link, error) {
	address, err := url.Parse(s.URL.Reveal())
	if err != nil {
		return nil, errors.New("`fleet.url` is not an address")
	}
	address.User = nil
	var anonymous []nats.Option
	if s.CA != "" {
		anonymous = append(anonymous, nats.RootCAs(s.CA))
	}
	open := func() bool {
		conn, err := nats.Connect(address.String(), anonymous...)
		conn.Close()
		return err == nil
	}
	if open() {
		return nil, errAnonymous
	}
	l := &link{broken: make(chan error, 1)}
	options := append([]nats.Option{
		nats.CustomInboxPrefix(inbox), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // a command that waited in a buffer could act long after its caller was told that it failed
		nats.PingInterval(silence / 2),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if dropped(); err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			if log.Info("connected to NATS again"); open() {
				conn.Close()
				l.broken <- errAnonymous
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS reports a problem", "error", err) }),
	}, anonymous...)
	if s.Credentials != "" {
		options = append(options, nats.UserCredentials(s.Credentials))
	}
	if s.Cert != "" {
		options = append(options, nats.ClientCert(s.Cert, s.Key))
	}
	if l.conn, err = nats.Connect(s.URL.Reveal(), options...); err != nil {
		return nil, fmt.Errorf("Cannot connect to NATS at %s (%w). Check that it is running, and `fleet` in the config.", address.Host, err)
	}
	l.js, err = jetstream.New(l.conn)
	return l, err
}

// claim answers on a subject from now on, unless another process already does.
func (l *link) claim(subject string, taken error) error {
	if _, err := l.conn.Request(subject, nil, time.Second); err == nil {
		return taken
	}
	_, err := l.conn.Subscribe(subject, func(msg *nats.Msg) { _ = msg.Respond(nil) })
	return cmp.Or(err, l.conn.Flush(), l.conn.LastError())
}

// Check connects as the runner with this name would, or as the bot if it is empty.
func (s Server) Check(ctx context.Context, runner string) error {
	inbox := botInbox
	if runner != "" {
		inbox = subject(runner, "inbox")
	}
	l, err := s.connect(inbox, func() {}, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer l.conn.Close()
	if runner == "" {
		return l.prepareStream(ctx)
	}
	return nil
}
