package session

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/rules"
)

// world plays the runner, the store and the worker around step, and watches what the worker is told.
type world struct {
	t      *rapid.T
	policy *Policy
	state  state
	now    core.Time
	// saved and approvals are what a restart finds.
	saved     core.Session
	approvals map[core.ApprovalID]core.Approval
	// asking maps the worker's open requests to their commands.
	asking   map[core.RequestID]string
	inFlight []answer
	answered map[core.ApprovalID]int
	keys     map[string]bool
	serial   int
	// key is set when the worker is on a runner, and so outlives a restart.
	key string
}

type idleWorker struct{ core.Worker }

func bash(command string) core.Call {
	return core.Call{Tool: "bash", Shell: command, Plain: true, Arguments: []core.Argument{{Name: "command", Value: command}}}
}

func (w *world) give(in input) {
	if w.state.phase == detached {
		return // as the runner does
	}
	next, effects := step(w.state, in, w.now)
	w.state = next
	if effects.urgent {
		w.saved = next.Session
		w.saved.Link = next.link()
	}
	for _, approval := range effects.change.Approvals {
		if was := w.approvals[approval.ID]; was.Verdict != core.Pending && was.Verdict != core.Approved && approval.Verdict != was.Verdict {
			w.t.Fatalf("%s went from %s to %q", approval.ID, was.Verdict, approval.Verdict)
		}
		w.approvals[approval.ID] = approval
	}
	for _, news := range effects.change.News {
		if w.keys[news.Key] {
			w.t.Fatalf("the news %s is told twice", news.Key)
		}
		w.keys[news.Key] = true
	}
	for _, answer := range effects.answers {
		w.check(answer, effects)
		w.inFlight = append(w.inFlight, answer)
	}
}

func (w *world) check(answer answer, effects effects) {
	command, open := w.asking[answer.request]
	if !open {
		w.t.Fatalf("request %s is answered twice, or by a worker that never asked", answer.request)
	}
	delete(w.asking, answer.request)
	if !effects.urgent {
		w.t.Fatal("an answer goes out with nothing stored")
	}
	if answer.approval == "" {
		if answer.approve && command != "ls" {
			w.t.Fatalf("%q runs with no approval and no rule", command)
		}
		return
	}
	if w.answered[answer.approval]++; w.answered[answer.approval] > 1 {
		w.t.Fatalf("%s is used twice", answer.approval)
	}
	stored := w.approvals[answer.approval]
	voters := map[core.UserID]bool{}
	for _, vote := range stored.Votes {
		voters[vote.Person.ID] = true
	}
	sound := stored.Verdict == core.Approved && !stored.Held && stored.Fingerprint == bash(command).Fingerprint() &&
		len(voters) >= w.policy.Required && stored.DecidedAt < stored.ExpiresAt && !(w.policy.ExcludeRequester && voters["requester"])
	if answer.approve && !sound {
		w.t.Fatalf("%q runs on the strength of %+v", command, stored)
	}
}

func (w *world) hasWorker() bool {
	return w.state.phase == up || w.state.phase == parking || w.state.phase == closing
}

func (w *world) moves() map[string]func(*rapid.T) {
	person := rapid.SampledFrom([]core.UserID{"requester", "first", "second"})
	return map[string]func(*rapid.T){
		"ask": func(t *rapid.T) {
			if w.hasWorker() {
				w.serial++
				id, command := core.RequestID(fmt.Sprint("r", w.serial)), rapid.SampledFrom([]string{"make", "make", "rm x", "ls", "git push"}).Draw(t, "command")
				w.asking[id] = command
				w.give(heard{event: core.TurnStarted{}})
				w.give(heard{event: core.Asked{Request: id, Call: bash(command)}, approval: core.ApprovalID(fmt.Sprint("apr_", w.serial))})
			}
		},
		"click": func(t *rapid.T) {
			id := core.ApprovalID(fmt.Sprint("apr_", rapid.IntRange(max(0, w.serial-2), w.serial).Draw(t, "approval")))
			w.give(Decision{Approval: id, By: core.Person{ID: person.Draw(t, "by")}, Approve: rapid.IntRange(0, 3).Draw(t, "verdict") > 0})
		},
		"deliver": func(t *rapid.T) {
			if len(w.inFlight) > 0 {
				var err error
				if rapid.IntRange(0, 4).Draw(t, "fate") == 0 {
					err = notRunning(w.state.ID)
				}
				w.give(delivered{w.inFlight[0].approval, err})
				w.inFlight = w.inFlight[1:]
			}
		},
		"time passes": func(t *rapid.T) {
			w.now = w.now.Add(rapid.SampledFrom([]time.Duration{time.Second, time.Hour, 9 * time.Hour}).Draw(t, "time"))
			if rapid.Bool().Draw(t, "the timer is prompt") {
				w.give(tick{})
				if due := w.state.deadline(); due != 0 && due <= w.now && w.state.phase != detached {
					t.Fatal("a tick left its deadline in the past")
				}
			}
		},
		"the runner catches up": func(*rapid.T) { w.reconcile() },
		"interruption": func(t *rapid.T) {
			switch rapid.IntRange(0, 11).Draw(t, "kind") {
			case 0:
				w.give(stopping{"somebody"})
			case 1:
				w.give(ending{"somebody"})
			case 2:
				w.exit()
			case 3:
				w.give(heard{event: core.TurnEnded{Outcome: core.Completed}})
			case 4:
				w.give(draining{overdue: rapid.Bool().Draw(t, "overdue")})
			case 5:
				w.give(heard{event: core.Evicted{}})
			default:
				w.restart()
			}
		},
	}
}

