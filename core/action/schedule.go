package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/schedule"
)

func (d *Dispatcher) digestNow(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	digest, err := d.Clock.Digest(ctx, caller.Place)
	return &Digest{Head: Head{Text: "The digest is posted.", Shown: true}, Digest: digest}, err
}

// Zoned is the argument that names a time zone.
type Zoned struct {
	Zone string `json:"tz" help:"An IANA time zone, such as Europe/Berlin"`
}

type digestArgs struct {
	When string `json:"when" at:"text" need:"yes" help:"A cron line, or words such as weekdays 9:00"`
	Zoned
}

func (d *Dispatcher) addDigest(ctx context.Context, caller Caller, args digestArgs) (Result, error) {
	return d.add(ctx, caller, core.Schedule{When: args.When, Zone: args.Zone})
}

type taskArgs struct {
	When string `json:"when" at:"lead" of:"time" need:"yes" help:"A cron line, or words such as daily 6am"`
	Task
	Zoned
}

func (d *Dispatcher) addTask(ctx context.Context, caller Caller, args taskArgs) (Result, error) {
	if _, err := d.order(ctx, caller, args.Task); err != nil {
		return nil, err
	}
	if d.Policy.Redactor.Text(args.Prompt) != args.Prompt {
		return nil, core.Errorf(core.Invalid, "The task holds what looks like a secret, and a schedule would store it. Give it to workers through `omp.env`, and name the variable.")
	}
	if prompt, err := caller.enrich(ctx, core.Prompt{Text: args.Prompt}); err != nil || len(prompt.Files) > 0 {
		return nil, cmp.Or(err, core.Errorf(core.Invalid, "A schedule keeps no attachments. Put the file in the workspace, and name it in the task."))
	}
	task, err := json.Marshal(args.Task)
	if err != nil {
		return nil, err
	}
	return d.add(ctx, caller, core.Schedule{When: args.When, Zone: args.Zone, Task: task, Title: core.Line(args.Prompt, 150)})
}

func (d *Dispatcher) add(ctx context.Context, caller Caller, s core.Schedule) (Result, error) {
	s.Conversation, s.Creator, s.Direct, s.Zone = caller.Place.Conversation, caller.Person, caller.Direct, cmp.Or(s.Zone, d.Zone)
	s, err := d.Clock.Add(ctx, s)
	if err != nil {
		return nil, err
	}
	return &Schedules{Head: Head{Text: fmt.Sprintf("Scheduled as `%s`.", s.ID)}, Schedules: []Scheduled{{s, schedule.Upcoming(s)}}}, nil
}

func (d *Dispatcher) listDigests(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	return d.schedules(ctx, caller, true, "Add one with `/omp digest add weekdays 9:00`.")
}

func (d *Dispatcher) listTasks(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	return d.schedules(ctx, caller, false, "Add one with `/omp schedule add daily 6am` and the task.")
}

func (d *Dispatcher) schedules(ctx context.Context, caller Caller, digests bool, advice string) (Result, error) {
	all, err := d.Clock.List(ctx, caller.scope())
	result := &Schedules{Schedules: []Scheduled{}}
	for _, s := range all {
		if s.IsDigest() == digests {
			result.Schedules = append(result.Schedules, Scheduled{s, schedule.Upcoming(s)})
		}
	}
	result.Text = fmt.Sprintf("%d scheduled.", len(result.Schedules))
	if len(result.Schedules) == 0 {
		result.Text = "None is scheduled here. " + advice
	}
	return result, err
}

type scheduleArgs struct {
	ID core.ScheduleID `json:"id" at:"lead" of:"schedule" need:"yes" help:"The schedule, as its list shows it"`
}

func (d *Dispatcher) removeSchedule(ctx context.Context, caller Caller, args scheduleArgs) (Result, error) {
	return &Done{Head: Head{Text: fmt.Sprintf("Removed `%s`.", args.ID)}}, d.Clock.Remove(ctx, caller.scope(), args.ID)
}

func (d *Dispatcher) runTask(ctx context.Context, caller Caller, args scheduleArgs) (Result, error) {
	return &Done{Head: Head{Text: fmt.Sprintf("`%s` is starting now.", args.ID)}}, d.Clock.Trigger(ctx, caller.scope(), args.ID)
}

// StartScheduled starts one run of a task, with the rights that its creator has now.
func (d *Dispatcher) StartScheduled(ctx context.Context, s core.Schedule, note string) error {
	caller := Caller{Person: s.Creator, Place: core.Place{Conversation: s.Conversation}, Direct: s.Direct}
	caller.Everywhere = s.Creator.ID == core.Operator
	if !caller.Everywhere {
		var err error
		if caller.Person, err = d.People.Person(ctx, s.Conversation, s.Creator.ID); err != nil {
			return err
		}
	}
	a := Action{Name: "scheduled start"}
	err := d.startScheduled(ctx, caller, s, note)
	if core.CodeOf(err) == core.Internal {
		return err
	}
	d.record(ctx, caller, a, string(s.ID), Call{Args: s.Task}, err)
	if err != nil {
		return d.presentable(a, err)
	}
	return nil
}

func (d *Dispatcher) startScheduled(ctx context.Context, caller Caller, s core.Schedule, note string) error {
	if d.role(caller) < access.User {
		return core.Errorf(core.Forbidden, "%s, who scheduled it, no longer has access. Remove it, and add it again as somebody who has.", s.Creator.Name)
	}
	var task Task
	if err := json.Unmarshal(s.Task, &task); err != nil {
		return err
	}
	order, err := d.order(ctx, caller, task)
	if err != nil {
		return err
	}
	order.Schedule, order.Note, order.Queue, order.Request.MayWait = &s, note, true, true
	_, err = d.Sessions.Start(ctx, order)
	return err
}
