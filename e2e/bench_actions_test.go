//go:build bench

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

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
		return p.call("", "omp", "%s", encoded).Raw, time.Now()
	}
}

func ctlWay(term terminal) way {
	return func(_ string, command room.Command) (string, time.Time) {
		return term.run(0, "", strings.Fields("--conversation slack:CCTL "+command.String())...), time.Now()
	}
}

// benchActions takes a stand-in's session through its life by each way in, beside other live sessions.
func benchActions(t *testing.T) {
	results := map[string][]string{}
	for _, size := range []int{1, 10} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			options := everywhere
			options.StandIn, options.App, options.Limits, options.Config = true, "isolate: false", "workers: 200", mcpClients
			bot := rig.Start(t, options)
			ways := []way{
				chatWay(bot.Channel(t, "slack")), chatWay(bot.Channel(t, "discord")), chatWay(bot.Channel(t, "web")),
				mcpWay(connectMCP(t, bot, leadToken, "")), ctlWay(terminal{t: t, bot: bot}),
			}
			for range 10 * size {
				bot.Channel(t, "slack").Start()
			}
			times := map[string][]samples{}
			for range 5 {
				liveOnce(ways, strings.Join(strings.Fields(prose(300*size)), " "), times)
			}
			for action, byWay := range times {
				results[action] = append(results[action], medians(byWay))
			}
		})
	}
	for _, step := range life {
		report(fmt.Sprintf("`%s`: Slack, Discord, web, MCP, ctl", step.action), "", "%s ms", strings.Join(results[step.action], " ms; ten times larger: "))
	}
}

// life is a session's. An answer's id becomes the ID of the steps after it.
var life = []struct {
	action, want string
	options      map[string]string
	// posts says that the channel must have rested, or its pacing would be timed.
	posts bool
}{
	{"start", "WORD", map[string]string{"prompt": "WORD TEXT"}, true},
	{"status", "WORD", map[string]string{"id": "ID"}, false},
	{"list", " live, ", nil, false},
	{"output", "Echo", map[string]string{"id": "ID"}, false},
	{"send", "WORDagain", map[string]string{"id": "ID", "message": "WORDagain TEXT work"}, true},
	{"configure", "uses", map[string]string{"id": "ID", "thinking": "high"}, false},
	{"subagent", "The last 0", map[string]string{"id": "ID", "subagent_id": "Scout"}, false},
	{"cancel", "Stopped", map[string]string{"id": "ID"}, true},
	{"close", "Closed", map[string]string{"id": "ID"}, false},
	{"models", "cheapest", nil, false},
	{"discover", "stored sessions", nil, false},
	{"approvals list", "Nothing is waiting", nil, false},
	{"cost", "By day", nil, false},
	{"digest now", "Digest", nil, true},
	{"schedule add", "Scheduled as", map[string]string{"when": "daily 6am", "prompt": "TEXT"}, false},
	{"schedule list", "1 scheduled", nil, false},
	{"schedule remove", "Removed", map[string]string{"id": "ID"}, false},
	{"help", "start_many", nil, false},
}

var anID = regexp.MustCompile(`(omp|sch)_[a-z0-9]{8}`)

func liveOnce(ways []way, text string, times map[string][]samples) {
	word, ids := rig.Word(), make([]string, len(ways))
	for _, step := range life {
		if times[step.action] == nil {
			times[step.action] = make([]samples, len(ways))
		}
		if step.posts {
			time.Sleep(1500 * time.Millisecond)
		}
		for i, do := range ways {
			fill := strings.NewReplacer("WORD", word, "TEXT", text, "ID", ids[i]).Replace
			command := room.Command{Action: step.action, Options: map[string]string{}}
			for name, value := range step.options {
				command.Options[name] = fill(value)
			}
			time.Sleep(30 * time.Millisecond)
			began := time.Now()
			answer, at := do(fill(step.want), command)
			if !at.IsZero() {
				times[step.action][i].add(began, at)
			}
			if step.options["prompt"] != "" {
				ids[i] = anID.FindString(answer)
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
