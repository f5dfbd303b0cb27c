package scripted_test

import (
	"context"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"ompbot/adapters/scripted"
)

func ask(body string, reply scripted.Reply) (request scripted.Request, response *httptest.ResponseRecorder) {
	response = httptest.NewRecorder()
	scripted.New(func(_ context.Context, r scripted.Request) scripted.Reply {
		request = r
		return reply
	}).ServeHTTP(response, httptest.NewRequest("POST", "/v1/chat/completions", strings.NewReader(body)))
	return request, response
}

func TestRequestIsReadAsTheUserWroteIt(t *testing.T) {
	request, _ := ask(`{"model":"big","tools":[{"function":{"name":"yield"}}],"messages":[
		{"role":"system","content":"be good"},
		{"role":"user","content":[{"type":"text","text":"<system-reminder>today</system-reminder>"},{"type":"text","text":"one"},{"type":"image_url"}]},
		{"role":"tool","content":"old"},
		{"role":"user","content":"two"},
		{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"bash","arguments":"{\"command\":\"ls\"}"}}]},
		{"role":"tool","content":"new"}]}`, scripted.Reply{})
	got := []any{request.System, request.Prompts(), request.Results(), request.Messages[0].Images, request.Messages[3].Calls, request.IsSubagent()}
	want := []any{"be good\n", []string{"one", "two"}, []string{"new"}, 1, []scripted.Call{{Name: "bash", Args: scripted.Args{"command": "ls"}}}, true}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReplyIsStreamedInPieces(t *testing.T) {
	_, response := ask(`{}`, scripted.Reply{
		Text: "héllo", Chunk: 2, Stream: slices.Values([]string{"!"}), Calls: []scripted.Call{scripted.Bash("ls"), scripted.Bash("ls")},
	})
	var pieces []string
	ids := map[string]bool{}
	for line := range strings.Lines(response.Body.String()) {
		delta := gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta")
		if piece := delta.Get("content"); piece.Exists() {
			pieces = append(pieces, piece.Str)
		}
		if id := delta.Get("tool_calls.0.id"); id.Exists() {
			ids[id.Str] = true
		}
	}
	if !slices.Equal(pieces, []string{"hé", "ll", "o", "!"}) || len(ids) != 2 {
		t.Errorf("pieces %q, ids %v", pieces, ids)
	}
}

func TestFailures(t *testing.T) {
	if _, response := ask(`{}`, scripted.Reply{Status: 402, Text: "no credit"}); response.Code != 402 || !strings.Contains(response.Body.String(), "no credit") {
		t.Errorf("%d %s", response.Code, response.Body)
	}
	if _, response := ask(`{`, scripted.Say("hi")); response.Code != 400 {
		t.Errorf("bad JSON gave %d", response.Code)
	}
}
