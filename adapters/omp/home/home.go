// Package home furnishes a sandboxed omp's private home. The worker gets the operator's
// settings, models and logins, and no way to change them for anybody else.
package home

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/joho/godotenv"
	"go.yaml.in/yaml/v4"

	"ompbot/adapters/process"
	"ompbot/core"
)

// Operator is the omp set-up of the person who runs the bot.
type Operator struct {
	// Home is their home directory, Root their ~/.omp, and AgentDir their ~/.omp/agent.
	Home, Root, AgentDir string
	// Env is what their omp runs with. Extra names further variables that workers may see.
	Env, Extra []string
	Owner      process.Owner
}

// Seed is what goes into each home.
type Seed struct {
	// Env holds the keys that omp would have found in the operator's .env files.
	Env []string
	// Secrets are all the keys in the seed, for masking.
	Secrets []core.Secret
	// Broker is the auth broker that the operator's settings name, if any.
	Broker Address

	agentDir string
	files    map[string][]byte
}

// Read runs the commands that the settings name for their keys, which could not work in the sandbox.
func (o Operator) Read(ctx context.Context) (Seed, error) {
	r := &reading{Operator: o, found: map[string]string{}, Seed: Seed{agentDir: o.AgentDir, files: map[string][]byte{}}}
	for _, dir := range []string{o.Home, o.Root, o.AgentDir} {
		own, _ := godotenv.Read(filepath.Join(dir, ".env"))
		maps.Copy(r.found, own)
	}
	if err := errors.Join(r.rewrite(ctx, "config", r.takeBroker), r.rewrite(ctx, "models", r.settleKeys)); err != nil {
		return Seed{}, err
	}
	if address := r.found["OMP_AUTH_BROKER_URL"]; address != "" {
		r.Broker.URL = address
	}
	if token := r.found["OMP_AUTH_BROKER_TOKEN"]; token != "" {
		r.Broker.Token = core.NewSecret(token)
	}
	// These files may hold anything, so they are sifted like the bot's own environment.
	for _, pair := range process.Environment(pairs(r.found), o.Extra) {
		if name, _, _ := strings.Cut(pair, "="); process.Getenv(o.Env, name) == "" {
			r.Seed.Env = append(r.Seed.Env, pair)
		}
	}
	for name, value := range r.found {
		if slices.Contains(o.Extra, name) || len(process.ProviderKeys([]string{name + "="})) > 0 {
			r.Secrets = append(r.Secrets, core.NewSecret(value))
		}
	}
	return r.Seed, nil
}

func pairs(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

type reading struct {
	Operator
	Seed
	found map[string]string
}

// visitor may change a scalar, given the keys that lead to it.
type visitor func(ctx context.Context, path []string, value *yaml.Node)

func (r *reading) rewrite(ctx context.Context, name string, visit visitor) error {
	for _, file := range []string{name + ".yml", name + ".yaml", name + ".json"} {
		text, err := os.ReadFile(filepath.Join(r.AgentDir, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var document yaml.Node
		if err != nil || yaml.Unmarshal(text, &document) != nil { // the parser's message may quote a key
			return core.Errorf(core.Unavailable, "omp's `%s` cannot be read, so nothing was started. Repair it on the bot's machine.", file)
		}
		if len(document.Content) > 0 {
			walk(ctx, nil, &document, visit)
			r.files[name+".yml"], err = yaml.Marshal(&document)
		}
		return err
	}
	return nil
}

func walk(ctx context.Context, path []string, node *yaml.Node, visit visitor) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", "" // where old keys are kept
	if node.Kind == yaml.ScalarNode && len(path) > 0 {
		visit(ctx, path, node)
	}
	for i, child := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			walk(ctx, path, child, visit)
		case i%2 == 0:
			walk(ctx, nil, child, visit)
		default:
			walk(ctx, append(slices.Clip(path), node.Content[i-1].Value), child, visit)
		}
	}
}

// takeBroker keeps the broker's token from the worker, since it could store a command with it.
func (r *reading) takeBroker(ctx context.Context, path []string, value *yaml.Node) {
	switch key := strings.Join(path, "."); {
	case key == "auth.broker.url":
		r.Broker.URL = r.resolve(ctx, value.Value)
	case key == "auth.broker.token":
		r.Broker.Token = core.NewSecret(r.resolve(ctx, value.Value))
		value.SetString("")
	case strings.HasSuffix(strings.ToLower(key), "token"), strings.HasSuffix(key, "Key"), strings.HasSuffix(key, "Password"):
		r.Secrets = append(r.Secrets, core.NewSecret(value.Value))
	}
}

func (r *reading) settleKeys(ctx context.Context, path []string, value *yaml.Node) {
	name := strings.ToLower(path[len(path)-1])
	if name != "apikey" && (len(path) < 2 || path[len(path)-2] != "headers") {
		return
	}
	key := r.resolve(ctx, value.Value)
	if key != "" {
		value.SetString(key)
	}
	if strings.Contains(name, "key") || strings.Contains(name, "auth") || strings.Contains(name, "token") {
		r.Secrets = append(r.Secrets, core.NewSecret(strings.TrimPrefix(key, "Bearer ")))
	}
}

// resolve reads a value as omp does: a command after "!", a variable's name, or else itself.
func (r *reading) resolve(ctx context.Context, value string) string {
	if command, ok := strings.CutPrefix(value, "!"); ok {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		output, _ := process.Output(ctx, process.Spec{Owner: r.Owner, Dir: r.AgentDir, Argv: []string{"/bin/sh", "-c", command}, Env: r.Operator.Env}, 64<<10)
		return strings.TrimSpace(string(output))
	}
	for _, found := range []string{process.Getenv(r.Operator.Env, value), r.found[value]} {
		if found != "" {
			return found
		}
	}
	return value
}

// Furnish fills a new home.
func (s Seed) Furnish(home string) error {
	dir := filepath.Join(home, ".omp", "agent")
	err := os.MkdirAll(dir, 0o700)
	for name, content := range s.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	// models.db is the catalog that omp has fetched from providers.
	for _, name := range []string{"SYSTEM.md", "APPEND_SYSTEM.md", "models.db", "models.db-wal"} {
		err = errors.Join(err, copyFile(filepath.Join(dir, name), filepath.Join(s.agentDir, name)))
	}
	agents, _ := filepath.Glob(filepath.Join(s.agentDir, "agents", "*.md"))
	for _, file := range agents {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, "agents"), 0o700), copyFile(filepath.Join(dir, "agents", filepath.Base(file)), file))
	}
	if err != nil {
		return fmt.Errorf("furnish a worker's home: %w", err)
	}
	return nil
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return nil // the operator has none
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
