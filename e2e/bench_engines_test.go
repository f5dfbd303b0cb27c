//go:build bench

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ompbot/core"
	"ompbot/e2e/agents"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// benchEngines takes turns between each engine in the bot, and the same engine driven through
// its adapter alone, with nothing stored and no chat. It uses the web chat, which has no pace to keep.
func benchEngines(t *testing.T) {
	bot := agents.Prepare(t, rig.Options{App: "isolate: false"})
	bot.Run()
	for _, kind := range agents.All[1:] {
		t.Run(kind.Engine, func(t *testing.T) {
			alone, word := agents.Start(t, agents.Engine(t, bot, kind), core.Launch{Dir: bot.Repo, Mode: core.AskAlways}), rig.Word()
			s := bot.Channel(t, "web").Start("engine", kind.Engine)
			s.Next().Say("Ready.")
			s.Posted("Ready.")
			settle()
			var floor, times steps
			for range 21 {
				directTurn(t, bot, kind, alone, word, &floor)
				engineTurn(s, kind, &times)
			}
			s.Close()
			var bare []string
			for i := range floor {
				bare = append(bare, fmt.Sprintf("%.1f", floor[i].median()))
			}
			report("Added to the four steps, "+kind.Engine, "10 ms each", "%s ms (to %s ms through its adapter alone)", times.beyond(floor), strings.Join(bare, ", "))
		})
	}
}

func directTurn(t *testing.T, bot *rig.Bot, kind agents.Kind, w *agents.Worker, word string, times *steps) {
	var call *rig.Call
	var asked core.Asked
	timed(&times[0], func() time.Time { w.Say(core.Steer, word+prose(100)); call = bot.Model.Next(t, word); return call.At })
	timed(&times[1], func() time.Time {
		call.Use(kind.Shell("true " + rig.Word()))
		asked = agents.Await[core.Asked](w)
		return time.Now()
	})
	timed(&times[2], func() time.Time {
		w.Must(w.Answer(t.Context(), asked.Request, true))
		call = bot.Model.Next(t, word)
		return call.At
	})
	timed(&times[3], func() time.Time { call.Say(prose(100)); agents.Await[core.TurnEnded](w); return time.Now() })
}

func engineTurn(s rig.Session, kind agents.Kind, times *steps) {
	var call *rig.Call
	var request room.Message
	mark := rig.Word()
	timed(&times[0], func() time.Time { s.Reply(mark + prose(100)); call = s.Next(); return call.At })
	timed(&times[1], func() time.Time { call.Use(kind.Shell("true " + mark)); request = s.Asks(mark); return request.At })
	timed(&times[2], func() time.Time { s.Click(request, "Approve"); call = s.Next(); return call.At })
	timed(&times[3], func() time.Time { call.Say("Said" + mark + prose(100)); return s.Posted("Said" + mark).At })
}
