package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/host"
	"ompbot/core/plan"
	"ompbot/core/session"
)

// Tuning is the arguments that choose a model.
type Tuning struct {
	Model    string `json:"model,omitempty" of:"model" help:"A selector from models, such as anthropic/claude-haiku-4-5"`
	Thinking string `json:"thinking,omitempty" in:"off minimal low medium high xhigh max auto" help:"How hard the model reasons"`
}

// Setting is the arguments that a start and a resume share.
type Setting struct {
	Cwd string `json:"cwd,omitempty" of:"workspace" help:"A workspace's name, or a directory inside one"`
	Tuning
	ApprovalMode core.ApprovalMode `json:"approval_mode,omitempty" in:"always-ask write yolo inherit" help:"What needs approval; only admins may loosen the workspace's mode"`
}

// Options is the arguments of a start, but for its prompt.
type Options struct {
	Setting
	Isolate *bool `json:"isolate,omitempty" help:"Work in a Git worktree and branch of its own"`
	EngineChoice
}

// EngineChoice is the argument that chooses an engine.
type EngineChoice struct {
	Engine string `json:"engine,omitempty" of:"engine" help:"The coding agent, if not the workspace's own"`
}

// Task is one worker's start.
type Task struct {
	Prompt string `json:"prompt" at:"text" long:"yes" need:"yes" help:"What to do"`
	Options
}

type startArgs struct {
	Task
	Waiting
}

func (d *Dispatcher) start(ctx context.Context, caller Caller, args startArgs) (Result, error) {
	order, err := d.order(ctx, caller, args.Task)
	if err != nil {
		return nil, err
	}
	return d.begin(ctx, caller, order, args.Waiting)
}

// begin starts one session with the caller's files, and waits for its turn if asked to.
func (d *Dispatcher) begin(ctx context.Context, caller Caller, order session.Order, waiting Waiting) (Result, error) {
	ticket, err := d.admit(ctx, caller, order)
	if err != nil {
		return nil, err
	}
	if err := ticket.Begun(ctx); err != nil {
		return nil, startFailure(ticket.ID, err)
	}
	if waiting.Wait {
		return d.awaitOne(ctx, caller, ticket.ID, waiting.Timeout)
	}
	return d.done(ctx, ticket.ID, Head{Text: fmt.Sprintf("Started `%s`.", ticket.ID), Shown: true})
}

// admit returns once the session's card is posted.
func (d *Dispatcher) admit(ctx context.Context, caller Caller, order session.Order) (*session.Ticket, error) {
	var err error
	if order.Prompt, err = caller.enrich(ctx, order.Prompt); err != nil {
		return nil, err
	}
	tickets, err := d.Sessions.Start(ctx, order)
	if err != nil {
		return nil, err
	}
	return tickets[0], tickets[0].Announced(ctx)
}

func (c Caller) enrich(ctx context.Context, prompt core.Prompt) (core.Prompt, error) {
	if c.Enrich == nil || prompt.Text == "" {
		return prompt, nil
	}
	return c.Enrich(ctx, prompt)
}

// startFailure keeps the session's id in the refusal, so that the caller can look it up.
func startFailure(id core.SessionID, err error) error {
	switch code := core.CodeOf(err); {
	case errors.Is(err, context.Canceled):
		return core.Errorf(core.NotRunning, "`%s` was stopped before it had started.", id)
	case code == core.OutcomeUnknown:
		return core.Errorf(code, "Outcome unknown: `%s` did not confirm its prompt in time, and may be working on it. Check `/omp status %[1]s` before you try again.", id)
	case code == core.Internal:
		return core.Errorf(core.Unavailable, "`%s` did not start: %v", id, err)
	default:
		return core.Errorf(code, "`%s` did not start. %v", id, err)
	}
}

func (d *Dispatcher) done(ctx context.Context, id core.SessionID, head Head) (Result, error) {
	found, err := d.Board.Session(ctx, id)
	return &Done{Head: head, Session: &found.Snapshot}, err
}

