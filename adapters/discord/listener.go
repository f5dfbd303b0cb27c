package discord

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// patience is how long a look-up for a request is retried.
	patience = time.Minute
	// maxAnswering bounds the first responses in flight. At the bound the gateway is not read.
	maxAnswering = 256
)

// listener turns the gateway's events into requests.
type listener struct {
	*Client
	inbox    chat.Inbox
	commands []chat.Command
	// paths says where each command stands in Discord's menu.
	paths map[string]string
	lanes *lanes
	// answering runs first responses to interactions, which wait for nothing else.
	answering errgroup.Group
	// reading keeps a catch-up well under Discord's 50 calls a second.
	reading *rate.Limiter

	// told holds the channels and threads that have heard that the bot is blind.
	told *cache[bool]
	// seen holds recent interactions, since each can be answered only once.
	seen  *cache[bool]
	forms *cache[form]
	// replies maps people's replies to the roots of the threads that they stand in for.
	replies *cache[string]
}

func newListener(c *Client, inbox chat.Inbox) *listener {
	l := &listener{
		Client: c, inbox: inbox, commands: inbox.Commands(), lanes: newLanes(), reading: rate.NewLimiter(20, 5),
		told: newCache[bool](1024), seen: newCache[bool](1024), forms: newCache[form](256), replies: newCache[string](1024),
	}
	l.paths = menuPaths(l.commands)
	l.answering.SetLimit(maxAnswering)
	return l
}

// wait returns when all that the listener started has ended.
func (l *listener) wait() {
	l.lanes.running.Wait()
	_ = l.answering.Wait() // they log their own failures
}

// event handles one dispatch without waiting for Discord.
func (l *listener) event(ctx context.Context, kind string, data json.RawMessage) error {
	switch kind {
	case "MESSAGE_CREATE":
		return decoded(data, func(m message) { l.message(ctx, m) })
	case "INTERACTION_CREATE":
		return decoded(data, func(i interaction) { l.interaction(ctx, i) })
	case "CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE":
		return decoded(data, func(c channel) { l.channels.put(c.ID, c) })
	case "CHANNEL_DELETE", "THREAD_DELETE":
		return decoded(data, func(c channel) { l.channels.remove(c.ID) })
	case "GUILD_CREATE":
		return decoded(data, l.joined)
	case "GUILD_DELETE":
		return decoded(data, func(s serverEvent) {
			if !s.Unavailable {
				l.servers.remove(s.ID)
			}
		})
	case "GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE":
		return decoded(data, func(e roleEvent) {
			if known, _ := l.servers.get(e.Server); known.roles != nil {
				l.servers.put(e.Server, newServer(append(slices.Collect(maps.Values(known.roles)), e.Role)))
			}
		})
	}
	return nil
}

func decoded[T any](data json.RawMessage, handle func(T)) error {
	var event T
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	handle(event)
	return nil
}

type serverEvent struct {
	ID          string    `json:"id"`
	Unavailable bool      `json:"unavailable"`
	Roles       []role    `json:"roles"`
	Channels    []channel `json:"channels"`
	Threads     []channel `json:"threads"`
}

type roleEvent struct {
	Server string `json:"guild_id"`
	Role   role   `json:"role"`
}

func (l *listener) joined(s serverEvent) {
	if s.Unavailable {
		return
	}
	l.servers.put(s.ID, newServer(s.Roles))
	for _, c := range slices.Concat(s.Channels, s.Threads) {
		c.Server = s.ID
		l.channels.put(c.ID, c)
	}
}

// find looks up a channel, and logs a failure.
func (l *listener) find(ctx context.Context, id string) (found channel, ok bool) {
	err := persist(ctx, patience, func() (err error) {
		found, err = l.channel(ctx, id)
		return err
	})
	l.warn(ctx, "could not look up a Discord channel", id, err)
	return found, err == nil
}

// identify gives somebody's roles: from the event if it has them, and else from Discord.
// When that fails, they have only the rights that name them.
func (l *listener) identify(ctx context.Context, in channel, who user, as *member) (person core.Person) {
	if as != nil {
		return personOf(who, as, in.Server)
	}
	l.warn(ctx, "could not look up somebody's Discord roles", in.ID, persist(ctx, patience, func() (err error) {
		person, err = l.lookUp(ctx, in.Server, who)
		return err
	}))
	return person
}

func (l *listener) warn(ctx context.Context, what, channel string, err error) {
	if err != nil && ctx.Err() == nil {
		l.log.Warn(what, "channel", channel, "error", err)
	}
}

func (c *Client) files(attached []attachment) (files []chat.Attachment) {
	for _, a := range attached {
		files = append(files, chat.Attachment{
			Name: a.Name, MediaType: a.MediaType, Size: a.Size,
			Open: func(ctx context.Context) (io.ReadCloser, error) { return c.rest.download(ctx, a.URL) },
		})
	}
	return files
}
