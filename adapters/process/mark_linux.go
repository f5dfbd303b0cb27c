package process

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// pipeBytes lets a talkative child hand over more with each wake-up. Two hundred
// such pipes stay within an ordinary user's allowance.
const pipeBytes = 256 << 10

func widen(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, pipeBytes) }

// brand also stores the mark as the limit on file locks. Linux does not enforce that
// limit but hands it down, even to a program that clears or overwrites its environment.
func brand(pid int, m mark) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

func killMarked(wanted func(mark) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() || !bears(pid, wanted) {
			continue
		}
		// The handle is a pidfd, so after the second look a reused pid cannot be hit.
		process, _ := os.FindProcess(pid)
		if bears(pid, wanted) && process.Kill() == nil && !isZombie(pid) {
			pids = append(pids, pid)
		}
		_ = process.Release()
	}
	return pids
}

func bears(pid int, wanted func(mark) bool) bool {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && wanted(mark(limit.Cur)) {
		return true
	}
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return wanted(markIn(string(environ), "\x00"))
}

func isZombie(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
