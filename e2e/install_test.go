package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"ompbot/e2e/omphome"
	"ompbot/e2e/rig"
	"ompbot/e2e/webroom"
)

// TestTheReadmesFirstCommand stops at the link. TestFirstRun goes on from there.
func TestTheReadmesFirstCommand(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../README.md")
	first := regexp.MustCompile("```sh\n([^#\n]+)").FindSubmatch(readme)
	if err != nil || first == nil || !strings.HasPrefix(string(first[1]), "make ") {
		t.Fatalf("the README opens with %q: %v", first, err)
	}
	home := omphome.New(t, nil)
	if err := os.Remove(filepath.Join(home.AgentDir, "models.yml")); err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(home.AgentDir, "config.yml"), "disabledProviders: [ollama, llama.cpp, lm-studio]\n")
	run := rig.Make(t, home.Env, append(strings.Fields(string(first[1]))[1:], "BIN="+filepath.Join(t.TempDir(), "ompbot"))...)
	link := run.Await(t, `(?s)this is the demo.*web chat: (\S+)\n`)[1]
	(&rig.Bot{Web: webroom.Open(t, link)}).Channel(t, "web").Ask("no sessions here", "list")
}

func TestAReleaseArchive(t *testing.T) {
	t.Parallel()
	dist, name := t.TempDir(), "ompbot_v1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	if rig.Make(t, nil, "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH).Wait(t) != 0 {
		t.Fatal("make dist failed")
	}
	archive, _ := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	if sums, _ := os.ReadFile(filepath.Join(dist, "SHA256SUMS")); string(sums) != fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name) {
		t.Errorf("the checksums are %q", sums)
	}
	unpack := exec.Command("sh", "-c", `tar -xzf "$0.tar.gz" && cd "$0" && ./ompbot version`, name)
	unpack.Dir = dist
	if out, err := unpack.CombinedOutput(); err != nil || string(out) != "ompbot v1.2.3\n" {
		t.Errorf("it says %q: %v", out, err)
	}
	for _, file := range []string{"README.md", "config.example.yaml", "docs/configuration.md", "deploy/ompbot.service", "deploy/nats.conf"} {
		if _, err := os.Stat(filepath.Join(dist, name, file)); err != nil {
			t.Error(err)
		}
	}
}
