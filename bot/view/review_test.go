package view_test

import (
	"strings"
	"testing"

	"ompbot/bot/chat"
	"ompbot/bot/view"
	"ompbot/core"
)

func TestReportOfChanges(t *testing.T) {
	v := view.View{Fits: func(m chat.Message) bool { return len(view.Plain(m.Blocks)) < 2000 }}
	long := strings.Repeat("+line\n", 100)
	for name, c := range map[string]struct {
		patch            string
		cut, files, file bool
		want             string
	}{
		"short":         {patch: "+a\u202eb\xff\n", files: true, want: "+a⟨U+202E⟩b\ufffd"},
		"long":          {patch: long, files: true, file: true, want: "the diff is in omp_1.patch"},
		"too wide here": {patch: strings.Repeat("x", 2500), files: true, file: true, want: "omp_1.patch"},
		"cut":           {patch: "+a\n", cut: true, files: true, file: true, want: "too large to post"},
		"files refused": {patch: long, want: "+line"},
	} {
		changes := core.Changes{Tally: core.Tally{Files: 3, Added: 1200}, Patch: []byte(c.patch), Cut: c.cut, List: []core.FileChange{
			{Path: "a\nb", Was: "c", Added: 1200}, {Path: "pic", Kind: "new", Opaque: true},
		}}
		parts := v.Report("omp_1", core.Report{Changes: &changes, Notice: core.Notice{Offers: []core.Offer{{Label: "Merge"}}}}, c.files)
		last := parts[len(parts)-1]
		text := view.Plain(last.Blocks)
		if !strings.HasPrefix(text, "📝 3 files, +1,200 −0\na\\nb · +1,200 −0 · was c\npic · binary or too large to show · new\nand 1 more") || !strings.Contains(text, c.want) || len(last.Buttons) != 1 {
			t.Errorf("%s reads:\n%s", name, text)
		}
		if file := parts[0].File; (file != nil) != c.file || c.file && string(file.Data) != c.patch {
			t.Errorf("%s has the file %v", name, file)
		}
	}
}