// order checks a task, and makes nothing.
func (d *Dispatcher) order(ctx context.Context, caller Caller, task Task) (session.Order, error) {
	ws, at, err := d.Planner.Locate(ctx, caller.Place.Conversation, task.Cwd)
	if err != nil {
		return session.Order{}, err
	}
	request := plan.On(plan.Request(ws, at), task.Engine)
	if engine, err := d.Planner.Engine(request); err == nil && !engine.Abilities().Cost && request.Launch.Engine != ws.Engine && d.Budget.Capped() && d.role(caller) < access.Admin {
		return session.Order{}, core.Errorf(core.Forbidden,
			"The engine %s reports no cost, so the budgets could not limit it, and only admins may choose it. Leave out `engine`, or ask an admin.", core.Typed(task.Engine))
	}
	if task.Isolate != nil && !*task.Isolate && ws.Isolate != nil && *ws.Isolate {
		if err := d.mayLoosen(caller, "isolation", "isolate"); err != nil {
			return session.Order{}, err
		}
	}
	request.Isolate = cmp.Or(task.Isolate, request.Isolate)
	return d.complete(ctx, caller, request, task.Setting, task.Prompt)
}

// complete lays the caller's choices over a request, as far as their rights go.
func (d *Dispatcher) complete(ctx context.Context, caller Caller, request host.Request, setting Setting, prompt string) (session.Order, error) {
	launch, loosening := &request.Launch, d.mayLoosen(caller, fmt.Sprintf("`%s` mode", request.Workspace.Mode), "approval_mode")
	if mode := setting.ApprovalMode; mode != "" {
		if mode.Looser(launch.Mode) && mode.Looser(request.Workspace.Mode) && loosening != nil {
			return session.Order{}, loosening
		}
		launch.Mode = mode
	}
	if launch.Mode.Looser(request.Workspace.Mode) && loosening != nil {
		launch.Mode = request.Workspace.Mode // it is being resumed by somebody who could not have chosen its mode
	}
	engine, err := d.Planner.Engine(request)
	if err == nil && setting.Model != "" {
		launch.Settings.Model, err = plan.Model(ctx, launch.Engine, engine, setting.Model)
	}
	launch.Settings.Thinking = cmp.Or(setting.Thinking, launch.Settings.Thinking)
	if err = cmp.Or(err, d.Planner.Able(request)); err != nil {
		return session.Order{}, err
	}
	alone := d.role(caller) >= access.Approver && d.Policy.Required <= 1 && !d.Policy.ExcludeRequester
	if caller.Direct && !alone && !launch.Role.ReadOnly {
		return session.Order{}, core.Errorf(core.Forbidden,
			"You cannot approve this worker's calls alone, and nobody else can see this DM. Start it in a channel that the approvers are in.")
	}
	order := session.Order{
		Request: request, Prompt: core.Prompt{Text: prompt, Mode: core.Steer}, Title: prompt,
		Requester: caller.Person, Place: caller.Place, OwnsThread: caller.OwnsThread || caller.Place.Thread == "",
		Ping: d.Access.Deciders(),
	}
	order.Visiting = !order.OwnsThread && !caller.Direct
	if alone && !caller.Everywhere {
		order.Ping = []core.UserID{caller.Person.ID}
	}
	return order, d.Sessions.Check(ctx, order)
}

// mayLoosen refuses an argument that weakens a workspace's safeguard.
func (d *Dispatcher) mayLoosen(caller Caller, safeguard, argument string) error {
	switch {
	case d.Policy.TwoPeople():
		return core.Errorf(core.Forbidden, "Calls here need a second person, so nobody can loosen the %s. Leave out `%s`.", safeguard, argument)
	case d.role(caller) < access.Admin:
		return core.Errorf(core.Forbidden, "Only admins may loosen this workspace's %s. Leave out `%s`, or ask an admin.", safeguard, argument)
	}
	return nil
}

