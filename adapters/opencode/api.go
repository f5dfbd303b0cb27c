package opencode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// maxReply bounds one answer or event of the server's.
const maxReply = 64 << 20

// api is one server. Its client uses no proxy.
type api struct {
	client                 http.Client
	address, password, dir string
}

// open sends a request, with no body if that is nil. The server's refusal has the code Rejected.
func (a *api) open(ctx context.Context, method, path string, body object) (io.ReadCloser, error) {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, a.address+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	query := request.URL.Query()
	query.Set("directory", a.dir)
	request.URL.RawQuery = query.Encode()
	request.SetBasicAuth("opencode", a.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return response.Body, nil
	}
	defer response.Body.Close()
	data, _ = io.ReadAll(io.LimitReader(response.Body, maxReply))
	reason := cmp.Or(explain(gjson.ParseBytes(data)), response.Status)
	return nil, core.Errorf(core.Rejected, "OpenCode refused: %s", core.Line(harness.Clean(reason), 400))
}

// call posts a body, or gets the path if that is nil.
func (a *api) call(ctx context.Context, path string, body object) (gjson.Result, error) {
	if body == nil {
		return a.do(ctx, http.MethodGet, path, nil)
	}
	return a.do(ctx, http.MethodPost, path, body)
}

func (a *api) do(ctx context.Context, method, path string, body object) (gjson.Result, error) {
	reply, err := a.open(ctx, method, path, body)
	if err != nil {
		return gjson.Result{}, err
	}
	defer reply.Close()
	data, err := io.ReadAll(io.LimitReader(reply, maxReply))
	return gjson.ParseBytes(data), err
}

func sessionPath(id, rest string) string { return "/session/" + url.PathEscape(id) + rest }

// explain reads one of the server's errors.
func explain(failure gjson.Result) string {
	return cmp.Or(failure.Get("data.message").Str, failure.Get("message").Str, failure.Get("name").Str)
}
