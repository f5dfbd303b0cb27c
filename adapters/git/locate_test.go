package git_test

import (
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/git"
	"ompbot/core"
)

func TestLocateFindsDirectories(t *testing.T) {
	s := newSite(t)
	repo := s.ws.Path
	head := s.sh(repo, `ln -s src relative; ln -s "$REPO/src" absolute; ln -s "$REPO" "$ROOT/alias"; git rev-parse HEAD`)
	s.ws.Path = filepath.Join(s.root, "alias")
	for path, dir := range map[string]string{
		"": "", ".": "", "src/..": "", "src/": "src", "relative": "src", "absolute": "src", repo + "/src": "src", s.ws.Path + "/src": "src",
	} {
		got, err := s.Locate(t.Context(), s.ws, path)
		if want := (core.Location{Dir: filepath.Join(repo, dir), Repo: repo, Head: head}); got != want || err != nil {
			t.Errorf("%q: got %+v, %v, want %+v", path, got, err, want)
		}
	}
	for _, script := range []string{"git pack-refs --all", "git commit -qm next --allow-empty", "git checkout -q --detach HEAD~"} {
		head := s.sh(repo, script+"; git rev-parse HEAD")
		if got, _ := s.Locate(t.Context(), s.ws, ""); got.Head != head {
			t.Errorf("after %s: head %q, want %q", script, got.Head, head)
		}
	}
}

func TestLocateRefuses(t *testing.T) {
	s := newSite(t)
	s.sh(s.ws.Path, `mkdir -p ../there/sub "../my app2"; ln -s ../there out; ln -s ../absent dangling; ln -s loop loop; ln -s .git/refs inner`)
	var first string
	for _, path := range []string{"..", "../there", "../absent", s.root + "/there", s.root + "/absent", s.ws.Path + "2", "out", "out/sub", "out/absent", "dangling", "loop", "src/../../there"} {
		_, err := s.Locate(t.Context(), s.ws, path)
		s.wantRefusal(err, core.Forbidden, "inside workspace `app`")
		if _, rest, _ := strings.Cut(err.Error(), "` "); first == "" {
			first = rest
		} else if rest != first {
			t.Errorf("%q has a refusal of its own: %v", path, err)
		}
	}
	for path, code := range map[string]core.Code{
		"absent": core.NotFound, "a\x00b": core.NotFound, strings.Repeat("x", 5000): core.NotFound,
		"a.txt": core.Invalid, ".git/refs": core.Forbidden, "inner": core.Forbidden,
	} {
		_, err := s.Locate(t.Context(), s.ws, path)
		s.wantRefusal(err, code, "director")
	}
	_, err := s.Locate(t.Context(), core.Workspace{Name: "gone", Path: s.root + "/absent"}, "")
	s.wantRefusal(err, core.Unavailable, "check its `path`")
}

func BenchmarkLocate(b *testing.B) {
	dir, err := filepath.Abs(".")
	if err != nil {
		b.Fatal(err)
	}
	checkouts := git.New(git.Options{Env: []string{"PATH=/usr/bin:/usr/local/bin"}})
	for b.Loop() {
		if _, err := checkouts.Locate(b.Context(), core.Workspace{Path: dir}, ""); err != nil {
			b.Fatal(err)
		}
	}
}
