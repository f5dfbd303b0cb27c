package config

import (
	"cmp"
	"slices"
	"strings"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/core/budget"
)

// keys is the whole file. A new key is a line in one of these tables and a field of Config.
func (r *reader) keys() fields {
	c := &r.config
	return fields{
		"data_dir": into(&c.DataDir, path),
		"slack":    into(&c.Slack, slack),
		"discord":  into(&c.Discord, discord),
		"http": section(fields{
			"listen": into(&c.HTTP.Listen, address),
			"web":    into(&c.HTTP.Web, webChat),
		}),
		"access": section(fields{
			"admins":    into(&c.Access.Admins, list(userID)),
			"approvers": into(&c.Access.Approvers, list(userID)),
			"users":     into(&c.Access.Users, list(userID)),
		}),
		"workspaces": named(func(name string, v value) { c.Workspaces = append(c.Workspaces, workspace(name, v)) }),
		"omp": section(fields{
			"command":     into(&c.OMP.Command, program),
			"env":         into(&c.OMP.Env, list(workerVariable)),
			"session_dir": into(&c.OMP.SessionDir, sessionDir),
		}),
		"opencode": section(fields{"command": into(&c.OpenCode.Command, program), "env": into(&c.OpenCode.Env, list(workerVariable))}),
		"acp":      named(func(name string, v value) { c.ACP[strings.ToLower(name)] = acpAgent(strings.ToLower(name), v) }),
		"sandbox":  section(fields{"mode": into(&c.SandboxOff, sandboxOff)}),
		"budgets":  into(&c.Budgets, budgets),
		"github":   into(&c.GitHub, github),
		"fleet":    into(&c.Fleet, fleet),
		"approvals": section(fields{
			"timeout":           into(&c.Approvals.Timeout, duration),
			"park_after":        into(&c.Approvals.ParkAfter, duration),
			"required":          into(&c.Approvals.Required, between(1, 5)),
			"exclude_requester": into(&c.Approvals.ExcludeRequester, boolean),
			"allow":             into(&c.Approvals.Allow, list(rule)),
			"deny":              into(&c.Approvals.Deny, list(rule)),
			"decline":           into(&c.Approvals.Decline, boolean),
		}),
		"limits": section(fields{
			"workers":       into(&c.Limits.Workers, between(1, 1000)),
			"idle_close":    into(&c.Limits.IdleClose, duration),
			"spares":        into(&c.Limits.Spares, between(0, 16)),
			"drain":         into(&c.Limits.Drain, duration),
			"keep_sessions": into(&c.Limits.KeepSessions, duration),
			"cache_gb":      into(&c.Limits.CacheGB, between(1, 10_000)),
		}),
		"timezone":        into(&c.Timezone, zone),
		"digests":         into(&c.Digests, list(digest)),
		"agents":          named(func(name string, v value) { c.Agents[strings.ToLower(name)] = agentEdit(name, v) }),
		"disabled_agents": into(&c.DisabledAgents, list(agentName)),
		"clients":         named(func(name string, v value) { c.Clients[name] = client(v) }),
	}
}

func slack(v value) *Slack {
	if v.isEmpty() {
		return nil
	}
	s := &Slack{APIURL: "https://slack.com/api/"}
	v.fields(fields{
		"bot_token": into(&s.BotToken, slackToken("xoxb-", "xapp-")),
		"app_token": into(&s.AppToken, slackToken("xapp-", "xoxb-")),
		"api_url":   into(&s.APIURL, baseURL),
	}, "bot_token", "app_token")
	return s
}

func discord(v value) *Discord {
	if v.isEmpty() {
		return nil
	}
	d := &Discord{APIURL: "https://discord.com"}
	v.fields(fields{
		"token":   into(&d.Token, token),
		"api_url": into(&d.APIURL, origin),
	}, "token")
	return d
}

func workspace(name string, v value) core.Workspace {
	w := core.Workspace{Name: name, Engine: core.DefaultEngine, Mode: core.AskAlways}
	v.fields(fields{
		"path":          into(&w.Path, path),
		"channels":      into(&w.Channels, channels),
		"model":         into(&w.Model, model),
		"approval_mode": into(&w.Mode, oneOf(core.ApprovalModes)),
		"isolate":       into(&w.Isolate, optional(boolean)),
		"web":           into(&w.Web, boolean),
		"setup":         into(&w.Setup, prose),
		"copy":          into(&w.Copy, list(pattern)),
		"approvals":     section(fields{"allow": into(&w.Allow, list(rule)), "deny": into(&w.Deny, list(rule))}),
		"engine":        into(&w.Engine, engineName),
		"sandbox":       section(fields{"read": into(&w.Paths.Read, list(path)), "write": into(&w.Paths.Write, list(path))}),
		"check":         into(&w.Check, prose),
		"remote":        into(&w.Remote, remote),
	})
	v.later = append(v.later, func() {
		if w.Path == "" && v.config.Fleet == nil {
			v.fail("Add `path`, indented under it.")
		}
	})
	return w
}

