package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/agent"
	"ompbot/core/budget"
)

const secret = "hunter2hunter2hunter2"

func getenv(name string) (string, bool) {
	value, ok := map[string]string{
		"HOME": "/home/u", "EMPTY": "", "TOKEN": secret, "COPY": secret, "TRICKY": "a: [${HOME}] #b",
		"SLACK_BOT_TOKEN": "xoxb-" + secret, "SLACK_APP_TOKEN": "xapp-" + secret + "\n", "DISCORD_TOKEN": "d" + secret, "LEAD_TOKEN": "l" + secret,
		"GITHUB_TOKEN": "g" + secret, "NATS_PASSWORD": "n" + secret,
	}[name]
	return value, ok
}

func mustParse(t *testing.T, text string) Config {
	t.Helper()
	config, mistakes := parse([]byte(text), "/etc/bot/config.yaml", getenv)
	if len(mistakes) > 0 {
		t.Fatalf("%+v in\n%s", mistakes, text)
	}
	return config
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Transformer("reveal", core.Secret.Reveal), cmp.Transformer("zone", (*time.Location).String)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const everything = `data_dir: ~/state
slack: {bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}", api_url: "http://127.0.0.1:1/api"}
discord:
  token: ${DISCORD_TOKEN}
http: {listen: ":0", web: true}
access:
  admins: [U01]
  approvers: ["18446744073709551617"]
  users: [U03, S04]
workspaces:
  web:
    path: ../web
  app:
    path: /srv/app
    channels: [C01]
    model: sim/vendor/tiny:free
    approval_mode: always-ask
    isolate: false
    approvals: {allow: [make lint]}
    web: true
    setup: echo $PWD $${HOME} ${TRICKY}
    copy: [./.env, "*/node_modules/"]
    engine: Gemini
    sandbox: {read: [/opt/sdk], write: ~/.cache/go-build}
    check: make test
    remote: https://github.com/team/app
opencode: {command: ./opencode, env: [CODE_KEY]}
acp:
  Gemini: {command: gemini, args: [--acp, 2], env: [GEMINI_KEY]}
  claude:
sandbox: {mode: "off"}
budgets:
  session: 0.50
  daily: 50
  monthly: 500
  person: {daily: 5, monthly: 60}
  conversation: {daily: 25, monthly: 250}
github: {token: "${GITHUB_TOKEN}", api_url: "https://git.internal/api/v3"}
fleet: {url: "tls://bot:${NATS_PASSWORD}@nats.internal:4222", name: east, credentials: n.creds, ca: ca.pem, cert: me.pem, key: me.key}
omp: {command: bin/omp, env: [MY_KEY], session_dir: omp}
approvals: {timeout: 36h, decline: true, park_after: 1h, required: 2, exclude_requester: true, allow: [go test], deny: [git push]}
limits: {workers: 10, idle_close: 90s, spares: 0, drain: 5s, keep_sessions: 90d, cache_gb: 5}
digests:
  - {conversation: "slack:C01", when: "weekdays 9:00"}
  - {conversation: "discord:2", when: "0 9 * * *", tz: UTC}
timezone: Europe/Berlin
agents:
  Oracle: {purpose: Thinks., prompt: Think., read_only: false, web: true, models: [], thinking: "off"}
  auditor: {prompt: Audit., models: [gpt-5.6-sol, sim/vendor/tiny:free]}
disabled_agents: [Momus]
clients:
  lead: {token: "${TOKEN}", conversation: "web:local"}
`

func TestEveryKey(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	got := mustParse(t, everything)
	same(t, got, Config{
		File: "/etc/bot/config.yaml", DataDir: "/home/u/state",
		Slack:   &Slack{core.NewSecret("xoxb-" + secret), core.NewSecret("xapp-" + secret), "http://127.0.0.1:1/api/"},
		Discord: &Discord{core.NewSecret("d" + secret), "https://discord.com"},
		HTTP:    HTTP{":0", true},
		Access:  access.Lists{Admins: []core.UserID{"U01"}, Approvers: []core.UserID{"18446744073709551617"}, Users: []core.UserID{"U03", "S04"}},
		Workspaces: []core.Workspace{{
			Name: "app", Path: "/srv/app", Channels: []string{"C01"}, Model: "sim/vendor/tiny:free", Mode: core.AskAlways, Isolate: new(false),
			Web: true, Setup: "echo $PWD ${HOME} a: [${HOME}] #b", Copy: []string{".env", "*/node_modules"},
			Allow: []string{"go test", "make lint"}, Deny: []string{"git push"},
			Engine: "gemini", Paths: core.Paths{Read: []string{"/opt/sdk"}, Write: []string{"/home/u/.cache/go-build"}}, Check: "make test", Remote: "https://github.com/team/app",
		}, {Name: "web", Path: "/etc/web", Engine: "omp", Mode: core.AskAlways, Allow: []string{"go test"}, Deny: []string{"git push"}}},
		OMP:        OMP{"/etc/bot/bin/omp", []string{"MY_KEY"}, OwnHistory},
		OpenCode:   Program{Command: "/etc/bot/opencode", Env: []string{"CODE_KEY"}},
		ACP:        map[string]Program{"gemini": {"gemini", []string{"--acp", "2"}, []string{"GEMINI_KEY"}}, "claude": {}},
		SandboxOff: true,
		Budgets: budget.Caps{
			Session: 0.5, Bot: budget.Periods{Daily: 50, Monthly: 500}, Person: budget.Periods{Daily: 5, Monthly: 60}, Conversation: budget.Periods{Daily: 25, Monthly: 250},
		},
		GitHub: &GitHub{core.NewSecret("g" + secret), "https://git.internal/api/v3/"},
		Fleet: &Fleet{
			URL: core.NewSecret("tls://bot:n" + secret + "@nats.internal:4222"), Name: "east",
			Credentials: "/etc/bot/n.creds", CA: "/etc/bot/ca.pem", Cert: "/etc/bot/me.pem", Key: "/etc/bot/me.key",
		},
		Approvals: Approvals{36 * time.Hour, time.Hour, 2, true, []string{"go test"}, []string{"git push"}, true},
		Limits:    Limits{10, 90 * time.Second, 0, 5 * time.Second, 90 * 24 * time.Hour, 5},
		Timezone:  berlin,
		Digests:   []Digest{{"slack:C01", "weekdays 9:00", berlin}, {"discord:2", "0 9 * * *", time.UTC}},
		Agents: map[string]agent.Edit{
			"oracle":  {Purpose: "Thinks.", Prompt: "Think.", ReadOnly: new(false), Web: new(true), Models: []string{}, Thinking: "off"},
			"auditor": {Prompt: "Audit.", Models: []string{"gpt-5.6-sol", "sim/vendor/tiny:free"}},
		},
		DisabledAgents: []string{"momus"},
		Clients:        map[string]Client{"lead": {core.NewSecret(secret), "web:local"}},
	})
	same(t, got.Secrets(), []core.Secret{got.Slack.BotToken, got.Slack.AppToken, got.Discord.Token, got.GitHub.Token, core.NewSecret("n" + secret), core.NewSecret(secret)})
	same(t, got.WorkerVariables(), []string{"MY_KEY", "CODE_KEY", "GEMINI_KEY"})
	if printed := fmt.Sprintf("%+v %#v %#v %+v", got, got, got.Slack, got.Fleet); strings.Contains(printed, secret) {
		t.Errorf("a token is printed: %s", printed)
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	want := mustParse(t, everything)
	for _, swap := range [][2]string{
		{"\n", "\r\n"}, {"\n", "  \n"}, {"data_dir", "\ufeffdata_dir"}, {" ", "\u00a0"}, {": ", ":\t"},
		{"true", "Yes"}, {"false", "OFF"}, {"always-ask", "Always_Ask"}, {`"off"`, "Off"}, {"UTC", "utc"}, {"slack:C01", "Slack:C01"},
		{`"18446744073709551617"`, "18446744073709551617"}, {"[U01]", "U01"}, {"[C01]", "C01"},
		{"0.50", "$.5"}, {"daily: 50", "daily: $50.00"}, {"36h", "1d12h"}, {"90s", "1M 30S"}, {"10", `"10"`}, {"10", "010"}, {`local"}` + "\n", `local"}` + "\n---\n"},
	} {
		t.Run(fmt.Sprintf("%q", swap), func(t *testing.T) {
			same(t, mustParse(t, strings.ReplaceAll(everything, swap[0], swap[1])), want)
		})
	}
}

func TestDefaults(t *testing.T) {
	want := Config{
		DataDir: "/home/u/.local/state/ompbot", HTTP: HTTP{"127.0.0.1:8787", true}, OMP: OMP{Command: "omp"},
		Workspaces: []core.Workspace{{Name: "bot", Path: "/etc/bot", Engine: "omp", Mode: core.AskAlways}},
		Approvals:  Approvals{Timeout: 72 * time.Hour, ParkAfter: 30 * time.Minute, Required: 1},
		Limits:     Limits{8, 30 * time.Minute, 1, 20 * time.Second, 0, 20}, Timezone: time.UTC,
		Agents: map[string]agent.Edit{}, ACP: map[string]Program{}, Clients: map[string]Client{},
	}
	same(t, Default("/etc/bot", getenv), want)
	want.File = "/etc/bot/config.yaml"
	for _, text := range []string{"", "# nothing\n", "---\n", "slack:\naccess:\n  users:\nworkspaces: {}"} {
		same(t, mustParse(t, text), want)
	}
	if got := mustParse(t, "discord: {token: abc}"); got.HTTP.Web || got.Workspaces != nil {
		t.Errorf("with a chat platform: %+v", got)
	}
	same(t, Default("/srv/My App (2)", getenv).Workspaces[0].Name, "My-App-2")
	same(t, Default("/", getenv).Workspaces[0].Name, "default")
	same(t, Default("/", func(string) (string, bool) { return "/state", true }).DataDir, "/state/ompbot")
}

func TestAFleetSharesOneFormat(t *testing.T) {
	const fleet = "fleet: {url: \"nats://nats.internal\"}\n"
	bot := mustParse(t, "workspaces:\n  app: {isolate: true}\n  docs:\ndiscord: {token: abc}\n"+fleet)
	same(t, []string{bot.Workspaces[0].Path, bot.Workspaces[1].Name}, []string{"", "docs"})
	same(t, mustParse(t, fleet+"workspaces: {app: {path: app}}").Workspaces[0].Path, "/etc/bot/app")
	same(t, mustParse(t, fleet).Workspaces, nil) // a runner does not offer the directory of its own file
}

func TestDataDirNeedsNoTokens(t *testing.T) {
	file := filepath.Join(t.TempDir(), "c.yaml")
	for text, want := range map[string]string{
		"data_dir: ~/d\nfleet:\n  url: ${UNSET}": "/home/u/d", "data_dir: ${UNSET}": "", "data-dir: /d": "", "data_dir: [": "",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := DataDir(file, getenv); got != want || (err == nil) == (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	const app = "workspaces:\n  app:\n    path: .\n    "
	for text, want := range map[string]string{
		"```yaml\nlimits: {}\n```":                      "1: code fence",
		"limtis: {}":                                    `1: Unknown key "limtis". Did you mean ` + "`limits`",
		"budgets: {daily: 0}":                           "1: above zero",
		"budgets:\n  daily: 1,000":                      "2: no commas",
		"budgets:\n  person: 5":                         "2: Expected keys",
		"sandbox: {mode: sometimes}":                    "1: `required`, `off`",
		"acp: {gemini: {args: --acp}}":                  "1: needs a `command`",
		"acp: {OMP: {command: omp}}":                    "1: a section of its own",
		"github: {api_url: \"https://h\"}":              "1: Add `token`",
		"fleet: {name: east}":                           "1: Add `url`",
		"fleet: {url: \"http://u:SECRET@h\"}":           "1: one address",
		"fleet: {url: \"nats://h\", cert: c}":           "1: go together",
		"fleet: {url: \"nats://h\", name: a.b}":         "1: runner's name",
		"agents: {oracle: {models: \"a, b\"}}":          "1: in a list",
		"agents: {auditor: {web: true}}":                "1: needs a `prompt`",
		"disabled_agents: [nobody]":                     "1: no such agent",
		app + "engine: opencod":                         "4: Did you mean `opencode`",
		app + "remote: git@github.com:a/b":              "4: web address",
		app + "remote: https://SECRET@h/a/b":            "4: no password",
		"slack:\n  Bot-Token: a\n  app_token: b":        "2: Did you mean `bot_token`",
		"discord: {token:SECRET}":                       "1: space after the colon of `token:`",
		"discord: {token: a,SECRET}":                    "1: Unknown key",
		"discord: SECRET":                               "1: Expected keys",
		"SECRET":                                        "1: Expected keys",
		"slack:\n  bot_token: SECRET":                   "1: Add `app_token`",
		"slack: {bot_token: xapp-SECRET, app_token: b}": "1: starts with `xoxb-`",
		"discord:\n  token: ${UNSET}":                   "2: UNSET is not set",
		"discord:\n  token: ${EMPTY}":                   "2: EMPTY is empty",
		"discord:\n  token: ${SECRET":                   "2: as `${NAME}`",
		"discord:\n  token: $TOKEN":                     "2: needs braces",
		"discord:\n  token: Bot SECRET":                 "2: without `Bot`",
		"discord:\n  token: SECRET\u200b":               "2: invisible",
		"discord:\n  token: “SECRET”":                   "2: curly quotes",
		"discord:\n  token: *SECRET":                    "2: in quotes",
		"discord:\n  token: !SECRET":                    "2: needs quotes",
		"discord:\n  token: \"SECRET\n\nhttp:\n":        "2: not valid YAML",
		"discord:\n\ttoken: SECRET":                     "2: with a tab",
		"\ndiscord: {token: ${TOKEN}}":                  "2: needs quotes",
		"\ndiscord: {token: “${TOKEN}”}":                "2: curly quotes",
		"limits:\n  workers: 1\n spares: 1":             "3: indentation",
		"\n# caf\xe9":                                   "2: UTF-8",
		"limits: {}\n---\nhttp: {}":                     "2: second YAML document",
		"limits: {}\nlimits: {}":                        "2: already on line 1",
		"agents:\n  momus: {}\n  Momus: {}":             "3: already on line 2",
		"agents:\n  metis: &a {}\n  momus: {<<: *a}":    "3: Merge keys",
		"agents:\n  my agent: {}":                       "2: A name is",
		"limits: {workers: 0}":                          "1: from 1 to",
		"limits: {workers: [1]}":                        "1: single value",
		"limits: {idle_close: 30}":                      "1: with its unit",
		"approvals: {timeout: 0d}":                      "1: above zero",
		"approvals: {decline: SECRET}":                  "1: `true` or `false`",
		"timezone: Local":                               "1: IANA",
		"timezone: Mars/SECRET":                         "1: IANA",
		"data_dir: ~other/x":                            "1: full path",
		"http: {listen: 8787}":                          "1: a host and a port",
		"http: {web: false}":                            "1: nobody could reach",
		"access:\n  users: U1, U2":                      "2: as a list",
		"access:\n  users: [1.23E+17]":                  "2: Write ids",
		"access:\n  users: [@someone]":                  "2: by id",
		"workspaces:\n  app:\n":                         "2: Add `path`",
		app + "channels: #general":                      "4: at least one channel",
		app + "channels: []":                            "4: at least one channel",
		app + "channels: slack:C01":                     "4: no `#` or platform",
		app + "approval_mode: yollo":                    "4: Did you mean `yolo`",
		app + "approval_mode:":                          "4: value is missing",
		app + "model: sonnet":                           "4: `provider/id`",
		"disabled_agents: " + strings.Repeat("a", 41):   "1: up to 40 letters",
		app + "copy: ../.env":                           "4: inside the workspace",
		app + "copy: a/**/b":                            "4: `**`",
		app + "copy: a[":                                "4: unclosed",
		"omp: {env: KEY=SECRET}":                        "1: only the names",
		"omp: {env: \"${TOKEN}\"}":                      "1: only the names",
		"omp: {command: npx omp}":                       "1: one program",

		"omp: {env: TOKEN}\ndiscord: {token: \"x${TOKEN}\"}":                      "1: TOKEN holds `discord.token`",
		"digests: {conversation: \"web:local\", when: SECRET}":                    "1: days and a time",
		"digests: {conversation: \"web:general\", when: hourly}":                  "1: web:local",
		"acp: {codex: {env: TOKEN}}\nfleet: {url: \"nats://u:${TOKEN}@h\"}":       "1: TOKEN holds `fleet.url`",
		"opencode: {env: TOKEN}\ngithub: {token: \"${TOKEN}\"}":                   "1: TOKEN holds `github.token`",
		"omp: {env: COPY}\ndiscord: {token: \"${TOKEN}\"}":                        "1: COPY holds `discord.token`",
		"discord: {token: a, api_url: \"https://u:SECRET@h\"}":                    "1: no password",
		"discord: {token: a, api_url: \"https://h/api/v9\"}":                      "1: only the scheme and the host",
		"digests: {conversation: C01, when: hourly}":                              "1: the platform",
		"digests: {conversation: \"slack:C01\", when: hourly}":                    "1: no `slack` section",
		"clients:\n  a: {token: short, conversation: \"web:local\"}":              "2: at least 16",
		"clients:\n  a: &a {token: SECRET, conversation: \"web:local\"}\n  b: *a": "2: same token as `clients.a.token`",
	} {
		_, got := parse([]byte(strings.ReplaceAll(text, "SECRET", secret)), "/c.yaml", getenv)
		line, words, _ := strings.Cut(want, ": ")
		if len(got) != 1 || fmt.Sprint(got[0].Line) != line || !strings.Contains(got[0].Problem, words) || strings.Contains(fmt.Sprint(got), "hunter") {
			t.Errorf("%q:\n got %+v\nwant %s", text, got, want)
		}
	}
}

func TestLoadReportsEveryMistakeInOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Load("c.yaml", getenv)
	same(t, core.CodeOf(err), core.NotFound)
	for _, path := range []string{".", "/dev/zero"} {
		_, err = Load(path, getenv)
		same(t, core.CodeOf(err), core.Invalid)
	}
	if err := os.WriteFile("c.yaml", []byte("http: {web: no}\nlimit: {}\nlimits: {spares: -1}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = Load("c.yaml", getenv)
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Fatalf("got %v", err)
	}
	same(t, err.Error(), "c.yaml:1: http.web: With no web chat, nobody could reach the bot. Add `slack` or `discord`, or remove this key.\n"+
		"c.yaml:2: Unknown key \"limit\". Did you mean `limits`?\n"+
		"c.yaml:3: limits.spares: Write a whole number from 0 to 16.")
}

func TestExample(t *testing.T) {
	const example = "../../config.example.yaml"
	got, err := Load(example, getenv)
	if err != nil {
		t.Fatal(err)
	}
	same(t, got.Workspaces, []core.Workspace{{Name: "app", Path: "/srv/app", Engine: "omp", Mode: core.AskAlways, Isolate: new(true)}})
	same(t, filepath.IsAbs(got.File), true)

	text, _ := os.ReadFile(example)
	all := mustParse(t, regexp.MustCompile(`(?m)^( *)# ( *(- )?\w+:)`).ReplaceAllString(string(text), "$1$2"))
	same(t, []int{len(all.Secrets()), len(all.Agents), len(all.Digests)}, []int{6, 2, 1})
}

// The messages for unknown keys say which keys there are, so a new one cannot be missed.
func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for prefix, text := range map[string]string{
		"": "%s", "slack.": "slack: %s", "discord.": "discord: %s", "http.": "http: %s", "access.": "access: %s", "omp.": "omp: %s",
		"approvals.": "approvals: %s", "limits.": "limits: %s", "digests[].": "digests: %s",
		"workspaces.NAME.": "workspaces: {a: %s}", "agents.NAME.": "agents: {a: %s}", "clients.NAME.": "clients: {a: %s}",
		"opencode.": "opencode: %s", "acp.NAME.": "acp: {a: %s}", "sandbox.": "sandbox: %s", "github.": "github: %s", "fleet.": "fleet: %s",
		"budgets.": "budgets: %s", "budgets.person.": "budgets: {person: %s}", "budgets.conversation.": "budgets: {conversation: %s}",
		"workspaces.NAME.sandbox.": "workspaces: {a: {sandbox: %s}}", "workspaces.NAME.approvals.": "workspaces: {a: {approvals: %s}}",
	} {
		_, mistakes := parse(fmt.Appendf(nil, text, "{zzzzzz: 1}"), "/c.yaml", getenv)
		_, keys, _ := strings.Cut(strings.TrimSuffix(mistakes[0].Problem, "."), "the keys here are ")
		for key := range strings.SplitSeq(keys, ", ") {
			if !regexp.MustCompile("\\| `" + regexp.QuoteMeta(prefix+key) + "[`.[]").Match(page) {
				t.Errorf("%s%s is not documented", prefix, key)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add("access: &a {users: [*a]}\n? [x]\n: !!binary y")
	f.Fuzz(func(t *testing.T, text string) {
		got, mistakes := parse([]byte(text), "/c.yaml", getenv)
		for _, m := range mistakes {
			if m.Line < 1 || strings.Contains(m.Problem, secret) && !strings.Contains(text, secret) {
				t.Errorf("bad report: %+v", m)
			}
		}
		if mistakes == nil && (!filepath.IsAbs(got.DataDir) || got.Limits.Workers < 1 || got.Timezone == nil) {
			t.Errorf("bad config: %+v", got)
		}
	})
}
