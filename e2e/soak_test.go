package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

var (
	soakSessions = flag.Int("soak.sessions", 30, "how many sessions the soak runs")
	soakSeed     = flag.Uint64("soak.seed", 1, "chooses the soak's tasks and faults")
)

// soak is people at work while things go wrong. The seed fixes what each person does and the
// order of the faults; how the two interleave is up to the machine.
type soak struct {
	t       *testing.T
	bot     *rig.Bot
	random  *rand.Rand
	players []*player
	// finished counts the tasks that are over, and botKills the times that the bot was killed.
	finished, botKills atomic.Int64
	// faults counts each kind, and mends ends those that may still be on.
	faults map[string]int
	mends  []func()

	mu sync.Mutex
	// killed holds the sessions whose workers were killed. recent holds words from Discord's latest events.
	killed map[string]bool
	recent []string
}

func TestSoak(t *testing.T) {
	t.Parallel()
	t.Logf("%d sessions, seed %d", *soakSessions, *soakSeed)
	s := newSoak(t)
	idle := s.idleUsage()
	var playing sync.WaitGroup
	for _, p := range s.players {
		playing.Go(func() { t.Run(p.ID, p.play) })
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		playing.Wait()
	}()
	defer func() { <-over }()
	s.wreak(over)
	if t.Failed() {
		return
	}
	s.settle()
	s.audit()
	s.findLeaks(idle)
}

// newSoak gives Slack a tenth of a long run, because it allows an app only 50 edits a minute.
func newSoak(t *testing.T) *soak {
	s := &soak{t: t, random: rand.New(rand.NewPCG(*soakSeed, 0)), faults: map[string]int{}, killed: map[string]bool{}}
	options := rig.Options{
		Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true, App: "isolate: false",
		Limits: "workers: 200, idle_close: 3s", Config: "approvals: {park_after: 2s}",
	}
	s.bot = rig.Prepare(t, options)
	onSlack := max(*soakSessions/10, min(6, *soakSessions/2))
	s.seat("slack", s.bot.Slack.Failures, onSlack, min(4, onSlack/3+1))
	s.seat("discord", s.bot.Discord.Failures, *soakSessions-onSlack, min(12, *soakSessions/3))
	var people []string
	for _, p := range s.players {
		people = append(people, p.As, p.Second)
	}
	options.Access = "users: [" + strings.Join(people, ", ") + "]"
	s.bot.Configure(options)
	s.bot.Run()
	return s
}

// seat shares tasks among new players, each with a channel and a colleague of their own.
func (s *soak) seat(platform string, failures func(string) int, tasks, players int) {
	for i := range players {
		c := s.bot.Channel(s.t, platform)
		format := map[string]string{"slack": "UP%d%d", "discord": "7100000000000%04d%d"}[platform]
		c.As, c.Second = fmt.Sprintf(format, i, 1), fmt.Sprintf(format, i, 2)
		s.players = append(s.players, &player{
			Channel: c, soak: s, tasks: (tasks + i) / players, failures: failures, random: rand.New(rand.NewPCG(*soakSeed, uint64(len(s.players)+1))),
			index: map[string]int{}, approved: map[string]bool{}, doubted: map[string]bool{}, closed: map[string]bool{},
			resumes: map[string]int{}, tally: map[string]int{},
		})
	}
}

// maxBotKills stays under the 20 log-ins in a row that the bot allows itself on Discord.
const maxBotKills = 17

// wreak causes faults until the players are done. It spares the bot for the last quarter,
// so that what one process leaks has time to show.
//
// After a gap the bot reads its 50 latest threads again, which takes a few seconds. Once there are
// more than that, it is left alive for long enough, or a reply could drop out of the 50 unread.
func (s *soak) wreak(over <-chan struct{}) {
	kills, spared := int64(min(3+*soakSessions/40, maxBotKills)), time.Now()
	faults := []func() string{s.killWorker, s.killWorker, s.failSlack, s.failDiscord, s.failDiscord, s.repeat, s.reorder, s.cutOff}
	for {
		s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, fault := range faults {
			select {
			case <-over:
				s.mend(0)
				return
			case <-time.After(s.upTo(500 * time.Millisecond)):
			}
			s.faults[fault()]++
			done, finished := s.botKills.Load(), s.finished.Load()
			if done < kills && finished >= (done+1)*int64(*soakSessions)*3/4/kills && (finished < 30 || time.Now().After(spared)) {
				s.killBot()
				spared = time.Now().Add(5 * time.Second)
			}
			s.mend(4)
		}
	}
}

