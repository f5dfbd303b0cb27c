// Package scripted is a model that follows a script, behind OpenAI's and Anthropic's APIs.
// It lets real agents run with no provider, in the demo and in tests.
package scripted

import (
	"context"
	"iter"
	"slices"
)

// Script answers one model call. It runs concurrently with itself, and may block
// until ctx ends, which happens when the caller hangs up.
type Script func(ctx context.Context, request Request) Reply

// Request is one model call.
type Request struct {
	// Model is the id without its provider, such as "big".
	Model string
	// Effort is the thinking level, if one was sent.
	Effort string
	System string
	// Messages leave out the system prompt.
	Messages []Message
	// Tools names the tools on offer.
	Tools []string
}

// Message is one entry of the conversation.
type Message struct {
	// Role is "user", "assistant" or "tool", or "developer" for a note from omp itself.
	Role string
	// Text leaves out the agent's own reminders.
	Text string
	// Asides are those reminders, among which some agents put a repository's instructions.
	Asides string
	Calls  []Call
	Images int
}

// Call is a tool call.
type Call struct {
	Name string
	Args Args
}

// Args are a call's JSON arguments. omp shows the one named "i" as the intent.
type Args map[string]any

// Prompts returns what the user has said, oldest first.
func (r Request) Prompts() []string {
	var prompts []string
	for _, message := range r.Messages {
		if message.isPrompt() {
			prompts = append(prompts, message.Text)
		}
	}
	return prompts
}

// Prompt returns the last thing that the user said.
func (r Request) Prompt() string {
	if prompts := r.Prompts(); len(prompts) > 0 {
		return prompts[len(prompts)-1]
	}
	return ""
}

// Results returns the tool results since the last prompt, oldest first.
func (r Request) Results() []string {
	var results []string
	for _, message := range r.Messages {
		if message.isPrompt() {
			results = nil
		} else if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	return results
}

// IsSubagent reports whether the caller is a subagent, which ends by calling Yield.
func (r Request) IsSubagent() bool { return slices.Contains(r.Tools, "yield") }

func (m Message) isPrompt() bool { return m.Role == "user" && m.Text != "" }

// Reply is the model's answer: Text, then Stream, then Calls.
type Reply struct {
	Text string
	// Chunk is how many characters of Text go in each event. Zero sends it whole.
	Chunk int
	// Stream gives further text, each piece sent as soon as it is yielded.
	Stream iter.Seq[string]
	// Calls each get an id that is never used again.
	Calls []Call
	// Status, when set, makes the reply an HTTP error with Text as its message.
	Status int
	// CutOff ends it as the limit on output would. Only the Chat Completions API heeds it.
	CutOff bool
	// Usage is 1000 tokens in and 50 out when it is left zero.
	Usage Usage
}

// Usage counts tokens. Input leaves out Cached.
type Usage struct{ Input, Output, Cached int }

// Say is a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply that only calls tools.
func Use(calls ...Call) Reply { return Reply{Calls: calls} }

// Bash runs a command.
func Bash(command string) Call {
	return Call{"bash", Args{"i": "Running a command", "command": command}}
}

// Read reads a file or a URL.
func Read(path string) Call { return Call{"read", Args{"i": "Reading a file", "path": path}} }

// Write replaces a file.
func Write(path, content string) Call {
	return Call{"write", Args{"i": "Writing a file", "path": path, "content": content}}
}

// Edit applies a patch in omp's own format.
func Edit(patch string) Call { return Call{"edit", Args{"i": "Editing a file", "input": patch}} }

// Task starts one named subagent.
func Task(name, task string) Call {
	return Call{"task", Args{"i": "Delegating", "context": "Part of a larger task.", "tasks": []Args{{"name": name, "task": task}}}}
}

// Yield ends a subagent with its result.
func Yield(result string) Call { return Call{"yield", Args{"data": result}} }
