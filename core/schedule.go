package core

import "encoding/json"

// ScheduleID names a scheduled digest or task.
type ScheduleID string

// Schedule is a digest or a task that comes round by the clock.
type Schedule struct {
	ID           ScheduleID   `json:"id"`
	Conversation Conversation `json:"conversation"`
	// When and Zone are as the calendar package reads them.
	When string `json:"when"`
	Zone string `json:"tz"`
	// Task holds the arguments of a start. It is empty for a digest.
	Task  json.RawMessage `json:"task,omitempty"`
	Title string          `json:"title,omitempty"`
	// Creator is empty for one that the config declares.
	Creator Person `json:"creator,omitzero"`
	Direct  bool   `json:"direct,omitempty"`

	Next Time `json:"next"`
	// Running is the latest run, until its outcome has been counted.
	Running  SessionID `json:"running,omitempty"`
	Failures int       `json:"failures"`
	Paused   bool      `json:"paused"`
}

// IsDigest tells a digest from a task.
func (s Schedule) IsDigest() bool { return len(s.Task) == 0 }
