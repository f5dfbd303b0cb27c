package rig

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/e2e/room"
)

// Model is the scripted model. Sessions are told apart by a word in their first prompt,
// so that many tests can share one bot. A call that no script claims waits for Next.
type Model struct {
	mu      sync.Mutex
	scripts map[string]scripted.Script
	calls   []*Call
	changed chan struct{}
}

// Call is one request to the model.
type Call struct {
	scripted.Request
	// At is when it arrived. Gone closes when omp hangs up.
	At   time.Time
	Gone <-chan struct{}

	taken bool
	reply chan scripted.Reply
}

// Reply answers the call.
func (c *Call) Reply(reply scripted.Reply) { c.reply <- reply }

// Say answers with final text.
func (c *Call) Say(text string) { c.Reply(scripted.Say(text)) }

// Use answers with tool calls.
func (c *Call) Use(calls ...scripted.Call) { c.Reply(scripted.Use(calls...)) }

func (c *Call) of(word string) bool {
	prompts := c.Prompts()
	return len(prompts) > 0 && strings.Contains(prompts[0], word)
}

// On answers every call of the sessions whose first prompt holds word.
func (m *Model) On(word string, script scripted.Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[word] = script
}

// Calls returns all so far of the sessions whose first prompt holds word.
func (m *Model) Calls(word string) []*Call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.calls), func(c *Call) bool { return !c.of(word) })
}

// Next waits for the next unanswered call of a session whose first prompt holds word.
func (m *Model) Next(t testing.TB, word string) *Call {
	t.Helper()
	for deadline := time.After(room.Patience); ; {
		m.mu.Lock()
		changed := m.changed
		if i := slices.IndexFunc(m.calls, func(c *Call) bool { return !c.taken && c.of(word) }); i >= 0 {
			call := m.calls[i]
			call.taken = true
			m.mu.Unlock()
			return call
		}
		m.mu.Unlock()
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("the model was never called for %q", word)
		}
	}
}

func (m *Model) answer(ctx context.Context, request scripted.Request) scripted.Reply {
	call := &Call{Request: request, At: time.Now(), Gone: ctx.Done(), reply: make(chan scripted.Reply, 1)}
	var script scripted.Script
	m.mu.Lock()
	for word, candidate := range m.scripts {
		if call.of(word) {
			script, call.taken = candidate, true
		}
	}
	m.calls = append(m.calls, call)
	close(m.changed)
	m.changed = make(chan struct{})
	m.mu.Unlock()
	if script != nil {
		return script(ctx, request)
	}
	select {
	case reply := <-call.reply:
		return reply
	case <-ctx.Done():
		return scripted.Reply{}
	}
}
