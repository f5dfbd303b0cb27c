//go:build bench

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// timeAdmin times the actions that need a fleet, a grant or a spent budget. It has size runners, with ten sessions each.
func timeAdmin(t *testing.T, size int, times map[string][]samples) {
	names := strings.Fields("r0 r1 r2 r3 r4 r5 r6 r7 r8 r9")[:size]
	server := rig.StartNATS(t, nil, names...)
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true, StandIn: true, App: "isolate: false",
		Config: server.Section("bot") + "budgets: {session: 0.7}", // which the stand-in's third message passes
	})
	for _, name := range names {
		bot.AddRunner(server, name, "limits: {workers: 11, spares: 0, drain: 1s}")
		bot.Await(t, `a runner is connected" runner=`+name)
	}
	term := terminal{t: t, bot: bot}
	for range 3 {
		for i, platform := range []string{"slack", "discord", "web", "", "ctl"} {
			if platform == "" { // MCP has none of them
				continue
			}
			c := bot.Channel(t, strings.Replace(platform, "ctl", "slack", 1))
			c = c.By(c.Admin)
			do := chatWay(c)
			if platform == "ctl" {
				c.ID, do = "CCTL", ctlWay(term)
			}
			timed := func(name, want string, command room.Command) {
				if times[name] == nil {
					times[name] = make([]samples, 5)
				}
				time.Sleep(postingPace)
				began := time.Now()
				_, at := do(want, command)
				times[name][i].add(began, at)
			}
			for range 10 * size {
				startWith(bot.Channel(t, "slack"), "say %s").Posted("Echo")
			}
			s := startWith(c, "run %s")
			s.Click(s.Asks(s.Word), "Always allow run")
			s.Posted("Ran " + s.Word)
			s.Reply("once more")
			s.Posted("used up")
			refusal := s.Ask("admin extend", "send", "id", s.SessionID, "message", "more").Text
			budget := regexp.MustCompile(`admin extend (\S+\w)`).FindStringSubmatch(refusal)[1]

			runners := map[bool]string{false: "runners", true: "admin runners"}[platform == "discord"]
			timed("runners", "slots are in use", room.Command{Action: runners})
			timed("approvals revoke", "asks again", room.Command{Action: "approvals revoke", Options: map[string]string{"prefix": "run"}})
			timed("admin extend", "extended", room.Command{Action: "admin extend", Options: map[string]string{"budget": budget}})
			timed("admin stop", fmt.Sprint(10*size+1, " in all"), room.Command{Action: "admin stop"})
		}
	}
}
