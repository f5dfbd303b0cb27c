// Package config turns the YAML file into checked values. It reports every mistake at
// once, each with its line, and never repeats a value, because any value may be a token.
package config

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/agent"
	"ompbot/core/budget"
)

// Config is the bot's settings, with the defaults filled in and every path absolute.
type Config struct {
	// File is where it was read from, or "" for the defaults.
	File    string
	DataDir string
	// Slack and Discord are nil when they are off.
	Slack   *Slack
	Discord *Discord
	HTTP    HTTP
	Access  access.Lists
	// Workspaces are sorted by name.
	Workspaces []core.Workspace
	OMP        OMP
	OpenCode   Program
	// ACP holds the agents that the file names, by their lower-case engine names.
	ACP map[string]Program
	// SandboxOff lets workers run unconfined.
	SandboxOff bool
	Approvals  Approvals
	Limits     Limits
	// Timezone is for the schedules that name none.
	Timezone *time.Location
	Digests  []Digest
	// Agents and DisabledAgents have lower-case names.
	Agents         map[string]agent.Edit
	DisabledAgents []string
	Clients        map[string]Client
	Budgets        budget.Caps
	// GitHub and Fleet are nil when they are off.
	GitHub *GitHub
	Fleet  *Fleet
}

// GitHub is how to reach GitHub.
type GitHub struct {
	Token core.Secret
	// APIURL ends with a slash.
	APIURL string
}

// Fleet is how to reach the NATS server that joins the bot and its runners.
type Fleet struct {
	// URL may hold a password.
	URL core.Secret
	// Credentials, CA, Cert and Key are files, and may be empty.
	Credentials, CA, Cert, Key string
	// Name is a runner's own. It may be empty.
	Name string
}

// Program is how to run an engine. What is empty is left to the engine's adapter.
type Program struct {
	// Command is an absolute path, or a name to look up on PATH.
	Command string
	Args    []string
	// Env names the extra variables that workers may see.
	Env []string
}

// ACPProfiles are the ACP agents that need no entry in the file.
var ACPProfiles = []string{"claude", "codex"}

// Engines lists the names that a workspace or a start can choose.
func (c Config) Engines() []string {
	names := slices.Concat([]string{core.DefaultEngine, "opencode"}, ACPProfiles, slices.Collect(maps.Keys(c.ACP)))
	slices.Sort(names)
	return slices.Compact(names)
}

// WorkerVariables names the variables that the file lets any engine's workers see.
func (c Config) WorkerVariables() []string {
	names := slices.Concat(c.OMP.Env, c.OpenCode.Env)
	for _, agent := range c.ACP {
		names = append(names, agent.Env...)
	}
	return names
}

// Slack is how to reach Slack.
type Slack struct {
	BotToken, AppToken core.Secret
	// APIURL ends with a slash.
	APIURL string
}

// Discord is how to reach Discord.
type Discord struct {
	Token core.Secret
	// APIURL is a scheme and a host.
	APIURL string
}

// HTTP is the bot's own listener.
type HTTP struct {
	Listen string
	// Web says whether the web chat is on, by request or for lack of a chat platform.
	Web bool
}

// OMP is how to run omp.
type OMP struct {
	// Command is an absolute path, or a name to look up on PATH.
	Command string
	// Env names the extra variables that workers may see.
	Env []string
	// SessionDir is an absolute path, OwnHistory, or "" for a directory under DataDir.
	SessionDir string
}

// OwnHistory is the SessionDir that leaves sessions in omp's own history.
const OwnHistory = "omp"

// Approvals says what happens to requests for approval.
type Approvals struct {
	Timeout, ParkAfter time.Duration
	// Required is how many different people must approve a call.
	Required         int
	ExcludeRequester bool
	// Allow and Deny are the rules for all workspaces. Each workspace's lists include them.
	Allow, Deny []string
	// Decline refuses every request without asking anybody.
	Decline bool
}

// Limits bounds the workers, and what they leave behind.
type Limits struct {
	Workers   int
	IdleClose time.Duration
	Spares    int
	// Drain is how long running turns get to finish when the bot stops.
	Drain time.Duration
	// KeepSessions is how long a session stays after its end. Zero is for ever.
	KeepSessions time.Duration
	// CacheGB bounds each workspace's build caches.
	CacheGB int
}

// Digest is a digest that the file schedules.
type Digest struct {
	Conversation core.Conversation
	When         string
	// Zone is never nil.
	Zone *time.Location
}

// Client is a program that may call the bot, and the one conversation that it acts in.
type Client struct {
	Token        core.Secret
	Conversation core.Conversation
}

// Default is the config without a file: the web chat, and one workspace on cwd, which is absolute.
func Default(cwd string, getenv func(string) (string, bool)) Config {
	config := defaults(getenv)
	config.HTTP.Web = true
	config.Workspaces = []core.Workspace{workspaceOn(cwd)}
	return config
}

// Secrets lists every token in the config, for masking.
func (c Config) Secrets() []core.Secret {
	var secrets []core.Secret
	if c.Slack != nil {
		secrets = append(secrets, c.Slack.BotToken, c.Slack.AppToken)
	}
	if c.Discord != nil {
		secrets = append(secrets, c.Discord.Token)
	}
	if c.GitHub != nil {
		secrets = append(secrets, c.GitHub.Token)
	}
	if c.Fleet != nil {
		if address, err := url.Parse(c.Fleet.URL.Reveal()); err == nil && address.User != nil {
			password, _ := address.User.Password()
			secrets = append(secrets, core.NewSecret(cmp.Or(password, address.User.Username())))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Clients)) {
		secrets = append(secrets, c.Clients[name].Token)
	}
	return secrets
}

func defaults(getenv func(string) (string, bool)) Config {
	return Config{
		DataDir:   filepath.Join(stateDir(getenv), "ompbot"),
		HTTP:      HTTP{Listen: "127.0.0.1:8787"},
		OMP:       OMP{Command: "omp"},
		Approvals: Approvals{Timeout: 72 * time.Hour, ParkAfter: 30 * time.Minute, Required: 1},
		Limits:    Limits{Workers: 8, IdleClose: 30 * time.Minute, Spares: 1, Drain: 20 * time.Second, CacheGB: 20},
		Timezone:  time.UTC,
		Agents:    map[string]agent.Edit{},
		ACP:       map[string]Program{},
		Clients:   map[string]Client{},
	}
}

func stateDir(getenv func(string) (string, bool)) string {
	if dir, _ := getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir
	}
	if home, _ := getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, ".local", "state")
	}
	return "/var/lib" // a service with no home
}

var notInName = regexp.MustCompile(`[^\pL\pN._-]+`)

// workspaceOn makes a workspace that is named after its directory, in a form that can be typed.
func workspaceOn(dir string) core.Workspace {
	name := strings.Trim(notInName.ReplaceAllString(filepath.Base(dir), "-"), "._-")
	return core.Workspace{Name: cmp.Or(name, "default"), Path: dir, Engine: core.DefaultEngine, Mode: core.AskAlways}
}
