package slacksim

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The calls that are not methods of the Web API, for Fault.Method and Calls.
const (
	ResponseURL = "response_url"
	UploadURL   = "upload_url"
	DownloadURL = "download_url"
)

// FaultKind is what goes wrong.
type FaultKind int

// The kinds of fault.
const (
	RateLimit   FaultKind = iota + 1 // HTTP 429, with no effect
	ServerError                      // HTTP 500, with no effect
	LostReply                        // the call works, and then its connection is cut
	EmptyReply                       // HTTP 200 with "{}", and no effect
	Refusal                          // {"ok":false} with Fault.Code, and no effect
	held
	down
)

// Fault makes the next calls of a method go wrong.
type Fault struct {
	Method string
	Kind   FaultKind
	// Containing picks only the calls with this in an argument. Blocks are searched as JSON.
	Containing string
	// Times is how many calls it hits: 0 means one, and a negative number all.
	Times int
	// RetryAfter is the wait of a RateLimit, in whole seconds. It is at least one.
	RetryAfter time.Duration
	// Code is the error of a Refusal, such as "file_uploads_disabled".
	Code string

	released chan struct{}
}

// Fail switches a fault on, and returns a function that ends it early.
func (s *Sim) Fail(fault Fault) (end func()) {
	defer s.lock()()
	fault.Times = cmp.Or(fault.Times, 1)
	s.faults = append(s.faults, &fault)
	return func() {
		defer s.lock()()
		fault.Times = 0
	}
}

// Hold makes the calls of a method wait until release is called, once.
func (s *Sim) Hold(method string) (release func()) {
	released := make(chan struct{})
	end := s.Fail(Fault{Method: method, Kind: held, Times: -1, released: released})
	return func() {
		end()
		close(released)
	}
}

// Outage takes Slack down, or brings it back. While it is down there are no sockets, and
// every call gets HTTP 503.
func (s *Sim) Outage(down bool) {
	defer s.lock()()
	if s.outage = down; down {
		s.dropSocketsLocked()
	}
}

// RateLimits switches Slack's rate limits on or off.
func (s *Sim) RateLimits(on bool) {
	defer s.lock()()
	s.options.RateLimits = on
}

// Calls counts the calls of a method, failed ones included, or of all methods for "".
func (s *Sim) Calls(method string) int {
	defer s.lock()()
	return s.calls[method]
}

// AwaitCalls waits until a method has been called n times in all.
func (s *Sim) AwaitCalls(t testing.TB, method string, n int) {
	t.Helper()
	s.await(t, strconv.Itoa(n)+" calls of "+method, func() bool { return s.calls[method] >= n })
}

// RateLimited counts the calls that the rate limits refused. Faults are not among them.
func (s *Sim) RateLimited() int {
	defer s.lock()()
	return s.rateLimited
}

// call counts a call and applies faults and rate limits. If they let it through, it runs
// do under the mutex and sends what that returns.
func (s *Sim) call(w http.ResponseWriter, r *http.Request, method, payload string, do func() (status int, body []byte)) {
	fault := s.admit(method, payload, r.Form.Get("channel"))
	switch fault.Kind {
	case RateLimit:
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(fault.RetryAfter.Seconds())))))
		http.Error(w, `{"ok":false,"error":"ratelimited"}`, http.StatusTooManyRequests)
		return
	case ServerError:
		http.Error(w, "<html>Server error</html>", http.StatusInternalServerError)
		return
	case down:
		http.Error(w, "<html>Unavailable</html>", http.StatusServiceUnavailable)
		return
	case EmptyReply:
		do = func() (int, []byte) { return http.StatusOK, []byte("{}") }
	case Refusal:
		do = func() (int, []byte) { return http.StatusOK, encode(failure(fault.Code)) }
	case held:
		select {
		case <-fault.released:
		case <-r.Context().Done():
			return
		case <-s.closed:
			return
		}
	default:
	}
	unlock := s.lock()
	status, body := do()
	unlock()
	if fault.Kind == LostReply {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (s *Sim) admit(method, payload, channel string) Fault {
	defer s.lock()()
	s.calls[""]++
	s.calls[method]++
	if s.outage {
		return Fault{Kind: down}
	}
	for _, fault := range s.faults {
		if fault.Times != 0 && fault.Method == method && strings.Contains(payload, fault.Containing) {
			fault.Times--
			return *fault
		}
	}
	if wait := s.overLimit(method, channel); wait > 0 {
		s.rateLimited++
		return Fault{Kind: RateLimit, RetryAfter: wait}
	}
	return Fault{}
}

// postBurst is a guess: Slack allows "short bursts" over one post a second in a channel.
const postBurst = 4

// overLimit returns how long the caller must wait, or zero after counting the call. The
// window slides, which is harsher than Slack's fixed minutes.
func (s *Sim) overLimit(method, channel string) time.Duration {
	limit := methods[method].perMinute
	if !s.options.RateLimits || limit == 0 {
		return 0
	}
	recent := slices.DeleteFunc(s.recent[method], func(at time.Time) bool { return time.Since(at) >= time.Minute })
	s.recent[method] = recent
	if len(recent) >= limit {
		return max(time.Second, time.Until(recent[0].Add(time.Minute)))
	}
	if method == "chat.postMessage" && !s.channel(channel).posts.Allow() {
		return time.Second
	}
	s.recent[method] = append(recent, time.Now())
	return 0
}

// object is JSON on its way out.
type object = map[string]any

func failure(code string) object { return object{"ok": false, "error": code} }

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
