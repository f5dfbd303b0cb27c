package bot

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"ompbot/bot/chat"
	"ompbot/core"
)

// The limits on what one request may attach.
const (
	maxFiles      = 10
	maxFileBytes  = 10 << 20
	maxTotalBytes = 20 << 20
)

// fetchAll takes all of a request's own files, or refuses the request.
func fetchAll(ctx context.Context, attached []chat.Attachment) ([]core.File, error) {
	if len(attached) > maxFiles {
		return nil, core.Errorf(core.Invalid, "There are %d attachments, and the limit is %d. Nothing was sent; attach fewer.", len(attached), maxFiles)
	}
	var files []core.File
	for _, attachment := range attached {
		file, err := fetch(ctx, attachment, room(files))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// room is the size of the largest file that can join these.
func room(files []core.File) int64 {
	left := maxTotalBytes
	for _, file := range files {
		left -= len(file.Data)
	}
	return int64(min(left, maxFileBytes))
}

func fetch(ctx context.Context, attachment chat.Attachment, limit int64) (core.File, error) {
	name := core.Typed(attachment.Name)
	tooLarge := core.Errorf(core.Invalid, "%s is too large: the limit is %d MB for a file and %d MB for a message. Nothing was sent; attach a smaller one.",
		name, maxFileBytes>>20, maxTotalBytes>>20)
	if attachment.Size > limit {
		return core.File{}, tooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var data []byte
	body, err := attachment.Open(ctx)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(body, limit+1))
		_ = body.Close()
	}
	if err != nil {
		return core.File{}, core.Errorf(core.Unavailable, "%s could not be fetched, so nothing was sent. %v", name, err)
	}
	if int64(len(data)) > limit {
		return core.File{}, tooLarge
	}
	// The content decides, because the sender chooses the name and the declared type.
	switch kind := http.DetectContentType(data); {
	case kind == "image/png", kind == "image/jpeg", kind == "image/gif", kind == "image/webp", kind == "application/pdf":
		return core.File{Name: attachment.Name, MediaType: kind, Data: data}, nil
	case strings.HasPrefix(kind, "text/"), utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		return core.File{Name: attachment.Name, MediaType: "text/plain", Data: asUTF8(data)}, nil
	}
	return core.File{}, core.Errorf(core.Invalid, "%s is not text, a PDF, or a PNG, JPEG, GIF or WebP image. Nothing was sent; leave it out, or convert it.", name)
}

// asUTF8 is needed because an agent takes any other text, such as a log from Windows, for a binary file.
func asUTF8(text []byte) []byte {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if rest, marked := bytes.CutPrefix(text, []byte(mark)); marked {
			units := make([]uint16, len(rest)/2)
			_, _ = binary.Decode(rest, order, units) // the lengths fit
			return []byte(string(utf16.Decode(units)))
		}
	}
	return bytes.ToValidUTF8(text, []byte("\ufffd"))
}
