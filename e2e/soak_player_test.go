package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// player is one person in the soak, who does one thing at a time and goes only by what the chat shows.
//
// A request must have its effect, with two exceptions: the platform tells its author that it failed,
// or the bot tells them to check and repeat it. A turn must have its result, unless its own worker
// or the bot was killed, and then the thread must say so. Silence fails the test.
type player struct {
	rig.Channel
	*soak
	tasks    int
	random   *rand.Rand
	failures func(channel string) int

	// seen holds the present version of each message that the player can see, after so many versions.
	seen     []post
	index    map[string]int
	versions int
	// approved holds the words that the player approved, and doubted the words and threads whose work they gave up on.
	approved, doubted map[string]bool
	closed            map[string]bool
	// resumes counts, by thread, the requests that may reopen a session.
	resumes, tally map[string]int
}

// post is a message, and what it is.
type post struct {
	room.Message
	kind postKind
	// session is whom it is about, and word its prompt's: the title on a card, and elsewhere the last one.
	session, word string
}

type postKind string

const (
	cardPost     postKind = "card"
	approvalPost postKind = "approval"
	resultPost   postKind = "result"
	endPost      postKind = "end"
	doubtPost    postKind = "doubt"
	privatePost  postKind = "private"
)

var (
	anyWord     = regexp.MustCompile(`job\d+x`)
	endedState  = regexp.MustCompile(`(?m)^\S+ (Done|Stopped|Interrupted|Closed|Failed)\b`)
	anyApproval = regexp.MustCompile(`apr_[a-z0-9]{8}`)
)

func classify(m room.Message) post {
	text := strings.TrimSpace(m.Text)
	footer := text[strings.LastIndexByte(text, '\n')+1:]
	p := post{Message: m, session: rig.AnySession.FindString(footer)}
	for _, word := range anyWord.FindAllString(text, -1) {
		p.word = word
	}
	switch {
	case m.OnlyFor != "":
		p.kind = privatePost
	case m.Has("repeat it if need be"):
		p.kind = doubtPost
	case anyApproval.MatchString(footer):
		p.kind = approvalPost
	case strings.Contains(footer, "· by "):
		p.kind, p.Thread, p.word = cardPost, cmp.Or(m.Thread, m.ID), anyWord.FindString(text)
	case strings.Contains(footer, "sim/big"):
		p.kind = resultPost
	case m.Has("The worker failed."), m.Has("ompbot stopped during this turn"):
		p.kind = endPost
	}
	return p
}

func (m post) looksLive() bool {
	return m.kind == approvalPost && len(m.Buttons) > 0 || m.kind == cardPost && (len(m.Buttons) > 0 || !endedState.MatchString(m.Text))
}

// look catches up with the screen.
func (p *player) look() {
	versions := p.Room.Screen().Versions()
	for _, m := range versions[p.versions:] {
		if m.Channel != p.ID && m.OnlyFor != p.As && m.OnlyFor != p.Second {
			continue
		}
		if i, known := p.index[m.ID]; known {
			p.seen[i] = classify(m)
			continue
		}
		p.index[m.ID] = len(p.seen)
		p.seen = append(p.seen, classify(m))
	}
	p.versions = len(versions)
}

// find returns the first post, from an index on, that matches.
func (p *player) find(from int, match func(post) bool) (post, bool) {
	if i := slices.IndexFunc(p.seen[from:], match); i >= 0 {
		return p.seen[from+i], true
	}
	return post{}, false
}

func (p *player) until(what string, done func() bool) {
	p.T.Helper()
	for deadline := time.Now().Add(room.Patience); ; time.Sleep(50 * time.Millisecond) {
		if p.look(); done() {
			return
		}
		if p.t.Failed() {
			p.T.FailNow() // another player has found the fault
		}
		if time.Now().After(deadline) {
			p.T.Fatalf("at %v, %s never saw %s. The latest posts are:\n%s", time.Now().Format(time.StampMilli), p.As, what, describe(p.seen[max(0, len(p.seen)-12):]...))
		}
	}
}

