package core

import (
	"context"
	"sync"
)

// Locks is a mutex for each key, which takes memory only while it is held. The zero value is ready.
type Locks struct{ held sync.Map }

// Lock waits for the key, or until ctx ends.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, busy := l.held.LoadOrStore(key, released)
		if !busy {
			return func() { l.held.Delete(key); close(released) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// IsHeld reports whether somebody has the key now.
func (l *Locks) IsHeld(key string) bool {
	_, held := l.held.Load(key)
	return held
}
