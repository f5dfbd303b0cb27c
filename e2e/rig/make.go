package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// Make runs make in the checkout. Its go command builds as Main does, race detector included,
// so that the packages are in the cache and only the link is left to do.
func Make(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	settings, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	WriteFile(t, filepath.Join(dir, "settings"), string(settings))
	script := fmt.Sprintf(`#!/bin/sh
{ read -r GOCACHE; read -r GOMODCACHE; read -r GOFLAGS; read -r GOROOT; } < "${0%%/*}/settings"
export GOCACHE GOMODCACHE GOFLAGS
if %t; then export CGO_ENABLED=1 GOFLAGS="$GOFLAGS -race"; fi
HOME=%q exec "$GOROOT/bin/go" "$@"
`, race, os.Getenv("HOME"))
	if err := os.WriteFile(filepath.Join(dir, "go"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	p := launch(t, "make", "..", slices.Concat(env, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}), args...)
	t.Cleanup(func() { p.Signal(syscall.SIGTERM) }) // the one signal that make hands on
	return p
}
