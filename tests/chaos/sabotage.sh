#!/usr/bin/env bash
# Takes one mechanism at a time out of a copy of the last commit, and expects the checker to notice.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/sabotage
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -C "$root" archive HEAD | tar -xmC "$work"
cd "$work"

# The patch, the faults that its mechanism guards against, seconds, events per second, and what the checker must report.
expect() {
  git apply "$root/tests/chaos/sabotage/$1.patch"
  make --silent chaos PROFILE=dev FAULTS="$2" DURATION="$3" RATE="$4" >log 2>&1 || true
  echo "without $1: $(grep 'visibly dead$' log || tail log)"
  grep -q "^$5: " log
  git apply --reverse "$root/tests/chaos/sabotage/$1.patch"
}

expect confirms kill-cluster,cut-node 45 400 lost
expect attempt-guard freeze-processor 90 600 doubled
expect unique-key change-config 10 200 doubled
echo "The checker noticed all three."