func (w *world) exit() {
	if w.hasWorker() {
		clear(w.asking)
		w.give(heard{event: core.Exited{}})
	}
}

func (w *world) reconcile() {
	switch w.state.phase {
	case queued:
		w.give(admitted{})
	case launching:
		w.give(launched{started: host.Started{Worker: idleWorker{}, Key: w.key}, prompted: true})
	case detached:
		w.restart()
	case parking, closing:
		w.exit()
	case tidying:
		w.give(tidied{})
	case parked, up, over:
	}
}

func (w *world) restart() {
	if w.saved.Status.Ended() {
		return
	}
	w.state = state{Session: w.saved, policy: w.policy, rules: w.state.rules}
	for i := range w.serial + 1 {
		if approval, ok := w.approvals[core.ApprovalID(fmt.Sprint("apr_", i))]; ok && approval.Open() {
			w.state.requests = append(w.state.requests, newRequest(approval))
		}
	}
	w.inFlight = nil
	if w.saved.Link.Key == "" {
		clear(w.asking)
		w.give(revived{})
		return
	}
	w.give(attached{})
	for _, id := range slices.Sorted(maps.Keys(w.asking)) { // the runner repeats what is unanswered
		w.serial++
		w.give(heard{event: core.Asked{Request: id, Call: bash(w.asking[id])}, approval: core.ApprovalID(fmt.Sprint("apr_", w.serial))})
	}
}

func TestNoOrderOfEventsRunsACallUnapproved(t *testing.T) {
	used := 0
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "4000", "rapid.steps": "60"} {
		_ = flag.Set(name, value)
	}
	rapid.Check(t, func(t *rapid.T) {
		policy := &Policy{
			IdleClose: 30 * time.Minute, ApprovalTimeout: 24 * time.Hour, ParkAfter: 30 * time.Minute,
			Required: rapid.IntRange(1, 2).Draw(t, "required"), ExcludeRequester: rapid.Bool().Draw(t, "exclude"),
		}
		w := &world{
			t: t, policy: policy, now: 1, approvals: map[core.ApprovalID]core.Approval{},
			asking: map[core.RequestID]string{}, answered: map[core.ApprovalID]int{}, keys: map[string]bool{},
			state: state{policy: policy, phase: launching, rules: rules.Set{Allow: []string{"ls", "git"}, Deny: []string{"git push"}}},
		}
		w.state.ID, w.state.Requester.ID = "omp_test", "requester"
		w.key = rapid.SampledFrom([]string{"", "remote"}).Draw(t, "key")
		w.reconcile()
		t.Repeat(w.moves())
		used += len(w.answered)

		if w.state.phase == detached {
			w.restart()
		}
		w.give(ending{"somebody"})
		for range 3 {
			w.reconcile()
		}
		for _, approval := range w.approvals {
			if approval.Open() || !w.state.Status.Ended() {
				t.Fatalf("%s is still open, or its session is still %s", approval.ID, w.state.Status)
			}
		}
	})
	if used < 200 {
		t.Errorf("only %d decisions reached a worker, which proves too little", used)
	}
}

func running() state {
	s := state{policy: &Policy{IdleClose: time.Minute, ApprovalTimeout: time.Hour, ParkAfter: time.Minute}, phase: launching}
	s, _ = step(s, launched{started: host.Started{Worker: idleWorker{}}, prompted: true}, 1)
	return s
}

func hear(s state, events ...core.Event) state {
	for i, event := range events {
		s, _ = step(s, heard{event: event, approval: core.ApprovalID(fmt.Sprint("apr_", i))}, 1)
	}
	return s
}

