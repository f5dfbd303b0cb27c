package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"ompbot/core"
)

func head(id, title, dir string) string {
	return fmt.Sprintf(`{"type":"title","v":1,"title":%q,"pad":"  "}`+"\n"+`{"type":"session","version":3,"id":%q,"cwd":%q}`+"\n", title, id, dir)
}

func message(role, content, rest string) string {
	return fmt.Sprintf(`{"type":"message","id":"1","message":{"role":%q,"content":[%s],%s"timestamp":1}}`+"\n", role, content, rest)
}

func text(s string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, s) }
func user(s string) string { return message("user", text(s), "") }

func assistant(content, reason string) string {
	return message("assistant", content, `"stopReason":"`+reason+`",`)
}

const (
	toolCall = `{"type":"toolCall","name":"bash"}`
	exit     = `{"type":"custom","customType":"session_exit","data":{},"timestamp":"2027"}` + "\n"
)

func parseText(file string) core.Stored {
	return parse(strings.NewReader(file), int64(len(file)), make([]byte, window))
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func ids(sessions []core.Stored) string {
	var names []string
	for _, s := range sessions {
		names = append(names, string(s.ID))
	}
	return strings.Join(names, " ")
}

func TestInterrupted(t *testing.T) {
	// The size of a message never changes the answer, nor does text that looks like a field.
	for _, body := range []string{text(`"stopReason":"length"`), text(strings.Repeat(`"stopReason":"stop" `, window))} {
		for name, c := range map[string]struct {
			entries string
			want    bool
		}{
			"no message":    {"", false},
			"prompt":        {message("user", body, ""), true},
			"answer":        {assistant(body, "stop"), false},
			"tool call":     {assistant(body+","+toolCall, "toolUse"), true},
			"tool result":   {message("toolResult", body, `"details":{"stopReason":"stop"},"isError":false,`), true},
			"out of tokens": {assistant(body, "length"), true},
			"aborted":       {assistant(body+","+toolCall, "aborted"), false},
			"error":         {assistant(body, "error"), false},
		} {
			for _, after := range []string{"", exit, user("torn")[:60], assistant(text("torn"), "stop")[:90] + "\n" + exit, "\x00\x00\n\n"} {
				if got := parseText(head("a", "", "/w") + c.entries + after); got.ID != "a" || got.Interrupted != c.want {
					t.Errorf("%s of %d bytes, then %q: got %+v", name, len(body), after, got)
				}
			}
		}
	}
}

func TestTitle(t *testing.T) {
	long := strings.Repeat("word ", 39)
	for file, want := range map[string]string{
		head("a", "Named", "/w") + user("prompt"):                             "Named",
		head("a", "", "/w") + exit + user("fix\n  the tést") + user("second"): "fix the tést",
		head("a", "", "/w") + user(long+"token-across-the-cut"):               strings.TrimSpace(long) + "…",
		head("a", "", "/w") + user(strings.Repeat("word\n", window)):          strings.TrimSpace(long) + "…",
		`{"type":"session","id":"a","cwd":"/w","title":"Old format"}`:         "Old format",
		head("a", "", "/w"): "",
	} {
		if got := parseText(file).Title; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInspectLeavesOutWhatIsNoSession(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	files := []string{write(t, at("b"), head("b", "", "/w")), dir, at("absent"), at("pipe"), at("link"), "/dev/null"}
	if err := errors.Join(syscall.Mkfifo(at("pipe"), 0o600), os.Symlink(at("b"), at("link"))); err != nil {
		t.Fatal(err)
	}
	whole := head("x", "", "/w")
	for i, junk := range []string{"", "\n\n", whole[:len(whole)-2], user("hi"), head("--flag", "", "/w"), head("../x", "", "/w"), head("x", "", "w"), strings.Repeat("[", 1<<20)} {
		files = append(files, write(t, at(fmt.Sprint(i)), junk))
	}
	files = append(files, write(t, at("a"), head("a", "", "/w")))
	if got, err := Inspect(t.Context(), files); ids(got) != "b a" || err != nil || got[1].File != at("a") {
		t.Errorf("got %+v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Inspect(ctx, files); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestListFiltersByHeaderAndSorts(t *testing.T) {
	home := realPath(t.TempDir())
	dir := filepath.Dir(write(t, home+"/a/b/file", ""))
	if err := os.Symlink(dir, home+"/alias"); err != nil {
		t.Fatal(err)
	}
	if got, err := List(t.Context(), home+"/agent", home, dir); len(got) != 0 || err != nil {
		t.Errorf("with no history: %v, %v", got, err)
	}
	for i, s := range []struct{ id, dir, name string }{
		{"old", dir, "9.jsonl"}, {"twin", home + "/a-b", "8.jsonl"}, {"child", dir, "9/child.jsonl"},
		{"backup", dir, "9.jsonl.bak"}, {"linked", home + "/alias", "7.jsonl"}, {"new", dir, "1.jsonl"},
	} {
		when := time.Unix(int64(1000+i), 0)
		if err := os.Chtimes(write(t, home+"/agent/sessions/-a-b/"+s.name, head(s.id, "", s.dir)), when, when); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := List(t.Context(), home+"/agent", home, home+"/alias"); ids(got) != "new linked old" || err != nil || got[0].UpdatedAt != 1005000 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFolderNames(t *testing.T) {
	t.Setenv("TMPDIR", "/scratch")
	for dir, want := range map[string]string{"/u": "-", "/u/a/b": "-a-b", "/scratch": "-tmp", "/scratch/a": "-tmp-a", "/srv/a:b": "--srv-a-b--"} {
		if got := folderNames("/u", dir); !slices.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(head("a", "", "/w")+user("hi")+assistant(toolCall, "toolUse")+exit), uint8(0))
	f.Add([]byte(head("a", "é", "/w")+user(strings.Repeat("x", 300))), uint8(150))
	f.Fuzz(func(t *testing.T, file []byte, small uint8) {
		got := parse(bytes.NewReader(file), int64(len(file)), make([]byte, 100+int(small)))
		if !utf8.ValidString(got.Title) || utf8.RuneCountInString(got.Title) > titleLimit || strings.Contains(got.Title, "\n") ||
			got.ID != "" && (!validID.MatchString(string(got.ID)) || !filepath.IsAbs(got.Dir)) {
			t.Errorf("got %+v", got)
		}
	})
}

// BenchmarkList reads 2,000 files of 50 MB. Their middles are holes, which take no disk.
func BenchmarkList(b *testing.B) {
	home := realPath(b.TempDir())
	turns := strings.Repeat(user("go on")+assistant(text(strings.Repeat("word ", 400)), "stop"), 10)
	for i := range 2000 {
		file, err := os.OpenFile(write(b, fmt.Sprintf("%s/sessions/-/%d.jsonl", home, i), head(fmt.Sprint(i), "", home)+turns), os.O_WRONLY, 0)
		if err == nil {
			_, err = file.WriteAt([]byte("\n"+turns+exit), 50<<20)
		}
		if err = errors.Join(err, file.Close()); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if got, err := List(b.Context(), home, home, home); len(got) != 2000 || err != nil {
			b.Fatal(len(got), err)
		}
	}
}
