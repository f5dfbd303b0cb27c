package action

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"ompbot/core"
	"ompbot/core/access"
)

// Ledger is what has been spent. An empty conversation stands for all of them.
type Ledger interface {
	// Totals sums it from a day on in two ways: by day, and by conversation, person and model. Both are oldest first.
	Totals(ctx context.Context, in core.Conversation, since string) (days, spenders []core.Spend, err error)
	// Ledger lists its newest entries from a day on, one for each session, day and model.
	Ledger(ctx context.Context, in core.Conversation, since string, limit int) ([]core.Spend, error)
}

// Cost is a period's spend, and its shares. Days are in order, and the rest largest first.
type Cost struct {
	Head
	Total         Share   `json:"total"`
	Days          []Share `json:"days"`
	People        []Share `json:"people"`
	Models        []Share `json:"models"`
	Conversations []Share `json:"conversations,omitempty"`
}

// Share is one part of the spend.
type Share struct {
	Name     string  `json:"name"`
	Tokens   int64   `json:"tokens"`
	Unpriced int64   `json:"unpricedTokens"`
	Cost     float64 `json:"cost"`
}

type costArgs struct {
	Days   *int   `json:"days" range:"1 366" default:"7" help:"How many days to cover, today among them"`
	All    bool   `json:"all" help:"Every conversation; for admins"`
	Format string `json:"format" in:"csv" help:"Export a row for each session, day and model"`
}

// maxLedgerRows keeps an export within the smallest upload limit.
const maxLedgerRows = 50_000

func (d *Dispatcher) cost(ctx context.Context, caller Caller, args costArgs) (Result, error) {
	if args.All {
		if err := d.Authorise(caller, access.Admin); err != nil {
			return nil, err
		}
		caller.Everywhere = true
	}
	today, _ := time.Parse(time.DateOnly, d.Budget.Day(core.Now()))
	since := today.AddDate(0, 0, 1-*args.Days).Format(time.DateOnly)
	days, spend, err := d.Records.Totals(ctx, caller.scope(), since)
	if err != nil {
		return nil, err
	}
	result := &Cost{
		Head:   Head{Text: "Spend in this conversation since " + since + "."},
		Total:  Share{Name: "total"},
		Days:   shares(days, func(s core.Spend) (string, string) { return s.Day, s.Day }),
		People: shares(spend, func(s core.Spend) (string, string) { return string(s.Person.ID), s.Person.Name }),
		Models: shares(spend, func(s core.Spend) (string, string) { return s.Model, s.Model }),
	}
	for _, day := range result.Days {
		result.Total.add(day.Tokens, day.Unpriced, day.Cost)
	}
	slices.SortFunc(result.Days, func(a, b Share) int { return cmp.Compare(a.Name, b.Name) })
	if caller.Everywhere {
		result.Text = "Spend in all conversations since " + since + "."
		result.Conversations = shares(spend, func(s core.Spend) (string, string) { return string(s.Conversation), string(s.Conversation) })
	}
	if len(spend) == 0 {
		result.Text += " There has been none on record."
	}
	if args.Format != "" {
		err = d.exportLedger(ctx, caller, since, result)
	}
	return result, err
}

func (s *Share) add(tokens, unpriced int64, cost float64) {
	s.Tokens, s.Unpriced, s.Cost = s.Tokens+tokens, s.Unpriced+unpriced, s.Cost+cost
}

// shares sums the spend by a key, largest first. The newest name of each key is the one shown.
func shares(spend []core.Spend, by func(core.Spend) (key, name string)) []Share {
	sums, places := []Share{}, map[string]int{}
	for _, s := range spend {
		key, name := by(s)
		if _, seen := places[key]; !seen {
			places[key], sums = len(sums), append(sums, Share{})
		}
		sum := &sums[places[key]]
		sum.Name = name
		sum.add(s.Tokens, s.Unpriced, s.Cost)
	}
	slices.SortFunc(sums, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Name, b.Name))
	})
	return sums
}

func (d *Dispatcher) exportLedger(ctx context.Context, caller Caller, since string, result *Cost) error {
	entries, err := d.Records.Ledger(ctx, caller.scope(), since, maxLedgerRows+1)
	if len(entries) > maxLedgerRows {
		entries = entries[:maxLedgerRows]
		result.Text += fmt.Sprintf(" The file has only the newest %d rows; ask for fewer days to get a whole period.", maxLedgerRows)
	}
	rows := [][]string{{"day", "conversation", "session", "person", "person_id", "model", "tokens", "unpriced_tokens", "dollars"}}
	for _, e := range entries {
		dollars := strconv.FormatFloat(e.Cost, 'f', 6, 64)
		if e.Cost == 0 && e.Tokens == e.Unpriced {
			dollars = "" // it is not known
		}
		rows = append(rows, []string{
			e.Day, string(e.Conversation), string(e.Session), e.Person.Name, string(e.Person.ID), e.Model,
			strconv.FormatInt(e.Tokens, 10), strconv.FormatInt(e.Unpriced, 10), dollars,
		})
	}
	result.Export = spreadsheet("cost.csv", rows)
	return err
}

type extendArgs struct {
	Budget string `json:"budget" at:"lead" need:"yes" help:"The budget, as its refusal names it"`
}

func (d *Dispatcher) extend(ctx context.Context, caller Caller, args extendArgs) (Result, error) {
	limit, err := d.Budget.Extend(ctx, args.Budget)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("%s extended the budget to %s. Reply in a stopped session's thread to carry on.", caller.Person.Name, core.Dollars(limit))
	news := core.Notice{Text: text}.In(caller.Place)
	return &Done{Head: Head{Text: text, Shown: true}}, d.Records.Commit(ctx, core.Change{News: []core.News{news}})
}

func (d *Dispatcher) stopAll(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	live := d.Board.Live("")
	failures := make([]error, len(live))
	var closing sync.WaitGroup
	for i, s := range live {
		closing.Go(func() { failures[i] = d.Sessions.Close(ctx, s.ID, caller.Person) })
	}
	closing.Wait()
	text := fmt.Sprintf("Stopped and closed every worker, in all conversations: %d in all. Their work is kept, and each can be resumed. Schedules still run.", len(live))
	if len(live) == 0 {
		text = "No worker is running, in any conversation. Schedules still run."
	}
	return &Done{Head: Head{Text: text}}, cmp.Or(failures...)
}
