// Package e2e tests the built program with real omp. Only the model and the chat servers are simulated.
package e2e

import (
	"os"
	"testing"

	"ompbot/e2e/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