func TestASnapshotIsBounded(t *testing.T) {
	huge, s := strings.Repeat("é ", 100_000), running()
	for i := range 100 {
		id := fmt.Sprint(i)
		s = hear(s, core.ToolStarted{ID: id, Name: huge, Summary: huge}, core.ToolStarted{ID: "x" + id}, core.ToolEnded{ID: id},
			core.Delegated{Subagent: core.Subagent{ID: id, Status: "completed", LastText: huge, Usage: core.SubagentUsage{Cost: 1}, RecentTools: make([]core.SubagentTool, 30)}})
	}
	s = hear(s, core.Planned{Todos: slices.Repeat([]core.Todo{{Content: huge}}, 60)}, core.Spoke{Text: huge}, core.Working{Activity: huge},
		core.Asked{Request: "r", Call: bash(huge)}, core.Answered{Text: huge})
	if size := len(fmt.Sprintf("%v", s.Snapshot)); size > 100_000 {
		t.Errorf("the snapshot has %d bytes", size)
	}
	if len(s.Subagents) != 20 || s.Subagents[19].ID != "99" || len(s.Subagents[0].RecentTools) != 8 || len([]rune(s.PendingApprovals[0].Details)) != 2000 {
		t.Errorf("it has %d subagents, and details of %d bytes", len(s.Subagents), len(s.PendingApprovals[0].Details))
	}
	// A child that has left the list is not charged for twice.
	if s = hear(s, core.Delegated{Subagent: core.Subagent{ID: "0", Usage: core.SubagentUsage{Cost: 1.5}}}); s.Usage.Cost != 100.5 {
		t.Errorf("the cost is %v, want 100.5", s.Usage.Cost)
	}
}

func TestUnreadMessagesSurviveParking(t *testing.T) {
	s := hear(running(), core.Asked{Request: "r", Call: bash("make")})
	for i := range maxUnread {
		s, _ = step(s, sending{}, 1)
		s, _ = step(s, sent{prompt: core.Prompt{Text: fmt.Sprint("note ", i), Mode: core.Steer}, queued: true}, 1)
	}
	if _, effects := step(s, sending{}, 1); core.CodeOf(effects.refusal) != core.Busy {
		t.Errorf("one message too many gave %v", effects.refusal)
	}
	s, _ = step(s, tick{}, core.Time(1).Add(time.Minute))
	s = hear(s, core.TurnEnded{Outcome: core.Aborted}, core.Exited{})
	if prompts := s.wakePrompts(); s.Status != core.Parked || len(prompts) != 1+maxUnread || !prompts[0].Replay || prompts[1].Text != "note 0" {
		t.Errorf("it is %s, and would wake with %d prompts", s.Status, len(prompts))
	}
}

func TestABatchIsNotReplayedOnceAPartOfItHasRun(t *testing.T) {
	s := hear(running(), core.Spoke{}, core.ToolStarted{ID: "a"}, core.ToolEnded{ID: "a", Failed: true}, core.Asked{Request: "r", Call: bash("make")})
	s, _ = step(s, tick{}, core.Time(1).Add(time.Minute))
	s = hear(s, core.Exited{})
	if wake := s.wakePrompts()[0]; wake.Replay || !strings.Contains(wake.Text, "command: make") {
		t.Errorf("it would wake with %+v", wake)
	}
}

func TestABatchIsNotReplayedWhileAPartOfItRuns(t *testing.T) {
	s := hear(running(), core.Spoke{}, core.ToolStarted{ID: "a"}, core.ToolStarted{ID: "b"}, core.Asked{Request: "r", Call: bash("make")},
		core.Evicted{}, core.ToolEnded{ID: "a", Failed: true}, core.Exited{})
	if wake := s.wakePrompts()[0]; s.Status != core.Parked || wake.Replay {
		t.Errorf("it is %s, and would wake with %+v", s.Status, wake)
	}
}

func TestAStopThatWasNotDeliveredDeniesNothing(t *testing.T) {
	s := hear(steps(running(), 0, stopping{"somebody"}, unstopped{}), core.Asked{Request: "r", Call: bash("make")})
	if len(s.PendingApprovals) != 1 {
		t.Errorf("%v are pending", s.PendingApprovals)
	}
}

func TestARepeatCountsOnlyIfTheDecisionIsLost(t *testing.T) {
	asked := core.Asked{Request: "r", Call: bash("make")}
	for _, approve := range []bool{true, false} {
		s := steps(hear(running(), asked), 0, Decision{Approval: "apr_0", Approve: approve})
		s, effects := step(s, heard{event: asked, approval: "apr_1"}, 1)
		if len(effects.change.News)+len(effects.answers) > 0 {
			t.Errorf("it told %v, and answered %v", effects.change.News, effects.answers)
		}
		if pending := steps(s, 0, delivered{"apr_0", nil}).PendingApprovals; len(pending) > 0 {
			t.Errorf("after the decision arrived, %v are pending", pending)
		}
		if pending := steps(s, 0, delivered{"apr_0", host.Away{Refusal: errStopping}}).PendingApprovals; len(pending) != 1 || pending[0].ID != "apr_1" {
			t.Errorf("after the decision was lost, %v are pending", pending)
		}
	}
}

