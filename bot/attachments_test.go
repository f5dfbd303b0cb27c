package bot

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"ompbot/bot/chat"
)

// attached declares neither its size nor its type, as a sender need not tell the truth.
func attached(content string) chat.Attachment {
	return chat.Attachment{Name: "file", Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }}
}

func TestTextArrivesAsUTF8(t *testing.T) {
	for content, want := range map[string]string{
		"café\r\n": "café\r\n", "\xff\xfec\x00\xe9\x00": "cé", "\xfe\xff\x00c\x00\xe9": "cé", "caf\xe9;1": "caf\ufffd;1", "\x1b[31mred\x07": "\x1b[31mred\x07", "": "",
	} {
		files, err := fetchAll(t.Context(), []chat.Attachment{attached(content)})
		if err != nil || string(files[0].Data) != want || files[0].MediaType != "text/plain" {
			t.Errorf("%q gave %q, %v", content, files, err)
		}
	}
}

func TestOneBadFileRefusesThemAll(t *testing.T) {
	small, full := attached("a"), attached(strings.Repeat("a", maxFileBytes))
	gone := chat.Attachment{Name: "gone", Open: func(context.Context) (io.ReadCloser, error) { return nil, errors.New("deleted") }}
	for want, files := range map[string][]chat.Attachment{
		"the limit is 10.":     slices.Repeat([]chat.Attachment{small}, maxFiles+1),
		"10 MB for a file":     {attached(strings.Repeat("a", maxFileBytes+1))},
		"20 MB for a message":  {full, full, small},
		"is not text":          {small, attached("\x7fELF\x00")},
		"could not be fetched": {small, gone},
	} {
		if got, err := fetchAll(t.Context(), files); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %d files and %v", want, len(got), err)
		}
	}
}
