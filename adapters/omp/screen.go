package omp

import (
	"path/filepath"
	"regexp"
	"slices"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// A read-only worker with the web could send whatever it reads to any address, and omp must be able to
// read the provider's key. So omp is made to ask before each read, and is answered here.

// screens is false when the operator's own rule already gives reads to a person, or forbids them.
func (s settings) screens(launch core.Launch) bool {
	return webOnly(launch) && s.rules["read"] != "prompt" && s.rules["read"] != "deny"
}

func webOnly(launch core.Launch) bool { return launch.Role.ReadOnly && launch.Web }

// publicReads matches web addresses, the worker's own long tool output, and what was attached for it.
func publicReads(sessionDir string) *regexp.Regexp {
	attached := regexp.QuoteMeta(filepath.Join(sessionDir, harness.AttachmentDir))
	// omp splits a path at commas, so no selector has both a comma and a slash. No member of an archive has "..".
	const lines, member, question = `(:[\w+,-]+)*`, `(:[\w-]+([./][\w-]+)*)*`, `(\?q=[^/~]*)?`
	own := `artifact://\d+|attachment://\d+|` + attached + `/\w+/[\w.-]+`
	return regexp.MustCompile(`^(?i:https?://|www\.)|^(` + own + `)(` + lines + `|` + member + `)` + question + `$`)
}

// screen answers a request for reads, and reports whether it did. A dialog names no call,
// so one read that is not public denies all that are open with it.
func (c *conversation) screen(a *ask) bool {
	if c.public == nil || a.calls[0].name != "read" {
		return false
	}
	private := slices.IndexFunc(c.calls, func(call *toolCall) bool {
		return call.name == "read" && !c.public.MatchString(stringOf(call.args["path"]))
	})
	if private >= 0 {
		c.emit(core.Blocked{Call: c.calls[private].describe(c.dir)})
	}
	c.answer(a.id, private < 0, ignore)
	return true
}
