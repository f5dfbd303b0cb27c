// Package omphome gives a test a scratch home in which real omp talks to a
// scripted model and to nothing else.
package omphome

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"ompbot/adapters/scripted"
)

// Home lasts until its test ends. Stop every omp that uses it before then.
type Home struct {
	// Dir is HOME.
	Dir string
	// AgentDir holds omp's config.yml, models.yml and own sessions.
	AgentDir string
	// ModelURL is the scheme and host of the scripted model.
	ModelURL string
	// Env is the whole environment to run omp, or the bot, with.
	Env []string

	t       testing.TB
	mu      sync.Mutex
	refused []string
}

// New fails the test if omp or bun is not on PATH.
func New(t testing.TB, script scripted.Script) *Home {
	t.Helper()
	for _, program := range []string{"omp", "bun"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%s is not on PATH; `make test` installs it: %v", program, err)
		}
	}
	home := &Home{t: t, Dir: t.TempDir()}
	home.AgentDir = filepath.Join(home.Dir, ".omp", "agent")
	home.ModelURL = serve(t, scripted.New(script))
	if err := scripted.WriteHome(home.Dir, home.ModelURL); err != nil {
		t.Fatal(err)
	}
	proxy := serve(t, http.HandlerFunc(home.refuse))
	home.Env = []string{
		"HOME=" + home.Dir, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "LANG=C.UTF-8",
		"HTTPS_PROXY=" + proxy, "HTTP_PROXY=" + proxy, "NO_PROXY=127.0.0.1,localhost",
		"https_proxy=" + proxy, "http_proxy=" + proxy, "no_proxy=127.0.0.1,localhost",
	}
	return home
}

// Configure adds top-level YAML keys to the operator's own omp settings.
func (h *Home) Configure(yaml string) {
	h.t.Helper()
	file := filepath.Join(h.AgentDir, "config.yml")
	old, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, append(old, yaml+"\n"...), 0o600)
	}
	if err != nil {
		h.t.Fatal(err)
	}
}

// Refused lists the hosts that were asked for through the proxy, which forwards nothing.
func (h *Home) Refused() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.refused)
}

func (h *Home) refuse(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refused = append(h.refused, r.Host)
	http.Error(w, "tests stay on loopback", http.StatusForbidden)
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections() // releases scripts that wait on their context
		server.Close()
	})
	return server.URL
}
