// Package rig runs the built program against real omp, a scripted model and the chat simulators.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/omphome"
	"ompbot/e2e/slacksim"
	"ompbot/e2e/webroom"
)

// The people whom the usual config names, on Slack and on Discord. Anybody else is a stranger.
const (
	Admin, Approver, Second, User                             = "UADMIN", "UAPPROVER", "USECOND", "UUSER"
	DiscordAdmin, DiscordApprover, DiscordSecond, DiscordUser = "700000000000000001", "700000000000000002", "700000000000000003", "700000000000000004"
)

// Options say how the bot differs from the usual one, which has one workspace called app and no spare worker.
type Options struct {
	// Slack and Discord switch a platform on. With neither, the web chat is on.
	Slack   *slacksim.Options
	Discord *discordsim.Options
	Web     bool
	// App and Limits are more keys for those sections, as in "isolate: true, web: true".
	App, Limits string
	// Access replaces that section's keys, and Workspaces adds to its own.
	Access, Workspaces string
	// Config is more top-level YAML.
	Config string
	Env    []string
	// StandIn runs the stand-in in place of omp.
	StandIn bool
}

// Bot is a running ompbot and the world around it.
type Bot struct {
	*Process
	Home    *omphome.Home
	Model   *Model
	Slack   *slacksim.Sim
	Discord *discordsim.Sim
	Web     *webroom.Room
	// Repo is the workspace: a Git repository with one commit.
	Repo, DataDir, ConfigFile string
	// URL is the bot's own listener, and Link the web chat's. A restart changes both.
	URL, Link string
	Env       []string

	t       testing.TB
	options Options
}

// Start is Prepare and then Run.
func Start(t testing.TB, options Options) *Bot {
	t.Helper()
	b := Prepare(t, options)
	b.Run()
	return b
}

// Prepare sets everything up, and leaves the bot for Run to start.
func Prepare(t testing.TB, options Options) *Bot {
	t.Helper()
	dir := t.TempDir()
	b := &Bot{
		t: t, Model: &Model{scripts: map[string]scripted.Script{}, changed: make(chan struct{})},
		Repo: filepath.Join(dir, "app"), DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "config.yaml"),
	}
	b.Home = omphome.New(t, b.Model.answer)
	b.Env = slices.Concat(b.Home.Env, options.Env)
	NewRepo(t, b.Repo)
	if options.Slack != nil {
		b.Slack = slacksim.New(t, *options.Slack)
	}
	if options.Discord != nil {
		b.Discord = discordsim.New(t, *options.Discord)
	}
	b.Configure(options)
	return b
}

// Configure rewrites the config file for the next Run. The platforms stay as they are.
func (b *Bot) Configure(o Options) {
	b.options = o
	access := fmt.Sprintf("admins: [%s, %s], approvers: [%s, %s, %s, %s], users: [%s, %s]",
		Admin, DiscordAdmin, Approver, Second, DiscordApprover, DiscordSecond, User, DiscordUser)
	limits := o.Limits
	for key, value := range map[string]string{"spares:": "0", "drain:": "1s"} {
		if !strings.Contains(limits, key) {
			limits = key + " " + value + ", " + limits
		}
	}
	config := fmt.Sprintf("data_dir: %q\nhttp: {listen: \"127.0.0.1:0\", web: %t}\naccess: {%s}\nlimits: {%s}\nworkspaces: {app: {path: %q, %s}, %s}\n%s\n",
		b.DataDir, b.hasWeb(), cmp.Or(o.Access, access), limits, b.Repo, o.App, o.Workspaces, o.Config)
	if o.StandIn {
		config += fmt.Sprintf("omp: {command: %q}\n", StandIn)
	}
	if b.Slack != nil {
		config += fmt.Sprintf("slack: {bot_token: %s, app_token: %s, api_url: %q}\n", slacksim.BotToken, slacksim.AppToken, b.Slack.APIURL)
	}
	if b.Discord != nil {
		config += fmt.Sprintf("discord: {token: %s, api_url: %q}\n", discordsim.Token, b.Discord.APIURL)
	}
	WriteFile(b.t, b.ConfigFile, config)
}

func (b *Bot) hasWeb() bool { return b.options.Web || b.Slack == nil && b.Discord == nil }

// Run starts the bot, the first time or again, and waits until every way in is open.
func (b *Bot) Run() {
	b.t.Helper()
	var slack, discord int
	if b.Slack != nil {
		slack = b.Slack.Connections()
	}
	if b.Discord != nil {
		discord = b.Discord.Connections()
	}
	b.Process = b.Launch(b.t, "serve")
	b.URL = "http://" + b.Await(b.t, `ompbot is running.* listen=(\S+)`)[1]
	if b.hasWeb() {
		if b.Link = b.Await(b.t, `web chat: (\S+)\n`)[1]; b.Web == nil {
			b.Web = webroom.Open(b.t, b.Link)
		} else {
			b.Web.Connect(b.t, b.Link)
		}
	}
	if b.Slack != nil {
		b.Slack.AwaitConnection(b.t, slack+1)
	}
	if b.Discord != nil {
		b.Discord.AwaitConnection(b.t, discord+1)
	}
}

// Launch runs one of the program's commands with the bot's config.
func (b *Bot) Launch(t testing.TB, command string, args ...string) *Process {
	t.Helper()
	return Launch(t, filepath.Dir(b.ConfigFile), b.Env, slices.Concat([]string{command, "--config", b.ConfigFile}, args)...)
}

// Stop signals the bot, waits until it and its sockets have gone, and returns its exit status.
func (b *Bot) Stop(signal os.Signal) int {
	b.t.Helper()
	b.Signal(signal)
	status := b.Wait(b.t)
	if b.Slack != nil {
		b.Slack.AwaitDisconnection(b.t)
	}
	if b.Discord != nil {
		b.Discord.AwaitDisconnection(b.t)
	}
	return status
}

// NewRepo makes a Git repository with one commit.
func NewRepo(t testing.TB, dir string) {
	t.Helper()
	WriteFile(t, filepath.Join(dir, "README.md"), "# App\n")
	Git(t, dir, "init", "-q", "-b", "main")
	Git(t, dir, "config", "user.name", "Test")
	Git(t, dir, "config", "user.email", "test@example.com")
	Git(t, dir, "add", ".")
	Git(t, dir, "commit", "-q", "-m", "Begin")
}

// Git runs git with none of the machine's own settings, and returns its output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// WriteFile writes a file, and the directories above it.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
