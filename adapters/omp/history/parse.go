package history

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/core"
)

const (
	// window is how many bytes are read at each end of a file.
	window     = 16 << 10
	titleLimit = 200
	pathLimit  = 4096
)

var (
	// An id is shown, typed and passed to omp, so it may look like no path or flag.
	validID = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]{0,63}$`)
	// A message ends with a numeric timestamp or a stop reason; other entries have neither.
	messageEnd = regexp.MustCompile(`"timestamp":\d+[^{]*}}$`)
	stopReason = []byte(`"stopReason":"`)
)

// parse reads a session from the ends of a file. Its ID is empty if there is none.
func parse(file io.ReaderAt, size int64, buffer []byte) core.Stored {
	// A short read is a small file, or one that is being rewritten.
	n, _ := file.ReadAt(buffer, 0)
	session := parseHead(buffer[:n])
	from := max(0, size-int64(len(buffer)))
	if session.ID != "" && from > 0 {
		n, _ = file.ReadAt(buffer, from)
	}
	session.Interrupted = unfinished(buffer[:n], from > 0)
	return session
}

// parseHead reads the title slot, which older files lack, the header and the first prompt.
func parseHead(head []byte) core.Stored {
	var title string
	line, rest, _ := bytes.Cut(head, []byte("\n"))
	if field(line, "type") == "title" {
		title = field(line, "title")
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	id, dir := field(line, "id"), field(line, "cwd")
	if field(line, "type") != "session" || !gjson.ValidBytes(line) ||
		!validID.MatchString(id) || !filepath.IsAbs(dir) || len(dir) > pathLimit {
		return core.Stored{}
	}
	if title = cmp.Or(title, field(line, "title")); title == "" {
		title = firstPrompt(rest)
	}
	return core.Stored{ID: core.AgentSessionID(id), Dir: dir, Title: shorten(title)}
}

func firstPrompt(entries []byte) string {
	for line := range bytes.Lines(entries) {
		if field(line, "type") != "message" || field(line, "message.role") != "user" {
			continue
		}
		// The window may end inside the text. gjson needs only its closing quote.
		content := gjson.Get(string(line)+` "}]}}`, "message.content")
		if content.IsArray() {
			content = content.Get(`#(type=="text").text`)
		}
		return content.Str
	}
	return ""
}

// shorten cuts between words where it can, so that a token is whole, and can be masked, or absent.
func shorten(title string) string {
	title = core.Line(strings.ToValidUTF8(title, ""), titleLimit+1)
	short := core.Head(title, titleLimit)
	if space := strings.LastIndexByte(short, ' '); short != title && space > 0 {
		short = short[:space] + "…"
	}
	return strings.Clone(short)
}

// unfinished reports whether the last whole message leaves its turn open.
// If cut is set, the first line of tail has lost its start.
func unfinished(tail []byte, cut bool) bool {
	for {
		start := bytes.LastIndexByte(tail, '\n') + 1
		line := tail[start:]
		switch {
		case start == 0 && cut:
			return endsOpen(line)
		case field(line, "type") == "message" && gjson.ValidBytes(line):
			return isOpen(gjson.GetBytes(line, "message"))
		case start == 0:
			return false
		}
		tail = tail[:start-1]
	}
}

func isOpen(message gjson.Result) bool {
	switch message.Get("role").Str {
	case "user", "toolResult":
		return true
	case "assistant":
		reason := message.Get("stopReason").Str
		return reason != "aborted" && reason != "error" &&
			(reason == "length" || message.Get(`content.#(type=="toolCall")`).Exists())
	}
	return false
}

// endsOpen judges an entry longer than the window by the fields that follow its content.
// Text cannot pose as a field, because its quotes are escaped.
func endsOpen(end []byte) bool {
	end = end[max(0, len(end)-2048):]
	// A tool's result ends with isError, and its details may quote a subagent's stop reason.
	if at := bytes.LastIndex(end, stopReason); at > bytes.LastIndex(end, []byte(`"isError":`)) {
		reason, _, _ := bytes.Cut(end[at+len(stopReason):], []byte(`"`))
		return string(reason) == "toolUse" || string(reason) == "length"
	}
	return messageEnd.Match(end)
}

func field(line []byte, path string) string { return gjson.GetBytes(line, path).Str }
