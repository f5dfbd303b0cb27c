package session

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// slots counts the workers that may run. Those who wait are served in order, and before newcomers.
type slots struct {
	free *semaphore.Weighted
	used atomic.Int64
}

func (s *slots) take(count int) bool {
	ok := s.free.TryAcquire(int64(count))
	if ok {
		s.used.Add(int64(count))
	}
	return ok
}

func (s *slots) wait(ctx context.Context) error {
	err := s.free.Acquire(ctx, 1)
	if err == nil {
		s.used.Add(1)
	}
	return err
}

func (s *slots) release(count int) {
	s.used.Add(-int64(count))
	s.free.Release(int64(count))
}
