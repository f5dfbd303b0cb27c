package scripted

import (
	"encoding/json"
	"fmt"
)

// chatRequest is a call to OpenAI's Chat Completions API.
type chatRequest struct {
	Model    string
	Effort   string `json:"reasoning_effort"`
	Messages []struct {
		Role      string
		Content   content
		ToolCalls []chatTool `json:"tool_calls"`
	}
	Tools []chatTool
}

type chatTool struct {
	Function struct{ Name, Arguments string }
}

func (c chatRequest) request() Request {
	request := Request{Model: c.Model, Effort: c.Effort}
	for _, tool := range c.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	for _, wire := range c.Messages {
		message := wire.Content.message(wire.Role)
		for _, tool := range wire.ToolCalls {
			message.Calls = append(message.Calls, parseCall(tool.Function.Name, []byte(tool.Function.Arguments)))
		}
		request.add(message)
	}
	return request
}

func (c chatRequest) play(s stream, reply Reply) {
	send := func(delta object, finish *string, usage object) bool {
		return s.send("", object{
			"id": "scripted", "object": "chat.completion.chunk", "created": 1, "model": c.Model,
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}, "usage": usage,
		})
	}
	send(object{"role": "assistant"}, nil, nil)
	for piece := range reply.pieces {
		if !send(object{"content": piece}, nil, nil) {
			return
		}
	}
	finish := "stop"
	if reply.CutOff {
		finish = "length"
	}
	for i, call := range reply.Calls {
		finish = "tool_calls"
		args, _ := json.Marshal(call.Args)
		send(object{"tool_calls": []object{{
			"index": i, "id": newID("call"), "type": "function", "function": object{"name": call.Name, "arguments": string(args)},
		}}}, nil, nil)
	}
	used := reply.Usage
	send(object{}, &finish, object{
		"prompt_tokens": used.Input + used.Cached, "completion_tokens": used.Output,
		"total_tokens":          used.Input + used.Cached + used.Output,
		"prompt_tokens_details": object{"cached_tokens": used.Cached},
	})
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}
