package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"ompbot/adapters/config"
	"ompbot/adapters/ctl"
	"ompbot/adapters/monitor"
	"ompbot/adapters/web"
	"ompbot/bot"
	"ompbot/bot/chat"
	"ompbot/bot/courier"
	"ompbot/core"
	"ompbot/core/action"
	"ompbot/core/agent"
	"ompbot/core/budget"
	"ompbot/core/plan"
	"ompbot/core/redact"
	"ompbot/core/schedule"
	"ompbot/core/session"
	"ompbot/storage"
)

// lastWords is how long the final messages get to go out when the bot stops.
const lastWords = 8 * time.Second

// running is the parts of the bot, wired together.
type running struct {
	workers   site
	cfg       config.Config
	log       *slog.Logger
	store     *storage.Store
	platforms map[core.Platform]platform
	// page is nil when the web chat is off.
	page    *web.Chat
	courier *courier.Courier
	actions *action.Dispatcher
	desk    *bot.Desk
	monitor *monitor.Monitor
}

func assemble(cfg config.Config, store *storage.Store, workers site, redactor redact.Redactor, page web.Options, log *slog.Logger) *running {
	r := &running{workers: workers, cfg: cfg, log: log, store: store, platforms: newPlatforms(cfg, log)}
	chats := map[core.Platform]chat.Chat{ctl.Platform: ctl.Unwatched{}}
	for name, platform := range r.platforms {
		chats[name] = platform
	}
	if cfg.HTTP.Web {
		page.History, page.Log = store, log
		r.page = web.New(page)
		chats[web.Platform] = r.page
	}
	policy := session.Policy{
		IdleClose: cfg.Limits.IdleClose, Drain: cfg.Limits.Drain,
		ApprovalTimeout: cfg.Approvals.Timeout, ParkAfter: cfg.Approvals.ParkAfter, Decline: cfg.Approvals.Decline,
		Required: cfg.Approvals.Required, ExcludeRequester: cfg.Approvals.ExcludeRequester,
		Remind: cfg.Access.Deciders(), Redactor: redactor,
	}
	planner := &plan.Planner{
		Workspaces: cfg.Workspaces, Agents: agent.NewRoster(cfg.Agents, cfg.DisabledAgents, filepath.Base(cfg.File)), Machines: workers.host,
	}
	board := session.NewBoard(store)
	r.courier = courier.New(store, board, chats, log)
	keeper := budget.New(cfg.Budgets, cfg.Timezone, store, log)
	r.actions = &action.Dispatcher{
		Access: cfg.Access, Policy: policy, Planner: planner, Board: board, Clock: schedule.New(store, board, log),
		Sessions: session.New(policy, session.Parts{
			Store: store, Board: board, Host: workers.host, Slots: workers.slots, Planner: planner, Announcer: r.courier, Meter: keeper, Log: log,
		}),
		Budget:  keeper,
		Records: store, People: r.courier, Zone: cfg.Timezone.String(), Log: log,
	}
	r.actions.Shipper = r.newShipper(workers.reviews)
	if workers.fleet != nil {
		r.actions.Fleet = workers.fleet.List
	}
	r.desk = bot.NewDesk(r.actions, r.courier, store, log)
	return r
}

// run serves until ctx ends or a part fails. Work then stops first, so that the ways in and
// out are still there to refuse new requests and to post what the last turns say.
func (r *running) run(ctx context.Context) error {
	listener, err := listen(r.cfg)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := r.restore(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r.monitor = r.newMonitor(ctx)
	r.actions.Observe = r.monitor.Observe
	talking, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	var work, talk sync.WaitGroup
	start := func(group *sync.WaitGroup, ctx context.Context, part func(context.Context) error) {
		group.Go(func() {
			if err := part(ctx); err != nil {
				fail(err)
			}
		})
	}
	start(&talk, talking, r.courier.Run)
	start(&talk, talking, r.connect)
	start(&talk, talking, func(ctx context.Context) error { return r.serveHTTP(ctx, listener) })
	start(&talk, talking, r.workers.run)
	start(&work, ctx, r.actions.Sessions.Run)
	start(&work, ctx, func(ctx context.Context) error { return r.actions.Clock.Run(ctx, r.actions) })
	start(&talk, talking, func(ctx context.Context) error { return r.actions.Budget.Run(ctx, r.actions.Sessions) })
	start(&work, ctx, r.actions.Shipper.Run)
	start(&work, ctx, r.upkeep)

	<-ctx.Done()
	r.log.Info("stopping; running turns get some time to finish", "drain", r.cfg.Limits.Drain)
	work.Wait()
	last, cancel := context.WithTimeout(talking, lastWords)
	defer cancel()
	r.courier.Flush(last)
	hangUp()
	talk.Wait()
	last, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	r.desk.Close(last)
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// restore takes up the last run's sessions and requests, and this config's digests.
func (r *running) restore(ctx context.Context) error {
	var digests []core.Schedule
	for _, d := range r.cfg.Digests {
		digests = append(digests, core.Schedule{Conversation: d.Conversation, When: d.When, Zone: d.Zone.String()})
	}
	if err := r.actions.Clock.Declare(ctx, digests); err != nil {
		return fmt.Errorf("schedule the config's digests: %w", err)
	}
	if err := r.actions.Budget.Load(ctx); err != nil {
		return err
	}
	if err := r.actions.Sessions.Revive(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return r.desk.Recover(ctx)
}

// connect runs the platforms. One that fails leaves the others running; it is an error
// only when no way in is left.
func (r *running) connect(ctx context.Context) error {
	failures := make(chan error)
	for name, platform := range r.platforms {
		go func() {
			err := platform.Run(ctx, r.desk)
			if err != nil {
				r.log.Error("a platform has stopped", "platform", name, "error", err)
			}
			failures <- err
		}()
	}
	var errs []error
	for range r.platforms {
		errs = append(errs, <-failures)
	}
	if r.page != nil || ctx.Err() != nil {
		return nil
	}
	return errors.Join(errs...)
}
