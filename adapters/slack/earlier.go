package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
)

// maxNames bounds the people whose names are looked up for one thread. The rest go by their ids.
const maxNames = 20

// Earlier reads a thread up to a message. Slack gives the oldest first, so all of it is paged through.
func (a *Adapter) Earlier(ctx context.Context, thread core.Place, before core.MessageID) ([]chat.Remark, error) {
	self, err := a.identify(ctx)
	if err != nil {
		return nil, err
	}
	var kept []message
	for m, err := range a.history(ctx, thread, time.Unix(0, 0), nil) {
		if err != nil {
			return nil, err
		}
		if !timeOf(m.TS).Before(timeOf(string(before))) {
			break
		}
		if m.isFrom(self) || m.Subtype == "tombstone" {
			continue
		}
		if kept = append(kept, m); len(kept) > 1+chat.MaxRemarks {
			kept = slices.Delete(kept, 1, 2)
		}
	}
	names := map[string]string{}
	var remarks []chat.Remark
	for _, m := range kept {
		said := contentOf(m)
		remark := chat.Remark{ID: core.MessageID(m.TS), Author: a.byline(ctx, self, m, names), At: timeOf(m.TS), Text: strings.Join(said.lines, "\n")}
		for _, file := range said.files {
			remark.Files = append(remark.Files, a.attachment(file))
		}
		remarks = append(remarks, remark)
	}
	return remarks, nil
}

func timeOf(ts string) time.Time {
	micros, _ := strconv.ParseInt(strings.Replace(ts, ".", "", 1), 10, 64)
	return time.UnixMicro(micros)
}

func (a *Adapter) byline(ctx context.Context, self *identity, m message, names map[string]string) string {
	if m.BotID != "" || m.User == "" {
		return core.Line(cmp.Or(m.AppName, m.Profile.Name, m.BotID), 80) + " (an app)"
	}
	if names[m.User] == "" {
		who := author{id: core.UserID(m.User), team: cmp.Or(m.UserTeam, m.Team, self.team)}
		person := who.person(self)
		if len(names) < maxNames {
			person, _ = a.people.profile(ctx, self, who) // without an answer, it is the id
		}
		names[m.User] = core.Line(person.Name, 60) + " (" + m.User + map[bool]string{true: ", not of this organisation"}[person.Outsider] + ")"
	}
	return names[m.User]
}

// content is what a reader sees of a message.
type content struct {
	lines []string
	files []fileRef
}

// contentOf leaves out a person's blocks, which repeat their text.
func contentOf(m message) content {
	c := content{files: m.Files}
	c.add(asTyped(m.Text))
	if m.BotID != "" {
		c.read(m.Blocks)
	}
	c.read(m.Attachments)
	return c
}

func (c *content) add(line string) {
	// An app's text is often its first block over again.
	if line = strings.TrimSpace(line); line != "" && !slices.Equal(c.lines, []string{line}) {
		c.lines = append(c.lines, line)
	}
}

var (
	// shown are the keys under which blocks and attachments hold what is shown, in the order of showing.
	// An image on another site is named and never fetched, since anybody may write its address.
	shown = []string{
		"author_name", "pretext", "title", "title_link", "text", "fields", "elements", "rows", "blocks", "message_blocks", "message",
		"accessory", "url", "alt_text", "image_url", "footer",
	}
	fileID = regexp.MustCompile(`\bF[A-Z0-9]{6,}\b`)
)

// read walks blocks or attachments. It knows them by their keys and not their types, which Slack keeps adding to.
func (c *content) read(raw json.RawMessage) {
	var text string
	var list []json.RawMessage
	var parts map[string]json.RawMessage
	switch {
	case json.Unmarshal(raw, &text) == nil:
		c.add(asTyped(text))
	case json.Unmarshal(raw, &list) == nil:
		for _, item := range list {
			c.read(item)
		}
	case json.Unmarshal(raw, &parts) == nil:
		c.readParts(raw, parts)
	}
}

func (c *content) readParts(raw json.RawMessage, parts map[string]json.RawMessage) {
	var known struct {
		Type, Title, Value looseString
		Files              []fileRef
	}
	_ = json.Unmarshal(raw, &known) // what has another shape stays empty
	if known.Type == "" && known.Value != "" {
		c.add(strings.TrimPrefix(asTyped(string(known.Title+": "+known.Value)), ": ")) // an attachment's field
		return
	}
	if c.files = append(c.files, known.Files...); fileID.Match(parts["slack_file"]) {
		c.files = append(c.files, fileRef{ID: string(fileID.Find(parts["slack_file"]))})
	}
	before := len(c.lines)
	for _, key := range shown {
		c.read(parts[key])
	}
	switch {
	case len(c.lines) == before:
		c.read(parts["fallback"])
	case known.Type == "rich_text_section":
		c.lines = append(c.lines[:before], strings.Join(c.lines[before:], " "))
	}
}
