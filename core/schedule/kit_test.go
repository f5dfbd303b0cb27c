package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"ompbot/core"
	"ompbot/core/schedule"
	"ompbot/core/session"
)

const here core.Conversation = "slack:C1"

// world is the store and the starter. It is in memory because the clock reads it twice a
// minute, and these tests last for days.
type world struct {
	session.Store

	mu        sync.Mutex
	schedules []core.Schedule
	sessions  map[core.SessionID]core.Session
	news      []core.News
	runs      []run
	attempts  int
	// outcome is how new runs end. With none, they go on.
	outcome core.Outcome
	// refusal is what a start fails with, and full makes every write fail.
	refusal error
	full    bool
	// busy gives digests something to say.
	busy bool

	t     *testing.T
	zone  *time.Location
	clock *schedule.Clock
	stop  func()
}

type run struct {
	at   time.Time
	note string
}

// begin starts a clock at a time in a zone, in the year 2000, where synctest's time begins.
func begin(t *testing.T, zone, at string) *world {
	location, err := time.LoadLocation(zone)
	must(t, err)
	w := &world{t: t, zone: location, sessions: map[core.SessionID]core.Session{}, outcome: core.Completed}
	w.until(at)
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

func (w *world) start() {
	ctx, cancel := context.WithCancel(w.t.Context())
	clock := schedule.New(w, session.NewBoard(w), slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { _ = clock.Run(ctx, w) })
	w.clock, w.stop = clock, func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) until(at string) {
	moment, err := time.ParseInLocation("2006 Jan 2 15:04", "2000 "+at, w.zone)
	must(w.t, err)
	time.Sleep(time.Until(moment))
	synctest.Wait()
}

// with changes the world while the clock runs.
func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) addTask(when string) core.ScheduleID {
	s, err := w.clock.Add(w.t.Context(), core.Schedule{Conversation: here, When: when, Zone: w.zone.String(), Task: []byte("{}"), Creator: core.Person{ID: "U1"}})
	must(w.t, err)
	return s.ID
}

// ran checks the local times of all runs so far.
func (w *world) ran(want ...string) {
	w.t.Helper()
	synctest.Wait()
	var got []string
	for _, r := range w.runs {
		got = append(got, r.at.In(w.zone).Format("Jan 2 15:04 MST"))
	}
	equal(w.t, got, want)
}

func (w *world) StartScheduled(ctx context.Context, s core.Schedule, note string) error {
	w.mu.Lock()
	w.attempts++
	refusal, started := w.refusal, core.Session{Snapshot: core.Snapshot{ID: core.NewID[core.SessionID]("omp_"), Status: core.Running}}
	if w.outcome != "" {
		started.Status, started.LastTurn = core.Closed, w.outcome
	}
	w.mu.Unlock()
	// Like the supervisor, it reports a failed write on the session and not to its caller.
	if s.Running = started.ID; refusal == nil && w.Commit(ctx, core.Change{Sessions: []core.Session{started}, Schedules: []core.Schedule{s}}) == nil {
		w.with(func() { w.runs = append(w.runs, run{time.Now(), note}) })
	}
	return refusal
}

func (w *world) Commit(_ context.Context, change core.Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.full {
		return errors.New("the disk is full")
	}
	for _, s := range change.Sessions {
		w.sessions[s.ID] = s
	}
	for _, s := range change.Schedules {
		if i := slices.IndexFunc(w.schedules, func(old core.Schedule) bool { return old.ID == s.ID }); i >= 0 {
			w.schedules[i] = s
		}
	}
	w.news = append(w.news, change.News...)
	return nil
}

func (w *world) Session(_ context.Context, id core.SessionID) (found core.Session, _ error) {
	w.with(func() { found = w.sessions[id] })
	return found, nil
}

func (w *world) Schedules(_ context.Context, in core.Conversation) (all []core.Schedule, _ error) {
	w.with(func() { all = slices.Clone(w.schedules) })
	return slices.DeleteFunc(all, func(s core.Schedule) bool { return in != "" && s.Conversation != in }), nil
}

func (w *world) AddSchedule(_ context.Context, s core.Schedule) error {
	w.with(func() { w.schedules = append(w.schedules, s) })
	return nil
}

func (w *world) RemoveSchedule(_ context.Context, id core.ScheduleID) error {
	w.with(func() { w.schedules = slices.DeleteFunc(w.schedules, func(s core.Schedule) bool { return s.ID == id }) })
	return nil
}

func (w *world) Digest(_ context.Context, _ core.Conversation, until core.Time, _ int) (digest core.Digest, _ error) {
	w.with(func() {
		digest = core.Digest{Until: until, Finished: core.Section{Total: map[bool]int{true: 1}[w.busy]}}
	})
	return digest, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}
