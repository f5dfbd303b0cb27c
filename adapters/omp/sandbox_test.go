package omp

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ompbot/adapters/sandbox"
	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/core/redact"
)

// keyed serves the rig's model, and notes the keys that it is called with.
func (r *rig) keyed(t *testing.T) (address string, last func() string) {
	var mu sync.Mutex
	var key string
	model, _ := url.Parse(r.home.ModelURL)
	server := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(request *httputil.ProxyRequest) {
		mu.Lock()
		defer mu.Unlock()
		key = strings.TrimPrefix(request.In.Header.Get("Authorization"), "Bearer ")
		request.SetURL(model)
	}})
	t.Cleanup(server.Close)
	return server.URL + "/v1", func() string {
		mu.Lock()
		defer mu.Unlock()
		return key
	}
}

func (r *rig) storeLogins(t *testing.T, keys map[string]string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(r.home.AgentDir, "agent.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for provider, key := range keys {
		_, err := db.Exec(`INSERT INTO auth_credentials (provider, credential_type, data) VALUES (?, 'api_key', json_object('key', ?))`, provider, key)
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestKeysAndLoginsInTheSandbox(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	address, lastKey := r.keyed(t)
	provider := func(name, auth string) string {
		return fmt.Sprintf("  %s: {baseUrl: %q, api: openai-completions, %s, models: [{id: big, contextWindow: 200000, maxTokens: 8192}]}\n", name, address, auth)
	}
	writeFiles(t, r.home.Dir, map[string]string{
		".env": "MY_KEY=key-from-dotenv-1\nBANK_PASSWORD=not-for-workers\n", ".vault/key": "key-from-command-2\n",
		".omp/agent/models.yml": "providers:\n" + provider("sim", "apiKey: MY_KEY") + provider("vault", `apiKey: "!cat ~/.vault/key"`) + provider("stored", "auth: oauth"),
	})
	redactor := redact.New()
	var err error
	if r.box, err = sandbox.New(sandbox.Options{Env: r.env, DataDir: r.data}); err != nil {
		t.Fatal(err)
	}
	r.learn = redactor.Learn
	if err := r.Warm(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.storeLogins(t, map[string]string{"stored": "key-from-login-3", "mcp_oauth_tracker": "key-of-a-tool-4"})

	dir := t.TempDir()
	p := start(t, r.Engine, core.Launch{Dir: dir, Mode: core.AskNever, Paths: core.Paths{Write: []string{dir}}})
	for _, want := range [][2]string{{"sim", "key-from-dotenv-1"}, {"vault", "key-from-command-2"}, {"stored", "key-from-login-3"}} {
		_, err := p.Configure(t.Context(), core.Settings{Model: want[0] + "/big"})
		p.must(err)
		equal(t, p.turn("hello"), completed("heard: hello"))
		equal(t, lastKey(), want[1])
		equal(t, redactor.Text(want[1]), redact.Mark)
	}

	seen := p.turn(r.calling(scripted.Bash(`env; cat ~/.omp/agent/*.yml`))).Text
	brokerToken, err := os.ReadFile(filepath.Join(r.home.Dir, ".omp", "auth-broker.token"))
	p.must(err)
	lacks(t, seen, "not-for-workers", string(brokerToken))

	lent, err := r.proxy.Open(t.Context(), "omp", r.seed.Latest().Value.Broker)
	p.must(err)
	proxy, token := strings.TrimPrefix(lent[0], "OMP_AUTH_BROKER_URL="), strings.TrimPrefix(lent[1], "OMP_AUTH_BROKER_TOKEN=")
	call := func(token, method, path string) string {
		request, _ := http.NewRequest(method, proxy+path, strings.NewReader(`{"provider":"x","credential":{"type":"api_key","key":"!true"}}`))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		p.must(err)
		defer response.Body.Close()
		dump, _ := httputil.DumpResponse(response, true)
		return string(dump)
	}
	contains(t, call(token, "GET", "/v1/snapshot"), "200 OK", "key-from-login-3")
	lacks(t, call(token, "GET", "/v1/snapshot"), "key-of-a-tool-4")
	contains(t, call("wrong", "GET", "/v1/snapshot"), "403 Forbidden")
	contains(t, call(token, "POST", "/v1/credential"), "404 Not Found")
	contains(t, call(token, "POST", "/v1/credential/1/disable"), "404 Not Found")
	contains(t, call(token, "POST", "/v1/credential/99/refresh"), "No credential with id") // the broker's own answer
}
