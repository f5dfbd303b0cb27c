//go:build bench

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ompbot/core"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
	"ompbot/storage"
)

// benchLimits keeps eight sessions busy in one channel for a minute, each with two approvals and their results.
func benchLimits(t *testing.T) {
	options := everywhere
	options.StandIn, options.App, options.Limits = true, "isolate: false", "workers: 16"
	bot := rig.Start(t, options)
	bot.Slack.RateLimits(true)
	bot.Discord.RateLimits(true)
	var everybody sync.WaitGroup
	var mu sync.Mutex
	stillest := map[string]time.Duration{}
	for i := range 16 {
		platform := []string{"slack", "discord"}[i%2]
		c := bot.Channel(t, platform)
		c.ID = map[string]string{"slack": "CBUSY", "discord": "810000000000000000"}[platform]
		everybody.Go(func() {
			s := busyMinute(c, time.Duration(i)*time.Second)
			gap := longestStill(s)
			mu.Lock()
			defer mu.Unlock()
			stillest[platform] = max(stillest[platform], gap)
		})
	}
	everybody.Wait()
	const target = "under 1% refused, none lost, 15 s"
	const result = "%d of %d calls refused; %d of 16 approvals and %d of 16 results arrived; a card stood still for at most %.1f s"
	arrived := func(screen *room.Screen, text string) int {
		return len(screen.Messages(func(m room.Message) bool { return m.Has(text) && m.Thread != "" }))
	}
	slack, discord := bot.Slack.Screen(), bot.Discord.Screen()
	report("8 sessions under Slack's rate limits", target, result,
		bot.Slack.RateLimited(), bot.Slack.Calls(""), arrived(slack, "run job"), arrived(slack, "Ran job"), stillest["slack"].Seconds())
	report("8 sessions under Discord's rate limits", target, result,
		bot.Discord.RateLimited(), bot.Discord.Calls(""), arrived(discord, "run job"), arrived(discord, "Ran job"), stillest["discord"].Seconds())
}

func busyMinute(c rig.Channel, offset time.Duration) rig.Session {
	word := rig.Word()
	c.Do("start", "prompt", word+" work")
	s := c.Session(word)
	for _, pause := range []time.Duration{12*time.Second + offset, 30 * time.Second} {
		time.Sleep(pause)
		mark := rig.Word()
		s.Reply("run " + mark)
		s.Click(s.Asks(mark), "Approve")
		s.Posted("Ran " + mark)
		s.Reply("work")
		defer func() {
			if posts := s.Posts(mark); len(posts) != 2 {
				c.T.Errorf("want one request and one result, got %v", posts)
			}
		}()
	}
	time.Sleep(18*time.Second - offset)
	return s
}

func longestStill(s rig.Session) (longest time.Duration) {
	var last time.Time
	for _, m := range append(s.Room.Screen().Versions(), room.Message{Channel: s.ID, ID: s.Card, At: time.Now()}) {
		if m.Channel == s.ID && m.ID == s.Card {
			if !last.IsZero() {
				longest = max(longest, m.At.Sub(last))
			}
			last = m.At
		}
	}
	return longest
}

// benchCrowd has 200 sessions each use three tools a second, and times commands meanwhile.
func benchCrowd(t *testing.T) {
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false", Limits: "workers: 200"})
	crowd(t, bot, 200, "work", "200 live sessions", "p99 20 ms, half a core")
}

// crowd starts sessions on a stand-in's task, and times replies to them.
func crowd(t *testing.T, bot *rig.Bot, count int, task, name, target string) {
	bot.Channel(t, "slack").Ask("no sessions", "list")
	settle()
	idle := memory(bot.PID())
	var sessions []rig.Session
	for range count {
		c, word := bot.Channel(t, "slack"), rig.Word()
		c.Do("start", "prompt", word+" "+task)
		sessions = append(sessions, c.Session(word))
	}
	time.Sleep(5 * time.Second)
	began, before := time.Now(), cpu(bot.PID())
	var acks samples
	for i := range 400 {
		s := sessions[i*count/400]
		timed(&acks, func() time.Time {
			said := s.Reply("more " + task)
			bot.Slack.AwaitReaction(t, s.ID, said)
			return time.Now()
		})
	}
	report(name+": reply to its acknowledgement", target, "median %.1f ms, p99 %.1f ms, %.2f of a core",
		acks.median(), acks.at(0.99), (cpu(bot.PID())-before).Seconds()/time.Since(began).Seconds())
	report(name+": bot memory for each", "1 MiB", "%.2f MiB", (memory(bot.PID())-idle)/float64(count))
}

