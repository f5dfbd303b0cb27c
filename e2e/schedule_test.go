package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
	"ompbot/storage"
)

var scheduleID = regexp.MustCompile(`sch_\w{8}`)

// whileStopped changes the records of a bot that is not running.
func whileStopped(t *testing.T, bot *rig.Bot, edit func(*storage.Store) core.Change) {
	t.Helper()
	store, err := storage.Open(t.Context(), bot.DataDir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := store.Commit(t.Context(), edit(store)); err != nil {
		t.Fatal(err)
	}
}

// sleepThrough stops the bot, and leaves every schedule as if it had been due an hour ago.
func sleepThrough(t *testing.T, bot *rig.Bot) {
	bot.Stop(os.Interrupt)
	whileStopped(t, bot, func(store *storage.Store) core.Change {
		all, err := store.Schedules(t.Context(), "")
		if err != nil {
			t.Fatal(err)
		}
		for i := range all {
			all[i].Next = core.Now().Add(-time.Hour)
		}
		return core.Change{Schedules: all}
	})
}

func TestScheduledTask(t *testing.T) {
	t.Parallel()
	// None of these comes round by itself while the test runs.
	const leapDay = "0 9 29 2 *"
	options := rig.Options{Slack: &slacksim.Options{}, App: "isolate: false", Config: `digests: [{conversation: "slack:CQUIET", when: "` + leapDay + `"}]`}
	bot := rig.Start(t, options)
	c, word := bot.Channel(t, "slack").By(rig.User), rig.Word()
	typed := func(text string, want ...string) room.Message {
		return c.Private(func() { bot.Slack.Type(t, c.As, c.ID, text) }, want...)
	}
	typed("digest add 0 9 30 2 *", "would never run")
	typed("digest add every 10 seconds", "more than once a minute")
	typed("digest add --tz Mars/Olympus weekdays 9:00", "no time zone Mars/Olympus")
	typed("schedule add daily 6am log in with "+slacksim.BotToken, "looks like a secret")
	typed("digest add --tz Asia/Shanghai "+leapDay, "Asia/Shanghai")
	added := typed("schedule add --tz Asia/Shanghai "+leapDay+" tidy up "+word, "Scheduled as", word)
	if strings.Count(added.Text, "29 Feb") != 3 || strings.Count(added.Text, "09:00") != 3 {
		t.Errorf("want the next three runs, in their own zone:\n%s", added.Text)
	}
	id := scheduleID.FindString(added.Text)
	bot.Channel(t, "slack").Ask("was not found", "schedule run", "id", id)

	sleepThrough(t, bot)
	bot.Run()
	s := c.Session(word)
	s.CardShows("Scheduled: "+leapDay, id, "Late: it was due")
	s.Next().Use(scripted.Bash("touch " + word))
	request := s.Asks("touch " + word)
	typed("schedule run "+id, "has not ended")
	typed("schedule list", s.SessionID+" has not ended")
	if !slices.Contains(request.Pings, rig.Approver) || exists(bot.Repo, word) {
		t.Fatalf("want the command to wait, and the approvers pinged; the pings were %v", request.Pings)
	}
	s.By(rig.Approver).Click(request, "Approve")
	s.Next().Say("Tidied.")
	s.Posted("Tidied.")
	s.CardShows("Done", "closed")
	if !exists(bot.Repo, word) {
		t.Error("the approved command did not run")
	}

	// Its creator loses access. The late digest comes too, but not the one with nothing to say.
	sleepThrough(t, bot)
	options.Access = "admins: [" + rig.Admin + "]"
	bot.Configure(options)
	bot.Run()
	c = c.By(rig.Admin)
	c.Sees("Digest", "Finished (1)", s.SessionID, "late: it was due")
	for failures := 1; failures < 3; failures++ {
		refusals := func(m room.Message) bool { return m.Has(id, "did not start", "no longer has access") }
		bot.Slack.Screen().Await(t, "another refusal", func(room.Message) bool { return len(bot.Slack.Screen().Messages(refusals)) == failures })
		for !typed("schedule run " + id).Has("is starting") { // its last attempt may not have ended yet
		}
	}
	c.Sees(id, "failed 3 times in a row, so it is paused")
	typed("schedule list", "Paused after 3 failures")
	typed("schedule remove "+id, "Removed")
	typed("schedule list", "None is scheduled")
	if calls, quiet := bot.Model.Calls(word), bot.Slack.Screen().Messages(func(m room.Message) bool { return m.Channel == "CQUIET" }); len(calls) != 2 || len(quiet) > 0 {
		t.Errorf("want one run and no empty digest; got %d model calls and %v", len(calls), quiet)
	}
}

// busyMonth is 500 ended sessions by 20 people, of which some failed and some used a model with no price.
func busyMonth(in core.Conversation) (change core.Change) {
	for i := range 500 {
		at, who := core.Now().Add(-time.Duration(i+1)*time.Hour), core.Person{ID: core.UserID(fmt.Sprint("U", i%20)), Name: fmt.Sprint("user ", i%20)}
		s := core.Snapshot{
			ID: core.NewID[core.SessionID](core.SessionPrefix), Title: "@everyone " + prose(150), Conversation: in, Requester: who,
			Status: core.Closed, LastTurn: core.Completed, CreatedAt: at, TurnEndedAt: at, EndedAt: at, Usage: core.Usage{TotalTokens: 1000, Cost: 0.1},
		}
		model := "sim/priced"
		switch i % 10 {
		case 0:
			model, s.Usage = "sim/unknown", core.Usage{TotalTokens: 1000, Unpriced: 1000}
		case 1:
			s.Status, s.Error = core.Failed, prose(400)
		}
		change.Sessions = append(change.Sessions, core.Session{Snapshot: s})
		change.Spend = append(change.Spend, core.Spend{
			Conversation: in, Session: s.ID, Day: "2020-01-01", Person: who, Model: model, Tokens: 1000, Unpriced: s.Usage.Unpriced, Cost: s.Usage.Cost,
		})
	}
	return change
}

func TestDigestOfABusyMonth(t *testing.T) {
	t.Parallel()
	bot := rig.Prepare(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true, StandIn: true, App: "isolate: true"})
	ids := map[string]string{"slack": "CBUSY", "discord": "840000000000000000", "web": "local"}
	whileStopped(t, bot, func(*storage.Store) (change core.Change) {
		for platform, id := range ids {
			change.Add(busyMonth(core.Platform(platform).Conversation(id)))
		}
		return change
	})
	bot.Run()
	for platform, id := range ids {
		t.Run(platform, func(t *testing.T) {
			c, word := bot.Channel(t, platform), rig.Word()
			c.ID = id
			unmerged := c.Start()
			unmerged.Posted("Echo")
			unmerged.Reply("run it")
			unmerged.Click(unmerged.Asks("run it"), "Approve")
			unmerged.Posted("Ran it")
			unmerged.Posted("1 file")
			work := "1 file"
			if platform != "slack" { // open or closed, its work is not merged
				unmerged.Close()
				work = "1 uncommitted file"
			}
			c.Do("start", "prompt", "run "+word)
			waiting := c.Session(word)
			waiting.Asks(word)
			c.Do("digest now")
			c.Sees("By model")
			parts := c.Room.Screen().Messages(func(m room.Message) bool {
				return m.Channel == id && m.Thread == "" && m.OnlyFor == "" && m.ID != waiting.Card && m.ID != unmerged.Card
			})
			var text, raw string
			for _, part := range parts {
				if text, raw = text+part.Text+"\n", raw+part.Raw; len(part.Pings) > 0 {
					t.Errorf("the digest pinged %v", part.Pings)
				}
			}
			inOrder(t, text, "Waiting for approval (1)", waiting.SessionID, "Interrupted or failed (50)", "Unmerged work (1)", work,
				"Finished (451)", "and 446 more", "$46.00 + 50k unpriced", "By person", "16 others", "sim/priced $45.00", "sim/unknown cost unknown")
			if lines := strings.Count(text, "\n"); len(parts) > 2 || lines > 35 {
				t.Errorf("the digest takes %d messages and %d lines", len(parts), lines)
			}
			link := map[string]string{
				"slack":   slacksim.Site + "archives/CBUSY/p" + strings.Replace(waiting.Thread, ".", "", 1),
				"discord": "https://discord.com/channels/" + discordsim.Server + "/" + waiting.Thread,
				"web":     `"thread":"` + waiting.Thread + `"`,
			}[platform]
			if !strings.Contains(raw, link) {
				t.Errorf("the digest does not link to %s:\n%.1000s", link, raw)
			}
		})
	}
}