func (s *soak) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// mend ends all but the newest few faults.
func (s *soak) mend(keep int) {
	for ; len(s.mends) > keep; s.mends = s.mends[1:] {
		s.mends[0]()
	}
}

// killBot sometimes has both platforms down as well, so that people write to a bot that is not there.
func (s *soak) killBot() {
	dark := s.random.IntN(3) == 0
	s.bot.Slack.Outage(dark)
	s.bot.Discord.Outage(dark)
	time.Sleep(s.upTo(300 * time.Millisecond))
	s.botKills.Add(1)
	s.bot.Stop(os.Kill)
	time.Sleep(s.upTo(300 * time.Millisecond))
	s.bot.Discord.Advance(pick(s.random, 0, 5*time.Minute)) // after which Discord has forgotten its nonces
	s.bot.Slack.Outage(false)
	s.bot.Discord.Outage(false)
	s.bot.Run()
}

func (s *soak) killWorker() string {
	workers, choice := s.bot.Workers(), s.random.Int()
	if len(workers) == 0 {
		return "no worker to kill"
	}
	pid := workers[choice%len(workers)]
	// The handle stays with the process, so after the second look a reused id cannot be hit.
	worker, _ := os.FindProcess(pid)
	defer func() { _ = worker.Release() }()
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !slices.Contains(s.bot.Workers(), pid) {
		return "no worker to kill"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range rig.AnySession.FindAllString(string(command), -1) {
		s.killed[id] = true
	}
	_ = worker.Kill()
	return "worker killed"
}

func (s *soak) failSlack() string {
	s.mends = append(s.mends, s.bot.Slack.Fail(slacksim.Fault{
		Method: pick(s.random, "chat.postMessage", "chat.postMessage", "chat.postMessage", "chat.update", "conversations.replies",
			"conversations.history", "chat.postEphemeral", "users.info", slacksim.ResponseURL),
		Kind: pick(s.random, slacksim.RateLimit, slacksim.ServerError, slacksim.LostReply), Times: 1 + s.random.IntN(3),
	}))
	return "Slack calls failed"
}

func (s *soak) failDiscord() string {
	s.mends = append(s.mends, s.bot.Discord.Fail(discordsim.Fault{
		Call: pick(s.random, "", discordsim.CreateMessage, discordsim.CreateMessage, discordsim.EditMessage, discordsim.ListMessages,
			discordsim.StartThread, discordsim.Callback, discordsim.EditOriginal),
		Kind:  pick(s.random, discordsim.RateLimit, discordsim.GlobalRateLimit, discordsim.ServerError, discordsim.LostReply, discordsim.LostReply),
		Times: 1 + s.random.IntN(5),
	}))
	return "Discord calls failed"
}

// repeat delivers the latest commands, clicks and messages again, newest first.
func (s *soak) repeat() string {
	envelopes := s.bot.Slack.Envelopes(`"UP`)
	for _, envelope := range slices.Backward(envelopes[max(0, len(envelopes)-10):]) {
		s.bot.Slack.Redeliver(s.t, envelope)
	}
	s.mu.Lock()
	recent := s.recent[max(0, len(s.recent)-5):]
	s.mu.Unlock()
	for _, word := range slices.Backward(recent) {
		s.bot.Discord.Redeliver(s.t, word)
	}
	return "deliveries repeated"
}

func (s *soak) reorder() string {
	defer s.bot.Slack.Reorder()()
	defer s.bot.Discord.Reorder()()
	time.Sleep(s.upTo(400 * time.Millisecond))
	return "deliveries reordered"
}

func (s *soak) cutOff() string {
	outage := pick(s.random, s.bot.Slack.Outage, s.bot.Discord.Outage)
	outage(true)
	time.Sleep(s.upTo(pick(s.random, time.Millisecond, 1500*time.Millisecond)))
	outage(false)
	return "outage"
}
