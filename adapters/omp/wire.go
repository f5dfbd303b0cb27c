package omp

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"ompbot/core"
)

// command is a line to omp.
type command struct {
	ID   string `json:"id,omitempty"`
	Type string `json:"type"`

	Message           *string `json:"message,omitempty"`
	Images            []image `json:"images,omitempty"`
	StreamingBehavior string  `json:"streamingBehavior,omitempty"`

	Provider string `json:"provider,omitempty"`
	ModelID  string `json:"modelId,omitempty"`
	Level    string `json:"level,omitempty"`

	Value     string `json:"value,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`

	ProtocolVersion int             `json:"protocolVersion,omitempty"`
	Events          json.RawMessage `json:"events,omitempty"`
	MessageUpdates  string          `json:"messageUpdates,omitempty"`
	SessionPath     string          `json:"sessionPath,omitempty"`
	SubagentID      string          `json:"subagentId,omitempty"`
	FromByte        int64           `json:"fromByte,omitempty"`
}

type image struct {
	Type     string `json:"type"`
	MimeType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// frame is a line from omp, with the fields of every kind that we act on.
type frame struct {
	Type, ID string

	// Responses and prompt results.
	Command      string
	Success      bool
	Data         json.RawMessage
	Error        wireError
	AgentInvoked *bool
	Status       string

	// The course of a turn.
	Message                  message
	IsTerminal               *bool
	Attempt, MaxAttempts     int
	DelayMs                  float64
	ErrorMessage, FinalError string
	To                       string

	// Tool calls.
	ToolCallID, ToolName, Intent string
	Args                         arguments
	IsError                      bool
	Result                       toolResult

	// Dialogs.
	Method, Title, TargetID string
	Options                 []string

	Payload subagentPayload
}

type toolResult struct {
	Content content
	Details struct{ Phases []phase }
}

// wireError is a string, or an object with a message.
type wireError string

func (e *wireError) UnmarshalJSON(data []byte) error {
	var object struct{ Message string }
	if json.Unmarshal(data, &object) != nil {
		object.Message = stringOf(data)
	}
	*e = wireError(object.Message)
	return nil
}

type message struct {
	Role, ToolName, ToolCallID string
	IsError                    bool
	StopReason, ErrorMessage   string
	Content                    content
	Usage                      struct {
		Input, Output, CacheRead, CacheWrite, TotalTokens int64
		Cost                                              struct{ Total float64 }
	}
}

func (m message) usage() core.Usage {
	u := m.Usage
	return core.Usage{
		Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
		TotalTokens: u.TotalTokens, Cost: max(u.Cost.Total, 0), // a router's price is negative
	}
}

// content is a list of blocks, or a plain string.
type content []block

type block struct {
	Type, Text string
	ID, Name   string
	Arguments  arguments
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text", Text: stringOf(data)}}
	} else {
		decode(data, (*[]block)(c))
	}
	return nil
}

func (c content) text() string {
	var parts []string
	for _, block := range c {
		if block.Type == "text" && block.Text != "" {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "\n\n")
}

// arguments are a tool call's. A map, unlike a struct, tells "command" from "Command".
type arguments map[string]json.RawMessage

type phase struct {
	Name  string
	Tasks []struct{ Content, Status string }
}

func planned(phases []phase) core.Planned {
	todos := []core.Todo{}
	for _, phase := range phases {
		for _, task := range phase.Tasks {
			todos = append(todos, core.Todo{Phase: phase.Name, Content: task.Content, Status: task.Status})
		}
	}
	return core.Planned{Todos: todos}
}

// state is the part of the answer to get_state that we use.
type state struct {
	Model                     wireModel
	ThinkingLevel             string
	SessionID                 core.AgentSessionID
	SessionFile               string
	MessageCount              int
	IsStreaming, IsCompacting bool
	HasPendingAsyncWork       bool
	TodoPhases                []phase
}

func decodeState(data json.RawMessage) (s state) {
	decode(data, &s)
	return s
}

// settings says "off" where omp, for a model that does not think, says that or nothing.
func (s state) settings() core.Settings {
	return core.Settings{Model: s.Model.selector(), Thinking: cmp.Or(s.ThinkingLevel, "off")}
}

// decode reports whether data is JSON. It passes over fields of an unexpected type,
// since other versions of omp may use the same name for something else.
func decode(data []byte, into any) bool {
	err := json.Unmarshal(data, into)
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mismatch
}

// stringOf is empty unless data is a JSON string.
func stringOf(data json.RawMessage) (s string) {
	_ = json.Unmarshal(data, &s)
	return s
}
