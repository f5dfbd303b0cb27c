package discord

import (
	"io"
	"testing"
	"time"
)

func TestOnlyAConnectionThatLastedEndsTheBackOff(t *testing.T) {
	g := &gateway{waits: newBackOff()}
	g.waits.RandomizationFactor = 0
	for i, attempt := range []struct {
		connected    bool
		lasted, want time.Duration
	}{
		{true, 0, 100 * time.Millisecond},
		{true, settled, 200 * time.Millisecond},
		{false, greetingTimeout, 400 * time.Millisecond},
		{true, 2 * settled, 100 * time.Millisecond},
	} {
		if attempt.connected {
			g.lostAt = time.Time{}
		}
		if wait := g.waitAfter(io.EOF, attempt.lasted); wait != attempt.want {
			t.Errorf("attempt %d is followed by %v, want %v", i, wait, attempt.want)
		}
	}
}
