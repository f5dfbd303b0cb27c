// Package demo lets ompbot be tried with no model and no network: real omp fixes a real
// bug in a scratch repository, led by a scripted model.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/core"
)

const (
	// Notice labels the demo wherever it is shown.
	Notice = "Demo: real omp and real approvals on a scratch repository, with a scripted model that knows only one job."
	// Example is that job.
	Example = "Fix the failing leap year test"
)

//go:embed project
var project embed.FS

// Demo is a scratch repository, and a model that works on it until Close.
type Demo struct {
	// Repo is the workspace.
	Repo string
	// Env is the whole environment for omp and git. Of the person's own it has only PATH.
	Env []string

	server  *http.Server
	serving sync.WaitGroup
}

// Start sets the demo up under dir. It replaces the repository of an earlier demo there,
// so that the bug is back.
func Start(ctx context.Context, dir string) (*Demo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the demo's model: %w", err)
	}
	url, home := "http://"+listener.Addr().String(), filepath.Join(dir, "demo-home")
	d := &Demo{
		Repo: filepath.Join(dir, "demo-calendar"),
		Env: []string{
			"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
			"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "NO_PROXY=127.0.0.1",
			"http_proxy=" + url, "https_proxy=" + url, "no_proxy=127.0.0.1",
		},
		server: &http.Server{Handler: refuseProxying(scripted.New(script)), ReadHeaderTimeout: time.Minute},
	}
	if err = scripted.WriteHome(home, url); err == nil {
		err = d.makeRepo(ctx)
	}
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("set up the demo: %w", err)
	}
	d.serving.Go(func() { _ = d.server.Serve(listener) })
	return d, nil
}

// Close stops the model. It leaves the files.
func (d *Demo) Close() {
	_ = d.server.Close()
	d.serving.Wait()
}

// refuseProxying makes the model's listener double as a proxy that forwards nothing.
func refuseProxying(model http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != "" {
			http.Error(w, "the demo has no network", http.StatusForbidden)
			return
		}
		model.ServeHTTP(w, r)
	})
}

func (d *Demo) makeRepo(ctx context.Context) error {
	files, err := fs.Sub(project, "project")
	if err = errors.Join(err, os.RemoveAll(d.Repo)); err != nil {
		return err
	}
	if err := os.CopyFS(d.Repo, files); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"config", "user.name", "ompbot demo"},
		{"config", "user.email", "demo@ompbot.invalid"},
		{"add", "."},
		{"commit", "--message", "Count the days in February"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = d.Repo, d.Env
		if output, err := git.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
			return core.Errorf(core.Unavailable, "The demo needs Git. Install `git`, then start it again.")
		} else if err != nil {
			return fmt.Errorf("git %s: %w: %s", args[0], err, output)
		}
	}
	return nil
}
