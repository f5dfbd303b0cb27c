package main

import (
	"log/slog"

	"ompbot/adapters/config"
	"ompbot/adapters/omp"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// newEngines touches nothing. The box is nil when the sandbox is off.
func newEngines(_ config.Config, _ []string, _ *sandbox.Box, main *omp.Engine, _ *slog.Logger) core.Engines {
	return core.Engines{core.DefaultEngine: main}
}
