package omp

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// The largest file, and the most changes to it, that a diff is made for.
const (
	maxDiffFile = 1 << 20
	maxHunks    = 200
)

// editDiff returns the unified diff that an edit will make. It is empty unless that is
// certain, and the edit must then be shown as it was written.
func editDiff(args arguments, dir string) string {
	switch strings.Join(slices.Sorted(maps.Keys(args)), " ") {
	case "input":
		return patchDiff(stringOf(args["input"]), dir)
	case "new_string old_string path", "new_string old_string path replace_all":
		path, from, to := stringOf(args["path"]), stringOf(args["old_string"]), stringOf(args["new_string"])
		old, ok := readSource(dir, path)
		if count := strings.Count(old, from); ok && from != "" && (count == 1 || count > 1 && string(args["replace_all"]) == "true") {
			return udiff.Unified(path, path, old, strings.ReplaceAll(old, from, to))
		}
	}
	return ""
}

// readSource reads only plain text inside dir, since a diff shows lines that the agent may never have seen.
func readSource(dir, path string) (text string, ok bool) {
	if filepath.IsAbs(path) {
		path, _ = filepath.Rel(dir, path)
	}
	root, err := os.OpenRoot(dir)
	// omp gives "~", "@" and "scheme://" meanings of its own.
	if err != nil || strings.ContainsAny(path, ":\n") || strings.IndexAny(path, "~@'\" ") == 0 {
		return "", false
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(file, maxDiffFile+1))
	text = string(data)
	return text, err == nil && len(text) <= maxDiffFile && utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00\ufeff")
}

var (
	sectionLine = regexp.MustCompile(`(?m)^\[([^\[\]#\n]+)#([0-9A-Fa-f]{4})\]$`)
	rangeLine   = regexp.MustCompile(`^(?:PUT (\d{1,7})\.=(\d{1,7}):|CUT (\d{1,7})\.=(\d{1,7}))$`)
	insertLine  = regexp.MustCompile(`^PUT ([<>])(\d{1,7}|\$):$`)
)

func patchedPaths(patch string) (paths []string) {
	for _, match := range sectionLine.FindAllStringSubmatch(patch, 20) {
		paths = append(paths, match[1])
	}
	return paths
}

// patchDiff understands the line operations of omp's "hashline" patches. Block operations,
// registers, moves and deletions are left to speak for themselves.
func patchDiff(patch, dir string) string {
	patch = strings.TrimPrefix(strings.TrimRight(patch, "\n"), "*** Begin Patch\n")
	patch = strings.TrimSuffix(patch, "\n*** End Patch")
	headers, bodies := sectionLine.FindAllStringSubmatch(patch, -1), sectionLine.Split(patch, -1)
	if len(headers) == 0 || len(bodies) != len(headers)+1 || bodies[0] != "" {
		return ""
	}
	var diffs strings.Builder
	seen := map[string]bool{}
	for i, header := range headers {
		path, tag := header[1], header[2]
		old, ok := readSource(dir, path)
		// With a stale tag, omp moves the line numbers to where it thinks they belong.
		if !ok || seen[filepath.Clean(path)] || !strings.EqualFold(tag, contentTag(old)) || !strings.HasSuffix(old, "\n") {
			return ""
		}
		seen[filepath.Clean(path)] = true
		changed, ok := applyHunks(old, strings.Trim(bodies[i+1], "\n"))
		diff := udiff.Unified(path, path, old, changed)
		if !ok || diff == "" {
			return ""
		}
		diffs.WriteString(diff)
	}
	return diffs.String()
}

// hunk replaces lines[from:to] by body.
type hunk struct {
	from, to int
	body     []string
	cut      bool
}

func applyHunks(old, section string) (string, bool) {
	lines := strings.Split(strings.TrimSuffix(old, "\n"), "\n")
	var hunks []hunk
	for row := range strings.SplitSeq(section, "\n") {
		if text, isBody := strings.CutPrefix(row, "+"); isBody && len(hunks) > 0 {
			hunks[len(hunks)-1].body = append(hunks[len(hunks)-1].body, text)
		} else if h, ok := parseHunk(row, len(lines)); ok {
			hunks = append(hunks, h)
		} else {
			return "", false
		}
	}
	slices.SortFunc(hunks, func(a, b hunk) int { return cmp.Compare(a.from, b.from) })
	if len(hunks) > maxHunks {
		return "", false
	}
	var result []string
	next := 0
	for i, h := range hunks {
		if h.from < next || i > 0 && h.from == hunks[i-1].from || h.cut != (len(h.body) == 0) || h.invitesRepair(lines) {
			return "", false
		}
		result, next = append(append(result, lines[next:h.from]...), h.body...), h.to
	}
	result = append(result, lines[next:]...)
	return strings.Join(result, "\n") + "\n", len(result) > 0
}

func parseHunk(row string, count int) (h hunk, ok bool) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	if m := rangeLine.FindStringSubmatch(row); m != nil {
		h = hunk{from: number(m[1]+m[3]) - 1, to: number(m[2] + m[4]), cut: m[3] != ""}
		return h, 0 <= h.from && h.from < h.to && h.to <= count
	}
	m := insertLine.FindStringSubmatch(row)
	if m == nil {
		return h, false
	}
	line := number(m[2])
	if m[1]+m[2] == ">$" {
		line = count
	}
	if h.from = line; m[1] == "<" {
		h.from--
	}
	h.to = h.from
	return h, 1 <= line && line <= count
}

// invitesRepair reports a hunk that omp may take for a slip and correct: one that repeats
// its neighbours, unbalances brackets or tags, or is indented unlike the place where it goes.
func (h hunk) invitesRepair(lines []string) bool {
	before, old, after := lines[:h.from], lines[h.from:h.to], lines[h.to:]
	if balance(h.body) != balance(old) {
		return true
	}
	if h.cut {
		return false
	}
	body := indentation(h.body)
	if len(old) == 0 {
		return len(before) > 0 && len(after) > 0 && body.least < indentation(before).last
	}
	same := func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }
	for n := 1; n <= len(h.body); n++ {
		if n <= len(before) && slices.EqualFunc(h.body[:n], before[len(before)-n:], same) ||
			n <= len(after) && slices.EqualFunc(h.body[len(h.body)-n:], after[:n], same) {
			return true
		}
	}
	return body != indentation(old)
}

// balance counts the brackets that stay open, and the closing tags.
func balance(lines []string) (counts [4]int) {
	text := strings.Join(lines, "\n")
	for i, pair := range []string{"()", "[]", "{}"} {
		counts[i] = strings.Count(text, pair[:1]) - strings.Count(text, pair[1:])
	}
	counts[3] = strings.Count(text, "</")
	return counts
}

// indents are taken over the lines that are not blank.
type indents struct{ first, last, least int }

func indentation(lines []string) indents {
	var widths []int
	for _, line := range lines {
		if text := strings.TrimLeft(line, " \t"); text != "" {
			widths = append(widths, len(line)-len(text))
		}
	}
	if len(widths) == 0 {
		return indents{}
	}
	return indents{widths[0], widths[len(widths)-1], slices.Min(widths)}
}
