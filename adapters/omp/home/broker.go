package home

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"ompbot/adapters/process"
	"ompbot/core"
)

// Address is where an auth broker is, and its token.
type Address struct {
	URL   string
	Token core.Secret
}

// Proxy lends the operator's stored logins to workers. omp's auth broker serves and refreshes
// them, but its token also stores keys, and a stored key can be a command. So workers get a
// token for this proxy instead, which passes only reads and refreshes.
type Proxy struct {
	operator Operator
	token    string
	learn    func(...core.Secret)
	running  sync.WaitGroup

	mu       sync.Mutex
	server   *http.Server
	url      string
	program  string
	upstream Address
	broker   *process.Child // nil when the operator has a broker of their own, or ours has ended
	ours     bool
}

// NewProxy starts nothing. Learn is told each secret that a worker is given.
func NewProxy(operator Operator, learn func(...core.Secret)) *Proxy {
	return &Proxy{operator: operator, token: rand.Text(), learn: learn}
}

// Open returns the variables that lead a worker to the logins. Without a broker of the
// operator's own, it runs program as one.
func (p *Proxy) Open(ctx context.Context, program string, own Address) ([]string, error) {
	p.mu.Lock()
	p.program, p.ours = program, own.URL == ""
	if !p.ours {
		p.upstream = Address{own.URL, cmp.Or(own.Token, p.storedToken())}
	}
	err := p.listenLocked()
	address := p.url
	p.mu.Unlock()
	if err == nil {
		_, err = p.reach(ctx)
	}
	if err != nil {
		return nil, core.Errorf(core.Unavailable, "omp's stored logins could not be lent to the worker: %v. Check `omp auth-broker serve` on the bot's machine.", err)
	}
	direct := strings.TrimPrefix(cmp.Or(process.Getenv(p.operator.Env, "no_proxy"), process.Getenv(p.operator.Env, "NO_PROXY"))+",127.0.0.1", ",")
	return []string{"OMP_AUTH_BROKER_URL=" + address, "OMP_AUTH_BROKER_TOKEN=" + p.token, "NO_PROXY=" + direct, "no_proxy=" + direct}, nil
}

func (p *Proxy) listenLocked() error {
	if p.server != nil {
		return nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p.learn(core.NewSecret(p.token))
	routes := http.NewServeMux()
	// The stream of changes is left out. omp then polls the snapshot, which we can filter.
	routes.HandleFunc("GET /v1/snapshot", p.pass)
	routes.HandleFunc("POST /v1/credential/{id}/refresh", p.pass)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	p.server, p.url = server, "http://"+listener.Addr().String()
	p.running.Go(func() { _ = server.Serve(listener) })
	return nil
}

func (p *Proxy) pass(w http.ResponseWriter, r *http.Request) {
	_, notNumber := strconv.ParseUint(cmp.Or(r.PathValue("id"), "0"), 10, 64)
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+p.token)) != 1 || notNumber != nil {
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	}
	upstream, err := p.reach(r.Context())
	target, badURL := url.Parse(upstream.URL)
	if err != nil || badURL != nil {
		http.Error(w, "the auth broker is not running", http.StatusBadGateway)
		return
	}
	(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), ModifyResponse: p.filter, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Authorization", "Bearer "+upstream.Token.Reveal())
		r.Out.Header.Del("Accept-Encoding")
	}}).ServeHTTP(w, r)
}

// filter leaves only providers' logins in an answer, and learns their secrets.
func (p *Proxy) filter(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	var answer map[string]json.RawMessage
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	withheld := func(entry json.RawMessage) bool {
		p.learn(core.NewSecret(gjson.GetBytes(entry, "credential.key").Str), core.NewSecret(gjson.GetBytes(entry, "credential.access").Str))
		return forTools(gjson.GetBytes(entry, "provider").Str)
	}
	if withheld(answer["entry"]) {
		return errors.New("not a provider's login")
	}
	var entries []json.RawMessage
	if json.Unmarshal(answer["credentials"], &entries) == nil {
		answer["credentials"], _ = json.Marshal(slices.DeleteFunc(entries, withheld))
	}
	body, err := json.Marshal(answer)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Del("Content-Length")
	return err
}

// untilInputEnds ends the broker with its standard input, as it would outlive a killed bot.
const untilInputEnds = `exec 3<&0; (cat <&3; kill $$) >/dev/null 2>&1 & exec "$@"`

var listening = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// reach returns the broker's address, and first starts ours if it is not running.
func (p *Proxy) reach(ctx context.Context) (Address, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ours || p.broker != nil {
		return p.upstream, nil
	}
	child, err := process.Start(process.Spec{
		Owner: p.operator.Owner, Dir: p.operator.AgentDir, Env: p.operator.Env,
		Argv: []string{"/bin/sh", "-c", untilInputEnds, "sh", p.program, "auth-broker", "serve", "--bind=127.0.0.1:0"},
	})
	if err != nil {
		return Address{}, err
	}
	giveUp := context.AfterFunc(ctx, func() { child.Stop(0) })
	var address string
	for lines := bufio.NewScanner(child); address == "" && lines.Scan(); {
		address = listening.FindString(lines.Text())
	}
	if !giveUp() || address == "" {
		child.Stop(0)
		return Address{}, fmt.Errorf("the auth broker ended with code %d", child.Wait().Code)
	}
	p.broker, p.upstream = child, Address{address, p.storedToken()}
	p.running.Go(func() {
		_, _ = io.Copy(io.Discard, child)
		child.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.broker = nil
	})
	return p.upstream, nil
}

func (p *Proxy) storedToken() core.Secret {
	token, _ := os.ReadFile(filepath.Join(p.operator.Root, "auth-broker.token"))
	return core.NewSecret(strings.TrimSpace(string(token)))
}

// Close ends the proxy and our broker, and waits for them.
func (p *Proxy) Close() {
	p.mu.Lock()
	server, broker := p.server, p.broker
	p.ours = false
	p.mu.Unlock()
	if server != nil {
		server.Close()
	}
	if broker != nil {
		broker.Stop(5 * time.Second)
	}
	p.running.Wait()
}
