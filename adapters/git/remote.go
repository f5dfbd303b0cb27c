package git

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"ompbot/core"
)

// online lets a command reach the remote that it is given by address, and no other. It runs in
// a private Git directory, so no remote, rewrite, helper or hook of the repository's applies.
func (c *Checkouts) online(t *tree, token string) command {
	git := c.history(t).set("http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=60").
		with("GIT_ALLOW_PROTOCOL=http:https", "GIT_TERMINAL_PROMPT=0").
		with(c.variables("HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy")...)
	for _, variable := range c.variables("GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR") {
		_, path, _ := strings.Cut(variable, "=")
		path, _ = filepath.EvalSymlinks(path)
		git = git.with(variable).reading(path)
	}
	if token != "" {
		// Anybody can read a command line, and no fenced program can read another's environment.
		git.options = []string{"--config-env=http.extraHeader=OMPBOT_HEADER"}
		git = git.with("OMPBOT_HEADER=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)))
	}
	return git
}

// Push implements core.Reviews. It overwrites only what it pushed itself.
func (c *Checkouts) Push(ctx context.Context, request core.PushRequest) (shipped core.Shipped, err error) {
	remote := request.Workspace.Remote
	err = c.open(ctx, request.Work, func(ctx context.Context, t *tree) error {
		s, commit, err := c.prepare(ctx, t, request.CommitRequest)
		if shipped.Stale = err == nil && commit == ""; commit == "" {
			return err
		}
		if err := c.keep(ctx, t, s, commit); err != nil {
			return err
		}
		ref := "refs/heads/" + t.branch()
		push := func(force string) error {
			_, err := c.online(t, request.Token).run(ctx, "push", "--porcelain", "--no-verify", force, "--", remote, commit+":"+ref)
			return err
		}
		err = push("--no-force")
		if failed, ok := errors.AsType[*failure](err); ok && t.Pushed != "" && strings.Contains(failed.stdout, "[rejected]") {
			err = push("--force-with-lease=" + ref + ":" + t.Pushed) // the worker has rebased or amended
		}
		if err != nil {
			return pushRefusal(err, remote, t.branch())
		}
		t.Pushed, shipped.Commit = commit, commit
		shipped.Carried, _, _ = c.distance(ctx, t.Repo, s.from, t.Onto, remote, request.Token) // the push stands without it
		return t.save()
	})
	return shipped, err
}

var remoteWords = regexp.MustCompile(`(?m)^remote: *(\S.*?) *$|\[remote rejected\] (.*)$`)

func pushRefusal(err error, remote, branch string) error {
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		return err
	}
	var said []string
	for _, match := range remoteWords.FindAllStringSubmatch(failed.stderr+"\n"+failed.stdout, -1) {
		said = append(said, match[1]+match[2])
	}
	says := func(words string) bool { return strings.Contains(failed.stdout+failed.stderr, words) }
	code, cause := core.Unavailable, "The push to "+core.Typed(remote)+" failed: "+quoted(lastLines(failed.stderr))+" Try again later."
	switch {
	case says("[remote rejected]"):
		code, cause = core.Rejected, "The remote rejected the push: "+quoted(lastLines(strings.Join(said, " ")))+" Have the worker put that right, then try again."
	case says("[rejected]"):
		code, cause = core.Conflict, "The push was rejected, because somebody else has pushed to that branch. Their commits are untouched; bring the two together by hand."
	case says("could not read Username"), says("Authentication failed"):
		cause = "The remote did not accept the token. Ask the operator to renew `github.token`."
	case says("returned error: 403"):
		cause = "The token may not push to " + core.Typed(remote) + ". Ask the operator to give `github.token` write access to its contents."
	case says("returned error: 429"):
		code, cause = core.Busy, "The remote's rate limit has been reached. Try again in a few minutes."
	case says("returned error: 30"), says("' not found"):
		cause = "There is no repository at " + core.Typed(remote) + " that the token can see. Ask the operator to check the workspace's `remote`, and `github.token`."
	}
	return core.Errorf(code, "%s The work is safe on `%s`.", cause, branch)
}

// Behind implements core.Reviews. It changes nothing in the repository.
func (c *Checkouts) Behind(ctx context.Context, request core.BehindRequest) (behind core.Behind, err error) {
	var repo repository
	var base string
	err = c.open(ctx, request.Work, func(ctx context.Context, t *tree) error {
		if repo, base, behind.Branch = t.Repo, t.Base, t.Onto; t.scratch != "" {
			behind.Branch = c.branchAt(ctx, t.GitDir)
			return nil
		}
		s, err := c.fork(ctx, t, request.Work)
		base = s.from
		return err
	})
	if err != nil || behind.Branch == "" {
		return core.Behind{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	behind.Commit = base[:7]
	_, behind.Commits, err = c.distance(ctx, repo, base, behind.Branch, request.Workspace.Remote, request.Token)
	return behind, err
}

// distance counts the commits that only base has, and those that only the remote's branch has.
// Without a remote it goes by the branch's upstream, as that was last fetched.
func (c *Checkouts) distance(ctx context.Context, repo repository, base, branch, remote, token string) (ahead, behind int, err error) {
	theirs := "refs/theirs"
	if remote == "" {
		if theirs = c.ask(ctx, repo.GitDir, "rev-parse", "--verify", "--quiet", "--end-of-options", branch+"@{upstream}"); theirs == "" {
			return 0, 0, nil
		}
	}
	t, done, err := c.borrow(ctx, repo, base)
	if err != nil {
		return 0, 0, err
	}
	defer done()
	if remote != "" {
		// A ref tells the remote what we have, so that it sends only the rest.
		if err := os.WriteFile(filepath.Join(t.private(), "refs", "ours"), []byte(base+"\n"), 0o600); err != nil {
			return 0, 0, err
		}
		if _, err := c.online(t, token).run(ctx, "fetch", "--quiet", "--no-tags", "--", remote, "refs/heads/"+branch+":"+theirs); err != nil {
			return 0, 0, err
		}
	}
	counts, err := c.history(t).word(ctx, "rev-list", "--count", "--left-right", base+"..."+theirs, "--")
	left, right, _ := strings.Cut(counts, "\t")
	ahead, _ = strconv.Atoi(left)
	behind, _ = strconv.Atoi(right)
	return ahead, behind, err
}
