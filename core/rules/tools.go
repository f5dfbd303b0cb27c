package rules

import (
	"regexp"
	"strings"
)

// The tables name programs as toolName does. No table can be complete: of a
// tool that is not here, only the flags in anyTool are known.

// anyTool lists flags that go to a person whatever the program.
const anyTool = `--exec --command --shell --editor --pager --plugin* --require --import --loader --preload
	--config* --rcfile --env-file --output --output-file --output-dir --output-directory --out-file --out-dir
	--log-file --cache-dir --target-directory --directory --chdir --cwd --root-dir`

// harmless lists common flags that look like a hazardous one cut short.
const harmless = "--cov --coverage --watch"

var (
	argumentFile = regexp.MustCompile(` @`)
	assignment   = regexp.MustCompile(`(?s) [^-].*=| -- `)
	secondFile   = regexp.MustCompile(`(?s) (-|--|[^- ][^ ]*) .`) // which is written

	// A package manager hands its other flags to a script, often a test runner.
	npm = hazard{style: loose, words: "exec x dlx create init config c set explore edit node", flags: jest.flags + `
		-C -g -L --global* --location --prefix --dir --script-shell --shell-* --call --node-* --userconfig --git
		--cache* --logs-dir --registry --browser --viewer --pack-destination --modules-folder --use-yarnrc`}
	jest = hazard{flags: `-c -r --root* --dir --project* --workspace --setup* --global-* --env* --test-env* --preset
		--runner --test-runner --test-sequencer --test-results-processor --test-reporter* --reporter* --resolver
		--transform --filter --watch-plugins --snapshot-* --module-* --prettier-path --coverage-dir* --experimental-*`}
	gnuMake = hazard{args: assignment, flags: "-f -C -I -E -e --file --makefile --include-dir --eval --environment-overrides"}
	cc      = hazard{style: whole, args: regexp.MustCompile(` (@|-(o|B|M[FJ]|W[alp],|X))`),
		flags: "-wrapper -specs -fplugin* -fpass-plugin -fuse-ld -ld-path"}
	gradle = hazard{flags: "-I -b -c -p -g -D -P --init-script --build-file --settings-file --project-* --gradle-user-home --include-build --system-prop"}
	maven  = hazard{style: loose, args: regexp.MustCompile(` [^-].*:`), flags: "-f -s -t -l -D --file --settings --global-* --toolchains --define"}
	pytest = hazard{args: argumentFile, flags: `-p -c -o -W --override-ini --confcutdir --basetemp --junit-xml --debug
		--pdbcls --pythonwarnings --pyargs --pastebin --tx --html --report-log --cov-config`}
)

