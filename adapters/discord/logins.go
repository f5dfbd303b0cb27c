package discord

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"ompbot/bot/chat"
)

// Discord resets the token of a bot that identifies 1,000 times in a day. These allow 884.
const (
	loginBurst = 20
	loginGap   = 100 * time.Second
	// spareLogins are left over from Discord's own count, which takes in other users of the token.
	spareLogins = 10
	loginsFile  = "discord-logins"
)

// logins is an allowance of IDENTIFYs that holds across restarts.
type logins struct {
	dir string
	// full is when the whole burst will be free again.
	full time.Time
}

// wait is how long it is until the next log-in is allowed.
func (l *logins) wait(now time.Time) time.Duration {
	if l.full.IsZero() && l.dir != "" {
		// A missing or torn file gives a fresh allowance.
		if saved, err := os.ReadFile(filepath.Join(l.dir, loginsFile)); err == nil {
			_ = l.full.UnmarshalText(saved)
		}
	}
	if latest := now.Add(loginBurst * loginGap); l.full.After(latest) {
		l.full = latest // the clock was set back
	}
	return l.full.Add(-(loginBurst - 1) * loginGap).Sub(now)
}

func (l *logins) spend(now time.Time) error {
	if l.full.Before(now) {
		l.full = now
	}
	l.full = l.full.Add(loginGap)
	if l.dir == "" {
		return nil
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(l.dir, loginsFile), []byte(l.full.UTC().Format(time.RFC3339Nano)), 0o600)
}

func tooManyLogins(wait time.Duration) error {
	return &chat.RetryError{After: wait, Refused: true, Err: errors.New(
		"the bot has logged in too often, and is waiting so that Discord does not reset its token; look for a restart loop")}
}
