// Package github implements core.Forge with GitHub's REST API.
package github

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"ompbot/core"
)

const (
	timeout    = 30 * time.Second
	maxSummary = 8000
)

// Forge makes one attempt at each call, and never waits out a limit.
type Forge struct {
	client *github.Client
	token  core.Secret
	// site is the scheme and host of the repositories that the API serves.
	site string
}

var _ core.Forge = (*Forge)(nil)

// New makes no request. An API at api.HOST serves the repositories of HOST, and any other those of its own host.
func New(token core.Secret, apiURL string) (*Forge, error) {
	api, err := url.Parse(apiURL)
	if err != nil {
		return nil, fmt.Errorf("read GitHub's address: %w", err)
	}
	client, err := github.NewClient(github.WithAuthToken(token.Reveal()), github.WithURLs(&apiURL, nil), github.WithUserAgent("ompbot"),
		// The client would hand the token to wherever it is sent on.
		github.WithHTTPClient(&http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}))
	if err != nil {
		return nil, fmt.Errorf("set up GitHub: %w", err)
	}
	return &Forge{client: client, token: token, site: api.Scheme + "://" + strings.TrimPrefix(strings.ToLower(api.Host), "api.")}, nil
}

var repositoryPath = regexp.MustCompile(`^/([\w-][\w.-]*)/([\w.-]+?)(?:\.git)?/?$`)

func (f *Forge) repository(remote string) (owner, name string, err error) {
	if u, err := url.Parse(remote); err == nil && u.Scheme+"://"+strings.ToLower(u.Host) == f.site {
		if parts := repositoryPath.FindStringSubmatch(u.Path); parts != nil {
			return parts[1], parts[2], nil
		}
	}
	return "", "", core.Errorf(core.Unavailable, "The workspace's remote %s is not of the form `%s/OWNER/NAME`, so it is not given the token. Ask the operator to check `remote` and `github.api_url`.",
		core.Typed(remote), f.site)
}

// Token implements core.Forge.
func (f *Forge) Token(remote string) (core.Secret, error) {
	if _, _, err := f.repository(remote); err != nil {
		return core.Secret{}, err
	}
	return f.token, nil
}

// Propose implements core.Forge. It looks before it opens one, so it is safe to repeat.
func (f *Forge) Propose(ctx context.Context, p core.Proposal) (core.Pull, error) {
	owner, name, err := f.repository(p.Remote)
	if err != nil {
		return core.Pull{}, err
	}
	open, _, err := f.client.PullRequests.List(ctx, owner, name, &github.PullRequestListOptions{State: "open", Head: owner + ":" + p.Branch})
	var pull *github.PullRequest
	switch {
	case len(open) > 0:
		pull = open[0]
	case err == nil:
		pull, _, err = f.client.PullRequests.Create(ctx, owner, name, github.CreatePullRequest{
			Title: &p.Title, Head: p.Branch, Base: p.Base, Body: new(body(p)), Draft: new(true),
		})
	}
	if err != nil {
		return core.Pull{}, explain(err, p)
	}
	return core.Pull{Number: pull.GetNumber(), URL: pull.GetHTMLURL()}, nil
}

// body puts all that people and agents wrote in code, where it cannot mention anybody, close an issue or load an image.
func body(p core.Proposal) string {
	var approvers []string
	for _, name := range p.Approvers {
		approvers = append(approvers, core.Typed(name))
	}
	text := fmt.Sprintf("Requested by %s and approved by %s. Written by an agent, in ompbot session `%s`.", core.Typed(p.Requester), strings.Join(approvers, " and "), p.Session)
	if p.Thread != "" {
		text += fmt.Sprintf(" [Open the thread](<%s>).", p.Thread)
	}
	if summary := core.Head(strings.TrimSpace(p.Summary), maxSummary); summary != "" {
		fence := "```"
		for strings.Contains(summary, fence) {
			fence += "`"
		}
		text += fmt.Sprintf("\n\nThe agent's last answer:\n\n%stext\n%s\n%[1]s", fence, summary)
	}
	return text
}

func explain(err error, p core.Proposal) error {
	limited := func(wait time.Duration) error {
		return core.Errorf(core.Busy, "GitHub's rate limit has been reached. Try again in %.0f min.", max(1, math.Ceil(wait.Minutes())))
	}
	if primary, ok := errors.AsType[*github.RateLimitError](err); ok {
		return limited(time.Until(primary.Rate.Reset.Time))
	}
	if secondary, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return limited(secondary.GetRetryAfter())
	}
	if _, moved := errors.AsType[*github.RedirectionError](err); moved {
		return core.Errorf(core.Unavailable, "GitHub says that %s has moved. Ask the operator to update the workspace's `remote`.", core.Typed(p.Remote))
	}
	refusal, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok || refusal.Response.StatusCode >= http.StatusInternalServerError {
		return core.Errorf(core.Unavailable, "GitHub did not answer properly (%s). Try again; that cannot open a second pull request.", core.Typed(err.Error()))
	}
	said := []string{refusal.Message}
	for _, detail := range refusal.Errors {
		if detail.Field == "base" {
			return core.Errorf(core.Rejected, "GitHub has no branch %s to open it against. Push that branch, then try again.", core.Typed(p.Base))
		}
		said = append(said, detail.Message)
	}
	switch status := refusal.Response.StatusCode; {
	case status == http.StatusTooManyRequests, strings.Contains(refusal.Message, "rate limit"):
		return limited(time.Minute)
	case status == http.StatusUnauthorized:
		return core.Errorf(core.Unavailable, "GitHub did not accept the token. Ask the operator to renew `github.token`.")
	case status == http.StatusForbidden, status == http.StatusNotFound:
		return core.Errorf(core.Unavailable, "The token may not open pull requests in %s. Ask the operator to give `github.token` write access to them.", core.Typed(p.Remote))
	}
	return core.Errorf(core.Rejected, "GitHub refused it: %s. You can open one from the branch by hand.", core.Typed(strings.TrimRight(strings.Join(said, ": "), ".: ")))
}
