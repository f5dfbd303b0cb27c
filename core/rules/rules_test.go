package rules_test

import (
	"strings"
	"testing"

	"ompbot/core"
	"ompbot/core/rules"
)

// passes and asks hold lines by the one rule that is in force.
var passes = map[string][]string{
	"ls": {"ls", " ls\t-la ", `'l'"s" \a`, "ls a && ls b || ls; ls\nls | ls", "ls 2>&1 | ls", "ls src/*.go", "ls a*",
		"ls ~/x", `ls '$(x)' "\$y" \* '{a,b}' 'a#b' "é"`},
	"go test":             {"go test ./b", "go test -v -race -count=1 -cover ./...", `go test -run "^TestA$" -run ^B$`},
	"go test -exec wine":  {"go test -exec wine ./..."},
	"go test -o":          {"go test -o out"},
	"git":                 {"git status", "git --no-pager log -c", "git commit -C HEAD"},
	"git -C web":          {"git -C web status"},
	"git diff":            {"git diff HEAD~1 stash@{0} --stat --no-ext-diff -- src/*.go"},
	"git grep":            {"git grep -n config"},
	"rg":                  {"rg -n --pretty x"},
	"make":                {"make -j4 lint", "make --jobs=4 lint"},
	"npm test":            {"npm test -s", "npm test -- --coverage --watch=false"},
	"find":                {"find . -name '*.go' -o -type f -print"},
	"python -m pytest":    {"python -m pytest -xq tests/a.py -k name"},
	"uniq":                {"uniq -c", "uniq -c a"},
	"bash scripts/ci.sh":  {"bash scripts/ci.sh"},
	"timeout 60 make all": {"timeout 60 make all"},
}