func describe(posts ...post) string {
	var out strings.Builder
	for _, m := range posts {
		fmt.Fprintf(&out, "--- %s %s in %s/%s at %s, %d buttons\n%s\n", m.kind, m.ID, m.Channel, m.Thread, m.At.Format(time.StampMilli), len(m.Buttons), m.Text)
	}
	return out.String()
}

// request does something whose event holds word, and reports true once it has had its effect,
// or false once the player has been told that it may not have.
func (p *player) request(what, word string, do func(), effect func() bool) (worked bool) {
	p.T.Helper()
	p.look()
	from, failures, polls := len(p.seen), p.failures(p.ID), 0
	do()
	p.until("what became of "+what+" "+word+", sent at "+time.Now().Format(time.StampMilli), func() bool {
		if worked = effect(); worked {
			return true
		}
		if _, told := p.find(from, func(m post) bool { return m.kind == doubtPost && slices.Contains(m.Pings, p.As) }); told {
			p.tally["requests that the bot said to check"]++
			return true
		}
		if polls++; polls%10 == 0 && p.failures(p.ID) > failures {
			p.tally["requests that the platform reported as failed"]++
			return true
		}
		return false
	})
	if worked && p.Platform == "discord" && word != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.recent = append(p.recent, word)
	}
	return worked
}

// task is one session's plan.
type task struct {
	mention, isolate, reply, carryOn, close bool
	turns                                   [2]turn
}

// turn is what the agent is asked for, and what the player does about it.
type turn struct {
	// format makes the prompt from a word.
	format, label string
	// rival has a colleague press the other button at the same moment.
	rival bool
	think time.Duration
}

func (p *player) plan() task {
	oneIn := func(n int) bool { return p.random.IntN(n) == 0 }
	t := task{mention: oneIn(3), isolate: oneIn(4), reply: oneIn(3), carryOn: oneIn(2), close: oneIn(2)}
	for i := range t.turns {
		t.turns[i] = turn{
			format: pick(p.random, "run %s", "run %s", "run %s", "run %s", "say %s", "%s slow work"),
			label:  pick(p.random, "Approve", "Approve", "Approve", "Deny"), rival: oneIn(6),
			think: pick(p.random, 0, 0, 0, 0, 0, 300*time.Millisecond, 300*time.Millisecond, 2500*time.Millisecond), // the last outlasts park_after
		}
	}
	t.turns[1].format = strings.Replace(t.turns[1].format, "%s slow work", "say %s", 1)
	return t
}

func (p *player) play(t *testing.T) {
	p.T = t
	for range p.tasks {
		// Slack's edits are rationed, and work that outran them would leave every card minutes behind.
		p.until("the earlier cards catch up", func() bool {
			p.closeDoubted()
			return len(p.all(post.looksLive)) < 5
		})
		p.do(p.plan())
		p.finished.Add(1)
	}
}

func (p *player) do(t task) {
	kills := p.botKills.Load()
	card := p.start(t)
	outcome := p.follow(card.Thread, p.index[card.ID], t.turns[0], kills)
	kills, from := p.botKills.Load(), len(p.seen)
	next := func(m post) bool {
		refused := m.kind == privatePost && m.Has("has ended")
		return refused || m.Thread == card.Thread && (m.kind == approvalPost || m.kind == resultPost || m.kind == endPost || m.kind == cardPost)
	}
	heard := func() bool {
		_, ok := p.find(from, next)
		return ok
	}
	var goesOn bool
	switch word := rig.Word(); {
	case outcome.kind == endPost && t.carryOn:
		p.resumes[card.Thread]++
		goesOn = p.request("Continue on", outcome.session, func() { p.Click(outcome.Message, "Continue") }, heard)
	case outcome.kind == resultPost && t.reply:
		p.resumes[card.Thread]++
		goesOn = p.request("the reply", word, func() { p.Room.Say(p.T, p.As, p.ID, card.Thread, fmt.Sprintf(t.turns[1].format, word)) }, heard)
	}
	if first, _ := p.find(from, next); goesOn && first.kind != privatePost {
		outcome = p.follow(card.Thread, from, t.turns[1], kills)
	}
	// A reply may also have reopened a session whose end was still on its way to the thread.
	p.doubted[card.Thread] = p.resumes[card.Thread] > 0 && (!goesOn || outcome.kind != resultPost)
	if t.close {
		p.close(card.session)
	}
}

