package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/demo"
	"ompbot/e2e/browser"
	"ompbot/e2e/omphome"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
	"ompbot/e2e/webroom"
)

var screenshots = flag.String("screenshots", "", "a directory to save pictures of the demo in")

// TestFirstRun is a newcomer's: no config and no model, so the demo, in a browser.
func TestFirstRun(t *testing.T) {
	t.Parallel()
	home := omphome.New(t, nil)
	if err := os.Remove(filepath.Join(home.AgentDir, "models.yml")); err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(home.AgentDir, "config.yml"), "disabledProviders: [ollama, llama.cpp, lm-studio]\n")
	bot := rig.Launch(t, t.TempDir(), home.Env, "serve")
	bot.Await(t, `(?s)no model to use, so this is the demo.*ANTHROPIC_API_KEY`)
	repo := bot.Await(t, `The repository is (\S+),`)[1]
	page := browser.Open(t, bot.Await(t, `web chat: (\S+)\n`)[1])
	page.AwaitText(demo.Notice)
	page.Type("footer textarea", demo.Example+"\r")
	for approved := range 3 {
		page.Await(`document.body.innerText.split("Approved by").length == ` + string(rune('1'+approved)))
		page.AwaitText("Approval needed")
		if approved == 1 && *screenshots != "" {
			page.AwaitText("▸ edit")
			for name, look := range map[string]browser.Look{
				"light.png": {Width: 900, Height: 1330}, "dark.png": {Width: 900, Height: 1330, Dark: true}, "phone.png": {Width: 390, Height: 844},
			} {
				rig.WriteFile(t, filepath.Join(*screenshots, name), string(page.Screenshot(look)))
			}
		}
		page.Press("Approve")
	}
	page.AwaitText("reply in the thread to carry on")
	if diff := rig.Git(t, repo, "diff"); !strings.Contains(diff, "400") {
		t.Errorf("the bug is not fixed; the diff is %q", diff)
	}
}

func TestWithoutOmp(t *testing.T) {
	t.Parallel()
	bot := rig.Launch(t, t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}, "serve")
	c := (&rig.Bot{Web: webroom.Open(t, bot.Await(t, `web chat: (\S+)\n`)[1])}).Channel(t, "web")
	for _, action := range [][]string{{"start", "prompt", "anything"}, {"models"}} {
		if refusal := c.Ask("omp is not installed", action[0], action[1:]...); !refusal.Has("npm install") {
			t.Errorf("it does not say how to install it: %s", refusal.Text)
		}
	}
	c.Ask("no sessions here", "list")
}

func TestABrokenWorkerHurtsOnlyItself(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false"})
	c := bot.Channel(t, "slack")
	broken, bystander := c.Start(), c.Start()
	broken.Posted("Echo")
	bystander.Posted("Echo")
	broken.Reply("garbage")
	broken.Posted("Still here.")
	broken.Reply("huge")
	broken.Posted("The worker failed")
	bystander.Reply("and you?")
	bystander.Posted("Echo: and you?")
}