// hazards holds, by tool or by tool and subcommand, the arguments that name a
// program to run, a config to load, an output file or another directory.
var hazards = map[string]hazard{
	"go": {style: whole, words: "run generate tool env", flags: `-C -o -toolexec -vettool -fixtool -compiler -ldflags
		-gcflags -asmflags -gccgoflags -overlay -modfile -pkgdir -pgo -debug-* -trace -coverprofile -cpuprofile
		-memprofile -blockprofile -mutexprofile -testlogfile -gocoverdir -fuzzcachedir`},
	"go env":        {flags: "-w -u"},
	"gofmt":         {style: whole, flags: "-cpuprofile"},
	"golangci-lint": {words: "custom", flags: "-c --cpu-profile-path --mem-profile-path --trace-path"},

	"git": {words: "config difftool mergetool filter-branch send-email instaweb web--browse daemon credential hook for-each-repo merge-index",
		flags: "--upload-pack --receive-pack --ext-diff --textconv --git-dir --work-tree --template --separate-git-dir --unsafe-paths"},
	"git archive":      {flags: "-o --remote"},
	"git bisect":       {words: "run visualize view"},
	"git bundle":       {words: "create"},
	"git cat-file":     {flags: "--filters"},
	"git cherry-pick":  {flags: "--strategy"},
	"git clone":        {flags: "-u -c"},
	"git difftool":     {flags: "-x -t --extcmd --tool"},
	"git format-patch": {flags: "-o"},
	"git grep":         {flags: "-O --open-files-in-pager"},
	"git ls-remote":    {flags: "-u"},
	"git merge":        {flags: "-s --strategy"},
	"git mergetool":    {flags: "-t --tool"},
	"git pull":         {flags: "-s --strategy"},
	"git rebase":       {flags: "-x -s --strategy"},
	"git submodule":    {words: "foreach"},

	"make": gnuMake, "gmake": gnuMake,
	"just":   {args: assignment, flags: "-f -d -c -E --justfile --working-directory --set --shell-* --chooser --dotenv-*"},
	"ninja":  {flags: "-C -f -t"},
	"cmake":  {args: regexp.MustCompile(` -[EPCDSB]`), flags: "--toolchain --prefix"},
	"gradle": gradle, "gradlew": gradle, "mvn": maven, "mvnw": maven,
	"cc": cc, "gcc": cc, "g++": cc, "c++": cc, "clang": cc, "clang++": cc,
	"cargo": {words: "run r install rustc rustdoc", args: regexp.MustCompile(` [+@]`),
		flags: "-C -Z --manifest-path --lockfile-path --target-dir --artifact-dir --root --logfile --codegen --emit"},

	"npm": npm, "pnpm": npm, "yarn": npm, "jest": jest, "vitest": jest, "mocha": jest,
	"bun":      {words: "x exec create", flags: jest.flags + " -e -p --eval --print"},
	"node":     {flags: "-e -p -r --eval --print --run --inspect* --experimental-* --test-reporter* --test-global-setup"},
	"tsc":      {style: whole, args: argumentFile, flags: "-p -project -out -declarationDir -tsBuildInfoFile -generate*"},
	"eslint":   {flags: "-c -o -f --format --parser --rulesdir --resolve-plugins-relative-to --cache-*"},
	"prettier": {flags: "--cache-location"},

	"pytest": pytest, "py.test": pytest,
	"python": {flags: "-c -m"},
	"mypy":   {args: argumentFile, flags: "--python-executable --junit-xml"},
	"ruff":   {args: argumentFile, flags: "-o"},
	"uv":     {words: "run tool", flags: "-p --python --project --with*"},
	"ruby":   {flags: "-e -r -I -C"},
	"rspec":  {flags: "-r -I -O -o --options"},
	"rake":   {args: assignment, flags: "-f -r -I -R -C -e -E -p --rakefile --rakelib* --libdir --execute*"},
	"perl":   {flags: "-e -E -M -m -I"},

	"find": {style: whole, flags: "-execdir -ok -okdir -delete -fprint* -fls"},
	"fd":   {flags: "-x -X -C --exec-batch --base-directory"},
	"rg":   {flags: "-z --pre --hostname-bin --search-zip"},
	"sort": {flags: "-o -T --compress-program --temporary-directory"},
	"tar": {args: regexp.MustCompile(`^ \w*[IFCTPg]`), flags: `-I -F -C -T -P -g --to-command --use-compress-program
		--checkpoint-action --info-script --new-volume-script --rsh-command --rmt-command --files-from
		--absolute-names --index-file --listed-incremental --volno-file --one-top-level`},
	"zip":   {flags: "-T -O -b --unzip-command"},
	"unzip": {flags: "-d"},
	"rsync": {flags: "-e --rsh --rsync-path"},
	"curl":  {flags: "-o -O -K -D -c --remote-name* --dump-header --cookie-jar --trace* --stderr"},
	"wget":  {flags: "-e -o -O -a -P --execute --use-askpass --output-document --directory-prefix"},
	"split": {flags: "--filter"},
	"diff":  {flags: "-l --paginate"},
	"bat":   {flags: "--paging"},
	"tree":  {flags: "-o -R"},
	"file":  {flags: "-C --compile"},
	"base":  {flags: "-o"},
	"shuf":  {flags: "-o"},
	"iconv": {flags: "-o"},
	"uniq":  {args: secondFile},
	"xxd":   {args: secondFile},

	// These assign a variable, or evaluate the subscript in its name.
	"printf": {flags: "-v", args: regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`)},
	"test":   {flags: "-v -R"},
}

const shellNames = "sh bash dash ash zsh ksh mksh csh tcsh fish eval trap su runuser ssh watch parallel"

var (
	// shells take a script as an argument.
	shells = set(shellNames)

	// wrappers run the command in their arguments.
	wrappers = set(shellNames + ` env xargs sudo doas pkexec time nice ionice timeout gtimeout command builtin exec
		nohup setsid stdbuf unbuffer chroot chrt taskset flock script strace ltrace gdb valgrind unshare nsenter
		setpriv prlimit setarch bwrap firejail fakeroot systemd-run busybox caffeinate xvfb-run hyperfine entr
		coproc source .`)

	// scripted commands take code, or change how the shell runs later commands.
	scripted = set(`sed gsed awk gawk mawk nawk cd pushd popd alias unalias set shopt unset export declare typeset
		local readonly let read mapfile readarray getopts hash enable bind complete compgen fc history jobs wait
		umask ulimit`)

	// launchers run the command that follows one of these words.
	launchers = map[string]string{
		"find": "-exec -execdir -ok -okdir", "fd": "-x -X --exec --exec-batch", "git": "foreach run",
		"npx": "npx", "bunx": "bunx", "uvx": "uvx", "npm": "exec x", "pnpm": "exec dlx", "yarn": "exec dlx",
		"uv": "run", "poetry": "run", "pipenv": "run", "bundle": "exec", "python": "-m",
	}

	// subcommands are followed by one word that says what they do.
	subcommands = set(`git go cargo npm pnpm yarn bun deno uv pip poetry pipenv bundle gem composer dotnet swift
		zig mix bazel docker podman kubectl helm terraform gh ruff golangci-lint brew apt apt-get systemctl`,
		"go mod", "go work", "git stash", "git remote", "git worktree", "git submodule", "git bisect", "git reflog",
		"npm run", "npm run-script", "pnpm run", "yarn run", "composer run")

	// targets are followed by any number of things to do.
	targets = set("make gmake just task rake ninja gradle gradlew mvn mvnw")

	// neverSuggested plainly run any code, destroy data or use the network.
	neverSuggested = set(`python pypy ipython node nodejs deno tsx ts-node ruby irb perl php lua luajit java jshell
		rscript r julia tclsh expect osascript pwsh powershell npx pnpx bunx uvx pipx vi vim nvim ex ed emacs less
		more man open xdg-open tmux screen sqlite psql mysql redis-cli mongosh omp opencode
		rm rmdir unlink shred dd truncate mv cp ln install tee patch tar unzip chmod chown chgrp kill pkill killall
		mkfs mkfs.ext fdisk wipefs mount umount reboot shutdown halt poweroff crontab at systemctl service launchctl
		curl wget scp sftp ftp rsync rclone nc ncat netcat socat telnet ping dig nslookup host nmap openssl http
		mail sendmail gh glab aws gcloud gsutil az docker docker-compose podman kubectl helm terraform tofu ansible
		ansible-playbook pip gem brew apt apt-get dpkg dnf yum`,
		"git push", "git pull", "git fetch", "git clone", "git ls-remote", "git reset", "git clean", "git rm",
		"git checkout", "git restore", "git rebase", "git gc", "git prune", "git update-ref", "git stash drop",
		"git stash clear", "git reflog expire", "git reflog delete", "git worktree remove", "git remote add",
		"git remote set-url", "git remote update", "git submodule add", "git submodule update",
		"go get", "go install", "go mod download",
		"cargo publish", "cargo add", "cargo yank", "npm install", "npm i", "npm add", "npm ci", "npm update",
		"npm publish", "npm unpublish", "pnpm install", "pnpm i", "pnpm add", "pnpm publish", "yarn install",
		"yarn add", "yarn publish", "uv pip", "uv add",
		"uv publish", "poetry run", "poetry add", "poetry publish", "pipenv run", "bundle exec", "composer exec",
		"dotnet run", "swift run", "zig run", "mix run", "bazel run")
)

// set holds each of the words, and each phrase whole.
func set(words string, phrases ...string) map[string]bool {
	members := map[string]bool{}
	for _, name := range append(strings.Fields(words), phrases...) {
		members[name] = true
	}
	return members
}
