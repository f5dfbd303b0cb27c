package omp

import (
	"cmp"
	"strings"

	"ompbot/adapters/harness"
	"ompbot/core"
)

const installHint = "Install it with `npm install -g @oh-my-pi/pi-coding-agent@18.2.3 bun@1.4.4`."

var (
	errGone   = core.Errorf(core.NotRunning, "omp is no longer running. Resume the session to carry on.")
	errSilent = core.Errorf(core.OutcomeUnknown, "omp did not answer in time, so the request may still take effect. Check `status` before you try again.")
)

// failure explains an omp that ended before it had done what it was started for.
func (e *Engine) failure(what string, exit core.Exit, stderr string) error {
	switch cause := harness.Cause(stderr); {
	case exit.Code == 127 && strings.Contains(stderr, "bun"):
		return core.Errorf(core.Unavailable, "omp is not installed completely: it needs `bun` on PATH. %s", installHint)
	case strings.Contains(stderr, "No models available"):
		return core.Errorf(core.Unavailable, "omp has no model to use. Give the bot a provider's key, such as `ANTHROPIC_API_KEY`, or run `omp` on its machine and log in.")
	case strings.HasPrefix(cause, `Model "`):
		return core.Errorf(core.Invalid, "%s. `models` lists the ones that you can use.", core.Head(strings.SplitN(cause, ". ", 2)[0], 200))
	default:
		return core.Errorf(core.Unavailable, "%s: %s", what, cmp.Or(cause, harness.DescribeExit(exit)))
	}
}
