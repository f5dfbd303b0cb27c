OMP_VERSION  := 18.2.3
BUN_VERSION  := 1.4.4
LINT_VERSION := 2.12.2
ENGINES      := opencode-ai@1.19.5 @zed-industries/claude-code-acp@0.16.2 @zed-industries/codex-acp@0.16.0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# Every target compiles alike, so that each package is compiled once without the race detector and once with.
export GOFLAGS := $(strip $(shell go env GOFLAGS) -trimpath)
GO_BUILD := -ldflags "-X main.release=$(VERSION)"
MODULES  := .tools/omp/node_modules
WITH_OMP := PATH="$(CURDIR)/$(MODULES)/.bin:$$PATH"
WITH_ALL := PATH="$(CURDIR)/$(MODULES)/.bin:$(CURDIR)/.tools/engines/node_modules/.bin:$$PATH"
LINT     := .tools/lint/bin/golangci-lint

BIN       := bin/ompbot
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      := dist
SHIPPED   := README.md CHANGELOG.md config.example.yaml $(wildcard docs/*.md docs/*.png) $(filter-out %.go,$(wildcard deploy/*))
# Unpacked by root, the files must not belong to whoever has the builder's user id.
AS_ROOT    = $(if $(findstring GNU,$(shell tar --version)),--owner=0 --group=0,--uid 0 --gid 0) --numeric-owner

# An omp on PATH is the person's own, so `make run` prefers it. Tests always use the pinned one.
OWN_OMP := $(shell command -v omp 2>/dev/null)

.PHONY: build run install dist test lint bench soak fuzz omp engines packages linter

build:
	CGO_ENABLED=0 go build $(GO_BUILD) -o "$(BIN)" ./cmd/ompbot

run: build $(if $(OWN_OMP),,omp)
	$(if $(OWN_OMP),,$(WITH_OMP)) exec "$(BIN)" serve $(ARGS)

install:
	CGO_ENABLED=0 go install $(GO_BUILD) ./cmd/ompbot

dist:
	@mkdir -p "$(DIST)" && rm -rf "$(DIST)"/ompbot_* "$(DIST)/SHA256SUMS"
	@set -e; umask 022; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=ompbot_$(subst /,-,$(VERSION))_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build $(GO_BUILD) -o "$(DIST)/$$name/ompbot" ./cmd/ompbot; \
		tar -cf - $(SHIPPED) | tar -C "$(DIST)/$$name" -xf -; \
		COPYFILE_DISABLE=1 tar -C "$(DIST)" $(AS_ROOT) -czf "$(DIST)/$$name.tar.gz" $$name; \
		rm -r "$(DIST)/$$name"; \
		echo "$(DIST)/$$name.tar.gz"; \
	done
	@cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) ompbot_*.tar.gz > SHA256SUMS

# The whole-program tests take longest and often wait, so they start first and several run at once.
# Go's test cache cannot see what goes into the binary that they build, so no result is taken from it.
test: omp engines packages
	$(WITH_ALL) go test -race -count=1 -vet=off -parallel 4 -timeout 20m ./e2e ./...

# The linter's cache holds file paths, so checkouts that shared one would be told of each other's files.
lint: linter
	CGO_ENABLED=0 go vet -tags bench ./...
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint/cache" $(LINT) run

bench: omp engines packages
	$(WITH_ALL) go test ./e2e -tags bench -run TestBench/$(ONLY) -count=1 -v -timeout 45m

SEED     ?= 1
SESSIONS ?= 1000
soak: omp
	$(WITH_OMP) go test ./e2e -run 'TestSoak$$' -count=1 -v -timeout 60m -soak.seed $(SEED) -soak.sessions $(SESSIONS)

# Go fuzzes one target at a time. A failing input lands in the package's testdata, where `make test` finds it.
# Left unbounded, shrinking the first new input would take all of a short run.
FUZZTIME ?= 15s
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' adapters bot core storage); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' $$file); do \
			echo "$$(dirname $$file) $$target"; \
			go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x -parallel 1; \
		done; \
	done

# Each tool is installed when it is missing or is not the pinned version.

omp:
	@test -x $(MODULES)/.bin/omp \
		&& grep -qs '"version": *"$(OMP_VERSION)"' $(MODULES)/@oh-my-pi/pi-coding-agent/package.json \
		&& test "$$($(MODULES)/.bin/bun --version 2>/dev/null)" = $(BUN_VERSION) \
		&& exit; \
	command -v npm >/dev/null || { echo "Installing omp needs npm. Install Node.js, then run make again." >&2; exit 1; }; \
	echo "Installing omp $(OMP_VERSION) and bun $(BUN_VERSION) under .tools/omp"; \
	mkdir -p .tools/omp && npm install --prefix .tools/omp --save-exact --no-package-lock --no-audit --no-fund \
		@oh-my-pi/pi-coding-agent@$(OMP_VERSION) bun@$(BUN_VERSION)

engines:
	@test "$$(cat .tools/engines/pinned 2>/dev/null)" = "$(ENGINES)" && exit; \
	echo "Installing $(ENGINES) under .tools/engines"; \
	mkdir -p .tools/engines && npm install --prefix .tools/engines --save-exact --no-package-lock --no-audit --no-fund $(ENGINES) \
		&& echo "$(ENGINES)" > .tools/engines/pinned

# The tests drive the web chat in Chromium, OpenCode needs ripgrep, and a sandboxed worker runs Python.
packages:
	@missing=; \
	command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || missing="$$missing chromium"; \
	command -v rg >/dev/null || missing="$$missing ripgrep"; \
	command -v python3 >/dev/null || missing="$$missing python3"; \
	test -z "$$missing" && exit; \
	sudo=; test "$$(id -u)" = 0 || sudo="sudo -n"; \
	command -v apt-get >/dev/null && $$sudo apt-get update -q \
		&& $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing \
		|| { echo "The tests need$$missing, which could not be installed. Install them with your package manager, then run make again." >&2; exit 1; }

# conda-forge has it built already, which saves minutes.
linter:
	@test "$$(cat .tools/lint/pinned 2>/dev/null)" = $(LINT_VERSION) && exit; \
	echo "Installing golangci-lint $(LINT_VERSION) under .tools/lint"; rm -rf .tools/lint; \
	{ command -v micromamba >/dev/null && micromamba create -qy -p "$(CURDIR)/.tools/lint" --override-channels -c conda-forge golangci-lint=$(LINT_VERSION) \
		|| GOBIN="$(CURDIR)/.tools/lint/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); } \
		&& echo $(LINT_VERSION) > .tools/lint/pinned
