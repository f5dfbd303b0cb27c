package omp

import (
	"context"
	"sync/atomic"
	"time"
)

// cache holds one slow answer for as long as its stamp stays the same. Failures are not kept.
type cache[T any] struct {
	load    func(context.Context) (T, error)
	loading chan struct{} // a lock whose wait can be given up
	latest  atomic.Pointer[cached[T]]
}

type cached[T any] struct {
	value T
	stamp string
	at    time.Time
}

func newCache[T any](load func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{load: load, loading: make(chan struct{}, 1)}
}

// get returns a value with this stamp that was loaded after since. One load runs at a time.
func (c *cache[T]) get(ctx context.Context, stamp string, since time.Time) (*cached[T], error) {
	usable := func(entry *cached[T]) bool { return entry != nil && entry.stamp == stamp && entry.at.After(since) }
	if entry := c.latest.Load(); usable(entry) {
		return entry, nil
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if entry := c.latest.Load(); usable(entry) {
		return entry, nil
	}
	value, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	entry := &cached[T]{value, stamp, time.Now()}
	c.latest.Store(entry)
	return entry, nil
}
