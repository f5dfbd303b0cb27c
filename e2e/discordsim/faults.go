package discordsim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// FaultKind is what goes wrong.
type FaultKind int

// The kinds of fault.
const (
	RateLimit       FaultKind = iota + 1 // HTTP 429, with no effect
	GlobalRateLimit                      // the same, for all routes
	ServerError                          // HTTP 500, with no effect
	BadGateway                           // HTTP 502 with a page of HTML, and no effect
	LostReply                            // the call works, and then its connection is cut
	Refusal                              // HTTP 400 with Fault.Code, and no effect
	held
)

// Fault makes the next calls of one kind go wrong.
type Fault struct {
	// Call is "" for any.
	Call Call
	Kind FaultKind
	// Containing picks only the calls with this in their JSON, or in the text that it shows.
	Containing string
	// Times is how many calls it hits: 0 means one, and a negative number all.
	Times int
	// RetryAfter is the wait of a rate limit. It is 50 ms when zero.
	RetryAfter time.Duration
	// Code is Discord's error code for a Refusal.
	Code int

	released chan struct{}
}

// Request is a call that the bot made.
type Request struct {
	Call         Call
	Method, Path string
	// Body is its JSON.
	Body string
}

// Fail switches a fault on, and returns a function that ends it early.
func (s *Sim) Fail(fault Fault) (end func()) {
	defer s.lock()()
	fault.Times = cmp.Or(fault.Times, 1)
	fault.RetryAfter = cmp.Or(fault.RetryAfter, 50*time.Millisecond)
	s.faults = append(s.faults, &fault)
	return func() {
		defer s.lock()()
		fault.Times = 0
	}
}

// Hold makes calls of one kind wait until release is called, once.
func (s *Sim) Hold(call Call) (release func()) {
	released := make(chan struct{})
	end := s.Fail(Fault{Call: call, Kind: held, Times: -1, released: released})
	return func() {
		end()
		close(released)
	}
}

// Outage takes Discord down, or brings it back. While it is down there are no sockets, and
// every call gets HTTP 503. What people do meanwhile is replayed if the session resumes.
func (s *Sim) Outage(down bool) {
	defer s.lock()()
	if s.outage = down; down {
		s.closeSockets(0)
	}
}

// RevokeToken resets the bot's token.
func (s *Sim) RevokeToken() {
	defer s.lock()()
	s.revoked = true
	s.closeSockets(4004)
}

// LateAcks makes new interactions older than their three seconds when the bot gets them.
func (s *Sim) LateAcks(late bool) {
	defer s.lock()()
	s.late = late
}

// MissedAcks counts the first responses that came too late.
func (s *Sim) MissedAcks() int {
	defer s.lock()()
	return s.missedAcks
}

// RateLimits switches Discord's rate limits on or off.
func (s *Sim) RateLimits(on bool) {
	defer s.lock()()
	s.options.RateLimits = on
}

// RateLimited counts the calls that the rate limits refused. Faults are not among them.
func (s *Sim) RateLimited() int {
	defer s.lock()()
	return s.rateLimited
}

// Calls counts the calls of one kind, failed ones included, or all of them for "".
func (s *Sim) Calls(call Call) int {
	defer s.lock()()
	return s.calls[call]
}

// AwaitCalls waits until there have been n calls of one kind in all.
func (s *Sim) AwaitCalls(t testing.TB, call Call, n int) {
	t.Helper()
	s.await(t, fmt.Sprintf("%d calls of %s", n, call), func() bool { return s.calls[call] >= n })
}

// Requests lists all calls so far.
func (s *Sim) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.requests)
}

// admit records a call, and returns the fault that hits it, if any.
func (s *Sim) admit(call Call, r *request) Fault {
	defer s.lock()()
	s.calls[""]++
	s.calls[call]++
	s.requests = append(s.requests, Request{call, r.Method, r.URL.Path, string(r.body)})
	for _, f := range s.faults {
		if f.Times != 0 && (f.Call == "" || f.Call == call) && (strings.Contains(string(r.body), f.Containing) || strings.Contains(r.shownText(), f.Containing)) {
			f.Times--
			return *f
		}
	}
	return Fault{}
}

// refusal is nil for a fault that lets the call through.
func (f Fault) refusal() *refusal {
	switch f.Kind {
	case RateLimit, GlobalRateLimit:
		return &refusal{status: http.StatusTooManyRequests, message: "You are being rate limited.", wait: f.RetryAfter, global: f.Kind == GlobalRateLimit}
	case ServerError:
		return refuse(http.StatusInternalServerError, 0, "500: Internal Server Error")
	case BadGateway:
		return refuse(http.StatusBadGateway, 0, "")
	case Refusal:
		return refuse(http.StatusBadRequest, f.Code, "Refused")
	default:
		return nil
	}
}

// window is an allowance that starts with its first call.
type window struct {
	used int
	ends time.Time
}

// spend takes one call from an allowance, and describes what is left in the header unless that is nil.
func (s *Sim) spend(key string, limit int, per time.Duration, header http.Header) *refusal {
	if !s.options.RateLimits {
		return nil
	}
	w := s.windows[key]
	if w == nil || !s.now().Before(w.ends) {
		w = &window{ends: s.now().Add(per)}
		s.windows[key] = w
	}
	w.used++
	wait := w.ends.Sub(s.now()).Truncate(time.Millisecond) + time.Millisecond
	if header != nil {
		header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
		header.Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-w.used, 0)))
		header.Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", wait.Seconds()))
		header.Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", float64(time.Now().Add(wait).UnixMilli())/1000))
		header.Set("X-RateLimit-Bucket", strings.Fields(key)[0])
	}
	if w.used <= limit {
		return nil
	}
	s.rateLimited++
	return &refusal{status: http.StatusTooManyRequests, message: "You are being rate limited.", wait: wait, global: key == "global"}
}
