package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

func TestOldSessionsGoOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"here", "on a runner"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			options := rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: true"}
			var server *rig.NATS
			if where != "here" {
				server = rig.StartNATS(t, nil)
				options.Config = server.Section("bot")
			}
			bot := rig.Start(t, options)
			data := bot.DataDir
			if server != nil {
				data = bot.AddRunner(server, "east", "limits: {spares: 0}").DataDir
				bot.Await(t, "a runner is connected")
			}
			c := bot.Channel(t, "slack")
			done, unmerged := c.Start(), c.Start()
			work := filepath.Join(data, "worktrees", unmerged.SessionID, "work.txt")
			done.Posted("Echo")
			unmerged.Posted("Echo")
			rig.WriteFile(t, work, "precious")
			unmerged.Close()
			done.Close()

			bot.Stop(syscall.SIGTERM)
			bot.Run()
			c.Do("resume", "omp_session_id", done.SessionID, "prompt", "once more")
			again := c.Session(done.Word, done)
			again.Posted("Echo: once more")
			again.Close()

			bot.Stop(syscall.SIGTERM)
			options.Limits = "keep_sessions: 1ms"
			bot.Configure(options)
			bot.Run()
			bot.Await(t, `older than limits.keep_sessions" count=2`)
			c.Ask("not found", "resume", "omp_session_id", again.SessionID)
			c.Ask(unmerged.SessionID, "discover")
			c.By(rig.Admin).Ask(done.SessionID, "approvals audit")
			if left, _ := os.ReadDir(filepath.Join(data, "sessions")); len(left) != 1 || left[0].Name() != unmerged.SessionID {
				t.Errorf("the sessions' directories are %v", left)
			}
			if _, err := os.Stat(work); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestALargeBuildCacheIsEmptied(t *testing.T) {
	t.Parallel()
	bot := rig.Prepare(t, rig.Options{StandIn: true, Limits: "cache_gb: 1"})
	file := filepath.Join(bot.DataDir, "caches", "app", "go-build", "object")
	rig.WriteFile(t, file, "")
	if err := os.Truncate(file, 1_100_000_000); err != nil {
		t.Fatal(err)
	}
	bot.Run()
	bot.Await(t, `outgrown limits.cache_gb" workspace=app`)
	if _, err := os.Stat(file); err == nil {
		t.Error("the cache is still there")
	}
}