func acpAgent(name string, v value) Program {
	var p Program
	v.fields(fields{"command": into(&p.Command, program), "args": into(&p.Args, list(word)), "env": into(&p.Env, list(workerVariable))})
	switch {
	case name == core.DefaultEngine || name == "opencode":
		v.fail("That engine has a section of its own. Give this agent another name.")
	case p.Command == "" && !slices.Contains(ACPProfiles, name):
		v.fail("This is not a built-in ACP agent, so it needs a `command`.")
	}
	return p
}

func budgets(v value) (caps budget.Caps) {
	periods := func(p *budget.Periods) fields {
		return fields{"daily": into(&p.Daily, dollars), "monthly": into(&p.Monthly, dollars)}
	}
	keys := periods(&caps.Bot)
	keys["session"] = into(&caps.Session, dollars)
	keys["person"], keys["conversation"] = section(periods(&caps.Person)), section(periods(&caps.Conversation))
	v.fields(keys)
	return caps
}

func github(v value) *GitHub {
	if v.isEmpty() {
		return nil
	}
	g := &GitHub{APIURL: "https://api.github.com/"}
	v.fields(fields{"token": into(&g.Token, token), "api_url": into(&g.APIURL, baseURL)}, "token")
	return g
}

func fleet(v value) *Fleet {
	if v.isEmpty() {
		return nil
	}
	f := &Fleet{}
	v.fields(fields{
		"url": into(&f.URL, natsURL), "name": into(&f.Name, runnerName), "credentials": into(&f.Credentials, path),
		"ca": into(&f.CA, path), "cert": into(&f.Cert, path), "key": into(&f.Key, path),
	}, "url")
	if (f.Cert == "") != (f.Key == "") {
		v.fail("`cert` and `key` go together. Give both, or neither.")
	}
	return f
}

func digest(v value) Digest {
	var d Digest
	v.fields(fields{
		"conversation": into(&d.Conversation, conversation),
		"when":         into(&d.When, when),
		"tz":           into(&d.Zone, zone),
	}, "conversation", "when")
	return d
}

func agentEdit(name string, v value) agent.Edit {
	var a agent.Edit
	v.fields(fields{
		"purpose":   into(&a.Purpose, prose),
		"prompt":    into(&a.Prompt, prose),
		"read_only": into(&a.ReadOnly, optional(boolean)),
		"web":       into(&a.Web, optional(boolean)),
		"models":    into(&a.Models, list(modelOrID)),
		"thinking":  into(&a.Thinking, oneOf(core.ThinkingLevels)),
	})
	if _, err := agent.NewRoster(nil, nil, "").Find(name); err != nil && a.Prompt == "" {
		v.fail("This is not a built-in agent, so it needs a `prompt`.")
	}
	return a
}

func client(v value) Client {
	var c Client
	v.fields(fields{
		"token":        into(&c.Token, clientToken),
		"conversation": into(&c.Conversation, conversation),
	}, "token", "conversation")
	return c
}

// finish fills in the defaults, and runs the checks, that depend on other keys.
func (r *reader) finish() {
	c := &r.config
	if c.Slack == nil && c.Discord == nil {
		c.HTTP.Web = true
		// A runner's file has no chat platform either, and its directory holds its credentials.
		if len(c.Workspaces) == 0 && c.Fleet == nil {
			c.Workspaces = []core.Workspace{workspaceOn(r.dir)}
		}
	}
	slices.SortFunc(c.Workspaces, func(a, b core.Workspace) int { return cmp.Compare(a.Name, b.Name) })
	for i, w := range c.Workspaces {
		c.Workspaces[i].Allow, c.Workspaces[i].Deny = slices.Concat(c.Approvals.Allow, w.Allow), slices.Concat(c.Approvals.Deny, w.Deny)
	}
	for i := range c.Digests {
		c.Digests[i].Zone = cmp.Or(c.Digests[i].Zone, c.Timezone)
	}
	for _, check := range r.later {
		check()
	}
}