// fill stores a year of ended sessions, by 20 people on 3 models, in one conversation.
func fill(t *testing.T, dir string, in core.Conversation, count int) {
	store, err := storage.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var change core.Change
	for i := range count {
		at := core.Now().Add(-time.Duration(count-i) * 365 * 24 * time.Hour / time.Duration(count))
		id, who, model := core.SessionID(fmt.Sprintf("omp_%08d", i)), core.Person{ID: core.UserID(fmt.Sprint("U", i%20)), Name: fmt.Sprint("user ", i%20)}, fmt.Sprint("sim/m", i%3)
		change.Sessions = append(change.Sessions, core.Session{Snapshot: core.Snapshot{
			ID: id, AgentSessionID: core.AgentSessionID(fmt.Sprint("s", i)), Title: "Task " + string(id), Conversation: in, Requester: who, Model: model,
			Status: core.Closed, LastTurn: []core.Outcome{core.Completed, core.Errored}[i%10/9], Result: prose(300), CreatedAt: at, TurnEndedAt: at, EndedAt: at,
		}})
		change.Spend = append(change.Spend, core.Spend{Conversation: in, Session: id, Day: at.Std().UTC().Format(time.DateOnly), Person: who, Model: model, Tokens: 9000, Cost: 0.1})
	}
	if err := store.Commit(t.Context(), change); err != nil {
		t.Fatal(err)
	}
}

func benchRecords(t *testing.T) {
	for _, count := range []int{10_000, 100_000} {
		for _, platform := range []string{"slack", "discord", "web"} {
			t.Run(platform, func(t *testing.T) {
				options := everywhere
				options.StandIn = true
				bot := rig.Prepare(t, options)
				id := map[string]string{"slack": "COLD", "discord": "820000000000000000", "web": "local"}[platform]
				fill(t, bot.DataDir, core.Platform(platform).Conversation(id), count)
				bot.Run()
				c := bot.Channel(t, platform)
				c.ID = id
				c.Ask("start_many", "help")
				var list, status, cost, digest samples
				for range 5 {
					timed(&list, func() time.Time { return c.Ask("recently ended", "list").At })
					timed(&status, func() time.Time { return c.Ask("Task omp_00004242", "status", "id", "omp_00004242").At })
					timed(&cost, func() time.Time { return c.Ask("By day", "cost", "days", "366").At })
				}
				timed(&digest, func() time.Time { c.Do("digest now"); return c.Sees("Digest").At })
				report(fmt.Sprintf("`list`, `status`, `cost --days 366` and a digest of all %d stored sessions, %s", count, platform), "50 ms each",
					"%.1f, %.1f, %.1f, %.1f ms", list.median(), status.median(), cost.median(), digest.median())
			})
		}
	}
}

func benchDiscover(t *testing.T) {
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}})
	c := bot.Channel(t, "slack").By(rig.Admin)
	c.Ask("FREE", "models")
	made := 0
	for _, count := range []int{200, 2000} {
		for ; made < count; made++ {
			// The middle of each is a hole, so that the run needs no 50 GB of disk.
			path := filepath.Join(ownHistoryDir(bot), fmt.Sprintf("2027_%d.jsonl", made))
			message := `{"type":"message","message":{"role":"user","content":[{"type":"text","text":"` + strings.Repeat("word ", 200) + `"}]}}` + "\n"
			rig.WriteFile(t, path, fmt.Sprintf(`{"type":"session","version":3,"id":"%036d","cwd":%q}`+"\n", made, bot.Repo)+strings.Repeat(message, 40))
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err == nil {
				_, err = file.WriteAt([]byte("\n"+strings.Repeat(message, 40)), int64(made%50+1)<<20)
				_ = file.Close()
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		var times samples
		for range 5 {
			timed(&times, func() time.Time { return c.Ask("source omp", "discover").At })
		}
		report(fmt.Sprintf("`discover` over %d files of up to 50 MB", count), "300 ms", "%.0f ms", times.median())
	}
}