type batchArgs struct {
	Tasks []Task `json:"tasks" at:"text" long:"yes" need:"yes" help:"One task on each line; a line may open with options of its own"`
	Options
	Waiting
}

func (d *Dispatcher) startMany(ctx context.Context, caller Caller, args batchArgs) (Result, error) {
	overview := caller
	caller.Place.Thread = "" // each worker needs a thread of its own
	orders, err := d.batch(ctx, caller, args)
	if err != nil {
		return nil, err
	}
	tickets, err := d.Sessions.Start(ctx, orders...)
	if err != nil {
		return nil, err
	}
	if err := d.overview(ctx, overview, tickets, args.Waiting); err != nil {
		return nil, err
	}
	started, failures, err := d.begun(ctx, tickets)
	if len(started) == 0 {
		return nil, core.Errorf(core.CodeOf(err), "None of the %d tasks started. The first says: %s", len(tickets), failures[0].Error)
	}
	snapshots, err := d.Board.Snapshots(ctx, started)
	result := sessionsOf("", snapshots)
	if args.Wait && caller.Progress != nil {
		result, err = d.await(ctx, caller, core.Watch{Sessions: started, Deadline: args.deadline()})
	}
	result.Text = fmt.Sprintf("Started %d of %d tasks. %s", len(started), len(tickets), result.Text)
	result.Errors, result.Shown = failures, len(failures) == 0
	return result, err
}

// overview posts a batch's card as soon as its workers have theirs. In chat it is also the batch's wait.
func (d *Dispatcher) overview(ctx context.Context, caller Caller, tickets []*session.Ticket, waiting Waiting) error {
	var watch core.Watch
	for _, ticket := range tickets {
		if ticket.Announced(ctx) == nil {
			watch.Sessions = append(watch.Sessions, ticket.ID)
		}
	}
	if len(watch.Sessions) == 0 {
		return nil
	}
	if waiting.Wait && caller.Progress == nil {
		watch.Asker, watch.Deadline = caller.Person.ID, waiting.deadline()
	}
	return d.post(ctx, caller, watch)
}

// begun sorts a batch into the sessions that are, or may be, at work and the rest. Its error is the last failure.
func (d *Dispatcher) begun(ctx context.Context, tickets []*session.Ticket) (started []core.SessionID, failures []TaskError, last error) {
	for i, ticket := range tickets {
		failure := TaskError{Index: i}
		err := ticket.Announced(ctx)
		if err == nil {
			if err = ticket.Begun(ctx); err != nil {
				failure.ID, err = ticket.ID, startFailure(ticket.ID, err)
			}
		}
		if err != nil {
			failure.Error = d.presentable(Action{Name: "start_many"}, err).Error()
			failures, last = append(failures, failure), err
		}
		if err == nil || core.CodeOf(err) == core.OutcomeUnknown {
			started = append(started, ticket.ID)
		}
	}
	return started, failures, last
}

func (d *Dispatcher) batch(ctx context.Context, caller Caller, args batchArgs) ([]session.Order, error) {
	var orders []session.Order
	for i, task := range args.Tasks {
		task.Cwd, task.Isolate = cmp.Or(task.Cwd, args.Cwd), cmp.Or(task.Isolate, args.Isolate)
		task.Model, task.Thinking = cmp.Or(task.Model, args.Model), cmp.Or(task.Thinking, args.Thinking)
		task.ApprovalMode, task.Engine = cmp.Or(task.ApprovalMode, args.ApprovalMode), cmp.Or(task.Engine, args.Engine)
		order, err := d.order(ctx, caller, task)
		if _, choose := errors.AsType[*plan.ChoiceError](err); choose {
			return nil, err
		}
		if err != nil {
			return nil, InTask(i, err)
		}
		orders = append(orders, order)
	}
	for i := range orders {
		var err error
		if orders[i].Prompt, err = caller.enrich(ctx, orders[i].Prompt); err != nil {
			return nil, err
		}
	}
	return orders, nil
}
