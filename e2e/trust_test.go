package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

const (
	// shapeless is a secret that only the config can make known. shaped is one that its look gives away.
	shapeless = "correct-horse-battery"
	shaped    = "ghp_" + "0123456789abcdefghijABCDEFGHIJ012345"
)

func TestRulesAndSecrets(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, Env: []string{"TEAM_KEY=" + shapeless},
		Config: "omp: {env: [TEAM_KEY]}\napprovals: {allow: [ls], deny: [git push]}",
	})
	s := bot.Channel(t, "slack").Start()
	call := s.Next()
	// unasked and asked each make one call, and leave the model's next in call.
	unasked := func(use scripted.Call) string {
		t.Helper()
		call.Use(use)
		call = s.Next()
		return call.Results()[len(call.Results())-1]
	}
	asked := func(use scripted.Call, shows, label string) {
		t.Helper()
		call.Use(use)
		request := s.Asks(shows)
		s.Click(request, label)
		s.Room.Screen().Await(t, "the decision", func(m room.Message) bool { return m.ID == request.ID && len(m.Buttons) == 0 })
		call = s.Next()
	}

	if listed := unasked(scripted.Bash("ls -a && ls .")); !strings.Contains(listed, "README.md") {
		t.Errorf("the allowed command gave %q", listed)
	}
	for _, command := range []string{"sh -c 'touch x'", "ls && touch x", "ls $(touch x)", "ls > x", "PATH=. ls", "lsof"} {
		asked(scripted.Bash(command), command, "Deny")
	}
	asked(scripted.Call{Name: "bash", Args: scripted.Args{"i": "List", "command": "ls", "env": map[string]string{"LD_PRELOAD": "x"}}}, "LD_PRELOAD", "Deny")
	if pushed := unasked(scripted.Bash("ls; git push origin main")); strings.Contains(pushed, "README.md") || exists(bot.Repo, "x") {
		t.Errorf("a denied command ran: %q", pushed)
	}

	asked(scripted.Write("one.txt", "1\n"), "one.txt", "Allow edits this session")
	unasked(scripted.Write("sub/two.txt", "2\n"))
	asked(scripted.Write(".git/hooks/pre-commit", "x\n"), "pre-commit", "Deny")
	asked(scripted.Write(".omp/config.yml", "x\n"), "config.yml", "Deny")
	asked(scripted.Bash("git status --short"), "git status", "Always allow git status")
	unasked(scripted.Bash("git status"))
	asked(scripted.Bash("git log"), "git log", "Deny")
	s.CardShows("3 allowed by rules")

	asked(scripted.Bash("echo "+shaped+" $TEAM_KEY > token"), "echo [masked] $TEAM_KEY > token", "Approve")
	if written, _ := os.ReadFile(filepath.Join(bot.Repo, "token")); string(written) != shaped+" "+shapeless+"\n" {
		t.Errorf("the command that ran was altered: it wrote %q", written)
	}
	call.Reply(scripted.Reply{Stream: func(yield func(string) bool) {
		yield("The key is " + shapeless[:9])
		s.CardShows("The key is")
		yield(shapeless[9:] + ", truly.")
	}})
	s.Posted("The key is [masked], truly.")
	exportsAudit(t, s)

	bot.Stop(syscall.SIGTERM)
	everything := bot.Output()
	bot.Run()
	s.Ask("git status was allowed by "+slacksim.Name(s.As), "approvals rules")
	s.Reply("after the restart")
	call = s.Next()
	unasked(scripted.Bash("git status -sb"))
	s.Ask("asks again", "approvals revoke", "prefix", "git status")
	asked(scripted.Bash("git status -b"), "git status -b", "Deny")

	for _, m := range s.Room.Screen().Versions() {
		if everything += m.Raw; m.File != nil {
			everything += string(m.File.Data)
		}
	}
	stored, _ := filepath.Glob(filepath.Join(bot.DataDir, "ompbot.db*"))
	for _, file := range stored {
		data, _ := os.ReadFile(file)
		everything += string(data)
	}
	for _, piece := range []string{shaped[4:24], shapeless[:9], shapeless[9:], slacksim.BotToken, slacksim.AppToken} {
		if strings.Contains(everything, piece) {
			t.Errorf("%q is in a message, a file, the log or the database", piece)
		}
	}
}

