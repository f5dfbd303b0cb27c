package host

import (
	"context"
	"slices"
	"sync"
)

// Slots counts the workers that may run on each machine, by the runner's name. Those who
// wait are served in order, and before newcomers. It is safe for concurrent use.
type Slots struct {
	mu    sync.Mutex
	pools map[string]*pool
}

type pool struct {
	used, total int
	waiting     []chan struct{}
}

// NewSlots returns Slots with room for so many on the bot's own machine, and none on any runner.
func NewSlots(local int) *Slots {
	return &Slots{pools: map[string]*pool{"": {total: local}}}
}

// change edits a pool, and then serves whom it has room for.
func (s *Slots) change(runner string, edit func(*pool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.poolLocked(runner)
	for edit(p); len(p.waiting) > 0 && p.used < p.total; p.used++ {
		close(p.waiting[0])
		p.waiting = p.waiting[1:]
	}
}

func (s *Slots) poolLocked(runner string) *pool {
	if s.pools[runner] == nil {
		s.pools[runner] = &pool{}
	}
	return s.pools[runner]
}

// Resize sets how many may run on a runner. Those above that number carry on.
func (s *Slots) Resize(runner string, total int) { s.change(runner, func(p *pool) { p.total = total }) }

// Occupy counts a worker that is running already, whether or not there is room.
func (s *Slots) Occupy(runner string) { s.change(runner, func(p *pool) { p.used++ }) }

// Release gives a slot back.
func (s *Slots) Release(runner string) { s.change(runner, func(p *pool) { p.used-- }) }

// Take takes a slot for each name, or none at all.
func (s *Slots) Take(runners ...string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, runner := range runners {
		p := s.poolLocked(runner)
		if p.used >= p.total {
			for _, taken := range runners[:i] {
				s.pools[taken].used--
			}
			return false
		}
		p.used++
	}
	return true
}

// Wait takes a slot as soon as there is one.
func (s *Slots) Wait(ctx context.Context, runner string) error {
	served := make(chan struct{})
	s.change(runner, func(p *pool) { p.waiting = append(p.waiting, served) })
	select {
	case <-served:
		return nil
	case <-ctx.Done():
	}
	s.change(runner, func(p *pool) {
		if i := slices.Index(p.waiting, served); i >= 0 {
			p.waiting = slices.Delete(p.waiting, i, i+1)
		} else {
			p.used-- // it was served meanwhile
		}
	})
	return ctx.Err()
}

// Load adds up the slots of some runners. Waiting counts those who want one.
func (s *Slots) Load(runners ...string) (load Load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.pools {
		if slices.Contains(runners, name) {
			load = Load{load.Used + p.used, load.Total + p.total, load.Waiting + len(p.waiting)}
		}
	}
	return load
}

// Load is how busy a machine is.
type Load struct {
	Used    int `json:"workers"`
	Total   int `json:"slots"`
	Waiting int `json:"waiting"`
}

// Free is never negative.
func (l Load) Free() int { return max(0, l.Total-l.Used) }

// Runner is another machine that hosts workers.
type Runner struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// State is "ready", "draining", "unreachable" or "incompatible".
	State      string   `json:"state"`
	Workspaces []string `json:"workspaces"`
	Load
}
