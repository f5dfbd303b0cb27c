// Package githubsim is one private GitHub repository on loopback: Git over HTTP, served by real
// Git from a bare repository, and the REST calls that list and create pull requests.
//
// It follows GitHub's "Troubleshooting the REST API" for statuses, headers and error bodies, and
// GitHub's OpenAPI description for the two calls' parameters. The wording of the refusals of a
// second pull request and of a draft is from responses that users have published.
package githubsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Token is the one that it takes. It has no shape that a redactor would know.
const Token = "simulated-github-token"

const owner, name = "acme", "app"

// Fault is a way for it to refuse.
type Fault string

// The faults. Revoked and ReadOnly apply to Git too, and the rest to the API alone.
const (
	None           Fault = ""
	Revoked        Fault = "revoked"
	ReadOnly       Fault = "read-only"
	Hidden         Fault = "hidden" // the token cannot see the repository
	Moved          Fault = "moved"
	RateLimit      Fault = "rate limit"
	SecondaryLimit Fault = "secondary limit"
	NoDrafts       Fault = "no drafts"
	// LostAnswer opens the pull request, and then answers with a server error.
	LostAnswer Fault = "lost answer"
)

// Pull is a pull request.
type Pull struct {
	Number            int
	Title, Head, Base string
	Body              string
	Draft             bool
}

// Sim lasts until its test ends.
type Sim struct {
	// APIURL and Remote are for the config. Bare is the repository's directory.
	APIURL, Remote, Bare string

	mu    sync.Mutex
	fault Fault
	pulls []Pull
}

// New starts with a copy of a repository.
func New(t testing.TB, from string) *Sim {
	t.Helper()
	root := t.TempDir()
	s := &Sim{Bare: filepath.Join(root, owner, name)}
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	if output, err := git(root, "clone", "--quiet", "--bare", "--no-hardlinks", from, s.Bare); err != nil {
		t.Fatalf("git clone: %v\n%s", err, output)
	}
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: io.Discard, Env: append([]string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bot"}, sealed...)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v3/repos/{owner}/{name}/pulls", s.api(s.list))
	mux.HandleFunc("POST /api/v3/repos/{owner}/{name}/pulls", s.api(s.create))
	mux.Handle("/"+owner+"/", s.guard(backend))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.APIURL, s.Remote = server.URL+"/api/v3/", server.URL+"/"+owner+"/"+name
	return s
}

var sealed = []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}

func git(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, sealed...)
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Fail sets the fault, until the next call of Fail.
func (s *Sim) Fail(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Pulls returns the pull requests, which are all open.
func (s *Sim) Pulls() []Pull {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pulls)
}

// guard takes the token as the password of any user.
func (s *Sim) guard(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		fault := s.fault
		s.mu.Unlock()
		switch _, password, _ := r.BasicAuth(); {
		case password != Token || fault == Revoked:
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		case fault == ReadOnly && strings.Contains(r.URL.String(), "git-receive-pack"):
			http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		default:
			body, _ := io.ReadAll(r.Body) // CGI takes no chunks
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			backend.ServeHTTP(w, r)
		}
	})
}

type object = map[string]any

func problem(message string, details ...object) object {
	body := object{"message": message, "documentation_url": "https://docs.github.com/rest"}
	if len(details) > 0 {
		body["errors"] = details
	}
	return body
}

func (s *Sim) api(call func(*http.Request) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		status, body := s.refuse(w.Header(), r)
		if status == 0 {
			status, body = call(r)
		}
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func (s *Sim) refuse(header http.Header, r *http.Request) (int, any) {
	switch given := r.Header.Get("Authorization"); {
	case r.UserAgent() == "":
		return http.StatusForbidden, problem("Please make sure your request has a User-Agent header")
	case !slices.Contains([]string{"", "2022-11-28", "2026-03-10"}, r.Header.Get("X-GitHub-Api-Version")):
		return http.StatusBadRequest, problem("Not a supported version")
	case given == "", s.fault == Hidden, !strings.EqualFold(r.PathValue("owner")+"/"+r.PathValue("name"), owner+"/"+name):
		return http.StatusNotFound, problem("Not Found")
	case given != "Bearer "+Token, s.fault == Revoked:
		return http.StatusUnauthorized, problem("Bad credentials")
	case s.fault == Moved:
		header.Set("Location", s.APIURL+"repositories/1/pulls")
		return http.StatusMovedPermanently, problem("Moved Permanently")
	case s.fault == ReadOnly && r.Method == http.MethodPost:
		header.Set("X-Accepted-GitHub-Permissions", "pull_requests=write")
		return http.StatusForbidden, problem("Resource not accessible by personal access token")
	case s.fault == RateLimit:
		header.Set("X-RateLimit-Remaining", "0")
		header.Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		return http.StatusForbidden, problem("API rate limit exceeded")
	case s.fault == SecondaryLimit:
		header.Set("Retry-After", "120")
		body := problem("You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
		body["documentation_url"] = "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"
		return http.StatusTooManyRequests, body
	}
	return 0, nil
}

func (s *Sim) show(p Pull) object {
	return object{"number": p.Number, "state": "open", "draft": p.Draft, "title": p.Title, "html_url": fmt.Sprint(s.Remote, "/pull/", p.Number),
		"head": object{"ref": p.Head, "label": owner + ":" + p.Head}, "base": object{"ref": p.Base}}
}

// list filters by head only when that is written as user:ref-name.
func (s *Sim) list(r *http.Request) (int, any) {
	found, head := []object{}, r.FormValue("head")
	for _, p := range s.pulls {
		if r.FormValue("state") != "closed" && (!strings.Contains(head, ":") || head == owner+":"+p.Head) {
			found = append(found, s.show(p))
		}
	}
	return http.StatusOK, found
}

func (s *Sim) create(r *http.Request) (int, any) {
	var p Pull
	if json.NewDecoder(r.Body).Decode(&p) != nil {
		return http.StatusBadRequest, problem("Problems parsing JSON")
	}
	invalid := func(code, key, value string) (int, any) {
		return http.StatusUnprocessableEntity, problem("Validation Failed", object{"resource": "PullRequest", "code": code, key: value})
	}
	lacks := func(branch string) bool {
		_, err := git(s.Bare, "show-ref", "--verify", "refs/heads/"+branch)
		return err != nil
	}
	switch ahead, _ := git(s.Bare, "rev-list", "--count", "refs/heads/"+p.Base+"..refs/heads/"+p.Head); {
	case p.Title == "":
		return invalid("missing_field", "field", "title")
	case lacks(p.Base):
		return invalid("invalid", "field", "base")
	case lacks(p.Head):
		return invalid("invalid", "field", "head")
	case ahead == "0":
		return invalid("custom", "message", fmt.Sprintf("No commits between %s and %s", p.Base, p.Head))
	case slices.ContainsFunc(s.pulls, func(other Pull) bool { return other.Head == p.Head && other.Base == p.Base }):
		return invalid("custom", "message", fmt.Sprintf("A pull request already exists for %s:%s.", owner, p.Head))
	case p.Draft && s.fault == NoDrafts:
		return http.StatusUnprocessableEntity, problem("Draft pull requests are not supported in this repository.")
	}
	p.Number = len(s.pulls) + 1
	if s.pulls = append(s.pulls, p); s.fault == LostAnswer {
		return http.StatusBadGateway, problem("Server Error")
	}
	return http.StatusCreated, s.show(p)
}