func exportsAudit(t *testing.T, s rig.Session) {
	s.By(s.User).Ask("access.approvers", "approvals audit")
	s.Do("approvals audit", "format", "csv")
	file := s.Room.Screen().Await(t, "the export", func(m room.Message) bool { return m.File != nil && m.File.Name == "audit.csv" })
	rows, err := csv.NewReader(strings.NewReader(string(file.File.Data))).ReadAll()
	if err != nil || file.Channel != slacksim.DM(s.As) {
		t.Fatalf("the export went to %s, and reads: %v", file.Channel, err)
	}
	for _, want := range [][]string{{"approved", "the rule `ls`", "ls -a && ls ."}, {"denied", s.As, "ls > x"}, {"approved", s.As, "echo [masked]"}} {
		if !slices.ContainsFunc(rows, func(row []string) bool {
			return row[3] == want[0] && (row[5] == want[1] || row[6] == want[1]) && row[8] == s.As && strings.Contains(row[9], want[2])
		}) {
			t.Errorf("the audit trail lacks %q", want)
		}
	}
}

func TestTwoPeopleOvernight(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, App: "isolate: false", Limits: "workers: 1", Config: "approvals: {required: 2, exclude_requester: true, park_after: 1s}"}
	bot := rig.Start(t, options)
	c := bot.Channel(t, "slack")
	c.By(c.Admin).Ask("nobody can loosen", "start", "approval_mode", "yolo", "prompt", "alone")
	s := c.By(c.Admin).Start()
	s.Next().Use(scripted.Bash("git tag overnight && echo tagged"))
	request := s.Asks("0 of 2", "git tag overnight")
	if reminder := s.Posted("Reminder"); !slices.Equal(reminder.Pings, []string{rig.Approver, rig.Second}) {
		t.Errorf("the reminder pinged %v", reminder.Pings)
	}
	s.CardShows("parked")
	if workers := bot.Workers(); len(workers) > 0 {
		t.Errorf("a parked session still has the worker %v", workers)
	}
	s.Private(func() { s.Click(request, "Approve") }, "somebody else must approve")
	first := s.By(c.Approver)
	first.Click(request, "Approve")
	s.Asks("1 of 2", slacksim.Name(c.Approver)+" has approved")
	first.Private(func() { first.Click(request, "Approve") }, "already approved")

	bot.Stop(os.Kill)
	bot.Run()
	other := c.Start() // takes the only slot
	busy := other.Next()
	s.By(c.Second).Click(request, "Approve")
	s.Posted("Approved by "+slacksim.Name(c.Approver)+" and "+slacksim.Name(c.Second), "waits for a free worker slot")
	busy.Say("Out of the way.")
	other.Close()

	call := s.Next()
	if results := call.Results(); len(call.Prompts()) != 1 || len(results) != 1 || !strings.Contains(results[0], "tagged") {
		t.Errorf("the call was not replayed: the model read %q and %q", call.Prompts(), results)
	}
	call.Use(scripted.Bash("git tag later"))
	request = s.Asks("git tag later")
	s.CardShows("parked", "✓ bash git tag overnight")
	s.Click(request, "Deny")
	call = s.Next()
	heard(t, call, "denied")
	call.Use(scripted.Bash("git tag never"))
	s.Asks("git tag never")

	if tags := rig.Git(t, bot.Repo, "tag"); tags != "overnight" {
		t.Errorf("the tags are %q", tags)
	}
}

func TestUnanswered(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Access: "admins: []", Web: true, Config: "approvals: {timeout: 2s}"})
	bot.Channel(t, "slack").Ask("add your id", "start", "prompt", "nobody is named")
	s := bot.Channel(t, "web").Start()
	s.Next().Use(scripted.Bash("touch late"))
	if expired := s.Posted("Expired", "touch late"); len(expired.Buttons) > 0 {
		t.Errorf("the expired request still has %v", expired.Buttons)
	}
	call := s.Next()
	heard(t, call, "denied")
	call.Say("Nobody answered.")
	s.Posted("Nobody answered.")
	s.Ask("0 approved, 0 denied, 1 expired", "status", "id", s.SessionID)
	if exists(bot.Repo, "late") {
		t.Error("the expired command ran")
	}
}

func TestAdminsAreRemindedWhenNoApproverIsNamed(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false",
		Access: fmt.Sprintf("admins: [%s], users: [%s]", rig.Admin, rig.User), Config: "approvals: {park_after: 1s}",
	})
	s := startWith(bot.Channel(t, "slack").By(rig.User), "run %s")
	if reminder := s.Posted("Reminder"); !slices.Equal(reminder.Pings, []string{rig.Admin, rig.User}) {
		t.Errorf("the reminder pinged %v", reminder.Pings)
	}
}

func TestAClickWhenNobodyIsNamed(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false"}
	bot := rig.Start(t, options)
	s := startWith(bot.Channel(t, "slack"), "run %s")
	request := s.Asks(s.Word)
	bot.Stop(syscall.SIGTERM)
	options.Access = "admins: []"
	bot.Configure(options)
	bot.Run()
	s.Private(func() { s.Click(request, "Approve") }, "add your id")
	term := terminal{t: t, bot: bot}
	term.run(0, "run "+s.Word, "approvals", "list")
	term.run(0, "forbidden", "approvals", "audit")
}

func TestAFullThreadRefusesAReply(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false"})
	s := startWith(bot.Channel(t, "slack"), "say %s")
	s.Posted("Echo")
	defer bot.Slack.Hold("reactions.add")() // which keeps the first reply in hand
	s.Private(func() {
		for range 22 {
			s.Reply("work")
		}
	}, "this one was not passed on")
}

func TestDenyHoldsWhereNobodyIsAsked(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false, approval_mode: yolo", Config: "approvals: {deny: [touch]}"})
	s := bot.Channel(t, "slack").Start()
	call := s.Next()
	for _, command := range []string{"touch x", "sh -c 'touch x'", `bash -lc "cd . && touch x"`, "env touch x", "timeout 5 touch x", "A=1 touch x"} {
		call.Use(scripted.Bash(command))
		if call = s.Next(); exists(bot.Repo, "x") {
			t.Fatalf("%s ran", command)
		}
	}
	child := rig.Word()
	call.Use(scripted.Task("Helper", "Do "+child))
	bot.Model.Next(t, child).Use(scripted.Bash("touch by-a-child"))
	bot.Model.Next(t, child).Use(scripted.Yield("refused"))
	s.Posted("denied by the rule", "touch by-a-child")
	if works(s, s.Next(), "echo a=b touch x > said"); !exists(bot.Repo, "said") || exists(bot.Repo, "by-a-child") {
		t.Error("a command that only names it was denied, or the subagent's ran")
	}
	s.Do("approvals audit", "format", "jsonl")
	file := s.Room.Screen().Await(t, "the export", func(m room.Message) bool { return m.File != nil && m.File.Name == "audit.jsonl" })
	var denied []string
	for line := range bytes.Lines(file.File.Data) {
		var entry core.AuditEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if entry.Outcome == "denied" && entry.Actor.Name == "the rule `touch`" && entry.Requester.ID == rig.Approver {
			denied = append(denied, entry.Detail)
		}
	}
	if len(denied) != 7 || !strings.Contains(fmt.Sprint(denied), "touch by-a-child") {
		t.Errorf("want six denials and the subagent's, got:\n%s", file.File.Data)
	}
}
