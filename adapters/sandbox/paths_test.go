package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyAddOnsThatPathLeadsIntoAreToolchains(t *testing.T) {
	root, bin := resolve(t.TempDir()), t.TempDir()
	if err := errors.Join(
		os.MkdirAll(filepath.Join(root, "listed/tools"), 0o700), os.MkdirAll(filepath.Join(root, "service/bin"), 0o700),
		os.MkdirAll(filepath.Join(root, "linked/run"), 0o700), os.Symlink(filepath.Join(root, "linked/run"), filepath.Join(bin, "run")),
	); err != nil {
		t.Fatal(err)
	}
	got := addOns(root, bin+":"+filepath.Join(root, "listed/tools"))
	if !slices.Equal(got, []string{filepath.Join(root, "linked"), filepath.Join(root, "listed")}) {
		t.Errorf("the add-ons are %q", got)
	}
}
