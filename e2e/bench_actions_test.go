//go:build bench

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ompbot/core/action"
	"ompbot/e2e/githubsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// way runs an action through one interface, and returns the first answer that holds want, and when it came.
// It returns no time for an action that it does not offer.
type way func(want string, command room.Command) (string, time.Time)

func chatWay(c rig.Channel) way {
	return func(want string, command room.Command) (string, time.Time) {
		began := time.Now()
		c.Room.Command(c.T, c.As, c.ID, command)
		m := c.Room.Screen().Await(c.T, want, func(m room.Message) bool { return m.Channel == c.ID && m.At.After(began) && m.Has(want) })
		return m.Text, m.At
	}
}

func mcpWay(p program) way {
	offered := strings.Fields("start start_many status list send wait configure cancel close models subagent discover resume")
	return func(_ string, command room.Command) (string, time.Time) {
		if !slices.Contains(offered, command.Action) {
			return "", time.Time{}
		}
		args := map[string]string{"action": command.Action}
		maps.Copy(args, command.Options)
		encoded, _ := json.Marshal(args)
		if tasks := args["tasks"]; tasks != "" {
			encoded = fmt.Appendf(nil, `{"action": "start_many", "tasks": [{"prompt": %q}]}`, tasks)
		}
		return p.call("", "omp", "%s", encoded).Raw, time.Now()
	}
}

func ctlWay(term terminal) way {
	return func(_ string, command room.Command) (string, time.Time) {
		words := strings.Fields(command.String())
		if tasks := command.Options["tasks"]; tasks != "" {
			words = []string{command.Action, tasks}
		}
		return term.run(0, "", append([]string{"--conversation", "slack:CCTL"}, words...)...), time.Now()
	}
}

// benchActions takes a stand-in's session through its life by each way in, beside other live sessions.
func benchActions(t *testing.T) {
	var results [2]map[string][]samples
	for i, size := range []int{1, 10} {
		results[i] = map[string][]samples{}
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			bot := startShipping(t)
			admin := func(platform string) way {
				c := bot.Channel(t, platform)
				return chatWay(c.By(c.Admin))
			}
			term := terminal{t: t, bot: bot}
			ways := []way{admin("slack"), admin("discord"), admin("web"), mcpWay(connectMCP(t, bot, leadToken, "")), ctlWay(term)}
			for range 10 * size {
				bot.Channel(t, "slack").Start()
			}
			for range 3 {
				liveOnce(term, ways, strings.Join(strings.Fields(prose(300*size)), " "), results[i])
			}
		})
		t.Run(fmt.Sprint("admin", size), func(t *testing.T) { timeAdmin(t, size, results[i]) })
	}
	for _, name := range action.Names() {
		if small := results[0][name]; small != nil {
			report(fmt.Sprintf("`%s`: Slack, Discord, web, MCP, ctl", name), "", "%s ms; ten times larger: %s ms", medians(small), medians(results[1][name]))
		} else {
			report("`"+name+"`", "", "not timed")
		}
	}
}

func startShipping(t *testing.T) *rig.Bot {
	options := everywhere
	options.StandIn, options.Limits = true, "workers: 400"
	bot := rig.Prepare(t, options)
	rig.WriteFile(t, filepath.Join(bot.Repo, ".gitignore"), "ran.log\n")
	rig.Git(t, bot.Repo, "add", ".")
	rig.Git(t, bot.Repo, "commit", "-qm", "Ignore the log")
	hub := githubsim.New(t, bot.Repo)
	options.App = fmt.Sprintf(`isolate: true, remote: %q, check: "true"`, hub.Remote)
	options.Config = fmt.Sprintf("%s\ngithub: {token: %s, api_url: %q}", mcpClients, githubsim.Token, hub.APIURL)
	bot.Configure(options)
	bot.Run()
	return bot
}

