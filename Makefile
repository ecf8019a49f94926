PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null)),0.1.0-dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
PACKAGES ?= ./...
TESTFLAGS ?=
HUBD_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hubd-tools
export HUBD_TOOLS

.PHONY: build test test-deps lint demo bench soak install uninstall dist clean

# bin/hubd and bin/hubtui
build:
	@scripts/build.sh '$(VERSION)' bin hubd hubtui

# Never from Go's cache, which does not see the sources of the programs that tests build.
test: test-deps
	go test -p 2 -count 1 -timeout 45m $(TESTFLAGS) $(PACKAGES)

test-deps:
	@scripts/test-deps.sh

lint: test-deps
	@scripts/lint.sh

demo: build
	@scripts/demo.sh

bench: test-deps
	go test -p 1 -timeout 2h -run '^$$' -bench . -benchtime 1x $(TESTFLAGS) ./bench/...

soak: test-deps
	HUBD_SOAK=1 go test -p 1 -count 1 -timeout 4h $(TESTFLAGS) ./e2e/faults/... ./e2e/replicas/...
	go test -count 1 -timeout 1h ./internal/hub/jobs -run StateMachine -rapid.checks 2000
	@scripts/fuzz.sh 30s

install: build
	@scripts/install.sh bin bin '$(DESTDIR)$(PREFIX)'
	@echo 'Installed hubd and hubtui in $(DESTDIR)$(PREFIX)/bin.'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && for program in hubd hubtui; do \
		rm -f bin/$$program share/man/man1/$$program.1 share/man/man1/$$program-*.1 share/zsh/site-functions/_$$program \
			share/bash-completion/completions/$$program share/fish/vendor_completions.d/$$program.fish; \
	done

# Archives for PLATFORMS, and a .deb for each Linux one
dist: build
	@scripts/dist.sh '$(VERSION)' '$(DIST)' $(PLATFORMS)

clean:
	rm -rf bin dist
