package scripted

import (
	"cmp"
	"encoding/json"
	"strings"
)

// responsesRequest is a call to OpenAI's Responses API.
type responsesRequest struct {
	Model, Instructions string
	Reasoning           struct{ Effort string }
	Input               []struct {
		Type, Role, Name, Arguments string
		Content, Output             content
	}
	Tools []struct{ Type, Name string }
}

func (r responsesRequest) request() Request {
	request := Request{Model: r.Model, Effort: r.Reasoning.Effort, System: r.Instructions + "\n"}
	for _, tool := range r.Tools {
		request.Tools = append(request.Tools, cmp.Or(tool.Name, tool.Type))
	}
	for _, item := range r.Input {
		switch item.Type {
		case "message":
			request.add(item.Content.message(item.Role))
		case "function_call":
			request.add(Message{Role: "assistant", Calls: []Call{parseCall(item.Name, []byte(item.Arguments))}})
		case "function_call_output":
			request.add(item.Output.message("tool"))
		}
	}
	return request
}

func (responsesRequest) play(s stream, reply Reply) {
	response := object{"id": newID("resp")}
	s.send("response.created", object{"response": response})
	message := object{"type": "message", "id": newID("msg"), "role": "assistant", "content": []object{}}
	var text strings.Builder
	for piece := range reply.pieces {
		if text.Len() == 0 {
			s.send("response.output_item.added", object{"item": message})
		}
		text.WriteString(piece)
		if !s.send("response.output_text.delta", object{"item_id": message["id"], "delta": piece}) {
			return
		}
	}
	if text.Len() > 0 {
		message["content"] = []object{{"type": "output_text", "text": text.String()}}
		s.send("response.output_item.done", object{"item": message})
	}
	for _, call := range reply.Calls {
		args, _ := json.Marshal(call.Args)
		s.send("response.output_item.done", object{"item": object{
			"type": "function_call", "call_id": newID("call"), "name": call.Name, "arguments": string(args),
		}})
	}
	used := reply.Usage
	response["usage"] = object{
		"input_tokens": used.Input + used.Cached, "input_tokens_details": object{"cached_tokens": used.Cached},
		"output_tokens": used.Output, "total_tokens": used.Input + used.Cached + used.Output,
	}
	s.send("response.completed", object{"response": response})
}
