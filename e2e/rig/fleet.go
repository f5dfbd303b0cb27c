package rig

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"ompbot/deploy"
)

// natsServer builds the real server, once.
var natsServer = sync.OnceValues(func() (string, error) {
	build := exec.Command("go", "tool", "-n", "nats-server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	path, err := build.Output()
	return strings.TrimSpace(string(path)), err
})

// NATS is the real server, on the config that ompbot ships, with TLS.
type NATS struct {
	*Process
	// Address is its host and port, and CA the file that vouches for it.
	Address, CA string

	t           testing.TB
	dir, config string
}

// Password is a user's.
func Password(user string) string { return "password-of-" + user }

// StartNATS has the users bot, east and west, and more runners if they are named. Edit may change the config.
func StartNATS(t testing.TB, edit func(string) string, runners ...string) *NATS {
	t.Helper()
	n := &NATS{t: t, dir: t.TempDir(), Address: "127.0.0.1:-1"}
	n.CA = filepath.Join(n.dir, "server.pem")
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	WriteFile(t, n.CA, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	WriteFile(t, filepath.Join(n.dir, "server.key"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	n.config = strings.NewReplacer("/etc/nats", n.dir, "/var/lib/nats", n.dir, "10GB", "1GB").Replace(deploy.NATS)
	entry := regexp.MustCompile(`(?s)    \{\n      user: east.*?\n    \}\n`).FindString(n.config)
	for _, name := range runners {
		n.config = strings.Replace(n.config, entry, entry+strings.NewReplacer("east", name, "EAST", name).Replace(entry), 1)
	}
	n.config = regexp.MustCompile(`\$(\w+)_PASSWORD`).ReplaceAllStringFunc(n.config, func(variable string) string {
		return Password(strings.ToLower(strings.TrimSuffix(variable[1:], "_PASSWORD")))
	})
	if edit != nil {
		n.config = edit(n.config)
	}
	n.Run()
	return n
}

// Run starts the server, the first time or again at the same address.
func (n *NATS) Run() {
	n.t.Helper()
	program, err := natsServer()
	if err != nil {
		n.t.Fatalf("build nats-server: %v", err)
	}
	WriteFile(n.t, filepath.Join(n.dir, "nats.conf"), strings.Replace(n.config, "0.0.0.0:4222", `"`+n.Address+`"`, 1))
	n.Process = launch(n.t, program, n.dir, nil, "-c", "nats.conf")
	n.Address = n.Await(n.t, `(?s)client connections on (\S+).*Server is ready`)[1]
}

// Wipe removes all that a stopped server has stored.
func (n *NATS) Wipe() {
	n.t.Helper()
	if err := os.RemoveAll(filepath.Join(n.dir, "jetstream")); err != nil {
		n.t.Fatal(err)
	}
}

// Fill makes the stream of events refuse any more, until the bot next greets a runner.
func (n *NATS) Fill() {
	n.t.Helper()
	conn, err := nats.Connect("tls://"+n.Address, nats.UserInfo("bot", Password("bot")), nats.RootCAs(n.CA))
	if err != nil {
		n.t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	events, err := js.Stream(n.t.Context(), "OMPBOT")
	if err == nil {
		config := events.CachedInfo().Config
		config.MaxMsgs, config.Discard = 1, jetstream.DiscardNew
		_, err = js.UpdateStream(n.t.Context(), config)
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

// Section is the config's `fleet` for a user.
func (n *NATS) Section(user string) string {
	return fmt.Sprintf("fleet: {url: \"tls://%s:%s@%s\", ca: %q}\n", user, Password(user), n.Address, n.CA)
}

// Runner is a runner's process, with a repository of its own for the workspace app.
type Runner struct {
	*Process
	Name, Repo, DataDir, ConfigFile string

	bot *Bot
}

// AddRunner starts a runner that shares the bot's scripted model. Config is more top-level YAML.
func (b *Bot) AddRunner(n *NATS, name, config string) *Runner {
	b.t.Helper()
	dir := b.t.TempDir()
	r := &Runner{bot: b, Name: name, Repo: filepath.Join(dir, "app"), DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "runner.yaml")}
	NewRepo(b.t, r.Repo)
	if b.options.StandIn {
		config += fmt.Sprintf("\nomp: {command: %q}", StandIn)
	}
	WriteFile(b.t, r.ConfigFile, fmt.Sprintf("%sdata_dir: %q\nworkspaces: {app: {path: %q}}\n%s\n", n.Section(name), r.DataDir, r.Repo, config))
	r.Run()
	return r
}

// Run starts the runner, the first time or again.
func (r *Runner) Run() {
	r.bot.t.Helper()
	r.Process = Launch(r.bot.t, os.TempDir(), r.bot.Env, "runner", "--config", r.ConfigFile)
	r.Await(r.bot.t, "the runner is running")
}
