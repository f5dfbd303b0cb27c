package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	apiPath       = "/api/v10"
	callTimeout   = 20 * time.Second
	uploadTimeout = 2 * time.Minute
	// everyRoute is the key of a global rate limit.
	everyRoute = "*"
)

// rest makes single attempts at Discord's REST API. It is also discordgo's transport, and
// turns each failure into an error there, before the library can sleep on it or retry it.
type rest struct {
	base    string
	session *discordgo.Session
	network *http.Transport
	// holds say until when a route's allowance is spent.
	holds *cache[time.Time]
	// revoked closes when Discord rejects the token. Calls stop then, as repeats get the host banned.
	revoked chan struct{}
	revoke  func()
}

func newREST(base string, token core.Secret) *rest {
	r := &rest{
		base:    strings.TrimRight(base, "/") + apiPath,
		network: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 90 * time.Second},
		holds:   newCache[time.Time](2048),
		revoked: make(chan struct{}),
	}
	r.revoke = sync.OnceFunc(func() { close(r.revoked) })
	r.session = &discordgo.Session{
		Token:     "Bot " + bareToken(token),
		Client:    &http.Client{Transport: r},
		UserAgent: "DiscordBot (https://github.com/bwmarrin/discordgo, v" + discordgo.VERSION + ") ompbot",
	}
	return r
}

func bareToken(token core.Secret) string {
	return strings.TrimPrefix(strings.TrimSpace(token.Reveal()), "Bot ")
}

func (r *rest) get(ctx context.Context, path string, reply any) error {
	return r.call(ctx, http.MethodGet, path, nil, reply)
}

// call sends a JSON body, which may be nil, and decodes the reply unless that is nil.
func (r *rest) call(ctx context.Context, method, path string, body, reply any) error {
	contentType, data, err := encode(body)
	if err != nil {
		return fmt.Errorf("encode a call to Discord: %w", err)
	}
	timeout := callTimeout
	if contentType != "application/json" {
		timeout = uploadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A bucket of its own keeps the call clear of the library's locks, and leaves nothing behind.
	bucket := discordgo.NewRatelimiter().LockBucket("")
	data, err = r.session.RequestWithLockedBucket(method, r.base+path, contentType, data, bucket, 0, discordgo.WithContext(ctx))
	if err == nil && reply != nil {
		err = json.Unmarshal(data, reply)
	}
	return classify(err)
}

func encode(body any) (contentType string, data []byte, err error) {
	if upload, ok := body.(interface{ file() *core.File }); ok && upload.file() != nil {
		file := upload.file()
		return discordgo.MultipartBodyWithJSON(body, []*discordgo.File{{
			Name: fileName(file), ContentType: core.Line(file.MediaType, 100), Reader: bytes.NewReader(file.Data),
		}})
	}
	if body != nil {
		data, err = json.Marshal(body)
	}
	return "application/json", data, err
}

// classify drops the URL, which can hold an interaction's token, and marks what may pass.
func classify(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, classified := errors.AsType[*chat.RetryError](err); classified || core.CodeOf(err) != core.Internal {
		return err
	}
	network, ok := errors.AsType[*net.OpError](err)
	return &chat.RetryError{Refused: ok && network.Op == "dial", Err: fmt.Errorf("reach Discord: %w", err)}
}

// RoundTrip implements http.RoundTripper.
func (r *rest) RoundTrip(request *http.Request) (*http.Response, error) {
	_, path, _ := strings.Cut(request.URL.Path, apiPath)
	route, exact := routeOf(request.Method, path), request.Method+path
	// An interaction's own token stands in for the bot's, and is outside the global limit.
	asBot := !strings.HasPrefix(path, "/interactions/") && !strings.HasPrefix(path, "/webhooks/")
	wait := max(r.held(route), r.held(exact))
	if asBot {
		select {
		case <-r.revoked:
			return nil, errToken
		default:
			wait = max(wait, r.held(everyRoute))
		}
	}
	if wait > 0 {
		return nil, &chat.RetryError{After: wait, Refused: true, Err: errLimited}
	}
	response, err := r.network.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.Header.Get("X-RateLimit-Remaining") == "0" {
		r.holds.put(route, time.Now().Add(headerSeconds(response, "X-RateLimit-Reset-After")))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	failure := &failure{status: response.StatusCode}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(failure) // a proxy's page has only its status
	wait = cmp.Or(time.Duration(failure.RetryAfter*float64(time.Second)), headerSeconds(response, "Retry-After"))
	switch {
	case failure.status == http.StatusTooManyRequests:
		if failure.Global {
			route = everyRoute
		} else if failure.Code == codeOldEdits {
			route = exact // newer messages in the channel can still be edited
		}
		r.holds.put(route, time.Now().Add(wait))
		return nil, &chat.RetryError{After: wait, Refused: true, Err: errLimited}
	case failure.status >= http.StatusInternalServerError || failure.status == http.StatusRequestTimeout:
		return nil, &chat.RetryError{After: wait, Err: fmt.Errorf("Discord answered HTTP %d", failure.status)}
	case failure.status == http.StatusUnauthorized && asBot:
		r.revoke()
		return nil, errToken
	}
	return nil, failure
}

func (r *rest) held(key string) time.Duration {
	until, _ := r.holds.get(key)
	return time.Until(until)
}

// routeOf names an allowance: it depends on the channel, server or webhook, and on no later id.
func routeOf(method, path string) string {
	parts := strings.Split(path, "/")
	for i := 3; i < len(parts); i++ {
		if isID(parts[i]) {
			parts[i] = ":id"
		}
	}
	return method + strings.Join(parts, "/")
}

func headerSeconds(response *http.Response, name string) time.Duration {
	seconds, _ := strconv.ParseFloat(response.Header.Get(name), 64)
	return time.Duration(seconds * float64(time.Second))
}

// download opens an attachment. Its address is signed, so it is sent no token.
func (r *rest) download(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, classify(err)
	}
	response, err := (&http.Client{Transport: r.network, Timeout: uploadTimeout}).Do(request)
	if err != nil {
		return nil, classify(err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, core.Errorf(core.Unavailable, "Discord would not hand over that file (HTTP %d). Attach it again.", response.StatusCode)
	}
	return response.Body, nil
}
