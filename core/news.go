package core

import "time"

// News is something that a conversation must be told, once and in order. It is stored
// with the state that it reports, and turned into a message when it is sent.
type News struct {
	// Key is unique, with at most 20 letters, digits, "_" and "-".
	Key  string   `json:"key"`
	Kind NewsKind `json:"kind"`
	// Place is where it goes, except that news of a session follows that session's card.
	Place   Place     `json:"place"`
	Session SessionID `json:"session,omitempty"`

	// OwnsThread is set on a card whose thread exists for it, so that plain replies count.
	OwnsThread bool       `json:"ownsThread,omitempty"`
	Approval   ApprovalID `json:"approval,omitempty"`
	Turn       *Turn      `json:"turn,omitempty"`
	Notice     *Notice    `json:"notice,omitempty"`
	Watch      *Watch     `json:"watch,omitempty"`
	Digest     *Digest    `json:"digest,omitempty"`
	Report     *Report    `json:"report,omitempty"`
}

// NewsKind says which fields of a News are set, and how it is shown.
type NewsKind string

// The kinds of news.
const (
	CardNews     NewsKind = "card"     // a session began; its key is the session's id
	ApprovalNews NewsKind = "approval" // a call waits
	TurnNews     NewsKind = "turn"     // an answer, or a turn that ended without one
	EndNews      NewsKind = "end"      // a session ended, and left something to do
	NoticeNews   NewsKind = "notice"
	WatchNews    NewsKind = "watch"
	DigestNews   NewsKind = "digest"
	ReportNews   NewsKind = "report" // a session's changes, or a step on their way to being merged
)

// Turn is an answer and how it came about.
type Turn struct {
	// Outcome is empty while the turn goes on.
	Outcome   Outcome       `json:"outcome"`
	Text      string        `json:"text"`
	Error     string        `json:"error,omitempty"`
	StoppedBy string        `json:"stoppedBy,omitempty"`
	Model     string        `json:"model"`
	Took      time.Duration `json:"took"`
	Usage     Usage         `json:"usage"`
	// Further says that the turn has had an answer before this one.
	Further bool `json:"further,omitempty"`
}

// Notice is a few of the bot's own words, marked up as in an Error.
type Notice struct {
	Text string `json:"text"`
	// Quote is somebody else's.
	Quote string `json:"quote,omitempty"`
	// Output is a program's.
	Output string   `json:"output,omitempty"`
	Ping   []UserID `json:"ping,omitempty"`
	Offers []Offer  `json:"offers,omitempty"`
}

// Offer is a button that runs a chat command of at most 100 characters, with the rights of whoever presses it.
type Offer struct {
	Label   string `json:"label"`
	Command string `json:"command"`
}

// In makes the notice news for a place.
func (n Notice) In(place Place) News {
	return News{Key: NewID[string]("note-"), Kind: NoticeNews, Place: place, Notice: &n}
}

// About makes the notice news for a session's thread.
func (n Notice) About(s Snapshot) News {
	news := n.In(Place{Conversation: s.Conversation})
	news.Session = s.ID
	return news
}

// Watch follows some sessions until they settle.
type Watch struct {
	Sessions []SessionID `json:"sessions"`
	// Any settles it with the first session, rather than the last.
	Any bool `json:"any,omitempty"`
	// Asker is told when it settles or its Deadline passes. An overview has neither.
	Asker    UserID `json:"asker,omitempty"`
	Deadline Time   `json:"deadline,omitempty"`
}

// Settled reports whether these snapshots of its sessions end the wait.
func (w Watch) Settled(sessions []Snapshot) bool {
	settled := 0
	for _, s := range sessions {
		if s.Status.Settled() {
			settled++
		}
	}
	return settled == len(sessions) || w.Any && settled > 0
}

// Digest is the state of a conversation's work, and what happened since the last one.
type Digest struct {
	// Since is zero on the first.
	Since Time `json:"since"`
	Until Time `json:"until"`
	// Due is when it should have come, if it is late.
	Due      Time    `json:"due,omitempty"`
	Waiting  Section `json:"waiting"`
	Troubled Section `json:"troubled"`
	Unmerged Section `json:"unmerged"`
	Running  Section `json:"running"`
	Finished Section `json:"finished"`
	Spend    []Spend `json:"spend"`
}

// Section holds the newest few of Total sessions.
type Section struct {
	Total    int        `json:"total"`
	Sessions []Snapshot `json:"sessions"`
}

// Empty reports whether it has nothing to say.
func (d Digest) Empty() bool {
	return d.Waiting.Total+d.Troubled.Total+d.Unmerged.Total+d.Running.Total+d.Finished.Total+len(d.Spend) == 0
}

// EndKey is the key of a session's EndNews.
func EndKey(id SessionID) string { return "end-" + string(id) }
