package discordsim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"testing"
)

// Permission is a set of Discord's permissions.
type Permission int64

// The permissions that the simulator checks.
const (
	AddReactions  Permission = 1 << 6
	ViewChannel   Permission = 1 << 10
	SendMessages  Permission = 1 << 11
	EmbedLinks    Permission = 1 << 14
	AttachFiles   Permission = 1 << 15
	ReadHistory   Permission = 1 << 16
	CreateThreads Permission = 1 << 35
	SendInThreads Permission = 1 << 38

	granted = AddReactions | ViewChannel | SendMessages | EmbedLinks | AttachFiles | ReadHistory | CreateThreads | SendInThreads
)

// Kind is a type of channel.
type Kind int

// The kinds of channel.
const (
	Text   Kind = 0
	direct Kind = 1
	// Voice has messages but no threads.
	Voice  Kind = 2
	thread Kind = 11
	// Forum has threads but no messages.
	Forum Kind = 15
)

const forumTag = "900000000000000005"

// ChannelState is how a channel or thread is set up. The zero value is an open text channel.
type ChannelState struct {
	// Kind is ignored for a thread.
	Kind Kind
	// Deny takes permissions from the bot, in the channel and its threads.
	Deny    Permission
	Deleted bool
	// NeedsTag is for a forum.
	NeedsTag bool
	// Archived and Locked are for a thread.
	Archived, Locked bool
}

type channel struct {
	ChannelState
	id, name string
	// owner started the thread, or is the other side of the DM.
	owner    string
	parent   *channel
	messages []*message
}

// SetChannel sets up a channel, or changes a channel or a thread.
func (s *Sim) SetChannel(id string, state ChannelState) {
	defer s.lock()()
	c := s.channels[id]
	event := "CHANNEL_UPDATE"
	if c == nil {
		c, event = &channel{id: id, name: "channel-" + id}, "CHANNEL_CREATE"
		s.channels[id] = c
	}
	if state.Deleted {
		event = "CHANNEL_DELETE"
	}
	if c.parent != nil {
		state.Kind, event = thread, "THREAD"+event[len("CHANNEL"):]
	}
	c.ChannelState = state
	s.announce(event, c.wire())
}

// SetRole makes a role, or changes who has it.
func (s *Sim) SetRole(id string, members ...string) {
	defer s.lock()()
	s.roles[id] = members
	s.announce("GUILD_ROLE_CREATE", object{"guild_id": Server, "role": wireRole(id)})
}

// SetOutsider takes somebody out of the server.
func (s *Sim) SetOutsider(user string) {
	defer s.lock()()
	s.outsiders[user] = true
}

// RefuseDMs makes somebody refuse the bot's direct messages.
func (s *Sim) RefuseDMs(user string) {
	defer s.lock()()
	s.noDMs[user] = true
}

// DM returns the id of somebody's direct channel with the bot.
func (s *Sim) DM(user string) string {
	defer s.lock()()
	return s.directWith(user).id
}

// AwaitThread waits for a message to have a thread, and returns the thread's name.
func (s *Sim) AwaitThread(t testing.TB, root string) (name string) {
	t.Helper()
	s.await(t, "a thread on "+root, func() bool {
		if c := s.channels[root]; c != nil {
			name = c.name
		}
		return name != ""
	})
	return name
}

func (s *Sim) directWith(user string) *channel {
	for _, c := range s.channels {
		if c.Kind == direct && c.owner == user {
			return c
		}
	}
	c := &channel{ChannelState: ChannelState{Kind: direct}, id: s.newID(), owner: user}
	s.channels[c.id] = c
	return c
}

// channel returns nil for what is deleted, and for a message that has no thread.
func (s *Sim) channel(id string) *channel {
	c := s.channels[id]
	if c == nil && number(id) != 0 && s.messages[id] == nil {
		c = &channel{id: id, name: "channel-" + id}
		s.channels[id] = c
		s.announce("CHANNEL_CREATE", c.wire())
	}
	if c == nil || c.Deleted || c.home().Deleted {
		return nil
	}
	return c
}

func (s *Sim) openThread(parent *channel, id, name, owner string) *channel {
	c := &channel{ChannelState: ChannelState{Kind: thread}, id: id, name: name, owner: owner, parent: parent}
	s.channels[id] = c
	s.announce("THREAD_CREATE", c.wire())
	return c
}

func (c *channel) home() *channel { return cmp.Or(c.parent, c) }

func (s *Sim) permissions(c *channel) Permission {
	switch {
	case c.Kind == direct:
		return granted
	case s.options.NotInvited:
		return 0
	}
	return granted &^ s.options.Deny &^ c.home().Deny
}

func (s *Sim) may(c *channel, p Permission) bool { return s.permissions(c)&p == p }

func (c *channel) wire() object {
	if c.Kind == direct {
		return object{"id": c.id, "type": c.Kind, "recipients": []object{wireUser(c.owner)}}
	}
	// A channel's parent is its category.
	w := object{"id": c.id, "type": c.Kind, "guild_id": Server, "name": c.name, "parent_id": "900000000000000006"}
	if c.parent != nil {
		w["parent_id"], w["owner_id"] = c.parent.id, c.owner
		w["thread_metadata"] = object{"archived": c.Archived, "locked": c.Locked}
	}
	if c.NeedsTag {
		w["flags"], w["available_tags"] = 1<<4, []object{{"id": forumTag, "name": "task"}}
	}
	return w
}

func wireUser(id string) object {
	if id == BotUser {
		return object{"id": id, "username": "omp", "bot": true}
	}
	return object{"id": id, "username": "user" + id, "global_name": nil}
}

func wireRole(id string) object {
	w := object{"id": id, "name": "role" + id, "permissions": "0"}
	if id == BotRole {
		w["name"], w["managed"], w["tags"] = "omp", true, object{"bot_id": BotUser}
	}
	return w
}

func (s *Sim) wireRoles() (roles []object) {
	for _, id := range slices.Sorted(maps.Keys(s.roles)) {
		roles = append(roles, wireRole(id))
	}
	return roles
}

// wireMember has no user, as in a message.
func (s *Sim) wireMember(user string) object {
	roles := []string{}
	for _, id := range slices.Sorted(maps.Keys(s.roles)) {
		if slices.Contains(s.roles[id], user) {
			roles = append(roles, id)
		}
	}
	return object{"roles": roles, "nick": nil, "joined_at": "2024-01-01T00:00:00+00:00"}
}

// wireChannels lists the server's channels or its active threads.
func (s *Sim) wireChannels(threads bool) []object {
	all := []object{}
	for _, c := range s.channels {
		if c.Kind != direct && !c.Deleted && !c.home().Deleted && !c.Archived && (c.parent != nil) == threads {
			all = append(all, c.wire())
		}
	}
	return all
}

func (p Permission) wire() string { return strconv.FormatInt(int64(p), 10) }
