package discord

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"ompbot/core"
)

// maxRoleServers bounds the servers that are asked for the roles of somebody in a DM.
const maxRoleServers = 10

// server is a guild. Its roles are nil until they are known, and are never changed in place.
type server struct{ roles map[string]role }

func newServer(roles []role) server {
	s := server{roles: map[string]role{}}
	for _, r := range roles {
		s.roles[r.ID] = r
	}
	return s
}

// membership is a server as the bot's list of them shows it.
type membership struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Permissions int64  `json:"permissions,string"`
}

func (c *Client) channel(ctx context.Context, id string) (channel, error) {
	found, ok := c.channels.get(id)
	if ok {
		return found, nil
	}
	if !isID(id) {
		return found, errNoChannel
	}
	if err := c.rest.get(ctx, "/channels/"+id, &found); err != nil {
		return found, err
	}
	c.channels.put(id, found)
	return found, nil
}

// direct returns the id of the bot's DM with somebody.
func (c *Client) direct(ctx context.Context, person string) (string, error) {
	if id, ok := c.directs.get(person); ok {
		return id, nil
	}
	var opened channel
	if err := c.rest.call(ctx, http.MethodPost, "/users/@me/channels", map[string]string{"recipient_id": person}, &opened); err != nil {
		return "", err
	}
	c.channels.put(opened.ID, opened)
	c.directs.put(person, opened.ID)
	return opened.ID, nil
}

func (c *Client) selfID(ctx context.Context) (string, error) {
	if id := c.self.Load(); id != nil {
		return *id, nil
	}
	var self user
	if err := c.rest.get(ctx, "/users/@me", &self); err != nil {
		return "", err
	}
	c.self.Store(&self.ID)
	return self.ID, nil
}

func (c *Client) application(ctx context.Context) (app application, err error) {
	if !c.options.Token.IsSet() {
		return app, core.Errorf(core.Invalid, "There is no Discord bot token. Copy it from Bot in the Developer Portal to `discord.token`.")
	}
	err = c.rest.get(ctx, "/applications/@me", &app)
	return app, err
}

// learnRoles makes sure that a server's roles are in the cache.
func (c *Client) learnRoles(ctx context.Context, id string) error {
	if known, _ := c.servers.get(id); id == "" || known.roles != nil {
		return nil
	}
	var roles []role
	if err := c.rest.get(ctx, "/guilds/"+id+"/roles", &roles); err != nil {
		return err
	}
	c.servers.put(id, newServer(roles))
	return nil
}

func (c *Client) learnServers(all []membership) {
	for _, joined := range all {
		if !c.servers.has(joined.ID) {
			c.servers.put(joined.ID, server{})
		}
	}
	c.listed.Store(true)
}

// Person looks up somebody's roles: those in the conversation's server, or for a DM those
// in the bot's servers. Somebody who has left the conversation's server is an Outsider.
func (c *Client) Person(ctx context.Context, in core.Conversation, id core.UserID) (core.Person, error) {
	if !isID(string(id)) {
		return core.Person{}, core.Errorf(core.NotFound, "`%s` is not a Discord user id. Copy one with Developer Mode on.", id)
	}
	home, err := c.channel(ctx, in.Channel())
	if err != nil {
		return core.Person{}, err
	}
	who := user{ID: string(id)}
	if home.isDirect() {
		if err := c.rest.get(ctx, "/users/"+who.ID, &who); err != nil {
			return core.Person{}, err
		}
	}
	return c.lookUp(ctx, home.Server, who)
}

// lookUp asks for somebody's roles in a server, or in any when that is "".
func (c *Client) lookUp(ctx context.Context, server string, who user) (core.Person, error) {
	person := personOf(who, nil, "")
	if server != "" {
		var found member
		err := c.rest.get(ctx, "/guilds/"+server+"/members/"+who.ID, &found)
		if err == nil {
			return personOf(found.User, &found, server), nil
		}
		if person.Outsider = refusedWith(err, codeNoMember, codeNoUser); person.Outsider {
			return person, nil
		}
		return person, err
	}
	if !c.listed.Load() {
		var all []membership
		if err := c.rest.get(ctx, "/users/@me/guilds", &all); err != nil {
			return person, err
		}
		c.learnServers(all)
	}
	servers := slices.SortedFunc(maps.Keys(c.servers.all()), idOrder)
	for _, server := range servers[:min(len(servers), maxRoleServers)] {
		there, err := c.lookUp(ctx, server, who)
		if err != nil && !refusedWith(err, codeNoServer, codeNoAccess) {
			return person, err
		}
		person.Groups = append(person.Groups, there.Groups...)
	}
	return person, nil
}

// personOf adds @everyone to a member's roles. It has the server's id, and Discord leaves it out.
func personOf(who user, as *member, server string) core.Person {
	person := core.Person{ID: core.UserID(who.ID), Name: who.name()}
	if as != nil {
		person.Name = cmp.Or(as.Nick, person.Name)
		for _, id := range slices.Concat(as.Roles, []string{server}) {
			person.Groups = append(person.Groups, core.UserID(id))
		}
	}
	return person
}

// placeOf is the place of what happens in a channel or a thread.
func placeOf(in channel) core.Place {
	if in.isThread() {
		return core.Place{Conversation: Platform.Conversation(in.Parent), Thread: core.MessageID(in.ID)}
	}
	return core.Place{Conversation: Platform.Conversation(in.ID)}
}

// Permalink is the address of a thread, or of its root where replies stand in for one.
func (c *Client) Permalink(ctx context.Context, place core.Place) (string, error) {
	home, err := c.channel(ctx, place.Conversation.Channel())
	if err != nil {
		return "", err
	}
	root := string(place.Thread)
	if root != "" && c.isThreaded(home, root) {
		return linkTo(threadOf(home, root), ""), nil
	}
	return linkTo(home, root), nil
}

// linkTo is the address of a channel or thread, or of a message in it.
func linkTo(in channel, message string) string {
	link := site + "/channels/" + cmp.Or(in.Server, "@me") + "/" + in.ID
	if message != "" {
		link += "/" + message
	}
	return link
}
