package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
)

// fillDisk makes each write to a file fail for one process, until free is called.
func fillDisk(t *testing.T, pid int) (free func()) {
	t.Helper()
	limit := func(to, old *unix.Rlimit) {
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, to, old); err != nil {
			t.Fatal(err)
		}
	}
	var before unix.Rlimit
	limit(nil, &before)
	limit(&unix.Rlimit{Max: before.Max}, nil)
	return func() { limit(&before, nil) }
}

func ranIn(bot *rig.Bot) []string {
	log, _ := os.ReadFile(filepath.Join(bot.Repo, "ran.log"))
	return slices.Sorted(strings.FieldsSeq(string(log)))
}

func readiness(t *testing.T, bot *rig.Bot) int {
	t.Helper()
	response, err := http.Get(bot.URL + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{}, StandIn: true, App: "isolate: false", Config: `approvals: {allow: ["run allowed"]}`})
	c := bot.Channel(t, "discord")
	waiting, ruled, idle := startWith(c, "run %s"), startWith(c, "%s later run allowed"), startWith(c, "say %s")
	request := waiting.Asks(waiting.Word)
	ruled.CardShows("Running")
	idle.Posted("Echo")

	free := fillDisk(t, bot.PID())
	const told = "database, so nothing was done"
	c.Private(func() { c.Click(request, "Approve") }, told)
	c.Ask(told, "start", "prompt", "say more")
	c.Private(func() { idle.Reply("run refused") }, told)
	rig.WriteFile(t, filepath.Join(bot.Repo, "go"), "")
	ruled.CardShows("Held up", "cannot write to its database")
	if ran, status := ranIn(bot), readiness(t, bot); len(ran) > 0 || status != http.StatusServiceUnavailable {
		t.Errorf("with a full disk %v ran, and /readyz gives %d", ran, status)
	}

	free()
	ruled.Posted("Ran allowed")
	c.Click(request, "Approve")
	waiting.Posted("Ran " + waiting.Word)
	if ran, status := ranIn(bot), readiness(t, bot); !slices.Equal(ran, []string{"allowed", waiting.Word}) || status != http.StatusOK {
		t.Errorf("once there is room %v ran, and /readyz gives %d", ran, status)
	}

	// The reply that was refused stays refused when its thread is read again.
	bot.Discord.LoseEvents(true)
	idle.Reply("and now")
	bot.Discord.LoseEvents(false)
	bot.Discord.InvalidateSession()
	idle.Posted("Echo: and now")
	if late := idle.Posts("run refused"); len(late) > 0 {
		t.Errorf("it was carried out after all: %s", late[0].Text)
	}
}
