//go:build bench

package e2e

import (
	"testing"
	"time"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// benchAgents times what the bot adds to an agent call. A cold omp varies by more than the
// target, so the whole call is timed on the stand-in, and only its end on real omp.
func benchAgents(t *testing.T) {
	options := rig.Options{Slack: &slacksim.Options{}, Web: true, App: "isolate: false", Config: mcpClients}
	const call = `{"subagent_type": "explore", "description": "A quick look", "prompt": %q, "run_in_background": false}`
	t.Run("whole", func(t *testing.T) {
		options := options
		options.StandIn = true
		bot := rig.Start(t, options)
		lead := connectMCP(t, bot, leadToken, "")
		var chat, program samples
		for range 11 {
			timed(&chat, func() time.Time { return askAgent(bot.Channel(t, "slack"), "explore").Posted("Echo:").At })
			time.Sleep(2 * time.Second) // Slack takes one post a second in the client's channel
			timed(&program, func() time.Time { lead.call("Echo:", "call_omo_agent", call, "look"); return time.Now() })
		}
		report("A whole agent call on a worker that answers at once: from chat, from MCP", "50 ms each", "%.1f, %.1f ms", chat.median(), program.median())
	})
	t.Run("end", func(t *testing.T) {
		bot := rig.Start(t, options)
		lead := connectMCP(t, bot, leadToken, "")
		var floor, chat, program samples
		for range 5 {
			word, alone := rig.Word(), startBare(t, bot)
			alone.prompt(word)
			asked := bot.Model.Next(t, word)
			settle()
			timed(&floor, func() time.Time { asked.Say("Found."); return alone.await("agent_end").at })
			alone.stop()

			s := askAgent(bot.Channel(t, "slack"), "explore")
			asked = s.Next()
			settle()
			timed(&chat, func() time.Time { asked.Say("Found."); return s.Posted("Found.").At })
			s.CardShows("Done")

			word, answered := rig.Word(), make(chan time.Time)
			go func() {
				if result := lead.try(t.Context(), "call_omo_agent", call, word); result.Get("session.lastTurn").Str != "completed" {
					t.Error(result.text)
				}
				answered <- time.Now()
			}()
			asked = bot.Model.Next(t, word)
			settle()
			timed(&program, func() time.Time { asked.Say("Found."); return <-answered })
			settle()
		}
		report("Added between an agent's last token and its result, on real omp: in chat, over MCP", "50 ms each",
			"%+.1f, %+.1f ms (bare omp %.1f ms)", chat.median()-floor.median(), program.median()-floor.median(), floor.median())
	})
}
