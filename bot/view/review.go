package view

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// maxListed is how many files a message names.
	maxListed = 12
	// A patch is shown in the message up to these sizes.
	maxInlineBytes, maxInlineLines = 3000, 80
)

// Report tells a thread about a session's changes. A patch that is long goes ahead of it as a file.
func (v View) Report(id core.SessionID, report core.Report, files bool) []chat.Message {
	message := chat.Message{Summary: summary(report.Text), Tone: chat.Quiet, Buttons: buttons(report.Offers)}
	write := func(patch string, notes ...chat.Text) chat.Message {
		var p page
		p.say(run(words("%s", report.Text), pings(report.Ping)))
		p.say(pull(report.Pull))
		p.conflicts(report.Conflicts)
		p.code(report.Output, "")
		if report.Changes != nil {
			p.changes(*report.Changes)
		}
		p.code(visible(strings.ToValidUTF8(patch, "\ufffd")), "diff")
		p.note(append([]chat.Text{mono(id)}, notes...)...)
		message.Blocks = p
		return message
	}
	changes := report.Changes
	if changes == nil {
		return v.parts(write(""), nil)
	}
	if message.Summary == "" {
		message.Summary = "Changed " + tally(changes.Tally)
	}
	version, patch := run(plain("version "), mono(changes.Version)), strings.TrimSuffix(string(changes.Patch), "\n")
	if !changes.Cut && len(patch) <= maxInlineBytes && strings.Count(patch, "\n") < maxInlineLines {
		if whole := write(patch, version); patch == "" || v.Fits(whole) {
			return v.parts(whole, nil)
		}
	}
	if !files {
		if len(patch) > maxPartsBytes || changes.Cut {
			version = dotted(version, words("files are refused here, so this is only the start; `ompbot ctl diff %s` has more", id))
		}
		return v.parts(write(core.Head(patch, maxPartsBytes), version), nil)
	}
	name := string(id) + ".patch"
	where := words("the diff is in `%s`", name)
	if changes.Cut {
		where = words("⚠️ the diff is too large to post: `%s` has only its first %s", name, humanize.IBytes(uint64(len(changes.Patch))))
	}
	return append([]chat.Message{upload("The diff: "+name, name, string(changes.Patch))}, v.parts(write("", version, where), nil)...)
}

func (p *page) changes(changes core.Changes) {
	listed := changes.List[:min(len(changes.List), maxListed)]
	p.say(append(append([]chat.Text{run(plain("📝 "), bold(tally(changes.Tally)))}, each(listed, fileLine)...), more(changes.Files-len(listed)))...)
	if len(changes.Nested) > 0 {
		p.say(run(plain("Left out, as repositories of their own: "), paths(changes.Nested, len(changes.Nested))))
	}
	if len(changes.Conflicts) > 0 {
		p.say(run(plain("⚠️ Conflicts with "), path(changes.Base), plain(" in "), paths(changes.Conflicts, len(changes.Conflicts))))
	}
}

func (p *page) conflicts(files []string) {
	listed := files[:min(len(files), maxListed)]
	p.say(append(each(listed, path), more(len(files)-len(listed)))...)
}

func fileLine(file core.FileChange) chat.Text {
	size, kind := lines(file.Added, file.Removed), plain(file.Kind)
	if file.Opaque {
		size = "binary or too large to show"
	}
	if file.Was != "" {
		kind = run(plain("was "), path(file.Was))
	}
	return dotted(path(file.Path), plain(size), kind)
}

func tally(t core.Tally) string {
	return strings.TrimSuffix(count(t.Files, "file")+", "+lines(t.Added, t.Removed), ", ")
}

func lines(added, removed int) string {
	if added+removed == 0 {
		return ""
	}
	return "+" + humanize.Comma(int64(added)) + " −" + humanize.Comma(int64(removed))
}

// path keeps a name on one line, whatever it holds.
func path(name string) chat.Text {
	return mono(core.Tail(strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(visible(name)), 80))
}

// paths names the first few of total files.
func paths(names []string, total int) chat.Text {
	names = names[:min(len(names), 3)]
	return join(" ", join(", ", each(names, path)...), more(total-len(names)))
}

func pull(p core.Pull) chat.Text {
	if p.Number == 0 {
		return nil
	}
	return chat.Text{{Text: fmt.Sprintf("Pull request #%d", p.Number), URL: p.URL}}
}

// shipping says on a card what its session has changed, and what stands in the way.
func (v View) shipping(s core.Shipping) []chat.Text {
	var changed, merged, behind chat.Text
	if s.Changes.Files > 0 {
		changed = plain("📝 " + tally(s.Changes))
	}
	if s.MergedAs != "" {
		merged = run(plain("🔀 merged into "), path(s.MergedInto), plain(" as "), mono(s.MergedAs))
	}
	if b := s.Behind; b.Commits > 0 {
		behind = run(plain("⚠️ Its base, "), path(b.Branch), plain(" at "), mono(b.Commit), plain(", is "+count(b.Commits, "commit")+" behind the remote"))
	}
	return append([]chat.Text{dotted(changed, merged, pull(s.Pull)), behind}, each(s.Overlaps, func(o core.Overlap) chat.Text {
		return run(plain("⚠️ "), v.link(o.Session, string(o.Session)), plain(" also changes "), paths(o.First, o.Files))
	})...)
}
