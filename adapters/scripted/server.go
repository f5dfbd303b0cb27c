package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const maxRequestBytes = 64 << 20

// New serves POST /v1/chat/completions, always as a stream.
func New(script Script) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		var body wireRequest
		// The server notices a hang-up only once the body has been read to its end.
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err = cmp.Or(err, json.Unmarshal(data, &body)); err != nil {
			fail(w, http.StatusBadRequest, err.Error())
			return
		}
		reply := script(r.Context(), body.request())
		if reply.Status != 0 {
			fail(w, reply.Status, cmp.Or(reply.Text, http.StatusText(reply.Status)))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		stream{w, body.Model}.play(reply)
	})
	return mux
}

type object = map[string]any

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": message}})
}

type stream struct {
	w     http.ResponseWriter
	model string
}

func (s stream) play(reply Reply) {
	s.delta(object{"role": "assistant"})
	text := []rune(reply.Text)
	for piece := range slices.Chunk(text, cmp.Or(reply.Chunk, len(text), 1)) {
		if !s.delta(object{"content": string(piece)}) {
			return
		}
	}
	if reply.Stream != nil {
		for piece := range reply.Stream {
			if !s.delta(object{"content": piece}) {
				return
			}
		}
	}
	finish := "stop"
	for i, call := range reply.Calls {
		finish = "tool_calls"
		args, _ := json.Marshal(call.Args)
		s.delta(object{"tool_calls": []object{{
			"index": i, "id": "call_" + rand.Text()[:16], "type": "function",
			"function": object{"name": call.Name, "arguments": string(args)},
		}}})
	}
	used := cmp.Or(reply.Usage, Usage{Input: 1000, Output: 50})
	s.send(object{"index": 0, "delta": object{}, "finish_reason": finish}, object{
		"prompt_tokens": used.Input + used.Cached, "completion_tokens": used.Output,
		"total_tokens":          used.Input + used.Cached + used.Output,
		"prompt_tokens_details": object{"cached_tokens": used.Cached},
	})
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}

// delta reports whether the caller is still there.
func (s stream) delta(delta object) bool {
	return s.send(object{"index": 0, "delta": delta, "finish_reason": nil}, nil)
}

func (s stream) send(choice, usage object) bool {
	event, _ := json.Marshal(object{
		"id": "scripted", "object": "chat.completion.chunk", "created": 1,
		"model": s.model, "choices": []object{choice}, "usage": usage,
	})
	fmt.Fprintf(s.w, "data: %s\n\n", event)
	return http.NewResponseController(s.w).Flush() == nil
}

type wireRequest struct {
	Model    string
	Effort   string `json:"reasoning_effort"`
	Messages []wireMessage
	Tools    []wireTool
}

type wireTool struct {
	Function struct{ Name, Arguments string }
}

type wireMessage struct {
	Role      string
	Content   json.RawMessage
	ToolCalls []wireTool `json:"tool_calls"`
}

func (w wireRequest) request() Request {
	request := Request{Model: w.Model, Effort: w.Effort}
	for _, tool := range w.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	for _, wire := range w.Messages {
		message := wire.message()
		if len(request.Messages) == 0 && (wire.Role == "system" || wire.Role == "developer") {
			request.System += message.Text + "\n"
		} else {
			request.Messages = append(request.Messages, message)
		}
	}
	return request
}

var reminder = regexp.MustCompile(`(?s)<system-reminder>.*?</system-reminder>\s*`)

func (w wireMessage) message() Message {
	message := Message{Role: w.Role}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(w.Content, &parts) != nil {
		_ = json.Unmarshal(w.Content, &message.Text) // content is a list, a string or null
	}
	for _, part := range parts {
		message.Text += part.Text
		if strings.HasPrefix(part.Type, "image") {
			message.Images++
		}
	}
	if w.Role == "user" {
		message.Text = reminder.ReplaceAllString(message.Text, "")
	}
	for _, tool := range w.ToolCalls {
		call := Call{Name: tool.Function.Name}
		_ = json.Unmarshal([]byte(tool.Function.Arguments), &call.Args)
		message.Calls = append(message.Calls, call)
	}
	return message
}
