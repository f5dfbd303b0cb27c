package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/git"
)

func TestVersion(t *testing.T) {
	for printed, problem := range map[string]string{
		"git version 2.38.0":                 "",
		"git version 2.39.5 (Apple Git-154)": "",
		"git version 2.100.1":                "",
		"git version 3.0.0":                  "",
		"git version 2.37.7":                 "needs Git 2.38",
		"git version 2.9.5":                  "needs Git 2.38",
		"git version 1.99.0":                 "needs Git 2.38",
		"":                                   "not on PATH",
	} {
		dir := t.TempDir()
		if printed != "" {
			if err := os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\necho '"+printed+"'\n"), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		found, err := git.Version(t.Context(), []string{"PATH=" + dir})
		if found != printed || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%q gave %q, %v", printed, found, err)
		}
	}
}
