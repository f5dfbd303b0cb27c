package omp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	readBuffer = 64 << 10
	// maxFrame bounds what one worker can make us hold. Frames that we skip may be any size.
	maxFrame = 16 << 20
	// headBytes is enough of a frame to show its type.
	headBytes = 256
)

var errHugeFrame = fmt.Errorf("omp sent a message of more than %d MiB", maxFrame>>20)

// heeded are the frames that a conversation acts on.
var heeded = map[string]bool{
	"response": true, "prompt_result": true, "extension_ui_request": true,
	"agent_start": true, "agent_end": true, "turn_start": true, "message_start": true, "message_end": true,
	"tool_execution_start": true, "tool_execution_end": true, "subagent_lifecycle": true, "subagent_progress": true,
	"auto_retry_start": true, "auto_retry_end": true, "auto_compaction_start": true,
	"model_changed": true, "retry_fallback_applied": true,
}

// bulky are frames that repeat what others say. Each message_update holds the whole
// message so far, twice, so they are nearly all that omp writes.
var bulky = [][]byte{
	updatePrefix, []byte(`{"type":"tool_execution_update"`), []byte(`{"type":"turn_end"`),
	[]byte(`{"type":"available_commands_update"`), []byte(`{"type":"subagent_event"`),
}

var updatePrefix = []byte(`{"type":"message_update"`)

// reader turns omp's output into frames. It passes over lines that are not JSON or
// not of interest, and joins the chunks of protocol 2.
type reader struct {
	in    *bufio.Reader
	draft *draft

	chunkID string
	chunks  int    // how many of that id have come
	joined  []byte // nil while they are being skipped
}

func newReader(in io.Reader, draft *draft) *reader {
	return &reader{in: bufio.NewReaderSize(in, readBuffer), draft: draft}
}

// next ends with io.EOF, errHugeFrame or the error of the input.
func (r *reader) next() (*frame, error) {
	for {
		line, err := r.line()
		if err != nil {
			return nil, err
		}
		if kindOf(line) == "rpc_chunk" {
			if line, err = r.join(line); err != nil {
				return nil, err
			}
		}
		kind := kindOf(line)
		if kind == "message_update" { // with its keys in another order
			r.draft.add(line)
		}
		if f := new(frame); heeded[kind] && decode(line, f) {
			if (kind == "message_start" || kind == "message_end") && f.Message.Role == "assistant" {
				r.draft.reset()
			}
			return f, nil
		}
	}
}

func kindOf(line []byte) string { return gjson.GetBytes(line, "type").Str }

// line returns the next line that is not bulky. It is valid until the next call.
func (r *reader) line() ([]byte, error) {
	for {
		line, err := r.in.ReadSlice('\n')
		skip := r.skim(line)
		if errors.Is(err, bufio.ErrBufferFull) && !skip {
			line = bytes.Clone(line)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			var more []byte
			if more, err = r.in.ReadSlice('\n'); skip {
				continue
			}
			if line = append(line, more...); len(line) > maxFrame {
				return nil, errHugeFrame
			}
		}
		if err != nil || !skip {
			return line, err
		}
	}
}

// skim takes what we need from the start of a bulky frame, and reports whether it is one.
func (r *reader) skim(head []byte) bool {
	if bytes.HasPrefix(head, updatePrefix) {
		r.draft.add(head)
	}
	for _, prefix := range bulky {
		if bytes.HasPrefix(head, prefix) {
			return true
		}
	}
	return false
}

// join returns a whole frame with its last chunk, and nothing before. A broken run is dropped.
func (r *reader) join(line []byte) ([]byte, error) {
	var chunk struct {
		ChunkID                  string
		Index, Count, ByteLength int
		Data                     []byte
	}
	if json.Unmarshal(line, &chunk) != nil {
		return nil, nil
	}
	switch {
	case chunk.Index == 0:
		r.chunkID, r.chunks, r.joined = chunk.ChunkID, 0, nil
		if r.skim(chunk.Data) {
			return nil, nil
		}
		if chunk.ByteLength > maxFrame {
			return standIn(chunk.Data[:min(len(chunk.Data), headBytes)])
		}
		r.joined = make([]byte, 0, max(chunk.ByteLength, 0))
	case r.joined == nil || chunk.ChunkID != r.chunkID || chunk.Index != r.chunks:
		r.joined = nil
		return nil, nil
	}
	if r.joined = append(r.joined, chunk.Data...); len(r.joined) > maxFrame {
		return nil, errHugeFrame
	}
	if r.chunks++; r.chunks < chunk.Count {
		return nil, nil
	}
	whole := r.joined
	r.joined = nil
	return whole, nil
}

// standIn replaces an oversized response by a refusal, so that only its command fails.
func standIn(head []byte) ([]byte, error) {
	if kindOf(head) != "response" {
		return nil, errHugeFrame
	}
	return json.Marshal(map[string]string{"type": "response", "id": gjson.GetBytes(head, "id").Str, "error": "the answer is too large"})
}

// draft is the assistant message so far, put together from the few new characters near
// the start of each update. The reader adds to it and the conversation samples it.
type draft struct {
	// changed gets a signal at the first addition after each take.
	changed chan struct{}

	mu     sync.Mutex
	text   []byte
	dirty  bool
	broken bool // a piece was missed, so the rest would mislead
}

func newDraft() *draft { return &draft{changed: make(chan struct{}, 1)} }

func (d *draft) add(head []byte) {
	if gjson.GetBytes(head, "assistantMessageEvent.type").Str != "text_delta" {
		return
	}
	delta := gjson.GetBytes(head, "assistantMessageEvent.delta")
	whole := delta.Type == gjson.String && delta.Index+len(delta.Raw) < len(head)

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.broken = d.broken || !whole || len(d.text) > maxFrame; d.broken {
		return
	}
	d.text = append(d.text, delta.Str...)
	if !d.dirty {
		d.dirty = true
		select {
		case d.changed <- struct{}{}:
		default:
		}
	}
}

// take returns the text, or nothing if it has not grown since the last time.
func (d *draft) take() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.dirty {
		return ""
	}
	d.dirty = false
	return string(d.text)
}

func (d *draft) reset() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text, d.dirty, d.broken = nil, false, false
}
