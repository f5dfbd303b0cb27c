package markdown

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// maxColumn is the widest that a column is padded to. A longer cell sticks out.
const maxColumn = 60

var ruleRow = regexp.MustCompile(`^\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)*\|?\s*$`)

// tables finds a table in a paragraph. Unlike goldmark's own, it keeps the cells that a
// long row has to spare, and makes none up for a short one, which would take quadratic memory.
type tables struct{}

func (tables) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	source, lines := reader.Source(), paragraph.Lines()
	for rule := 1; rule < lines.Len(); rule++ {
		line := lines.At(rule)
		if marks := line.Value(source); !bytes.Contains(marks, []byte("|")) || !ruleRow.Match(marks) {
			continue
		}
		table := gfm.NewTable()
		for _, cell := range cells(source, line) {
			table.Alignments = append(table.Alignments, alignment(cell.Value(source)))
		}
		for i := rule - 1; i < lines.Len(); i++ {
			if i != rule {
				table.AppendChild(table, tableRow(cells(source, lines.At(i))))
			}
		}
		parent := paragraph.Parent()
		parent.InsertAfter(parent, paragraph, table)
		if lines.SetSliced(0, rule-1); rule == 1 {
			parent.RemoveChild(parent, paragraph)
		} else {
			last := lines.At(rule - 2)
			lines.Set(rule-2, last.TrimRightSpace(source))
		}
		return
	}
}

func tableRow(contents []text.Segment) *gfm.TableRow {
	row := gfm.NewTableRow(nil)
	for _, content := range contents {
		cell := gfm.NewTableCell()
		cell.Lines().Append(content)
		row.AppendChild(row, cell)
	}
	return row
}

// cells cuts a line at each bar that is neither escaped nor between backticks.
func cells(source []byte, line text.Segment) []text.Segment {
	line = trim(source, line)
	var found []text.Segment
	start, code := line.Start, false
	paired := bytes.Count(line.Value(source), []byte("`"))%2 == 0
	for i := line.Start; i < line.Stop; i++ {
		switch {
		case source[i] == '`':
			code = paired && !code
		case source[i] == '|' && i == line.Start:
			start++
		case source[i] == '|' && !code && source[i-1] != '\\':
			found = append(found, trim(source, text.NewSegment(start, i)))
			start = i + 1
		}
	}
	if start < line.Stop {
		found = append(found, trim(source, text.NewSegment(start, line.Stop)))
	}
	return found
}

func trim(source []byte, segment text.Segment) text.Segment {
	segment = segment.TrimLeftSpace(source)
	return segment.TrimRightSpace(source)
}

func alignment(rule []byte) gfm.Alignment {
	switch {
	case !bytes.HasSuffix(rule, []byte(":")):
		return gfm.AlignLeft
	case bytes.HasPrefix(rule, []byte(":")):
		return gfm.AlignCenter
	default:
		return gfm.AlignRight
	}
}

// align lays a table out for a fixed font.
func align(source []byte, table *gfm.Table) string {
	var rows [][]string
	var widths []int
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var contents []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			content := strings.ReplaceAll(plain(inline(source, cell, 0)), "\t", " ")
			column := len(contents)
			if column == len(widths) {
				widths = append(widths, 1)
			}
			widths[column] = max(widths[column], min(uniseg.StringWidth(content), maxColumn))
			contents = append(contents, content)
		}
		rows = append(rows, contents)
	}
	rules := make([]string, len(widths))
	for column, width := range widths {
		rules[column] = strings.Repeat("-", width)
	}
	lines := make([]string, 0, len(rows)+1)
	for i, row := range rows {
		for column, content := range row {
			gap, left := max(widths[column]-uniseg.StringWidth(content), 0), 0
			if column < len(table.Alignments) && table.Alignments[column] == gfm.AlignRight {
				left = gap
			} else if column < len(table.Alignments) && table.Alignments[column] == gfm.AlignCenter {
				left = gap / 2
			}
			row[column] = strings.Repeat(" ", left) + content + strings.Repeat(" ", gap-left)
		}
		if lines = append(lines, strings.TrimRight(strings.Join(row, " | "), " ")); i == 0 {
			lines = append(lines, strings.Join(rules, "-+-"))
		}
	}
	return strings.Join(lines, "\n")
}
