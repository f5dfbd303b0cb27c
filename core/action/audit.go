package action

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"ompbot/core"
)

const (
	shownEntries = 15
	maxExport    = 100_000
	// maxExportBytes keeps an export within the smallest upload limit.
	maxExportBytes = 7 << 20
)

type auditArgs struct {
	Days   *int   `json:"days" range:"1 3650" default:"30" help:"How many days to go back"`
	Format string `json:"format" in:"csv jsonl" help:"Export the whole period as a file"`
}

func (d *Dispatcher) audit(ctx context.Context, caller Caller, args auditArgs) (Result, error) {
	limit := maxExport
	if args.Format == "" {
		limit = shownEntries
	}
	since := core.Now().Add(-time.Duration(*args.Days) * 24 * time.Hour)
	entries, more, err := d.Records.Audit(ctx, caller.scope(), since, limit, maxExportBytes)
	if err != nil {
		return nil, err
	}
	result := &Audit{Entries: entries, Head: Head{Text: fmt.Sprintf("%d entries from the last %d days, newest first.", len(entries), *args.Days)}}
	switch {
	case more && args.Format == "":
		result.Text += " Add `--format csv` or `--format jsonl` for them all."
	case more:
		result.Text += " Older ones did not fit in one file; they are in the database."
	}
	switch {
	case len(entries) == 0:
	case args.Format == "csv":
		result.Export = spreadsheet("audit.csv", auditRows(entries))
	case args.Format == "jsonl":
		var lines bytes.Buffer
		for _, entry := range entries {
			_ = json.NewEncoder(&lines).Encode(entry) // plain data into memory cannot fail
		}
		result.Export = &core.File{Name: "audit.jsonl", MediaType: "application/jsonl", Data: lines.Bytes()}
	}
	return result, nil
}

func auditRows(entries []core.AuditEntry) [][]string {
	rows := [][]string{{"time", "conversation", "action", "outcome", "subject", "actor", "actor_id", "requester", "requester_id", "detail"}}
	for _, e := range entries {
		rows = append(rows, []string{
			e.At.Std().UTC().Format(time.RFC3339), string(e.Conversation), e.Action, e.Outcome, e.Subject,
			e.Actor.Name, string(e.Actor.ID), e.Requester.Name, string(e.Requester.ID), e.Detail,
		})
	}
	return rows
}

// spreadsheet writes CSV in which no cell opens like a formula, which a spreadsheet would run.
func spreadsheet(name string, rows [][]string) *core.File {
	for _, row := range rows {
		for i, cell := range row {
			if strings.IndexAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@＝＋－＠") == 0 {
				row[i] = "'" + cell
			}
		}
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(rows) // writing into memory cannot fail
	return &core.File{Name: name, MediaType: "text/csv", Data: out.Bytes()}
}
