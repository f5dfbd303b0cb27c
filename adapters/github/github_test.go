package github_test

import (
	"strings"
	"testing"

	"ompbot/adapters/github"
	"ompbot/core"
	"ompbot/e2e/githubsim"
	"ompbot/e2e/rig"
)

func newSim(t *testing.T) (*githubsim.Sim, core.Proposal) {
	repo := t.TempDir()
	rig.NewRepo(t, repo)
	rig.Git(t, repo, "checkout", "-qb", "work")
	rig.Git(t, repo, "commit", "-qm", "Work", "--allow-empty")
	rig.Git(t, repo, "branch", "other")
	sim := githubsim.New(t, repo)
	return sim, core.Proposal{Remote: sim.Remote + ".git", Branch: "work", Base: "main", Title: "Fix", Requester: "@all`", Approvers: []string{"U1", "U2"}, Session: "omp_1"}
}

func newForge(t *testing.T, apiURL string) *github.Forge {
	forge, err := github.New(core.NewSecret(githubsim.Token), apiURL)
	if err != nil {
		t.Fatal(err)
	}
	return forge
}

func TestABranchGetsOneDraft(t *testing.T) {
	sim, proposal := newSim(t)
	forge := newForge(t, sim.APIURL)
	proposal.Thread, proposal.Summary = "https://chat.example/t/1", "Done.\n```\n@all fixes #1"
	sim.Fail(githubsim.LostAnswer)
	if _, err := forge.Propose(t.Context(), proposal); err == nil || !strings.Contains(err.Error(), "Try again") {
		t.Fatalf("a lost answer gave %v", err)
	}
	sim.Fail(githubsim.None)
	if pull, err := forge.Propose(t.Context(), proposal); err != nil || pull != (core.Pull{Number: 1, URL: sim.Remote + "/pull/1"}) {
		t.Fatalf("the second try gave %v, %v", pull, err)
	}
	want := githubsim.Pull{Number: 1, Title: "Fix", Head: "work", Base: "main", Draft: true,
		Body: "Requested by `@all'` and approved by `U1` and `U2`. Written by an agent, in ompbot session `omp_1`. [Open the thread](<https://chat.example/t/1>).\n\n" +
			"The agent's last answer:\n\n````text\nDone.\n```\n@all fixes #1\n````"}
	if pulls := sim.Pulls(); len(pulls) != 1 || pulls[0] != want {
		t.Errorf("GitHub has %+v", pulls)
	}
	proposal.Branch = "other"
	if pull, err := forge.Propose(t.Context(), proposal); err != nil || pull.Number != 2 {
		t.Errorf("another branch got %v, %v", pull, err)
	}
}

func TestRefusalsNameTheNextStep(t *testing.T) {
	sim, proposal := newSim(t)
	for _, c := range []struct {
		fault      githubsim.Fault
		base, want string
	}{
		{githubsim.Revoked, "main", "renew `github.token`"},
		{githubsim.ReadOnly, "main", "write access"},
		{githubsim.Hidden, "main", "write access"},
		{githubsim.Moved, "main", "update the workspace's `remote`"},
		{githubsim.RateLimit, "main", "rate limit has been reached. Try again in 60 min"},
		{githubsim.SecondaryLimit, "main", "Try again in 2 min"},
		{githubsim.NoDrafts, "main", "Draft pull requests are not supported"},
		{githubsim.None, "local", "no branch `local`"},
		{githubsim.None, "other", "No commits between"},
	} {
		sim.Fail(c.fault)
		proposal.Base = c.base
		_, err := newForge(t, sim.APIURL).Propose(t.Context(), proposal)
		if err == nil || core.CodeOf(err) == core.Internal || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.fault, c.base, err, c.want)
		}
	}
}

// Token makes no request.
func TestOnlyItsOwnRepositoriesGetTheToken(t *testing.T) {
	for _, c := range []struct {
		api, remote string
		gets        bool
	}{
		{"https://api.hub.example/", "https://hub.example/acme/app", true},
		{"https://api.hub.example/", "https://Hub.example/acme/app.js.git/", true},
		{"https://hub.example/api/v3/", "https://hub.example/acme/app.git", true},
		{"https://api.hub.example/", "http://hub.example/acme/app", false},
		{"https://api.hub.example/", "https://lab.example/acme/app", false},
		{"https://api.hub.example/", "https://hub.example/acme", false},
		{"https://api.hub.example/", "", false},
	} {
		if token, err := newForge(t, c.api).Token(c.remote); token.IsSet() != c.gets || (err == nil) != c.gets {
			t.Errorf("%s with %s: got the token: %v, %v", c.remote, c.api, token.IsSet(), err)
		}
	}
}
