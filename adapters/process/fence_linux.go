package process

import (
	"cmp"
	"fmt"
	"os/exec"
	"runtime"
	"sync"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	reading = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSReadDir
	onFiles = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSWriteFile |
		landlock.AccessFSTruncate | landlock.AccessFSIoctlDev | landlock.AccessFSResolveUnix
	// oldest is the first version that keeps a program from truncating files outside.
	oldest = 3
)

// FenceVersion returns the kernel's Landlock version, or says why no program can be fenced.
var FenceVersion = sync.OnceValues(func() (int, error) {
	version, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0, fmt.Errorf("this kernel or container has no Landlock (%w)", err)
	}
	if version < oldest {
		return 0, fmt.Errorf("this kernel has Landlock %d, and the sandbox needs %d (Linux 6.2)", version, oldest)
	}
	// A fenced program shares its domain with the thread that started it, for a moment.
	// It must not reach our memory through that thread.
	return version, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
})

// start forks from a thread that has fenced itself and then ends. Landlock and capabilities
// bind a thread and its children, so the rest of the bot stays free, with no helper program.
func (f *Fence) start(cmd *exec.Cmd) error {
	ruleset, err := f.ruleset()
	if err != nil {
		return fmt.Errorf("set up the sandbox: %w", err)
	}
	defer unix.Close(ruleset)
	return onSpareThread(func() error {
		var none [2]unix.CapUserData
		err := cmp.Or(
			unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
			unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
			landlock.LandlockRestrictSelf(ruleset, 0),
		)
		if err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		return cmd.Start()
	})
}

// onSpareThread runs do on a thread that is destroyed afterwards. The main thread cannot be.
func onSpareThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			done <- onSpareThread(do)
			return
		}
		done <- do()
	}()
	return <-done
}

func (f *Fence) ruleset() (int, error) {
	version, err := FenceVersion()
	if err != nil {
		return 0, err
	}
	attr := landlock.RulesetAttr{HandledAccessFS: landlock.AccessFSTruncate<<1 - 1}
	if version >= 5 {
		attr.HandledAccessFS |= landlock.AccessFSIoctlDev
	}
	if version >= 6 {
		attr.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	}
	if version >= 9 {
		attr.HandledAccessFS |= landlock.AccessFSResolveUnix
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return 0, err
	}
	for _, path := range f.List {
		err = cmp.Or(err, allow(ruleset, path, landlock.AccessFSReadDir))
	}
	for _, path := range f.Read {
		err = cmp.Or(err, allow(ruleset, path, reading))
	}
	for _, path := range f.Write {
		err = cmp.Or(err, allow(ruleset, path, attr.HandledAccessFS))
	}
	if err != nil {
		unix.Close(ruleset)
	}
	return ruleset, err
}

// allow follows no symbolic link, since a worker may have put one where a path used to be.
func allow(ruleset int, path string, access uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil // it is then out of reach
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= onFiles
	}
	if err := landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0); err != nil {
		return fmt.Errorf("allow %s: %w", path, err)
	}
	return nil
}
