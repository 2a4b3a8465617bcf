#!/usr/bin/env bash
# Takes one mechanism at a time out of a copy of the last commit, and expects the checker to notice.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/sabotage
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -C "$root" archive HEAD | tar -xmC "$work"
cd "$work"

# The patch, the faults that its mechanism guards against, and what the checker must report.
expect() {
  git apply "$root/tests/chaos/sabotage/$1.patch"
  make --silent chaos PROFILE=dev DURATION=45 RATE=200 FAULTS="$2" >log 2>&1 || true
  echo "without $1: $(grep 'visibly dead$' log || tail log)"
  grep -q "^$3: " log
  git apply --reverse "$root/tests/chaos/sabotage/$1.patch"
}

expect confirms kill-cluster,cut-node lost
expect attempt-guard freeze-processor doubled
expect unique-key change-config doubled
echo "The checker noticed all three."
