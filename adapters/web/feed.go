package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"ompbot/bot/chat"
	"ompbot/core"
)

// FilePrefix opens the id under which a file's content is stored.
const FilePrefix = "file:"

// History keeps messages across restarts. Their bodies are opaque.
type History interface {
	// SaveWebMessage inserts or replaces. A replaced message keeps its place in the order.
	SaveWebMessage(ctx context.Context, id core.MessageID, body []byte) error
	// WebMessage returns nil, nil when there is no such message.
	WebMessage(ctx context.Context, id core.MessageID) ([]byte, error)
	// WebMessages returns the newest limit, oldest first. It should leave out the ids that
	// open with FilePrefix, which are large and not wanted here.
	WebMessages(ctx context.Context, limit int) ([][]byte, error)
}

const (
	// backlog is how many messages a page gets when it connects.
	backlog = 400
	// maxLag is how far a page may fall behind. Then it is dropped, and connects again.
	maxLag   = 256
	maxPages = 32
)

var errNoMessage = core.Errorf(core.NotFound, "That message is not in the web chat's history. Reload the page.")

// feed stores messages and passes each version to the open pages. It keeps none in memory.
type feed struct {
	history History

	// mu is held across the store, so that every page sees versions in the stored order.
	mu     sync.Mutex
	pages  map[chan []byte]struct{}
	closed bool
}

func newFeed(history History) *feed {
	return &feed{history: history, pages: map[chan []byte]struct{}{}}
}

// add posts an entry, unless one with its id is there.
func (f *feed) add(ctx context.Context, e entry, uploads ...core.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.get(ctx, e.ID); core.CodeOf(err) != core.NotFound {
		return err
	}
	for i, upload := range uploads {
		if err := f.history.SaveWebMessage(ctx, fileID(e.ID, i), append([]byte(FilePrefix), upload.Data...)); err != nil {
			return passing(err)
		}
	}
	e.At = core.Now()
	return f.publishLocked(ctx, e)
}

func (f *feed) change(ctx context.Context, id core.MessageID, edit func(*entry)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, err := f.get(ctx, id)
	if err != nil {
		return err
	}
	edit(&e)
	return f.publishLocked(ctx, e)
}

func (f *feed) publishLocked(ctx context.Context, e entry) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := f.history.SaveWebMessage(ctx, e.ID, body); err != nil {
		return passing(err)
	}
	for page := range f.pages {
		select {
		case page <- body:
		default:
			f.dropLocked(page)
		}
	}
	return nil
}

func (f *feed) get(ctx context.Context, id core.MessageID) (entry, error) {
	var e entry
	body, err := f.history.WebMessage(ctx, id)
	if err != nil {
		return e, passing(err)
	}
	if body == nil || isFile(body) {
		return e, errNoMessage
	}
	return e, json.Unmarshal(body, &e)
}

func fileID(message core.MessageID, index int) core.MessageID {
	return core.MessageID(fmt.Sprint(FilePrefix, message, ":", index))
}

// file returns one of a message's files.
func (f *feed) file(ctx context.Context, id core.MessageID, index int) (core.File, error) {
	e, err := f.get(ctx, id)
	if err != nil {
		return core.File{}, err
	}
	body, err := f.history.WebMessage(ctx, fileID(id, index))
	if err != nil {
		return core.File{}, passing(err)
	}
	if body == nil || index >= len(e.Files) {
		return core.File{}, core.Errorf(core.NotFound, "That message has no stored file.")
	}
	return core.File{Name: e.Files[index].Name, Data: body[len(FilePrefix):]}, nil
}

func isFile(body []byte) bool { return bytes.HasPrefix(body, []byte(FilePrefix)) }

// watch returns the recent messages, and a channel of every later version. The channel is
// closed when the page lags or the feed closes. The caller must drop it in the end.
func (f *feed) watch(ctx context.Context) ([][]byte, chan []byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, nil, core.Errorf(core.Unavailable, "ompbot is shutting down.")
	}
	if len(f.pages) >= maxPages {
		return nil, nil, core.Errorf(core.Busy, "The chat is open in %d pages. Close one of them.", maxPages)
	}
	recent, err := f.recent(ctx)
	if err != nil {
		return nil, nil, passing(err)
	}
	page := make(chan []byte, maxLag)
	f.pages[page] = struct{}{}
	return recent, page, nil
}

// recent returns the backlog, after the older messages whose threads reach into it.
func (f *feed) recent(ctx context.Context) ([][]byte, error) {
	bodies, err := f.history.WebMessages(ctx, backlog)
	if err != nil {
		return nil, err
	}
	var roots, messages [][]byte
	known := map[core.MessageID]bool{"": true}
	for _, body := range bodies {
		if isFile(body) {
			continue
		}
		var e struct{ ID, Thread core.MessageID }
		if err := json.Unmarshal(body, &e); err != nil {
			return nil, err
		}
		if !known[e.Thread] {
			root, err := f.history.WebMessage(ctx, e.Thread)
			if err != nil {
				return nil, err
			}
			if root != nil {
				roots = append(roots, root)
			}
		}
		known[e.ID], known[e.Thread] = true, true
		messages = append(messages, body)
	}
	return append(roots, messages...), nil
}

func (f *feed) drop(page chan []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropLocked(page)
}

func (f *feed) dropLocked(page chan []byte) {
	if _, open := f.pages[page]; open {
		delete(f.pages, page)
		close(page)
	}
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for page := range f.pages {
		f.dropLocked(page)
	}
}

// passing marks a failure of the store as worth another try.
func passing(err error) error {
	return &chat.RetryError{Err: fmt.Errorf("web chat history: %w", err)}
}
