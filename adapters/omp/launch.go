package omp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// Start implements core.Engine.
func (e *Engine) Start(ctx context.Context, launch core.Launch) (core.Worker, core.Opened, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, core.Errorf(core.Unavailable, "omp did not start in time. Try again."))
	defer cancel()
	w, err := e.spawn(ctx, launch)
	if err != nil {
		return nil, core.Opened{}, err
	}
	opened, err := w.open(ctx, launch)
	if err == nil {
		return w, opened, nil
	}

	w.child.Stop(0)
	var exited core.Exited
	for event := range w.events {
		exited, _ = event.(core.Exited)
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, errGone):
		err = e.failure("omp could not start", exited.Exit, w.child.Stderr())
	}
	return nil, core.Opened{}, err
}

func (e *Engine) spawn(ctx context.Context, launch core.Launch) (_ *worker, err error) {
	program, err := e.program()
	if err != nil {
		return nil, err
	}
	if err := checkLaunch(launch); err != nil {
		return nil, err
	}
	operator, err := e.operatorSettings(ctx)
	if err != nil {
		return nil, err
	}
	place, err := e.makePlace(launch)
	defer func() {
		if err != nil {
			place.tidy(false)
		}
	}()
	if err != nil {
		return nil, fmt.Errorf("prepare omp's directories: %w", err)
	}
	if launch.Resume != nil {
		if launch.Resume, err = e.reopen(*launch.Resume, place); err != nil {
			return nil, err
		}
	}
	place.screened = operator.screens(launch)
	args, err := e.arguments(launch, operator, place)
	if err != nil {
		return nil, fmt.Errorf("write omp's settings: %w", err)
	}
	spec, err := e.confine(ctx, process.Spec{Owner: e.owner, Dir: place.scratch, Argv: append([]string{program}, args...), Env: e.env}, launch, place)
	if err != nil {
		return nil, err
	}
	child, err := process.Start(spec)
	if err != nil {
		return nil, core.Errorf(core.Unavailable, "omp could not start: %s", harness.Clean(err.Error()))
	}
	return startWorker(child, place, e.patience, e.log.With("session", launch.ID)), nil
}

func checkLaunch(launch core.Launch) error {
	if id := string(launch.ID); !filepath.IsLocal(id) || id != filepath.Base(id) || id == "." {
		return fmt.Errorf("session id %q cannot name a directory", id)
	}
	if launch.Mode != "" && !slices.Contains(core.ApprovalModes, launch.Mode) {
		return core.Errorf(core.Invalid, "`%s` is not an approval mode. Use `always-ask`, `write`, `yolo` or `inherit`.", core.Line(string(launch.Mode), 40))
	}
	if info, err := os.Stat(launch.Dir); err != nil || !info.IsDir() || !filepath.IsAbs(launch.Dir) {
		return core.Errorf(core.Invalid, "The directory to work in does not exist. Check the workspace's `path`.")
	}
	return checkSettings(launch.Settings, core.Invalid)
}

// checkSettings refuses what omp would accept and then guess at or ignore.
func checkSettings(settings core.Settings, code core.Code) error {
	provider, id, _ := strings.Cut(settings.Model, "/")
	if settings.Model != "" && (provider == "" || id == "" || provider[0] == '-') {
		return core.Errorf(code, "`%s` is not a `provider/id` selector. `models` lists them.", core.Line(settings.Model, 200))
	}
	if settings.Thinking != "" && !slices.Contains(core.ThinkingLevels, settings.Thinking) {
		return core.Errorf(code, "`%s` is not a thinking level. Use one of: %s.", core.Line(settings.Thinking, 40), strings.Join(core.ThinkingLevels, ", "))
	}
	return nil
}

// place is a worker's directories.
type place struct {
	work    string
	scratch string // where omp starts; goes with the process
	session string // holds the session file and attachments; may not exist yet
	made    bool   // session was made for this worker, and holds no session
	// screened says that of all these, it may read only the attachments.
	screened bool
}

func (e *Engine) makePlace(launch core.Launch) (p place, err error) {
	p = place{work: launch.Dir, session: filepath.Join(e.sessions, string(launch.ID))}
	if p.scratch, err = e.scratch(); err != nil {
		return p, err
	}
	if stored := launch.Resume; stored != nil && filepath.Dir(filepath.Dir(stored.File)) == e.sessions {
		p.session = filepath.Dir(stored.File)
		return p, nil
	}
	if e.box == nil && (launch.Resume != nil || e.ownSessions) {
		return p, nil
	}
	if err = os.MkdirAll(e.sessions, 0o700); err != nil {
		return p, err
	}
	err = os.Mkdir(p.session, 0o700)
	if p.made = err == nil && launch.Resume == nil; errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return p, err
}

func (p place) tidy(prompted bool) {
	_ = sandbox.Clear(p.scratch)
	if p.made && !prompted {
		_ = os.RemoveAll(p.session)
	}
}

// arguments writes the files that the flags name.
func (e *Engine) arguments(launch core.Launch, operator settings, p place) ([]string, error) {
	overlayFile, roleFile := filepath.Join(p.scratch, "overlay.yml"), filepath.Join(p.scratch, "role.md")
	overlay, err := operator.overlay(launch)
	err = cmp.Or(err, os.WriteFile(overlayFile, overlay, 0o600))
	args := []string{
		"--mode", "rpc", "--cwd", launch.Dir, "--approval-mode", string(operator.approvalMode(launch.Mode)),
		"--no-extensions", "--no-lsp", "--config", overlayFile, "--tools", strings.Join(operator.tools(launch), ","),
	}
	switch {
	case launch.Resume != nil:
		args = append(args, "--session-dir", filepath.Dir(launch.Resume.File), "--resume", launch.Resume.File)
	case !e.ownSessions:
		args = append(args, "--session-dir", p.session)
	}
	if launch.Settings.Model != "" {
		args = append(args, "--model", launch.Settings.Model)
	}
	if launch.Settings.Thinking != "" {
		args = append(args, "--thinking", launch.Settings.Thinking)
	}
	if launch.Role.Instructions != "" {
		err = cmp.Or(err, os.WriteFile(roleFile, []byte(launch.Role.Instructions), 0o600))
		args = append(args, "--append-system-prompt", roleFile)
	}
	return args, err
}

// open greets omp, and checks that it holds the session and the model that were asked for.
func (w *worker) open(ctx context.Context, launch core.Launch) (core.Opened, error) {
	reply, err := w.await(ctx, func(c *conversation, done func(result)) { c.greet(launch.Settings.Thinking, done) })
	if err != nil {
		return core.Opened{}, err
	}
	state := decodeState(reply)
	opened := core.Opened{ID: state.SessionID, File: state.SessionFile, Settings: state.settings()}
	if launch.Resume != nil && opened.ID != launch.Resume.ID {
		return opened, errOtherSession
	}
	// The --model flag settles for the nearest name; the command does not.
	if want := launch.Settings.Model; want != "" && want != opened.Settings.Model {
		opened.Settings, err = w.Configure(ctx, launch.Settings)
		if core.CodeOf(err) == core.Rejected || err == nil && opened.Settings.Model != want {
			err = core.Errorf(core.Invalid, "Model `%s` not found. `models` lists the ones that you can use.", core.Line(want, 200))
		}
	}
	return opened, err
}
