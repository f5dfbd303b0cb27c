//go:build bench

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

var everywhere = rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true}

// arrival is when the first version of a message came.
func arrival(c rig.Channel, id string) time.Time {
	for _, m := range c.Room.Screen().Versions() {
		if m.Channel == c.ID && m.ID == id {
			return m.At
		}
	}
	return time.Time{}
}

func benchStarts(t *testing.T) {
	for _, kind := range []struct{ name, target, limits, app string }{
		{"no spare", "1.15 ×", "spares: 0", "isolate: false"},
		{"a spare", "0.1 ×", "spares: 1", "isolate: false"},
		{"an isolated spare", "0.1 ×", "spares: 1", "isolate: true"},
	} {
		t.Run(kind.name, func(t *testing.T) {
			bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Limits: kind.limits, App: kind.app})
			c := bot.Channel(t, "slack")
			c.Ask("FREE", "models")
			var cold, card, request samples
			for round := range 7 {
				if kind.limits == "spares: 1" {
					bot.Await(t, fmt.Sprintf(`(?s)(spare worker is ready.*){%d}`, round+1))
				}
				settle()
				word, began := rig.Word(), time.Now()
				alone := startBare(t, bot)
				alone.prompt(word)
				cold.add(began, bot.Model.Next(t, word).At)
				alone.stop()
				if settle(); round == 0 && kind.app == "isolate: true" {
					report("Bot memory, idle", "40 MiB", "%.1f MiB", memory(bot.PID()))
				}
				began = time.Now()
				s := c.Start()
				call := s.Next()
				card.add(began, arrival(c, s.Card))
				request.add(began, call.At)
				call.Say("Done.")
				s.Close()
			}
			report("Command to the first card, "+kind.name, "50 ms", "%.1f ms", card.median())
			report("Command to the first model request, "+kind.name, kind.target+" a cold omp",
				"%.2f × (%.0f ms; cold omp %.0f ms)", request.median()/cold.median(), request.median(), cold.median())
		})
	}
}

// steps holds the times of: reply to model request, tool call to buttons, click to model request, last token to result.
type steps [4]samples

// beyond lists what each step takes more than a floor's, in milliseconds.
func (s *steps) beyond(floor steps) string {
	var added []string
	for i := range s {
		added = append(added, fmt.Sprintf("%+.1f", s[i].median()-floor[i].median()))
	}
	return strings.Join(added, ", ")
}

// A round of steps makes two posts, and the bot keeps to one every 1.1 s on Slack. Faster rounds would time that.
const postingPace = 2400 * time.Millisecond

// benchSteps takes turns between bare omp and each platform, so that all meet the same noise.
func benchSteps(t *testing.T) {
	options := everywhere
	options.App = "isolate: false"
	bot := rig.Start(t, options)
	platforms := []string{"slack", "discord", "web"}
	for _, size := range []int{100, 1000} {
		word, alone := rig.Word(), startBare(t, bot)
		var floor steps
		times, sessions := map[string]*steps{}, map[string]rig.Session{}
		for _, platform := range platforms {
			times[platform], sessions[platform] = new(steps), bot.Channel(t, platform).Start()
			sessions[platform].Next().Say("Ready.")
		}
		for pace, round := time.Tick(postingPace), 0; round < 21; round++ {
			<-pace
			text := prose(size)
			bareTurn(t, bot, alone, word, text, &floor)
			for _, platform := range platforms {
				botTurn(sessions[platform], text, times[platform])
			}
		}
		alone.stop()
		for _, platform := range platforms {
			sessions[platform].Close()
			report(fmt.Sprintf("Added to the four steps, %s, %d bytes", platform, size), "10 ms each", "%s ms", times[platform].beyond(floor))
		}
		report(fmt.Sprintf("Those steps in bare omp, %d bytes", size), "", "%.1f, %.1f, %.1f, %.1f ms", floor[0].median(), floor[1].median(), floor[2].median(), floor[3].median())
	}
}

// timed records how long it is from doing something until the moment that it returns.
func timed(into *samples, do func() time.Time) {
	time.Sleep(30 * time.Millisecond)
	began := time.Now()
	into.add(began, do())
}

func bareTurn(t *testing.T, bot *rig.Bot, alone *bare, word, text string, times *steps) {
	var call *rig.Call
	var dialog frame
	timed(&times[0], func() time.Time { alone.prompt(word + text); call = bot.Model.Next(t, word); return call.At })
	timed(&times[1], func() time.Time {
		call.Use(scripted.Bash("true " + rig.Word()))
		dialog = alone.await("select")
		return dialog.at
	})
	timed(&times[2], func() time.Time { alone.approve(dialog.ID); call = bot.Model.Next(t, word); return call.At })
	timed(&times[3], func() time.Time { call.Say(rig.Word() + text); return alone.await("agent_end").at })
}

func botTurn(s rig.Session, text string, times *steps) {
	var call *rig.Call
	var request room.Message
	mark := rig.Word()
	timed(&times[0], func() time.Time { s.Reply(mark + text); call = s.Next(); return call.At })
	timed(&times[1], func() time.Time { call.Use(scripted.Bash("true " + mark)); request = s.Asks(mark); return request.At })
	timed(&times[2], func() time.Time { s.Click(request, "Approve"); call = s.Next(); return call.At })
	timed(&times[3], func() time.Time { call.Say("Said" + mark + text); return s.Posted("Said" + mark).At })
}

func benchRelay(t *testing.T) {
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}})
	s := bot.Channel(t, "slack").Start()
	for _, size := range []int{10_000, 100_000} {
		call, worker := s.Next(), bot.Workers()[0]
		settle()
		botBefore, ompBefore := cpu(bot.PID()), cpu(worker)
		text := prose(size)
		call.Reply(scripted.Reply{Text: text, Chunk: 30})
		s.Posted(text[:40])
		used, ompUsed := cpu(bot.PID())-botBefore, cpu(worker)-ompBefore
		report(fmt.Sprintf("Bot CPU to relay a %d KB answer", size/1000), map[int]string{100_000: "0.15 × omp's"}[size],
			"%.2f × (%v; omp %v); memory %.0f MiB", used.Seconds()/ompUsed.Seconds(), used, ompUsed, memory(bot.PID()))
		s.Reply("again")
	}
}
