package bot

import (
	"slices"
	"strings"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/core"
)

// drain handles a thread's messages in order, until none is left.
func (d *Desk) drain(thread core.Place) {
	for {
		d.mu.Lock()
		queue := d.threads[thread]
		if len(queue) == 0 {
			delete(d.threads, thread)
			d.mu.Unlock()
			return
		}
		d.threads[thread] = queue[1:]
		d.mu.Unlock()
		if isCommand(queue[0]) {
			d.obey(thread, queue[0], 0)
			continue
		}
		done := make(chan struct{})
		d.handlers.Go(func() {
			defer close(done)
			d.handle(queue[0], nil)
		})
		d.await(thread, done)
	}
}

// await waits for a message. While its session has no worker to take it, the commands behind it go ahead, so that `stop` works.
func (d *Desk) await(thread core.Place, done <-chan struct{}) {
	for stuck := time.Tick(time.Second); ; {
		select {
		case <-done:
			return
		case <-stuck:
		}
		if !d.lacksWorker(thread) {
			continue
		}
		d.mu.Lock()
		queue := d.threads[thread]
		i := slices.IndexFunc(queue, isCommand)
		if i >= 0 {
			d.threads[thread] = slices.Concat(queue[:i], queue[i+1:])
		}
		d.mu.Unlock()
		if i >= 0 {
			d.obey(thread, queue[i], i)
		}
	}
}

func (d *Desk) lacksWorker(thread core.Place) bool {
	id, _, _ := d.store.SessionIn(d.life, thread) // without one, there is none to find
	s, err := d.actions.Board.Session(d.life, id)
	return err == nil && (s.Status == core.Queued || s.Status == core.Starting || s.Status == core.Parked)
}

// obey handles a command. The queue's messages from index behind on were written after it, so a stop does not drop them.
func (d *Desk) obey(thread core.Place, request chat.Request, behind int) {
	line, _ := spoken(request)
	if line.Action.Slow {
		d.handlers.Go(func() { d.handle(request, nil) })
		return
	}
	if d.handle(request, nil); line.Action.Name != "cancel" {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := behind; i < len(d.threads[thread]); i++ {
		d.threads[thread][i].At = core.Now()
	}
}

func spoken(request chat.Request) (command.Line, bool) {
	said, _ := request.Input.(chat.Said)
	return command.Spoken(strings.TrimSpace(said.Text))
}

func isCommand(request chat.Request) bool {
	_, ok := spoken(request)
	return ok
}
