// Package slack connects the bot to a Slack workspace: requests arrive over Socket Mode,
// and messages leave through the Web API as Block Kit.
package slack

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Platform opens the name of every Slack conversation.
const Platform core.Platform = "slack"

const (
	callTimeout     = 20 * time.Second
	transferTimeout = 5 * time.Minute
	maxFileBytes    = 20 << 20
)

// Options are what an Adapter needs. Only the tokens are required.
type Options struct {
	BotToken, AppToken core.Secret
	// APIURL is where the Web API's methods are.
	APIURL string
	// Groups are all the ids in the access lists. The members of those that name a
	// Slack user group are looked up.
	Groups []core.UserID
	// Channels are all the channel ids in the config. Check tries those that are Slack's.
	Channels []string
	Log      *slog.Logger
	// Silence is how long a socket must go without a ping to be given up, which happens
	// within twice that. The default is 30 seconds.
	Silence time.Duration
}

// Adapter is one Slack app in one workspace. Sending does not need Run.
type Adapter struct {
	options Options
	log     *slog.Logger
	http    *http.Client
	api     *slack.Client
	// transfers is api with the patience for a file.
	transfers *slack.Client
	people    *directory
	// uploads holds, by post key, the files whose sharing was asked for but not confirmed.
	uploads *cache[string, string]
	// clicks holds the reply address of each message that was clicked and not edited since.
	clicks *cache[messageKey, core.Secret]

	self atomic.Pointer[identity]
	// down is why there is no live socket, or nil.
	down atomic.Pointer[error]
	// rejected is set while Slack refuses the bot token. The socket has a token of its own, and stays up.
	rejected atomic.Bool
}

var _ chat.Chat = (*Adapter)(nil)

// New makes an adapter. It does no I/O.
func New(options Options) *Adapter {
	options.APIURL = strings.TrimSuffix(cmp.Or(options.APIURL, slack.APIURL), "/") + "/"
	options.Silence = cmp.Or(options.Silence, 30*time.Second)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 8
	a := &Adapter{
		options: options,
		log:     cmp.Or(options.Log, slog.Default()).With("platform", Platform),
		http:    &http.Client{Transport: transport, Timeout: callTimeout},
		uploads: newCache[string, string](256, time.Hour),
		clicks:  newCache[messageKey, core.Secret](256, time.Minute),
	}
	a.api = a.client(a.http)
	a.transfers = a.client(&http.Client{Transport: transport, Timeout: transferTimeout})
	a.people = newDirectory(a.api, options.Groups, a.log)
	a.setDown(errConnecting)
	return a
}

type doer interface {
	Do(*http.Request) (*http.Response, error)
}

func (a *Adapter) client(http doer) *slack.Client {
	return slack.New(a.options.BotToken.Reveal(), slack.OptionAppLevelToken(a.options.AppToken.Reveal()),
		slack.OptionAPIURL(a.options.APIURL), slack.OptionHTTPClient(http))
}

// Limits keep under Slack's one post a second in a channel, and its 50 edits a minute
// for the whole workspace: a minute holds at most 48 of these.
func (a *Adapter) Limits() chat.Limits {
	return chat.Limits{
		PostGap: 1100 * time.Millisecond, PostBurst: 3,
		EditGap: 1350 * time.Millisecond, EditBurst: 3, SharedEdits: true, FreeEdit: a.editIsFree,
		FileBytes: maxFileBytes,
	}
}

// Person looks somebody up. Groups are the same in every conversation.
func (a *Adapter) Person(ctx context.Context, _ core.Conversation, id core.UserID) (core.Person, error) {
	self, err := a.identify(ctx)
	if err != nil {
		return core.Person{}, err
	}
	person, err := a.people.find(ctx, self, author{id: id})
	if err != nil {
		return core.Person{}, err
	}
	return person, nil
}

// Permalink is the address of a thread's root.
func (a *Adapter) Permalink(ctx context.Context, thread core.Place) (string, error) {
	self, err := a.identify(ctx)
	if err != nil {
		return "", err
	}
	return renderer{site: self.site}.link(thread), nil
}

// identity is who the bot token belongs to.
type identity struct {
	user, name, bot  string
	team, enterprise string
	// site is the workspace's address, ending in a slash.
	site   string
	scopes []string
}

func (a *Adapter) identify(ctx context.Context) (*identity, error) {
	if self := a.self.Load(); self != nil {
		return self, nil
	}
	reply, err := a.api.AuthTestContext(ctx)
	if err == nil && reply.UserID == "" {
		err = errEmptyReply
	}
	if err != nil {
		return nil, a.explain(err)
	}
	self := &identity{
		user: reply.UserID, name: reply.User, bot: reply.BotID, team: reply.TeamID, enterprise: reply.EnterpriseID,
		site:   defaultSite,
		scopes: strings.FieldsFunc(reply.Header.Get("X-OAuth-Scopes"), func(r rune) bool { return r == ',' || r == ' ' }),
	}
	if strings.HasPrefix(reply.URL, "https://") && len(reply.URL) < len(longestSite) {
		self.site = strings.TrimSuffix(reply.URL, "/") + "/"
	}
	a.self.Store(self)
	return self, nil
}

// listed reports whether the access lists name this very id.
func (a *Adapter) listed(id core.UserID) bool { return slices.Contains(a.options.Groups, id) }