var asks = map[string][]string{
	"ls": {"", " \n", "lsof", "./ls", "/bin/ls", "LS", "l?", "'ls -l'", "sh -c 'touch x'", "ls && touch x", "ls | sh",
		"ls\ntouch x", "ls $(touch x)", "ls `touch x`", `ls "$(ls)"`, "ls <(ls)", "ls $x", "ls ${x:=y}", "ls $((1))",
		"ls $[1]", `ls $'\x2d'`, `ls $"x"`, "ls *", "ls ''*", "ls -*", "ls [-]l", "ls {-l,a}", "ls a{$,}HOME",
		"ls @(a)", "ls > x", "ls >> x", "ls < x", "ls &> x", "ls >&x", "ls 2>&1x", "ls 2>&1-", "ls {a}>&1", "2>&1",
		"ls <<< x", "ls <<E\nx\nE", "PATH=. ls", "PATH=.; ls", "export A=b; ls", "ls &", "ls & ls", "! ls", "(ls)",
		"{ ls; }", "ls() { ls; }", "if ls; then ls; fi", "time ls", "coproc ls", "env ls", "ls '", "ls &&",
		"ls # \\\ntouch x", "ls ''#; touch x", "ls # x", "l\\\ns", `ls \`, "ls\r", "ls \x00", "ls \x1b", "ls \xff",
		"ls \u202e", "ls \u200b", "ls\u00a0a", "ls \u3164", "ls a\ufe0f", "ls " + strings.Repeat("a", 5000)},
	"go test": {"go", "go run .", "go testx", "go 'test x'", "go tes?", "go -C x test", "go test -exec x",
		"go test --exec=x", `go test -e"xe"c x`, `go test \-exec x`, "go test . -toolexec=x", "go test -ldflags=x",
		"go test -o x", "go test --o=x", "go test -C x", "go test -args -test.cpuprofile=x", "go test -outputdir x"},
	"go test -o":       {"go test -o out -exec x"},
	"go":               {"go vet -vettool=x", "go run .", "go r*", "go env -w A=b"},
	"/usr/bin/go test": {"/usr/bin/go test -exec x"},
	"git": {"git -c a=b status", "git -C x status", "git --no-pager -c a=b log", "git --exec-path=x status",
		"git config a b", "git fetch --upload-pack=x", "git fetch --upl x", "git clone -qu x y", "git rebase -ix y",
		"git bisect run x", "git submodule foreach x"},
	"git -C web":       {"git -C web -c a=b status", "git -C web config a b"},
	"git diff":         {"git diff --output=x", "git diff --outp x", "git diff --ext-diff", "git diff --ext"},
	"git grep":         {"git grep -Ox y", "git grep -nOx y", "git grep --open=x y"},
	"rg":               {"rg --pre x y", "rg --pre=x y", "rg --hostname-bin x"},
	"make lint":        {"make lint -f x", "make lint -sfx", "make lint CC=x", "make lint --ev=x", "make lint a/*", "make lint -- -a=b"},
	"npm test":         {"npm test --script-shell=x", "npm test -script-sh x", "npm test --no-no-prefix x", "npm test --C x", "npm test -- --globalSetup x"},
	"cargo test":       {"cargo test --config x", "cargo test -Zx"},
	"pytest":           {"pytest -p x", "pytest -qpx", "pytest @args"},
	"python -m pytest": {"python -m pytest -p x"},
	"python3":          {"python3 -c x"},
	"tar":              {"tar -xf a --to-command=x", "tar -xf a --to-c x", "tar xIf x a"},
	"sort":             {"sort --compress-program=x", "sort --co=x", "sort -uo x"},
	"uniq":             {"uniq a b"},
	"find":             {`find . -exec ls \;`, "find . -okdir ls {} +", "find . -delete", "find . -fprintf x y"},
	"printf":           {"printf -v PATH .", "printf %n PATH"},
	"test":             {"test -v 'a[$(x)]'"},
	"unknown":          {"unknown --config=x", "unknown --output x"},
	"sh":               {"sh", "sh -c ls"},
	"sh -c":            {"sh -c ls"},
	"timeout 60":       {"timeout 60 ls"},
	"xargs":            {"xargs ls"},
	"sed":              {"sed 1ex"},
	"cd":               {"cd", "cd /"},
	"cat a=~":          {"cat a=~"},
	"~/x":              {"~/x"},
	"":                 {"ls"},
}

func TestAllows(t *testing.T) {
	for want, table := range map[bool]map[string][]string{true: passes, false: asks} {
		for rule, lines := range table {
			for _, line := range lines {
				used, got := rules.Set{Allow: []string{rule}}.Allows(line)
				if got != want || got && used != rule || !got && used != "" {
					t.Errorf("rule %q: Allows(%.60q) = %q, %v", rule, line, used, got)
				}
			}
		}
	}
}

func TestAllowsNamesEachRuleOnce(t *testing.T) {
	set := rules.Set{Allow: []string{"ls", "tail", "go test"}}
	if got, _ := set.Allows("go test ./a 2>&1 | tail -5; go test ./b"); got != "go test, tail" {
		t.Errorf("rule = %q", got)
	}
}

func TestDenies(t *testing.T) {
	set := rules.Set{
		Allow: []string{"git", "rm", "make", "echo"},
		Deny:  []string{"git push", "rm -rf", "curl", "git reset --hard", "make deploy", "pip install"},
	}
	for want, lines := range map[string][]string{
		"git push": {"git push", "ls; git push x", `g"it" \push`, `$'\x67it' push`, "A=b /usr/bin/git push", "git pu*",
			"git -C x push", `git -C "$d" -c a=b --no-pager push`, "git -C push push", "git $flags push",
			"echo $(git push)", "echo `git push`", "a=$(git push)", "cat <(git push)", "cat <<E\n$(git push)\nE",
			"if a; then (git push) & fi", "f() { git push; }", "time git push", "sudo -u x env A=b nice git push",
			`find . -exec git push \;`, "sh -c 'a && git push'", `sudo bash -lc "sh -c 'git push $x'"`,
			"eval git 'push x'", "env -S 'git push'", "sh <<E\ngit push\nE", "bash <<< 'git push'", "git \\\npush",
			"git push\n'", "if A=b git push", strings.Repeat("eval ", 5000) + "git push",
			strings.Repeat("(", 1<<15) + "git push", strings.Repeat("a;", 1<<16) + "git push"},
		"rm -rf":           {"rm -rf x", "rm -fr x", "rm x -r -vf", "ls | xargs rm -rf"},
		"curl":             {"curl x", "command curl x"},
		"git reset --hard": {"git reset HEAD --hard", "git reset --har"},
		"make deploy":      {"make build deploy"},
		"pip install":      {"pip3 install x", "python3 -m pip install x"},
		"": {"", "git", "git pushy", "git stash push", "git --no-pager stash push", "git commit -m push", "echo git push",
			"echo 'a; git push'", "ls # git push", "cat <<E\ngit push\nE", "rm -f x", "command -v curl",
			"find . -name curl", "git reset --soft", "a=b"},
	} {
		for _, line := range lines {
			if got, denied := set.Denies(line); got != want || denied != (want != "") {
				t.Errorf("Denies(%.60q) = %q, %v; want %q", line, got, denied, want)
			}
			if _, allowed := set.Allows(line); allowed && want != "" {
				t.Errorf("Allows(%.60q) passed a denied line", line)
			}
		}
	}
}

func TestPrefix(t *testing.T) {
	for want, lines := range map[string][]string{
		"go test":        {"go test ./a", "go test ./a && 'go' test ./b 2>&1"},
		"go mod tidy":    {"go mod tidy"},
		"git status":     {"git status -s"},
		"npm run build":  {"npm run build"},
		"make lint":      {"make lint"},
		"ls":             {"ls -la src"},
		"./gradlew test": {"./gradlew test"},
		"": {"", "go test && go vet", "ls | wc", "ls > x", "go test -exec x", "go run .", "git", "git -C x status",
			"git push", "git config a b", "git stash drop", "make", "make A=b", "make -j4 lint", "npm run", "npm exec x",
			"npm run 'a b'", "npx x", "rm x", "/bin/rm x", "curl x", "ssh x", "python3.12 x.py", "node x", "bash x",
			"sudo ls", "env", "sed p", "bun x.ts", "'ls -l'", "npm run " + strings.Repeat("a", 33)},
	} {
		for _, line := range lines {
			if got, ok := rules.Prefix(line); got != want || ok != (want != "") {
				t.Errorf("Prefix(%q) = %q, %v; want %q", line, got, ok, want)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for _, rule := range []string{"ls", "go  test", "./ci.sh --mode=fast", "npm run test:unit", "sudo", "rm -rf /"} {
		if err := rules.Check(rule); err != nil {
			t.Errorf("Check(%q) = %v", rule, err)
		}
	}
	for _, rule := range []string{"", " ", "go test *", "a && b", "a\nb", "'ls'", "ls $x", "~/x", "A=b ls", "-f",
		"ls\u3164", strings.Repeat("a", 201)} {
		if err := rules.Check(rule); core.CodeOf(err) != core.Invalid || !strings.Contains(err.Error(), "`go test`") {
			t.Errorf("Check(%q) = %v", rule, err)
		}
	}
}