// start returns the session's card. Each try has a word of its own, since one that was in doubt may have worked.
func (p *player) start(t task) (card post) {
	for started := false; !started; {
		word, from := rig.Word(), len(p.seen)
		prompt := fmt.Sprintf(t.turns[0].format, word)
		do := func() { p.Do("start", "prompt", prompt, "isolate", fmt.Sprint(t.isolate)) }
		// The bot looks for missed mentions only in channels that have had a session.
		if t.mention && p.tally["sessions"] > 0 {
			do = func() { p.Room.Mention(p.T, p.As, p.ID, "", prompt) }
		}
		started = p.request("the start of", word, do, func() (ok bool) {
			card, ok = p.find(from, func(m post) bool { return m.kind == cardPost && m.word == word })
			return ok
		})
		p.doubted[word] = !started
	}
	p.tally["sessions"]++
	return card
}

// follow sees a turn to its outcome. Kills is how often the bot had been killed before the turn was asked for.
func (p *player) follow(thread string, from int, t turn, kills int64) (outcome post) {
	over := func() (ok bool) {
		outcome, ok = p.find(from, func(m post) bool { return m.Thread == thread && (m.kind == resultPost || m.kind == endPost) })
		return ok
	}
	var due post
	wanted := func() (ok bool) {
		due, ok = p.find(from, func(m post) bool {
			return m.Thread == thread && (m.Buttons["Approve"] != "" || m.Buttons["Stop"] != "" && m.Has("slow work"))
		})
		return ok
	}
	for p.until("the turn in "+thread+" go on", func() bool { return over() || wanted() }); !over(); {
		if time.Sleep(t.think); due.kind == cardPost {
			p.stop(due, over)
			break
		}
		p.approved[due.word] = p.approved[due.word] || t.label == "Approve" || t.rival
		p.request(t.label+" on", anyApproval.FindString(due.Text), func() {
			if p.Click(due.Message, t.label); t.rival {
				p.By(p.Second).Click(due.Message, map[string]string{"Approve": "Deny", "Deny": "Approve"}[t.label])
			}
		}, over)
	}
	if outcome.Has("ompbot stopped") && p.botKills.Load() == kills {
		p.T.Errorf("a turn was interrupted, and the bot had not been killed:\n%s", describe(outcome))
	}
	return outcome
}

// stop ends a turn that never ends by itself. A session that has no worker yet is closed instead, which only its card shows.
func (p *player) stop(card post, over func() bool) {
	stopped := func() bool { return over() || p.seen[p.index[card.ID]].Has("Stopped · closed") }
	for !p.request("Stop on", card.session, func() { p.Click(card.Message, "Stop") }, stopped) {
	}
}

// closeDoubted closes the sessions that requests began after the player had given up on them.
func (p *player) closeDoubted() {
	p.look()
	for _, card := range p.all(func(m post) bool {
		return m.kind == cardPost && (p.doubted[m.word] || p.doubted[m.Thread]) && !p.closed[m.session]
	}) {
		p.close(card.session)
	}
}

func (p *player) close(id string) {
	p.closed[id] = true
	from := len(p.seen)
	closed := func() bool {
		_, ok := p.find(from, func(m post) bool { return m.kind == privatePost && m.Has("Closed "+id) })
		return ok
	}
	for !p.request("closing", id, func() { p.Do("close", "id", id) }, closed) {
	}
}
