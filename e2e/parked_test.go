package e2e

import (
	"testing"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// parkedBehindAnother returns a parked session, and the session that has the only slot.
func parkedBehindAnother(t *testing.T, config string) (parked, other rig.Session) {
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false", Limits: "workers: 1", Config: config})
	c := bot.Channel(t, "slack")
	parked = startWith(c, "run %s")
	parked.CardShows("parked")
	other = startWith(c, "say %s")
	other.Posted("Echo")
	return parked, other
}

func TestStopOutranksAReplyThatWaits(t *testing.T) {
	t.Parallel()
	s, other := parkedBehindAnother(t, "approvals: {park_after: 1s}")
	s.Private(func() {
		s.Reply("one more thing")
		s.Reply("stop")
	}, "Your message was not sent", "before it had read this")
	s.CardShows("Stopped")

	other.Close()
	s.Do("resume", "omp_session_id", s.SessionID, "prompt", "elsewhere")
	next := s.Session(s.Word, s)
	next.Posted("Echo: elsewhere")
	s.CardShows("continued as")
	s.Private(func() { s.Reply("and here?") }, "has been continued as "+next.SessionID)
}

func TestAReplyAfterAStopReopens(t *testing.T) {
	t.Parallel()
	s, other := parkedBehindAnother(t, "approvals: {park_after: 1s}")
	other.Close()
	s.Reply("stop")
	s.Reply("do this instead")
	s.Posted("Echo: do this instead")
}

func TestAParkedSessionDoesNotWakePastTheCap(t *testing.T) {
	t.Parallel()
	s, other := parkedBehindAnother(t, atNoon()+"approvals: {park_after: 1s}\nbudgets: {daily: 0.9}")
	s.Click(s.Asks(s.Word), "Approve")
	s.Posted("waits for a free worker slot")
	other.Reply("spend the rest")
	other.Posted("used up")
	other.Close()
	s.Posted("used up ($1.00 of $0.90)")
	s.CardShows("Stopped")
	s.Do("digest now")
	if digest := s.Sees("Digest", "Interrupted or failed (1)", "A budget ran out"); !digest.Has("$1.00") || exists(s.Bot.Repo, "ran.log") {
		t.Errorf("it woke and spent:\n%s", digest.Text)
	}
}

func TestADigestNamesARequestThatExpired(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false", Config: "approvals: {park_after: 1s, timeout: 10s}"})
	s := startWith(bot.Channel(t, "slack"), "run %s")
	s.CardShows("Stopped")
	s.Do("digest now")
	s.Sees("Digest", "Interrupted or failed (1)", "request for approval expired")
}
