package discordsim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

type threadStart struct {
	Name    string
	Minutes int      `json:"auto_archive_duration"`
	Tags    []string `json:"applied_tags"`
	Message json.RawMessage
}

func readThreadStart(body []byte) (start threadStart, refused *refusal) {
	var r rules
	err := json.Unmarshal(body, &start)
	r.length("a thread's name", start.Name, 1, 100)
	r.require(slices.Contains([]int{0, 60, 1440, 4320, 10080}, start.Minutes), "auto_archive_duration is %d", start.Minutes)
	return start, badBody(cmp.Or(err, r.err()))
}

func (s *Sim) startThread(r *request) (any, *refusal) {
	start, refused := readThreadStart(r.body)
	switch {
	case refused != nil:
		return nil, refused
	case r.channel.Kind != Text:
		return nil, violation(http.StatusBadRequest, 50024, "Cannot execute action on this channel type")
	case !s.may(r.channel, CreateThreads):
		return nil, noPermission()
	case s.channels[r.message.id] != nil:
		return nil, refuse(http.StatusBadRequest, 160004, "A thread has already been created for this message")
	}
	return s.openThread(r.channel, r.message.id, start.Name, BotUser).wire(), nil
}

func (s *Sim) startForumPost(r *request) (any, *refusal) {
	start, refused := readThreadStart(r.body)
	switch {
	case refused != nil:
		return nil, refused
	case r.channel.Kind != Forum:
		return nil, violation(http.StatusBadRequest, 50024, "this would start a private thread")
	case !s.may(r.channel, SendMessages):
		return nil, noPermission()
	case r.channel.NeedsTag && !slices.Contains(start.Tags, forumTag):
		return nil, refuse(http.StatusBadRequest, 40067, "A tag is required to create a forum post in this channel")
	}
	m, refused := s.compose(nil, start.Message, r.file, suppressEmbeds|silent)
	if refused != nil {
		return nil, refused
	}
	m.id = s.newID()
	m.channel = s.openThread(r.channel, m.id, start.Name, BotUser)
	s.show(s.add(m), start.Message, false)
	return m.channel.wire(), nil
}

func (s *Sim) editChannel(r *request) (any, *refusal) {
	var change struct{ Archived *bool }
	if err := json.Unmarshal(r.body, &change); err != nil {
		return nil, badBody(err)
	}
	if r.channel.parent == nil || change.Archived == nil {
		return nil, noPermission()
	}
	if r.channel.Locked {
		return nil, refuse(http.StatusForbidden, 160005, "Thread is locked")
	}
	r.channel.Archived = *change.Archived
	s.announce("THREAD_UPDATE", r.channel.wire())
	return r.channel.wire(), nil
}