func parkedOn(key, command string) state {
	s := running()
	s.Link.Key = key
	s, _ = step(hear(s, core.Asked{Request: "r", Call: bash(command)}), tick{}, core.Time(1).Add(time.Minute))
	return hear(s, core.Exited{})
}

func steps(s state, at time.Duration, inputs ...input) state {
	for _, in := range inputs {
		s, _ = step(s, in, core.Time(1).Add(at))
	}
	return s
}

func TestADecisionWakesAWorkerOnce(t *testing.T) {
	s := steps(parkedOn("", "make"), time.Minute,
		Decision{Approval: "apr_0"}, admitted{}, launched{started: host.Started{Worker: idleWorker{}}, prompted: true},
		heard{event: core.Asked{Request: "r", Call: bash("make other")}, approval: "apr_1"})
	if s = steps(s, 2*time.Minute, tick{}, heard{event: core.Exited{}}); s.phase != parked || len(s.PendingApprovals) != 1 {
		t.Errorf("it is in phase %d, with %v pending", s.phase, s.PendingApprovals)
	}
}

func TestADecisionWaitsForItsRunner(t *testing.T) {
	s := steps(parkedOn("remote", "make"), time.Minute,
		Decision{Approval: "apr_0", Approve: true}, admitted{}, launched{err: host.Away{Refusal: errStopping}})
	if s.phase != queued || !s.requests[0].Held {
		t.Errorf("it is in phase %d, with %+v", s.phase, s.requests)
	}
}

func TestSilenceDoesNotUndoAnApproval(t *testing.T) {
	s := steps(hear(running(), core.Asked{Request: "r", Call: bash("make")}), 0, Decision{Approval: "apr_0", Approve: true})
	if _, effects := step(s, delivered{"apr_0", core.Errorf(core.OutcomeUnknown, "silence")}, 1); len(effects.change.Approvals) > 0 {
		t.Errorf("it became %s", effects.change.Approvals[0].Verdict)
	}
}

func TestUnreadMessagesAreNotLostInSilence(t *testing.T) {
	s := steps(running(), 0, sending{}, sent{prompt: core.Prompt{Text: "and the docs", Mode: core.FollowUp}, queued: true})
	if _, effects := step(s, heard{event: core.Exited{}}, 1); len(effects.change.News) != 1 || effects.change.News[0].Notice.Quote != "and the docs" {
		t.Errorf("it told %+v", effects.change.News)
	}
}

func TestAnEarlierRequesterIsExcludedToo(t *testing.T) {
	s := hear(running(), core.Asked{Request: "r", Call: bash("make")})
	s.policy.ExcludeRequester, s.Requester.ID, s.Requesters = true, "resumer", []core.UserID{"starter"}
	if _, effects := step(s, Decision{Approval: "apr_0", By: core.Person{ID: "starter"}, Approve: true}, 1); core.CodeOf(effects.refusal) != core.Forbidden {
		t.Errorf("got %v", effects.refusal)
	}
}

func TestDeclineAsksNobody(t *testing.T) {
	s := running()
	s.policy.Decline = true
	s, effects := step(s, heard{event: core.Asked{Request: "r", Call: bash("make")}, approval: "apr_1"}, 1)
	if s = hear(s, core.Declined{}); len(effects.answers) != 1 || effects.answers[0].approve || len(effects.change.News) > 0 || s.DeclinedPrompts != 2 {
		t.Errorf("it answered %v, told %v and counted %d", effects.answers, effects.change.News, s.DeclinedPrompts)
	}
}

func TestOneOfTwoCannotWidenAnApproval(t *testing.T) {
	s := running()
	s.policy.Required = 2
	s = hear(s, core.Asked{Request: "r", Call: bash("go test ./...")})
	s, _ = step(s, Decision{Approval: "apr_0", By: core.Person{ID: "first"}, Approve: true}, 1)
	_, effects := step(s, Decision{Approval: "apr_0", By: core.Person{ID: "second"}, Approve: true, Reach: core.ThisPrefix}, 1)
	if len(effects.answers) != 1 || len(effects.change.Grants) > 0 {
		t.Errorf("it answered %v and granted %v; want the one call approved", effects.answers, effects.change.Grants)
	}
}
