# `make help` lists the targets; docs/development.md explains them.

WEIR_TOOLS ?= $(CURDIR)/.build/tools
PREFIX ?= /usr/local
WORKERS ?= 3
SEEDS ?= 2000
DEBUG_SEEDS ?= 150

export WEIR_TOOLS
export PYTHONPATH := $(CURDIR)/Tests/EndToEnd

PROVIDE := deploy/dev/provide.sh
VENV := $(WEIR_TOOLS)/venv/bin
PYTEST := $(VENV)/pytest Tests/EndToEnd
RELEASE := swift build -c release --static-swift-stdlib
BINARY := $(or $(WEIR_BINARY),.build/release/weir)

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build run test prepare lint unit simulate mutants client-apps end-to-end test-full test-kubernetes stress \
	sanitize sanitize-thread sanitize-address fuzz loadtest bench compare bench-client deb install clean help

build: ## Build .build/release/weir, unless WEIR_BINARY names a binary to use instead
ifndef WEIR_BINARY
	@$(PROVIDE) build
	$(RELEASE) --product weir
endif

run: build ## Run weir in front of a private InfluxDB, with sample data and an alert, until Ctrl-C
	@$(PROVIDE) influxdb || true
	@exec python3 deploy/dev/demo.py $(ARGS)

test: prepare lint unit simulate end-to-end ## Run the next four

# The tools download while the tests compile.
prepare:
	@$(PROVIDE) build
	@$(PROVIDE) test & swift build --build-tests; built=$$?; wait $$! && exit $$built

lint: ## Check the Swift, Python, JavaScript and shell sources
	@$(PROVIDE) test
	swift-format lint --strict --parallel --recursive Package.swift Sources Tests
	$(VENV)/ruff check --quiet .
	$(VENV)/ruff format --quiet --diff .
	$(VENV)/mypy
	DENO_NO_UPDATE_CHECK=1 $(VENV)/deno lint --quiet --rules-include=eqeqeq,no-undef,no-eval Sources/Admin/Resources
	find deploy loadtest Tests -name '*.sh' -not -path '*/.build/*' -exec shellcheck .ci/run {} +

unit: ## Run the unit tests
	@$(PROVIDE) build
	swift test

# Only the debug build checks exclusive access to memory, and `unit` has already built it.
# A simulation uses one core, so the debug one runs beside a build, and the other in two halves.
simulate: ## Run the fault simulation (SEEDS=2000, and DEBUG_SEEDS=150 more in a debug build)
	@$(PROVIDE) build
	swift build --product weir-simulation
	.build/debug/weir-simulation --first $$(($(SEEDS) + 1)) --seeds $(DEBUG_SEEDS) & \
		$(RELEASE) --product weir-simulation; built=$$?; wait $$! && exit $$built
	.build/release/weir-simulation --seeds $$(($(SEEDS) / 2)) & \
		.build/release/weir-simulation --first $$(($(SEEDS) / 2 + 1)) --seeds $$((($(SEEDS) + 1) / 2)); \
		passed=$$?; wait $$! && exit $$passed

mutants: ## Check that the simulation catches deliberate bugs (ARGS choose some by number)
	@$(PROVIDE) build
	python3 Tests/Simulation/mutants/run.py $(ARGS)

# The apps that the tests of WeirClient run.
client-apps:
	@$(PROVIDE) build
	swift build --product WeirClientDriver
	swift build --product WeirClientExample

end-to-end: build client-apps ## Test the release binary against real servers (ARGS go to pytest)
	@$(PROVIDE) test
	$(PYTEST) -n $(WORKERS) $(ARGS)

test-full: build ## Run the slow checks: package, clone, browser, HAProxy, benchmarks, Kubernetes
	@$(PROVIDE) test load full senders
	$(PYTEST) -m full --timeout 1800 $(ARGS)
	@$(MAKE) --no-print-directory test-kubernetes

test-kubernetes: ## Validate the manifests against a real kube-apiserver (needs micromamba)
	@$(PROVIDE) test kubernetes
	$(PYTEST) -m kubernetes

stress: build ## Run the long tests: many crashes, hostile clients, rate limits
	@$(PROVIDE) test load
	$(PYTEST) -m stress --timeout 1800 $(ARGS)

sanitize: sanitize-thread sanitize-address ## Run the end-to-end tests under both sanitizers

# The harness fails the test during which a sanitizer makes a report. These builds also check
# exclusive access to memory, which the release build does not.
sanitize-thread sanitize-address: sanitize-%: client-apps
	@$(PROVIDE) build test
	swift build -c release --sanitize $* -Xswiftc -enforce-exclusivity=checked \
		--scratch-path .build/$* --product weir
	TSAN_OPTIONS=suppressions=$(CURDIR)/Tests/EndToEnd/tsan.supp \
		WEIR_BINARY=.build/$*/release/weir $(PYTEST) -n 2 --timeout 600 $(ARGS)

fuzz: ## Fuzz the parsers of HTTP, lines, remote write, OTLP and sealed bodies (ARGS go to Tests/Fuzz/run.sh)
	@$(PROVIDE) build
	Tests/Fuzz/run.sh $(ARGS)

loadtest: build ## Send good and bad lines with wrk, then check the ledger (ARGS=--help)
	@$(PROVIDE) load
	python3 -m loadtest.mixed $(ARGS)

bench: build ## Measure weir against vmagent and nginx (ARGS=--help)
	@$(PROVIDE) load
	python3 -m loadtest.bench $(ARGS)

compare: ## Compare builds of weir, to within about two percent (ARGS=--help)
	@$(PROVIDE) load
	python3 -m loadtest.compare $(ARGS)

bench-client: ## Measure what WeirClient costs an app
	@$(PROVIDE) build
	swift run -c release WeirClientDriver benchmark

deb: build ## Make a Debian package in .build/
	@$(PROVIDE) package
	deploy/package/deb.sh $(BINARY) .build

# It does not build, so that `sudo make install` needs no Swift on root's PATH.
install: ## After `make`: install the binary, man page, completions and units (PREFIX, DESTDIR)
	deploy/package/install.sh $(BINARY) "$(PREFIX)" "$(DESTDIR)"

clean: ## Remove all that was built or unpacked
	rm -rf .build .mypy_cache .ruff_cache Tests/EndToEnd/.pytest_cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile
