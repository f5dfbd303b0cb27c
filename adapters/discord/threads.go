package discord

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	maxTitle = 100
	// archiveMinutes is how long a quiet thread stays in the channel list.
	archiveMinutes = 1440
	forumNeedsTag  = 1 << 4
)

// rootState is what is known of a top-level message that has no thread.
type rootState int

const (
	// bare can become a thread.
	bare rootState = iota + 1
	// inPlace could not, so replies stand in for its thread.
	inPlace
)

// opening is a thread to start.
type opening struct {
	home        channel
	root, title string
}

// isThreaded reports whether a root has a thread of Discord's, or can be expected to.
func (c *Client) isThreaded(home channel, root string) bool {
	state, _ := c.roots.get(root)
	return home.hasThreads() && (state != inPlace || c.channels.has(root))
}

// noteRoot remembers a new top-level message. One with a title gets its thread at once,
// so that people can reply there and the first post in it has no wait.
func (c *Client) noteRoot(o opening) {
	if !c.roots.has(o.root) {
		c.roots.put(o.root, bare)
	}
	if o.title == "" {
		return
	}
	select {
	case c.openings <- o:
	default:
	}
}

func (c *Client) openAhead(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case o := <-c.openings:
			if err := persist(ctx, time.Minute, func() error { return c.open(ctx, o) }); err != nil && ctx.Err() == nil {
				c.log.Warn("could not start a Discord thread", "channel", o.home.ID, "error", err)
			}
		}
	}
}

// open starts a thread, or settles on replies where Discord allows none.
func (c *Client) open(ctx context.Context, o opening) error {
	_, err, _ := c.opening.Do(o.root, func() (any, error) {
		if c.channels.has(o.root) || !c.isThreaded(o.home, o.root) {
			return nil, nil
		}
		start := discordgo.ThreadStart{Name: cmp.Or(clip(o.title, maxTitle), "omp"), AutoArchiveDuration: archiveMinutes}
		err := c.rest.call(ctx, http.MethodPost, "/channels/"+o.home.ID+"/messages/"+o.root+"/threads", start, nil)
		switch {
		case err == nil || refusedWith(err, codeThreadExists):
			c.noteThread(o.home, o.root)
		case refusedWith(err, codeNoPermission, codeNoAccess, codeThreadCap, codeChannelType, codeSystemMessage, codeAutoMod, codeAutoModTitle):
			c.log.Warn("Discord allows no thread here, so the bot replies in the channel", "channel", o.home.ID, "error", err)
			c.roots.put(o.root, inPlace)
		default:
			return nil, err
		}
		return nil, nil
	})
	return err
}

func (c *Client) noteThread(home channel, id string) {
	if !c.channels.has(id) {
		c.channels.put(id, threadOf(home, id))
	}
}

func threadOf(home channel, id string) channel {
	return channel{ID: id, Type: discordgo.ChannelTypeGuildPublicThread, Server: home.Server, Parent: home.ID}
}

func (c *Client) postInThread(ctx context.Context, home channel, post chat.Post, body payload) (string, error) {
	root := string(post.Place.Thread)
	if !isID(root) {
		return "", errNoChannel
	}
	if state, _ := c.roots.get(root); home.hasThreads() && (state == 0 || c.channels.has(root)) {
		id, err := c.send(ctx, root, body, post.TriedSince)
		if err == nil {
			c.noteThread(home, root)
		}
		if home.isForum() || !refusedWith(err, codeNoChannel) {
			return id, err
		}
		c.channels.remove(root)
	}
	if err := c.open(ctx, opening{home, root, cmp.Or(post.Title, post.Message.Summary)}); err != nil {
		return "", err
	}
	if c.isThreaded(home, root) {
		return c.send(ctx, root, body, post.TriedSince)
	}
	return c.send(ctx, home.ID, body.replyingTo(root), post.TriedSince)
}

// forumPost is a thread and its first message, which share an id.
type forumPost struct {
	discordgo.ThreadStart
	Message payload `json:"message"`
}

func (p forumPost) file() *core.File { return p.Message.upload }

func (c *Client) postInForum(ctx context.Context, forum channel, post chat.Post, body payload) (string, error) {
	if !post.TriedSince.IsZero() {
		if id, err := c.findForumPost(ctx, forum, body, post.TriedSince); id != "" || err != nil {
			return id, err
		}
	}
	var settings discordgo.Channel
	if err := c.rest.get(ctx, "/channels/"+forum.ID, &settings); err != nil {
		return "", err
	}
	body.Nonce, body.Enforce = "", false // a forum post takes none
	start := forumPost{discordgo.ThreadStart{Name: clip(cmp.Or(post.Title, post.Message.Summary), maxTitle), AutoArchiveDuration: archiveMinutes}, body}
	for _, tag := range settings.AvailableTags {
		if settings.Flags&forumNeedsTag != 0 && !tag.Moderated {
			start.AppliedTags = []string{tag.ID}
			break
		}
	}
	var thread channel
	if err := c.rest.call(ctx, http.MethodPost, "/channels/"+forum.ID+"/threads", start, &thread); err != nil {
		return "", err
	}
	c.noteThread(forum, thread.ID)
	return thread.ID, nil
}

func (c *Client) findForumPost(ctx context.Context, forum channel, body payload, since time.Time) (string, error) {
	self, err := c.selfID(ctx)
	if err != nil {
		return "", err
	}
	var active struct {
		Threads []channel `json:"threads"`
	}
	if err := c.rest.get(ctx, "/guilds/"+forum.Server+"/threads/active", &active); err != nil {
		return "", err
	}
	for _, thread := range active.Threads {
		if thread.Parent != forum.ID || thread.Owner != self || idOrder(thread.ID, idBefore(since)) < 0 {
			continue
		}
		if id, err := c.findEarlier(ctx, thread.ID, body, since); id == thread.ID || err != nil {
			return id, err
		}
	}
	return "", nil
}
