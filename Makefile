OMP_VERSION  := 18.2.3
BUN_VERSION  := 1.4.4
LINT_VERSION := 2.15.0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GO_BUILD := -trimpath -ldflags "-X main.version=$(VERSION)"
MODULES  := .tools/omp/node_modules
WITH_OMP := PATH="$(CURDIR)/$(MODULES)/.bin:$$PATH"
LINT     := .tools/bin/golangci-lint

# An omp on PATH is the person's own, so `make run` prefers it. Tests always use the pinned one.
OWN_OMP := $(shell command -v omp 2>/dev/null)

.PHONY: build run install test lint bench omp chromium linter

build:
	CGO_ENABLED=0 go build $(GO_BUILD) -o bin/ompbot ./cmd/ompbot

run: build $(if $(OWN_OMP),,omp)
	$(if $(OWN_OMP),,$(WITH_OMP)) exec bin/ompbot serve $(ARGS)

install:
	CGO_ENABLED=0 go install $(GO_BUILD) ./cmd/ompbot

test: omp chromium
	$(WITH_OMP) go test -race -timeout 20m ./...

lint: linter
	go vet -tags bench ./...
	$(LINT) run

bench: omp
	$(WITH_OMP) go test ./e2e -tags bench -run TestBench -count=1 -v -timeout 30m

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

chromium:
	@for browser in chromium chromium-browser google-chrome; do command -v $$browser >/dev/null && exit; done; \
	sudo=; test "$$(id -u)" = 0 || sudo="sudo -n"; \
	command -v apt-get >/dev/null && $$sudo apt-get update -q \
		&& $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium \
		|| { echo "The web chat's tests need Chromium, and it could not be installed. Put chromium on PATH (on Debian: sudo apt-get install chromium), then run make again." >&2; exit 1; }

linter:
	@test "$$($(LINT) version --short 2>/dev/null)" = $(LINT_VERSION) && exit; \
	echo "Installing golangci-lint $(LINT_VERSION) under .tools/bin"; \
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
