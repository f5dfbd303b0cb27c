package e2e

import (
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// withoutLandlock makes the kernel look like one that has none, to the programs that this goroutine starts.
// Its thread stays locked, so that it ends with the test.
func withoutLandlock(t *testing.T) {
	t.Helper()
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := syscall.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

func TestAKernelWithNoSandbox(t *testing.T) {
	t.Parallel()
	withoutLandlock(t)
	options := rig.Options{Slack: &slacksim.Options{}, StandIn: true}
	shared := rig.Prepare(t, options)
	overMCP := rig.Prepare(t, rig.Options{StandIn: true, Config: `clients: {lead: {token: ` + leadToken + `, conversation: "web:local"}}`})
	for _, bot := range []*rig.Bot{shared, overMCP} {
		if run := bot.Launch(t, "serve"); run.Wait(t) == 0 || !strings.Contains(run.Output(), "`sandbox: {mode: off}`") {
			t.Errorf("want a refusal that names the way out, got:\n%s", run.Output())
		}
	}

	options.Config = "sandbox: {mode: off}"
	shared.Configure(options)
	shared.Run()
	shared.Await(t, "The sandbox is off")
	startWith(shared.Channel(t, "slack"), "say %s").Posted("Echo: say")

	local := rig.Start(t, rig.Options{StandIn: true})
	local.Await(t, "Workers have no sandbox")
	startWith(local.Channel(t, "web"), "say %s").Posted("Echo: say")
}
