package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/githubsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// works has a session run one command and end its turn, and returns what the command wrote.
func works(s rig.Session, call *rig.Call, command string) string {
	s.T.Helper()
	call.Use(scripted.Bash(command))
	call = s.Next()
	call.Say("Finished.")
	return call.Results()[len(call.Results())-1]
}

func wantButtons(t testing.TB, m room.Message, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(m.Buttons)); !slices.Equal(got, want) {
		t.Errorf("the buttons are %q, want %q, on:\n%s", got, want, m.Text)
	}
}

func clicks(s rig.Session, m room.Message, label string, answer ...string) {
	s.T.Helper()
	s.Private(func() { s.Click(m, label) }, answer...)
}

func TestReviewAndShip(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true}
	bot := rig.Prepare(t, options)
	hub := githubsim.New(t, bot.Repo)
	for range 2 {
		rig.Git(t, hub.Bare, "update-ref", "refs/heads/main", rig.Git(t, hub.Bare, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit-tree", "-p", "main", "-m", "Ahead", "main^{tree}"))
	}
	options.App = fmt.Sprintf(`approval_mode: yolo, isolate: true, remote: %q, check: "! grep TODO README.md"`, hub.Remote)
	options.Config = fmt.Sprintf("github: {token: \"${HUB_TOKEN}\", api_url: %q}\napprovals: {required: 2}", hub.APIURL)
	bot.Env = append(bot.Env, "HUB_TOKEN="+githubsim.Token)
	bot.Configure(options)
	bot.Run()

	c := bot.Channel(t, "slack")
	first, second := c.Start(), c.Start()
	call := first.Next()
	first.CardShows("main at "+rig.Git(t, bot.Repo, "rev-parse", "--short=7", "main"), "2 commits behind the remote")
	c.By(c.Admin).Ask("nobody can loosen the isolation", "start", "prompt", "in the checkout", "isolate", "false")
	first.Ask("has no changes", "diff", "id", first.SessionID)
	first.Ask("still working", "merge", "id", first.SessionID)
	if seen := works(first, call, `echo '# One TODO' >README.md; echo new >'a "b"'; env`); strings.Contains(seen, githubsim.Token) || !strings.Contains(seen, "PATH=") {
		t.Errorf("the worker's environment is:\n%s", seen)
	}
	works(second, second.Next(), `echo '# Two' >README.md`)
	first.CardShows(second.SessionID + " also changes README.md")
	second.CardShows(first.SessionID + " also changes README.md")

	mergesAfterItsCheck(first)
	resolvesItsConflict(second)
	opensOnePullRequest(bot.Channel(t, "discord"), hub)

	// The web chat has one person, who must be able to approve alone.
	bot.Stop(syscall.SIGTERM)
	options.Config = ""
	bot.Configure(options)
	bot.Run()
	sharedCheckoutHasDiffOnly(bot.Channel(t, "web"))

	if trail := c.Ask("merged as", "approvals audit"); !trail.Has("merge approved 1 of 2", "merge approved 2 of 2") {
		t.Errorf("the audit trail is:\n%s", trail.Text)
	}
	for _, platform := range []room.Room{bot.Slack, bot.Discord, bot.Web} {
		if shown := platform.Screen().String(); strings.Contains(shown, githubsim.Token) {
			t.Errorf("the token was shown:\n%s", shown)
		}
	}
}

func mergesAfterItsCheck(s rig.Session) {
	t, repo, other := s.T, s.Bot.Repo, s.By(s.Second)
	summary := s.Posted("2 files, +2 −1", "README.md · +1 −1", `a "b" · +1 −0 · new`)
	wantButtons(t, summary, "Diff", "Merge", "Pull request", "Run check")
	s.By(s.User).Click(summary, "Diff")
	s.Posted("-# App", "+# One TODO", "+new")
	clicks(s.By(s.User), summary, "Merge", "approvers")
	clicks(s.By(s.User), summary, "Run check", "approvers")
	s.Click(summary, "Merge")
	waiting := s.Posted("1 of the 2 approvals")
	clicks(s, summary, "Merge", "2 different people")
	clicks(other, waiting, "Merge", "failed (exit status 1), so nothing was merged")

	s.By(s.User).Click(s.Posted("❌", "# One TODO"), "Send to worker")
	call := s.Next()
	heard(t.(*testing.T), call, "check failed", "untrusted", "# One TODO")
	works(s, call, `echo '# One' >README.md; echo more >>'a "b"'`)
	fixed := s.Posted("2 files, +3 −1")
	clicks(s, summary, "Merge", "not the ones that were shown")
	s.Posted("did nothing", "+# One\n", "+more")

	// The earlier version's approvals are gone, and this one's outlast a restart.
	s.Ask("1 of the 2 approvals", "merge", "id", s.SessionID)
	s.Bot.Stop(syscall.SIGTERM)
	s.Bot.Run()
	rig.WriteFile(t, filepath.Join(repo, "README.md"), "# Mine\n")
	clicks(other, fixed, "Merge", "uncommitted changes (README.md)")
	s.Posted("✅ The check", "passed")
	rig.Git(t, repo, "checkout", "README.md")
	other.Click(fixed, "Merge")
	s.Posted("Merged into main", "nothing was pushed")
	if got := rig.Git(t, repo, "show", "main:README.md", "main", "--no-patch", "--format=%B") + rig.Git(t, repo, "status", "--porcelain"); !strings.HasPrefix(got, "# One\nWork on") || !strings.HasSuffix(got, s.SessionID) {
		t.Errorf("the checkout has:\n%s", got)
	}
	s.CardShows("merged into main")
	clicks(s, fixed, "Merge", "was merged into main")
}

// The restart has closed this session, so that it is resumed in its kept worktree.
func resolvesItsConflict(s rig.Session) {
	warning := s.Posted("was merged into main", "conflicts with it in:\nREADME.md")
	s.Room.Screen().Await(s.T, "a card with no overlap", func(m room.Message) bool { return m.ID == s.Card && m.Has("1 file") && !m.Has("also changes") })
	s.Ask("first in README.md", "merge", "id", s.SessionID)
	s.By(s.User).Click(warning, "Have it resolved")
	call := s.Next()
	heard(s.T.(*testing.T), call, `branch "main"`, "README.md")
	works(s, call, `git commit -qam Two; git merge main; echo '# One and two' >README.md; git commit -qam Both; echo end >last`)
	resolved := s.Posted("2 files, +2 −1", "last")
	s.Click(resolved, "Merge")
	s.Posted("1 of the 2 approvals")
	s.By(s.Second).Reply("merge")
	s.Posted("Merged into main")
	if got, _ := os.ReadFile(filepath.Join(s.Bot.Repo, "README.md")); string(got) != "# One and two\n" {
		s.T.Errorf("the merged file has %q", got)
	}
}

func opensOnePullRequest(c rig.Channel, hub *githubsim.Sim) {
	s := c.Start()
	t, other, branch := s.T, s.By(s.Second), "ompbot/"+s.SessionID+"/work"
	works(s, s.Next(), "seq 500 >long; echo key=ghp_"+strings.Repeat("a", 36)+" >>long")
	summary := s.Posted("1 file, +501 −0")
	s.Reply("diff")
	s.Posted("the diff is in " + s.SessionID + ".patch")
	if files := s.Room.Screen().Messages(func(m room.Message) bool { return m.File != nil }); len(files) != 1 || !strings.HasSuffix(string(files[0].File.Data), "+500\n+key=[masked]\n") {
		t.Errorf("the files are %+v", files)
	}
	s.Click(summary, "Pull request")
	s.Posted("1 of the 2 approvals")
	hub.Fail(githubsim.Revoked)
	clicks(other, summary, "Pull request", "did not accept the token", "safe on "+branch)
	hub.Fail(githubsim.NoDrafts)
	clicks(other, summary, "Pull request", "was pushed, but no pull request was opened")
	hub.Fail(githubsim.None)
	other.Click(summary, "Pull request")
	s.Posted("opened a draft pull request", "Pull request #1", "the remote lacks")
	clicks(s, summary, "Pull request", "#1 already has these changes")

	s.Reply("one more")
	works(s, s.Next(), "echo more >more")
	summary = s.Posted("2 files, +502 −0")
	s.Ask("1 of the 2 approvals", "pr", "id", s.SessionID)
	other.Click(summary, "Pull request")
	s.Posted("updated the pull request", "Pull request #1")
	s.CardShows("Pull request #1")
	pulls := hub.Pulls()
	if len(pulls) != 1 || !pulls[0].Draft || pulls[0].Head != branch || !strings.Contains(pulls[0].Body, "Requested by") || !strings.Contains(pulls[0].Body, s.Thread+">") {
		t.Errorf("GitHub has %+v", pulls)
	}
	if got := rig.Git(t, hub.Bare, "show", branch+":more") + rig.Git(t, hub.Bare, "show", "main:README.md"); got != "more# App" {
		t.Errorf("the remote has %q; want the branch, and no merge", got)
	}
}

func sharedCheckoutHasDiffOnly(c rig.Channel) {
	s := c.Start("isolate", "false")
	works(s, s.Next(), "echo shared >shared")
	summary := s.Posted("1 file, +1 −0", "not isolated")
	wantButtons(s.T, summary, "Diff")
	s.Click(summary, "Diff")
	s.Posted("+shared")
	s.Ask("diff only", "merge", "id", s.SessionID)
	ctl := s.Bot.Launch(s.T, "ctl", "diff", s.SessionID)
	ctl.Await(s.T, `(?s)diff --git a/shared.*\+shared`)
}

func TestAWorkerRewritesItsHistory(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "approval_mode: yolo, isolate: true"})
	s := bot.Channel(t, "slack").Start()
	call := s.Next()
	rig.Git(t, bot.Repo, "commit", "-qm", "Move on", "--allow-empty")
	works(s, call, `echo a >a; git add a; git commit -qm First; git rebase main; echo b >>a; git commit -qa --amend -m Amended
		echo c >>a; git commit -qam Second; git rebase --force-rebase main`)
	s.Click(s.Posted("1 file, +3 −0"), "Merge")
	s.Posted("Merged into main")
	if log := rig.Git(t, bot.Repo, "log", "--format=%s"); log != "Second\nAmended\nMove on\nBegin" {
		t.Errorf("the history is:\n%s", log)
	}

	s.Reply("now leave the branch")
	works(s, s.Next(), "git checkout -q --detach; echo z >z; git add z; git commit -qm Astray")
	s.Posted("z · +1")
	s.Close()
	advice := s.Posted("has left its branch", "by hand").Text
	if rig.Git(t, bot.Repo, "merge", regexp.MustCompile(`git -C \S+ merge (\S+)`).FindStringSubmatch(advice)[1]); !exists(bot.Repo, "z") {
		t.Errorf("this did not bring the work:\n%s", advice)
	}
}
