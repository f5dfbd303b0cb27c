package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// eventually waits until problem returns "", for as long as what it returns keeps changing.
func eventually(t testing.TB, problem func() string) {
	t.Helper()
	seen := map[string]bool{}
	for deadline := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		switch now := problem(); {
		case now == "":
			return
		case !seen[now]:
			seen[now], deadline = true, time.Now().Add(room.Patience)
		case time.Now().After(deadline):
			t.Error(now)
			return
		}
	}
}

// gauge sums the series of a metric.
func (s *soak) gauge(name string) (sum int) {
	response, err := http.Get(s.bot.URL + "/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	series := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\d+)$`).FindAllSubmatch(text, -1)
	if len(series) == 0 {
		s.t.Fatalf("there is no metric %s", name)
	}
	for _, one := range series {
		value, _ := strconv.Atoi(string(one[1]))
		sum += value
	}
	return sum
}

// settle waits until every session has ended and every message is final.
func (s *soak) settle() {
	eventually(s.t, func() string {
		var open []post
		waiting := s.gauge("ompbot_sessions") + s.gauge("ompbot_outbox_backlog")
		for _, p := range s.players {
			p.T = s.t
			p.closeDoubted()
			open = append(open, p.all(post.looksLive)...)
		}
		if waiting+len(open) == 0 {
			return ""
		}
		return fmt.Sprintf("%d sessions and letters are left, and %d messages look live:\n%s", waiting, len(open), describe(open[:min(len(open), 10)]...))
	})
}

// expected are the private answers that a race between people, workers and faults may bring.
var expected = regexp.MustCompile(`^$|^Closed omp_|has ended\.|was already (approved|denied)|decision was not delivered|request was withdrawn|` +
	`did not start|stopped before it had started|no turn to stop|already open as|omp is no longer running`)

// audit compares what the agents ran with what people decided and were told.
func (s *soak) audit() {
	ran, tally := map[string]int{}, map[string]int{}
	logs, _ := filepath.Glob(filepath.Join(s.bot.DataDir, "worktrees", "*", "ran.log"))
	for _, log := range append(logs, filepath.Join(s.bot.Repo, "ran.log")) {
		words, _ := os.ReadFile(log)
		for word := range strings.FieldsSeq(string(words)) {
			ran[word]++
			tally["calls run"]++
		}
	}
	shown := map[string]bool{}
	for _, p := range s.players {
		p.auditRepeats()
		for _, m := range p.seen {
			if why := p.fault(m, ran[m.word]); why != "" {
				s.t.Errorf("%s:\n%s", why, describe(m)+"in:\n"+describe(p.all(func(other post) bool { return other.Thread == m.Thread && m.Thread != "" })...))
			}
			if m.kind == approvalPost && m.Has("Approved by") && p.approved[m.word] {
				shown[m.word] = true
			}
			if m.kind == approvalPost || m.kind == resultPost || m.kind == endPost {
				tally[string(m.kind)+" posts"]++
			}
		}
		for name, count := range p.tally {
			tally[name] += count
		}
	}
	for word, times := range ran {
		if times > 1 || !shown[word] {
			s.t.Errorf("%s ran %d times, and whether it was approved is %t", word, times, shown[word])
		}
	}
	if tally["sessions"] != *soakSessions || len(ran) == 0 {
		s.t.Error("too little happened")
	}
	s.t.Logf("the bot was killed %d times; other faults: %v; people saw: %v", s.botKills.Load(), s.faults, tally)
}

func (p *player) all(match func(post) bool) []post {
	return slices.DeleteFunc(slices.Clone(p.seen), func(m post) bool { return !match(m) })
}

// auditRepeats looks for anything that was posted twice, and for a session that nobody asked for.
func (p *player) auditRepeats() {
	first, cards := map[string]post{}, map[string]int{}
	once := func(key string, m post) {
		if earlier, seen := first[key]; seen {
			p.T.Errorf("this was posted twice:\n%s", describe(earlier, m))
		}
		first[key] = m
	}
	for _, m := range p.seen {
		switch m.kind {
		case cardPost:
			once("card "+m.session, m)
			if cards[m.Thread]++; cards[m.Thread] == 1 {
				once("start "+m.word, m)
			} else if cards[m.Thread] > 1+p.resumes[m.Thread] {
				p.T.Errorf("nobody asked for this session:\n%s", describe(m))
			}
		case approvalPost, resultPost:
			once(string(m.kind)+" "+cmp.Or(m.word, m.session+strings.Fields(m.Text)[0]), m)
		case endPost:
			once("end "+m.session, m)
		default:
		}
	}
}

// fault says what is wrong with a message, given how often its word ran.
func (p *player) fault(m post, ran int) string {
	about := func(parts ...string) bool {
		_, ok := p.find(0, func(other post) bool { return other.session == m.session && other.Has(parts...) })
		return ok
	}
	switch m.kind {
	case privatePost:
		if !expected.MatchString(m.Text) {
			return "this answer was not expected"
		}
	case resultPost:
		if m.Has("Ran "+m.word) != (ran > 0) || m.Has("The turn failed") && !p.wasKilled(m) {
			return "this result is not what happened"
		}
	case endPost:
		if m.Has("The worker failed") && !p.wasKilled(m) {
			return "a worker failed that nobody had killed"
		}
	case approvalPost:
		cutShort := about("The worker failed") || about("closed by") || about("Stopped")
		switch {
		case m.Has("Approved by") && ran == 0 && !cutShort && !about("ompbot stopped during this turn"):
			return "an approved call did not run, and nobody was told"
		case !m.Has("Approved by") && !m.Has("Denied by") && !cutShort:
			return "an approval was lost"
		}
	default:
		if m.Has("It is not isolated") && !about("sim/big") {
			return "a session that never had a worker was shown the changes of others"
		}
	}
	return ""
}

// wasKilled goes by the thread, because a resumed worker bears the name of the session that it carries on.
func (p *player) wasKilled(m post) bool {
	_, ok := p.find(0, func(card post) bool {
		return card.kind == cardPost && card.Thread == m.Thread && p.killed[card.session]
	})
	return ok
}

// usage is what the bot holds while it has no HTTP connection to a platform. The scrape itself adds a few goroutines.
type usage struct{ goroutines, files int }

func (s *soak) usage() usage {
	s.bot.Slack.HangUp()
	s.bot.Discord.HangUp()
	return usage{s.gauge("go_goroutines"), s.gauge("process_open_fds")}
}

// idleUsage is the first that stays the same for a second.
func (s *soak) idleUsage() (idle usage) {
	same := 0
	eventually(s.t, func() string {
		if now := s.usage(); now != idle {
			idle, same = now, 0
		}
		if same++; same < 5 {
			return "the bot never came to rest"
		}
		return ""
	})
	return idle
}

// readerFiles is what SQLite's pool of four readers may open once they are needed.
const readerFiles = 4 * 2

// leftBehind names the worktrees and branches that hold no work, and the processes that the bot has not ended.
func leftBehind(t testing.TB, bot *rig.Bot) string {
	dirs, _ := filepath.Glob(filepath.Join(bot.DataDir, "worktrees", "omp_*"))
	registered, _ := filepath.Glob(filepath.Join(bot.Repo, ".git", "worktrees", "*"))
	branches := strings.Fields(rig.Git(t, bot.Repo, "branch", "--format=%(refname)", "--list", "ompbot/*"))
	clean := slices.DeleteFunc(slices.Concat(dirs, registered, branches), func(name string) bool {
		return exists(bot.DataDir, "worktrees", rig.AnySession.FindString(name), "ran.log")
	})
	if left := processesIn(filepath.Dir(bot.DataDir), bot.PID()); len(clean)+len(left) > 0 {
		return fmt.Sprintf("left behind: clean worktrees and branches %v, processes %v", clean, left)
	}
	return ""
}

func (s *soak) findLeaks(idle usage) {
	eventually(s.t, func() string { return leftBehind(s.t, s.bot) })
	var lean bool
	eventually(s.t, func() string {
		now := s.usage()
		if lean = now.goroutines <= idle.goroutines && now.files <= idle.files+readerFiles; lean {
			s.t.Logf("the bot began with %+v, and ended with %+v", idle, now)
			return ""
		}
		return fmt.Sprintf("the bot began with %+v, and is left with %+v", idle, now)
	})
	if !lean {
		s.bot.Stop(syscall.SIGQUIT) // which prints its goroutines
	}
}

// processesIn lists those that work under a directory, but for one.
func processesIn(dir string, except int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if cwd, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); err == nil && pid != except && strings.HasPrefix(cwd, dir) {
			pids = append(pids, pid)
		}
	}
	return pids
}
