package slack

import (
	"maps"
	"sync"
	"time"
)

// cache remembers at most size values, each for a fixed life. It is safe for concurrent use.
type cache[K comparable, V any] struct {
	size int
	life time.Duration

	mu      sync.Mutex
	entries map[K]entry[V]
}

type entry[V any] struct {
	value   V
	expires time.Time
}

func newCache[K comparable, V any](size int, life time.Duration) *cache[K, V] {
	return &cache[K, V]{size: size, life: life, entries: map[K]entry[V]{}}
}

func (c *cache[K, V]) get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; time.Now().Before(e.expires) {
		return e.value, true
	}
	return value, false
}

// take is get, and forgets the value.
func (c *cache[K, V]) take(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	delete(c.entries, key)
	return e.value, time.Now().Before(e.expires)
}

// put makes room by dropping what has expired, and then anything.
func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if len(c.entries) >= c.size {
		maps.DeleteFunc(c.entries, func(_ K, e entry[V]) bool { return !now.Before(e.expires) })
	}
	for other := range c.entries {
		if len(c.entries) < c.size {
			break
		}
		delete(c.entries, other)
	}
	c.entries[key] = entry[V]{value, now.Add(c.life)}
}
