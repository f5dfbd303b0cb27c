package slack

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

// upload sends a file's bytes and then shares it. Only the sharing is visible, and Slack
// shares a file once, so a second attempt goes on with the first one's file.
func (a *Adapter) upload(ctx context.Context, post chat.Post) error {
	file := post.Message.File
	if size := len(file.Data); size == 0 || size > maxFileBytes {
		return core.Errorf(core.Invalid, "A file for Slack must hold between 1 byte and %d MiB, and this has %d bytes.", maxFileBytes>>20, size)
	}
	if id, tried := a.uploads.get(post.Key); tried && !post.TriedSince.IsZero() {
		err := a.share(ctx, id, post)
		if code := core.CodeOf(err); code != core.Rejected && code != core.NotFound {
			return err
		}
		// Either it was shared and has yet to show, or Slack has discarded it.
		if _, _, _, err := a.api.GetFileInfoContext(ctx, id, 0, 0); err == nil || passing(err) != nil {
			return a.explain(err)
		}
	}
	slot, err := a.api.GetUploadURLExternalContext(ctx, slack.GetUploadURLExternalParameters{FileName: file.Name, FileSize: len(file.Data)})
	if err == nil && slot.FileID == "" {
		err = errEmptyReply
	}
	if err == nil {
		err = a.transfers.UploadToURL(ctx,
			slack.UploadToURLParameters{UploadURL: slot.UploadURL, Filename: file.Name, Reader: bytes.NewReader(file.Data)})
	}
	if err != nil {
		err = a.explain(err)
		if retry, ok := errors.AsType[*chat.RetryError](err); ok {
			retry.Refused = true
		}
		return err
	}
	if post.Key != "" {
		a.uploads.put(post.Key, slot.FileID)
	}
	return a.share(ctx, slot.FileID, post)
}

func (a *Adapter) share(ctx context.Context, id string, post chat.Post) error {
	shared, err := a.api.CompleteUploadExternalContext(ctx, slack.CompleteUploadExternalParameters{
		Files:   []slack.FileSummary{{ID: id, Title: post.Message.File.Name}},
		Channel: post.Place.Conversation.Channel(), ThreadTimestamp: string(post.Place.Thread),
		Blocks: slack.Blocks{BlockSet: []slack.Block{plainLine(post.Key, summary(post.Message))}},
	})
	if err == nil && len(shared.Files) == 0 {
		err = errEmptyReply
	}
	return a.explain(err)
}

// fileRef is an attachment. In a channel shared with another organisation it has only an id.
type fileRef struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	MediaType string `json:"mimetype"`
	Size      int64  `json:"size"`
	URL       string `json:"url_private_download"`
}

// describe fills in a file that has only an id.
func (a *Adapter) describe(ctx context.Context, file fileRef) (fileRef, error) {
	if file.URL != "" {
		return file, nil
	}
	info, _, _, err := a.api.GetFileInfoContext(ctx, file.ID, 0, 0)
	if err != nil {
		return file, a.explain(err)
	}
	return fileRef{file.ID, info.Name, info.Mimetype, int64(info.Size), info.URLPrivateDownload}, nil
}

func (a *Adapter) attachment(file fileRef) chat.Attachment {
	attachment := chat.Attachment{Name: file.Name, MediaType: file.MediaType, Size: file.Size}
	if file.Name == "" {
		attachment.Name = file.ID
	}
	attachment.Open = func(ctx context.Context) (io.ReadCloser, error) {
		file, err := a.describe(ctx, file)
		if err != nil {
			return nil, err
		}
		return a.download(ctx, file)
	}
	return attachment
}

// download streams a file, so that its reader decides how much to take.
func (a *Adapter) download(ctx context.Context, file fileRef) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	from, to := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		to.CloseWithError(a.transfers.GetFileContext(ctx, file.URL, to))
	}()
	body := &transfer{bufio.NewReader(from), func() { cancel(); from.Close(); <-done }}
	if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		body.stop()
		a.log.Warn("could not download an attachment", "file", file.ID, "error", a.explain(err))
		return nil, core.Errorf(core.Unavailable,
			"Slack did not hand over the attachment. Upload it again; if that fails, check that the app has the scope `files:read`.")
	}
	return body, nil
}

type transfer struct {
	*bufio.Reader
	stop func()
}

func (t *transfer) Close() error {
	t.stop()
	return nil
}
