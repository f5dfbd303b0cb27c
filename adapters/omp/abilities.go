package omp

import "ompbot/core"

// Abilities implements core.Engine.
func (*Engine) Abilities() core.Abilities {
	return core.Abilities{
		Steer: true, Models: true, Thinking: true, Configure: true, Resume: true, Subagents: true,
		UnaskedSubagents: true, Todos: true, Cost: true, Roles: true, Modes: core.ApprovalModes,
	}
}
