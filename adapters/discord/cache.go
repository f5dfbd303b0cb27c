package discord

import (
	"maps"
	"sync"
)

// cache remembers up to a number of values by id, and forgets the half that was least
// recently used when it is full. It is safe for concurrent use.
type cache[V any] struct {
	mu         sync.Mutex
	size       int
	young, old map[string]V
}

func newCache[V any](size int) *cache[V] {
	return &cache[V]{size: size, young: map[string]V{}, old: map[string]V{}}
}

func (c *cache[V]) get(id string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.young[id]
	if !ok {
		if value, ok = c.old[id]; ok {
			c.putLocked(id, value)
		}
	}
	return value, ok
}

func (c *cache[V]) has(id string) bool {
	_, ok := c.get(id)
	return ok
}

func (c *cache[V]) put(id string, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(id, value)
}

func (c *cache[V]) putLocked(id string, value V) {
	delete(c.old, id)
	if c.young[id] = value; len(c.young) >= c.size/2 {
		c.young, c.old = map[string]V{}, c.young
	}
}

func (c *cache[V]) remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.young, id)
	delete(c.old, id)
}

// all returns a copy of what is remembered.
func (c *cache[V]) all() map[string]V {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := maps.Clone(c.old)
	maps.Copy(all, c.young)
	return all
}