// life is a session's. SESSION, SCHEDULE and REQUEST stand for the ids of those that it made last.
var life = []struct {
	action, want string
	options      map[string]string
	// posts says that the channel must have rested, or its pacing would be timed.
	posts bool
}{
	{"start", "WORD", map[string]string{"prompt": "WORD TEXT"}, true},
	{"wait", "WORD", map[string]string{"id": "SESSION"}, true},
	{"status", "WORD", map[string]string{"id": "SESSION"}, false},
	{"list", " live, ", nil, false},
	{"output", "Echo", map[string]string{"id": "SESSION"}, false},
	{"configure", "uses", map[string]string{"id": "SESSION", "thinking": "high"}, false},
	{"subagent", "The last 0", map[string]string{"id": "SESSION", "subagent_id": "Scout"}, false},
	{"send", "WORDfirst", map[string]string{"id": "SESSION", "message": "WORDfirst TEXT run it"}, true},
	{"approvals list", "apr_", nil, false},
	{"approvals deny", "is denied", map[string]string{"id": "REQUEST"}, true},
	{"send", "WORDsecond", map[string]string{"id": "SESSION", "message": "WORDsecond TEXT run it"}, true},
	{"approvals approve", "is approved", map[string]string{"id": "REQUEST"}, true},
	{"diff", "WORD.txt", map[string]string{"id": "SESSION"}, true},
	{"check", "passed", map[string]string{"id": "SESSION"}, true},
	{"pr", "opened a draft", map[string]string{"id": "SESSION"}, true},
	{"merge", "Merged into", map[string]string{"id": "SESSION"}, true},
	{"send", "WORDthird", map[string]string{"id": "SESSION", "message": "WORDthird TEXT work"}, true},
	{"cancel", "Stopped", map[string]string{"id": "SESSION"}, true},
	{"close", "Closed", map[string]string{"id": "SESSION"}, false},
	{"discover", "stored session", nil, false},
	{"resume", "WORD", map[string]string{"omp_session_id": "SESSION"}, true},
	{"start_many", "WORDmany", map[string]string{"tasks": "WORDmany TEXT"}, true},
	{"agent", "WORDagent", map[string]string{"subagent_type": "explore", "prompt": "WORDagent TEXT"}, true},
	{"models", "cheapest", nil, false},
	{"approvals rules", "ask", nil, false},
	{"approvals audit", "approve", nil, false},
	{"cost", "By day", nil, false},
	{"digest now", "Digest", nil, true},
	{"digest add", "Scheduled as", map[string]string{"when": "daily 9am"}, false},
	{"digest list", "1 scheduled", nil, false},
	{"digest remove", "Removed", map[string]string{"id": "SCHEDULE"}, false},
	{"schedule add", "Scheduled as", map[string]string{"when": "daily 6am", "prompt": "WORDdaily TEXT"}, false},
	{"schedule list", "1 scheduled", nil, false},
	{"schedule run", "WORDdaily", map[string]string{"id": "SCHEDULE"}, true},
	{"schedule remove", "Removed", map[string]string{"id": "SCHEDULE"}, false},
	{"help", "start_many", nil, false},
}

func liveOnce(term terminal, ways []way, text string, times map[string][]samples) {
	words, sessions, schedules := make([]string, len(ways)), make([]string, len(ways)), make([]string, len(ways))
	for _, step := range life {
		if times[step.action] == nil {
			times[step.action] = make([]samples, len(ways))
		}
		if step.posts {
			time.Sleep(postingPace)
		}
		for i, do := range ways {
			request := ""
			switch {
			case step.action == "start":
				words[i] = rig.Word()
			case step.action == "approvals deny":
				rig.WriteFile(term.t, filepath.Join(term.bot.DataDir, "worktrees", sessions[i], words[i]+".txt"), text)
				fallthrough
			case step.options["id"] == "REQUEST":
				request = term.json(0, "session.pendingApprovals.0.id", "status", sessions[i])
			}
			fill := strings.NewReplacer("WORD", words[i], "TEXT", text, "SESSION", sessions[i], "SCHEDULE", schedules[i], "REQUEST", request).Replace
			command := room.Command{Action: step.action, Options: map[string]string{}}
			for name, value := range step.options {
				command.Options[name] = fill(value)
			}
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			answer, at := do(fill(step.want), command)
			if !at.IsZero() {
				times[step.action][i].add(began, at)
			}
			if step.action == "start" {
				sessions[i] = rig.AnySession.FindString(answer)
			} else if step.options["when"] != "" {
				schedules[i] = scheduleID.FindString(answer)
			}
		}
	}
}

func medians(all []samples) string {
	shown := make([]string, len(all))
	for i, times := range all {
		if shown[i] = "–"; len(times) > 0 {
			shown[i] = fmt.Sprintf("%.0f", times.median())
		}
	}
	return strings.Join(shown, ", ")
}
