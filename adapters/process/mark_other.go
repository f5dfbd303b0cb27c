//go:build !linux

package process

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

func widen(*os.File) {}

func brand(int, mark) {}

// killMarked asks ps for environments, so it misses a process that has cleared its own.
func killMarked(wanted func(mark) bool) (pids []int) {
	table, _ := exec.Command("/bin/ps", "-xwwE", "-o", "pid=,command=").Output()
	for line := range strings.Lines(string(table)) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, err := strconv.Atoi(first)
		if err == nil && pid != os.Getpid() && wanted(markIn(rest, " ")) && syscall.Kill(pid, syscall.SIGKILL) == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
