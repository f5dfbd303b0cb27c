package discord

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	pageSize = 100
	maxPages = 20
)

// Post sends a message, first starting its thread if there is none.
func (c *Client) Post(ctx context.Context, post chat.Post) (core.MessageID, error) {
	home, err := c.channel(ctx, post.Place.Conversation.Channel())
	if err != nil {
		return "", err
	}
	body, err := c.compose(ctx, home.Server, post.Message)
	if err != nil {
		return "", err
	}
	body.Nonce, body.Enforce, body.mark = post.Key, post.Key != "", post.Mark
	var id string
	switch {
	case post.Place.Thread != "":
		id, err = c.postInThread(ctx, home, post, body)
	case home.isForum():
		id, err = c.postInForum(ctx, home, post, body)
	default:
		if id, err = c.send(ctx, home.ID, body, post.TriedSince); err == nil && home.hasThreads() {
			c.noteRoot(opening{home, id, post.Title})
		}
	}
	if err != nil {
		return "", err
	}
	c.posted.put(id, post.Key)
	return core.MessageID(id), nil
}

// send posts to a channel or a thread, unless an earlier attempt is found there.
func (c *Client) send(ctx context.Context, to string, body payload, triedSince time.Time) (string, error) {
	if !triedSince.IsZero() {
		if id, err := c.findEarlier(ctx, to, body, triedSince); id != "" || err != nil {
			return id, err
		}
	}
	var sent message
	if err := c.rest.call(ctx, http.MethodPost, "/channels/"+to+"/messages", body, &sent); err != nil {
		return "", err
	}
	if len(sent.Embeds) < len(body.Embeds) {
		// Without Embed Links the card is dropped, and its buttons must not stand there without it.
		return "", cmp.Or(c.rest.call(ctx, http.MethodDelete, "/channels/"+to+"/messages/"+sent.ID, nil, nil), errNoEmbeds)
	}
	return sent.ID, nil
}

// findEarlier looks for a post by what it shows. The nonce alone is not enough: Discord
// forgets it after a few minutes, and leaves it out of history.
func (c *Client) findEarlier(ctx context.Context, in string, body payload, since time.Time) (string, error) {
	self, err := c.selfID(ctx)
	if err != nil {
		return "", err
	}
	after := idBefore(since)
	for range maxPages {
		page, err := c.history(ctx, in, after)
		if err != nil && !refusedWith(err, codeNoPermission, codeNoAccess) {
			return "", err
		}
		for _, m := range page {
			if key, known := c.posted.get(m.ID); m.Author.ID == self && (known && key == body.Nonce || !known && body.matches(m)) {
				return m.ID, nil
			}
			after = m.ID
		}
		if len(page) < pageSize {
			break
		}
	}
	return "", nil
}

// history returns the page of messages that follows an id, oldest first.
func (c *Client) history(ctx context.Context, in, after string) ([]message, error) {
	var page []message
	if err := c.rest.get(ctx, "/channels/"+in+"/messages?limit=100&after="+after, &page); err != nil {
		return nil, err
	}
	slices.SortFunc(page, func(a, b message) int { return idOrder(a.ID, b.ID) })
	return page, nil
}

// Edit replaces a message, reopening its thread if that is archived. It pings nobody.
func (c *Client) Edit(ctx context.Context, place core.Place, id core.MessageID, message chat.Message) error {
	home, err := c.channel(ctx, place.Conversation.Channel())
	if err != nil {
		return err
	}
	body, err := c.compose(ctx, home.Server, message)
	if err != nil {
		return err
	}
	if body.Mentions = noMentions(); len(body.Embeds) > 0 {
		body.Content = "" // the line above a card is only there to notify
	}
	edit := func(in string) error {
		return c.rest.call(ctx, http.MethodPatch, "/channels/"+in+"/messages/"+string(id), body, nil)
	}
	thread := string(place.Thread)
	switch {
	case home.isForum() && thread == "":
		thread = string(id) // a forum post lies in its own thread
	case !home.isForum() && (thread == "" || place.Thread == id || !c.isThreaded(home, thread)):
		return edit(home.ID)
	}
	err = edit(thread)
	if refusedWith(err, codeArchived) {
		if err = c.rest.call(ctx, http.MethodPatch, "/channels/"+thread, map[string]bool{"archived": false}, nil); err == nil {
			err = edit(thread)
		}
	}
	if refusedWith(err, codeNoChannel, codeNoMessage) && !home.isForum() {
		return edit(home.ID) // it may be a reply, from a time when the thread could not be started
	}
	return err
}
