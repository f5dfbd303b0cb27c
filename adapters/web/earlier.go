package web

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Earlier reads what the person wrote in a thread, as far back as the page shows.
func (c *Chat) Earlier(ctx context.Context, thread core.Place, before core.MessageID) ([]chat.Remark, error) {
	bodies, err := c.feed.recent(ctx)
	if err != nil {
		return nil, passing(err)
	}
	var remarks []chat.Remark
	for _, body := range bodies {
		var e entry
		if err := json.Unmarshal(body, &e); err != nil {
			return nil, err
		}
		if e.ID == before {
			break
		}
		if e.Own && (e.ID == thread.Thread || e.Thread == thread.Thread) {
			remarks = append(remarks, c.remarkOf(e))
		}
	}
	if over := len(remarks) - 1 - chat.MaxRemarks; over > 0 {
		remarks = slices.Delete(remarks, 1, 1+over)
	}
	return remarks, nil
}

func (c *Chat) remarkOf(e entry) chat.Remark {
	remark := chat.Remark{ID: e.ID, Author: operator.Name, At: e.At.Std()}
	for _, b := range e.Blocks {
		for _, s := range b.Spans {
			remark.Text += s.Text
		}
	}
	for i, f := range e.Files {
		remark.Files = append(remark.Files, chat.Attachment{Name: f.Name, Size: int64(f.Size), Open: func(ctx context.Context) (io.ReadCloser, error) {
			stored, err := c.feed.file(ctx, e.ID, i)
			return io.NopCloser(bytes.NewReader(stored.Data)), err
		}})
	}
	return remark
}
