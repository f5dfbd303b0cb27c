// Package acp drives coding agents over the Agent Client Protocol: one process per worker.
// Claude Code and Codex have profiles that make them ask; any other agent runs as its own settings say.
package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// grace lets an agent finish writing its session. These agents do not exit when their input closes.
const grace = 500 * time.Millisecond

// profile is all that differs between agents.
type profile struct {
	harness.Agent
	abilities core.Abilities
	// prepare furnishes a worker's place.
	prepare func(place *harness.Place) (setup, error)
	// describe lays out a call that asks for approval.
	describe func(t *tool, dir string) core.Call
	// login is the advice for an agent that has none.
	login string
	// denialEnds says that a denied call ends the agent's turn, with no word of why.
	denialEnds bool
	// denialKills says that it also kills the approved calls that are running.
	denialKills bool
	// noise starts the notices that it sends as if they were the model's words.
	noise []string
	// deaths start the errors that mean that the agent has gone, and only its ACP wrapper is left.
	deaths []string
}

// setup is how to start an agent and open its session.
type setup struct {
	args, env []string
	meta      sdk.Meta
	// model is the one to use when the launch names none. It may be empty.
	model string
	// authMethod is tried if the agent asks for a login. It may be empty.
	authMethod string
}

// Engine implements core.Engine.
type Engine struct {
	*harness.Program
	name    string
	profile profile
}

var _ core.Engine = (*Engine)(nil)

// New starts nothing, and works whether or not the agent is installed. The options' name picks the profile.
func New(options harness.Options) *Engine {
	e := &Engine{name: options.Name}
	switch options.Name {
	case "claude":
		e.profile = claude(options)
	case "codex":
		e.profile = codex(options)
	default:
		e.profile = generic(options.Name)
	}
	e.profile.Grace = grace
	e.Program = harness.NewProgram(e.profile.Agent, options, func(ctx context.Context) ([]core.Model, error) { return e.Try(ctx, e.newSession()) })
	return e
}

// Abilities implements core.Engine.
func (e *Engine) Abilities() core.Abilities { return e.profile.abilities }

// Start implements core.Engine.
func (e *Engine) Start(ctx context.Context, launch core.Launch) (core.Worker, core.Opened, error) {
	return e.Launch(ctx, launch, e.newSession())
}

// generic is for an agent of which nothing is known. It may run anything unasked, so it keeps no mode that promises to ask.
func generic(name string) profile {
	return profile{
		Agent:     harness.Agent{Title: name},
		abilities: core.Abilities{Resume: true, Todos: true, Modes: []core.ApprovalMode{core.AskNever, core.Inherit}},
		describe:  describeAny,
		login:     "Give it a key, and name that variable under `acp." + name + ".env` in the config.",
		prepare: func(place *harness.Place) (setup, error) {
			if !place.Confined {
				return setup{}, nil
			}
			// It may keep its sessions anywhere in its home.
			return setup{env: []string{"HOME=" + place.State, "GIT_CONFIG_GLOBAL=" + filepath.Join(place.Home, ".gitconfig")}}, nil
		},
	}
}

func describeAny(t *tool, _ string) core.Call {
	call := core.Call{Tool: t.label(), Intent: t.title}
	args := harness.ArgumentsOf(t.input)
	if t.kind == "execute" {
		args.Take("command", "command", "sh")
		// This is only a guess at the line. It is not plain, so a rule can only deny it.
		var words []string
		for _, word := range gjson.Get(t.input, "command").Array() {
			words = append(words, word.String())
		}
		call.Shell = cmp.Or(strings.Join(words, " "), t.title)
	}
	for _, content := range t.content.Array() {
		if path := content.Get("path").Str; content.Get("type").Str == "diff" {
			args.Show("diff", udiff.Unified(path, path, content.Get("oldText").Str, content.Get("newText").Str), "diff")
		}
	}
	if len(args.Shown)+len(args.Left) == 0 {
		args.Show("title", t.title, "") // the agent says no more
	}
	call.Arguments = args.TakeRest("")
	return call
}
