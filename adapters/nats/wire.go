package nats

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
)

// Protocol changes whenever a bot and a runner of different builds could misread each other.
// Only a status's subjects, and its fields Protocol and Version, must never change.
const Protocol = 1

const (
	// beat is how often a runner reports, and says that a long call is still going.
	beat = time.Second
	// silence is how long without that means that it cannot be reached.
	silence = 10 * time.Second
	// retention is how long events and large messages wait for a bot that is down.
	retention = 7 * 24 * time.Hour

	stream   = "OMPBOT"
	botInbox = "ompbot-bot.inbox"

	objectHeader   = "Ompbot-Object"
	protocolHeader = "Ompbot-Protocol"
)

func subject(runner string, parts ...string) string {
	return "ompbot." + runner + "." + strings.Join(parts, ".")
}

func bucket(runner string) string { return "ompbot-" + runner }

func (l *link) prepareStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	_, err := l.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: stream, Subjects: []string{subject("*", "events", "*", "*")}, MaxAge: retention, Storage: jetstream.FileStorage,
	})
	if err != nil {
		return fmt.Errorf("Cannot make the JetStream stream %s (%w). Start nats-server with -js, and let the bot's user manage streams.", stream, err)
	}
	return nil
}

// Agents write any bytes, and CBOR carries attachments as they are.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 22}.DecMode()

// pack makes a message. What is too large for one goes to the runner's object store.
func pack[T any](ctx context.Context, l *link, runner, subject string, value T) (*nats.Msg, error) {
	msg := nats.NewMsg(subject)
	data, err := cbor.Marshal(value)
	if err != nil || int64(len(data)) < l.conn.MaxPayload()/2 {
		msg.Data = data
		return msg, err
	}
	store, err := l.js.ObjectStore(ctx, bucket(runner))
	if err != nil {
		return nil, err
	}
	name := rand.Text()
	msg.Header.Set(objectHeader, name)
	_, err = store.PutBytes(ctx, name, data)
	return msg, err
}

func unpack[T any](ctx context.Context, l *link, runner string, header nats.Header, data []byte) (value T, err error) {
	if name := header.Get(objectHeader); name != "" {
		store, err := l.js.ObjectStore(ctx, bucket(runner))
		if err == nil {
			data, err = store.GetBytes(ctx, name)
		}
		if err != nil {
			return value, fmt.Errorf("read a large message: %w", err)
		}
	}
	return value, decoding.Unmarshal(data, &value)
}

// discard removes a message's object, if it has one. Otherwise it would expire.
func (l *link) discard(ctx context.Context, runner string, header nats.Header) {
	if name := header.Get(objectHeader); name != "" {
		if store, err := l.js.ObjectStore(ctx, bucket(runner)); err == nil {
			_ = store.Delete(ctx, name)
		}
	}
}

// status is what a runner says of itself, every beat.
type status struct {
	Protocol int
	Version  string
	// Epoch is new at each start.
	Epoch          string
	Slots          int
	Draining, Gone bool
	Workspaces     []string
	Engines        map[string]core.Abilities
}

// record is an event on its way. Number counts from 1, and is 0 when the bot itself ends a lost worker.
type record struct {
	Number uint64
	Kind   string
	Event  cbor.RawMessage
}

// events are those that a worker, or its runner, can report.
var events = []core.Event{
	core.TurnStarted{}, core.TurnEnded{}, core.Answered{}, core.Working{}, core.Writing{}, core.Spoke{}, core.Tuned{},
	core.ToolStarted{}, core.ToolEnded{}, core.Planned{}, core.Delegated{}, core.Asked{}, core.Withdrawn{}, core.Blocked{},
	core.Declined{}, core.Evicted{}, core.Exited{},
}

func recordOf(number uint64, event core.Event) record {
	data, _ := cbor.Marshal(event) // events are plain data
	return record{number, reflect.TypeOf(event).Name(), data}
}

func (r record) event() (core.Event, error) {
	for _, known := range events {
		if kind := reflect.TypeOf(known); kind.Name() == r.Kind {
			event := reflect.New(kind)
			err := decoding.Unmarshal(r.Event, event.Interface())
			return event.Elem().Interface().(core.Event), err
		}
	}
	return nil, fmt.Errorf("unknown event %q", r.Kind)
}
