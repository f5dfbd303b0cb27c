package bot

import (
	"context"
	"errors"
	"strings"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/core/action"
	"ompbot/core/plan"
)

// exchange is one request, from its arrival to its answer.
type exchange struct {
	*Desk
	request chat.Request
	caller  action.Caller
	// session is the newest in the request's thread, if there is one.
	session core.SessionID
	// offers go with a refusal.
	offers []chat.Button
	// spoken is the message that asked, and reader the session that its prompt is for, if that exists yet.
	spoken Spoken
	reader core.SessionID
	// extra is what goes with its prompts, once it has been fetched.
	extra *extra
}

// locate finds the thread's session, and reports whether the request is meant for the bot.
func (x *exchange) locate(ctx context.Context) (bool, error) {
	var owned bool
	if place := x.request.Place; place.Thread != "" {
		var err error
		if x.session, owned, err = x.store.SessionIn(ctx, place); core.CodeOf(err) == core.NotFound {
			patience, cancel := context.WithTimeout(ctx, time.Minute)
			x.courier.AwaitCard(patience, place.Conversation)
			cancel()
			x.session, owned, err = x.store.SessionIn(ctx, place)
		}
		if core.CodeOf(err) == core.Internal {
			return false, err
		}
	}
	return concerns(x.request, owned), nil
}

// concerns reports whether a request is meant for the bot. Owned says that a session began its thread.
func concerns(request chat.Request, owned bool) bool {
	said, isSaid := request.Input.(chat.Said)
	if !isSaid {
		return true
	}
	_, aside := cutLabel(said.Text, "aside")
	empty := strings.TrimSpace(said.Text) == "" && len(request.Files) == 0
	return !aside && (said.Mentioned || (owned || request.Direct) && !said.ToOther && !empty)
}

func (x *exchange) act(ctx context.Context) (action.Result, error) {
	var line command.Line
	var err error
	switch input := x.request.Input.(type) {
	case chat.Typed:
		line, err = command.Parse(input.Text)
	case chat.Filled:
		line, err = command.Filled(input)
	case chat.Said:
		return x.hear(ctx, input)
	case chat.Click:
		x.caller.Spoken = true
		if token, ok := strings.CutPrefix(input.Value, draftPrefix); ok {
			return x.redeem(ctx, token)
		}
		line, err = command.Parse(input.Value + " " + input.Text)
	}
	if err != nil {
		return nil, err
	}
	return x.run(ctx, line)
}

func (x *exchange) run(ctx context.Context, line command.Line) (action.Result, error) {
	line.About(x.session)
	call, err := line.Call()
	if err != nil {
		return nil, err
	}
	result, err := x.dispatch(ctx, call)
	if choice, ok := errors.AsType[*plan.ChoiceError](err); ok && len(choice.Names) <= 5 {
		labels := map[string]command.Line{}
		for _, name := range choice.Names {
			labels[name] = line.With("cwd", name)
		}
		x.offer(ctx, labels)
	}
	return result, err
}

// hear handles a plain message: a command, a reply to the thread's session, or a new task.
func (x *exchange) hear(ctx context.Context, said chat.Said) (action.Result, error) {
	x.caller.Spoken, x.spoken = true, x.spokenIn(said)
	if x.caller.Place.Thread == "" {
		x.caller.Place.Thread, x.caller.OwnsThread = said.ID, true
	}
	text := strings.TrimSpace(said.Text)
	line, isCommand := command.Spoken(text)
	var err error
	switch slash := strings.Fields(strings.ToLower(core.Head(text, 8))); {
	case len(slash) > 0 && slash[0] == "/omp": // where a slash command cannot be run, it arrives as text
		line, err = command.Parse(text[len("/omp"):])
	case text == "" && len(x.request.Files) == 0:
		line, err = command.Parse("help")
	case isCommand:
	case command.Addressed(text, x.actions.Planner.Agents.Names()):
		line, err = command.Parse(text)
	case text == "":
		text = "Look at the attached files."
		fallthrough
	default:
		if x.session != "" {
			return x.reply(ctx, text)
		}
		line, err = command.Task(text)
	}
	if err != nil {
		return nil, err
	}
	return x.run(ctx, line)
}

// reply sends a message to the thread's session, and reopens it if it only fell asleep.
func (x *exchange) reply(ctx context.Context, text string) (action.Result, error) {
	mode := core.Steer
	if rest, ok := cutLabel(text, "queue"); ok {
		mode, text = core.FollowUp, rest
	} else if rest, ok := cutLabel(text, "redirect"); ok {
		mode, text = core.Redirect, rest
	}
	result, err := x.run(ctx, command.New("send").With("message", text).With("mode", string(mode)))
	if core.CodeOf(err) != core.NotRunning {
		return result, err
	}
	ended, lookErr := x.actions.Board.Session(ctx, x.session)
	if lookErr != nil {
		return nil, err
	}
	resume := command.New("resume").With("omp_session_id", string(x.session)).With("prompt", text)
	why := "It failed"
	switch ended.Ending {
	case core.ClosedIdle, core.ClosedDone, core.ClosedShutdown:
		if ended.EndedBy == "" || ended.TurnEndedAt <= x.request.At {
			return x.run(ctx, resume)
		}
		why = "It was stopped by " + ended.EndedBy + " before it had read this"
	case core.ClosedByPerson:
		why = ended.EndedBy + " closed it"
	case core.Crashed:
	}
	if !x.offer(ctx, map[string]command.Line{"Continue": resume}) {
		return nil, err
	}
	return nil, core.Errorf(core.NotRunning, "Your message was not sent, because `%s` has ended. %s. Continue reopens it with your message.", x.session, why)
}

// cutLabel takes a leading "label:" in any letter case.
func cutLabel(text, label string) (string, bool) {
	head, rest, found := strings.Cut(text, ":")
	return strings.TrimSpace(rest), found && strings.EqualFold(strings.TrimSpace(head), label)
}

// answer tells the person alone whatever the conversation does not see. It reports false when
// a passing fault kept that from them; somebody who takes no private messages has chosen not to hear.
func (x *exchange) answer(ctx context.Context, result action.Result, refusal error) bool {
	v := x.courier.View(ctx, x.caller.Place.Conversation)
	var messages []chat.Message
	switch {
	case refusal != nil:
		messages = v.Refusal(x.actions.Policy.Redactor.Text(refusal.Error()), x.offers...)
	case !result.Header().Shown:
		messages = v.Result(result)
	}
	for _, message := range messages {
		if err := insist(ctx, func() error { return x.request.Responder.Whisper(ctx, message) }); err != nil {
			x.log.Warn("a private answer was not delivered", "conversation", x.request.Place.Conversation, "error", err)
			_, passing := errors.AsType[*chat.RetryError](err)
			return !passing && ctx.Err() == nil
		}
	}
	return true
}

// insist tries a few times, for calls that are not worth an outbox but should not fail on a hiccup.
func insist(ctx context.Context, call func() error) error {
	for attempt := 1; ; attempt++ {
		err := call()
		retry, again := errors.AsType[*chat.RetryError](err)
		if !again || attempt == 3 || !core.Sleep(ctx, min(max(retry.After, 500*time.Millisecond), time.Minute)) {
			return err
		}
	}
}
