package discord

import "sync"

// maxQueued bounds the work that waits in all lanes. At the bound the gateway is not read.
const maxQueued = 2048

// lanes keep each channel's events in order, without making one channel wait for another's look-ups.
type lanes struct {
	mu      sync.Mutex
	queues  map[string][]func()
	slots   chan struct{}
	running sync.WaitGroup
}

func newLanes() *lanes {
	return &lanes{queues: map[string][]func(){}, slots: make(chan struct{}, maxQueued)}
}

// do runs work after all that came before it in the lane. Quick work in an idle lane runs
// at once, which also keeps the order between lanes. Only one goroutine may call it.
func (l *lanes) do(lane string, quick bool, work func()) {
	l.slots <- struct{}{}
	l.mu.Lock()
	queue, busy := l.queues[lane]
	if busy || !quick {
		l.queues[lane] = append(queue, work)
	}
	l.mu.Unlock()
	switch {
	case busy:
	case quick:
		work()
		<-l.slots
	default:
		l.running.Go(func() {
			for work := l.next(lane); work != nil; work = l.next(lane) {
				work()
				<-l.slots
			}
		})
	}
}

func (l *lanes) next(lane string) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[lane]
	if len(queue) == 0 {
		delete(l.queues, lane)
		return nil
	}
	l.queues[lane] = queue[1:]
	return queue[0]
}
