# Most tests wait rather than compute, so more run at once than a small machine has cores.
TEST_THREADS ?= 6
TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: help run test lint bench build servers

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

run: servers ## Start Hookwell with the example shop, and send it some events
	sh examples/shop/run.sh

test: servers ## Run every test, on a real RabbitMQ and Postgres
	cargo test --workspace --locked --no-fail-fast -- --test-threads=$(TEST_THREADS)

lint: ## Check formatting and run clippy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

bench: ## Measure throughput against a hand-written receiver
	cargo build --workspace --bins --locked --release
	"$(TARGET)/release/hookwell-stack" install
	"$(TARGET)/release/hookwell-bench" $(ONLY)

build: ## Build the binaries
	cargo build --workspace --bins --examples --locked

servers: build ## Install RabbitMQ and Postgres, unless they are found
	"$(TARGET)/debug/hookwell-stack" install
