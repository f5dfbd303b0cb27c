package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// Cache holds one slow answer for as long as its stamp stays the same. Failures are not kept.
type Cache[T any] struct {
	load    func(context.Context) (T, error)
	loading chan struct{} // a lock whose wait can be given up
	latest  atomic.Pointer[Cached[T]]
}

// Cached is an answer, and when it was loaded.
type Cached[T any] struct {
	Value T
	At    time.Time
	stamp string
}

// NewCache loads nothing yet.
func NewCache[T any](load func(context.Context) (T, error)) *Cache[T] {
	return &Cache[T]{load: load, loading: make(chan struct{}, 1)}
}

// Get returns a value with this stamp that was loaded after since. One load runs at a time.
func (c *Cache[T]) Get(ctx context.Context, stamp string, since time.Time) (*Cached[T], error) {
	usable := func(entry *Cached[T]) bool { return entry != nil && entry.stamp == stamp && entry.At.After(since) }
	if entry := c.Latest(); usable(entry) {
		return entry, nil
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if entry := c.Latest(); usable(entry) {
		return entry, nil
	}
	value, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	return c.Put(stamp, value), nil
}

// Put stores a value that was learnt in some other way.
func (c *Cache[T]) Put(stamp string, value T) *Cached[T] {
	entry := &Cached[T]{value, time.Now(), stamp}
	c.latest.Store(entry)
	return entry
}

// Renew gives an entry that is older than life a new date, and returns it to one caller, who is to load
// a fresh one. That also spaces out failed attempts. Other callers get nil.
func (c *Cache[T]) Renew(entry *Cached[T], life time.Duration) *Cached[T] {
	renewed := &Cached[T]{entry.Value, time.Now(), entry.stamp}
	if time.Since(entry.At) > life && c.latest.CompareAndSwap(entry, renewed) {
		return renewed
	}
	return nil
}

// Latest is nil until there is a value.
func (c *Cache[T]) Latest() *Cached[T] { return c.latest.Load() }

// DescribeFile adds to a stamp what changes when a file does.
func DescribeFile(stamp io.Writer, path string) {
	if info, err := os.Stat(path); err == nil {
		fmt.Fprintln(stamp, path, info.Size(), info.ModTime().UnixNano())
	}
}
