# Most tests wait rather than compute, so more run at once than a small machine has cores.
TEST_THREADS ?= 6
TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: help run test lint bench fuzz build servers

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

run: servers ## Start Hookwell with the example shop, and send it some events
	sh examples/shop/run.sh

test: servers ## Run every test, on a real RabbitMQ and Postgres
	cargo test --workspace --locked --no-fail-fast -- --test-threads=$(TEST_THREADS)

test-browser: servers ## Test the console in headless Chromium (needs chromedriver)
	cargo test --workspace --locked --test it -- --ignored console::

lint: ## Check formatting and run clippy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

bench: ## Measure throughput against a hand-written receiver
	cargo build --workspace --bins --locked --release
	"$(TARGET)/release/hookwell-stack" install
	"$(TARGET)/release/hookwell-bench" $(ONLY)

FUZZ ?= delivery config expression message values keys
FUZZ_SECONDS ?= 60
HOST = $(shell rustc --print host-tuple)
COVERAGE := -Cpasses=sancov-module -Cdebug-assertions --cfg fuzzing $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

fuzz: ## Fuzz each parser with libFuzzer (needs a C++ compiler)
	RUSTFLAGS="$(COVERAGE)" cargo build --locked -p hookwell-fuzz --features libfuzzer --release --target $(HOST)
	for name in $(FUZZ); do mkdir -p "$(TARGET)/corpus/$$name" && \
		FUZZ_TARGET=$$name "$(TARGET)/$(HOST)/release/fuzz" -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_funcs=0 \
		-print_final_stats=1 -artifact_prefix="$(TARGET)/" "$(TARGET)/corpus/$$name" || exit; done

build: ## Build the binaries
	cargo build --workspace --bins --examples --locked

servers: build ## Install RabbitMQ and Postgres, unless they are found
	"$(TARGET)/debug/hookwell-stack" install
