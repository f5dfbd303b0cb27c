package scripted

import (
	"context"
	"encoding/json"
)

// messagesRequest is a call to Anthropic's Messages API.
type messagesRequest struct {
	Model    string
	System   content
	Messages []struct {
		Role    string
		Content content
	}
	Tools []struct{ Name string }
}

func (m messagesRequest) request() Request {
	request := Request{Model: m.Model}
	for _, tool := range m.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	request.add(m.System.message("system"))
	for _, wire := range m.Messages {
		// One user message holds all the results and prompts since the last answer.
		message := wire.Content.message(wire.Role)
		for _, part := range wire.Content {
			switch part.Type {
			case "tool_result":
				request.add(part.Content.message("tool"))
			case "tool_use":
				message.Calls = append(message.Calls, parseCall(part.Name, part.Input))
			}
		}
		request.add(message)
	}
	return request
}

func (m messagesRequest) play(s stream, reply Reply) {
	used := object{"input_tokens": reply.Usage.Input, "cache_read_input_tokens": reply.Usage.Cached, "output_tokens": reply.Usage.Output}
	s.send("message_start", object{"message": object{
		"id": newID("msg"), "type": "message", "role": "assistant", "model": m.Model, "content": []object{}, "usage": used,
	}})
	blocks := 0
	for piece := range reply.pieces {
		if blocks == 0 {
			blocks++
			s.send("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
		}
		if !s.send("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": piece}}) {
			return
		}
	}
	if blocks > 0 {
		s.send("content_block_stop", object{"index": 0})
	}
	finish := "end_turn"
	for i, call := range reply.Calls {
		finish = "tool_use"
		args, _ := json.Marshal(call.Args)
		s.send("content_block_start", object{"index": blocks + i, "content_block": object{
			"type": "tool_use", "id": newID("toolu"), "name": call.Name, "input": object{},
		}})
		s.send("content_block_delta", object{"index": blocks + i, "delta": object{"type": "input_json_delta", "partial_json": string(args)}})
		s.send("content_block_stop", object{"index": blocks + i})
	}
	s.send("message_delta", object{"delta": object{"stop_reason": finish}, "usage": used})
	s.send("message_stop", object{})
}

// withoutChores answers the calls that Claude Code makes on the side, which offer no tools.
func withoutChores(script Script) Script {
	return func(ctx context.Context, request Request) Reply {
		if len(request.Tools) == 0 {
			return Say("none")
		}
		return script(ctx, request)
	}
}
