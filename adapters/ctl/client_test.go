package ctl

import (
	"errors"
	"strings"
	"testing"

	"ompbot/core"
)

func TestARefusalIsSafeToPrint(t *testing.T) {
	var out, aside strings.Builder
	terminal := Terminal{Out: &out, Err: &aside}
	status := terminal.Refuse(core.Errorf(core.Rejected, "\x1b[2JSee `/omp list`."))
	if got := aside.String(); status != 6 || out.Len() > 0 || got != "\ufffd[2JSee `ompbot ctl list`.\n" {
		t.Errorf("got status %d and %q", status, got)
	}
	if status := terminal.Refuse(errors.New("a fault")); status != 1 {
		t.Errorf("a fault gave status %d", status)
	}
}
