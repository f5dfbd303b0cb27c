package harness_test

import (
	"testing"

	"ompbot/adapters/harness"
)

func TestACauseIsOnePlainLine(t *testing.T) {
	stderr := "\x1b[2mstarting\x1b[0m\n\x1b[91m\x1b[1mError: \x1b[0mConfig file at /home/bot/opencode.json is not valid JSON(C): \n{\"apiKey\": \"secret\"\n"
	if got, want := harness.Cause(stderr), "Config file at opencode.json is not valid JSON(C)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
