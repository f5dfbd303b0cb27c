//go:build !linux

package process

import (
	"errors"
	"os/exec"
)

var errNoFence = errors.New("only Linux has Landlock")

// FenceVersion returns the kernel's Landlock version, or says why no program can be fenced.
func FenceVersion() (int, error) { return 0, errNoFence }

func (*Fence) start(*exec.Cmd) error { return errNoFence }
