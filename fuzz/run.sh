#!/bin/sh
# Fuzzes the parsers with libFuzzer. It needs a C++ compiler and Python.
# Usage: fuzz/run.sh [SECONDS], where SECONDS is the time for each kind of input (60 by default).
# An input that fails is left in target/fuzz/found. Fix the bug, and keep the input in tests/fixtures/fuzz.
set -eu
cd "$(dirname "$0")/.."

if [ -z "${BRINGUP_BINARY:-}" ]; then
    cargo build --release --locked
fi
cp Cargo.lock fuzz/
RUSTC_WRAPPER="$PWD/fuzz/rustc.sh" cargo build --release --manifest-path fuzz/Cargo.toml --target-dir target
mkdir -p target/fuzz/inputs target/fuzz/found
python3 -B fuzz/seeds.py "${BRINGUP_BINARY:-$PWD/target/release/bringup}" target/fuzz/inputs

# Each kind runs by itself, or the kinds with the most seeds would starve the rest.
for kind in target/fuzz/inputs/*/; do
    last_progress=$(
        target/release/parsers "$kind" -artifact_prefix=target/fuzz/found/ -max_total_time="${1:-60}" \
            -timeout=10 -rss_limit_mb=1024 -fork="${JOBS:-2}" \
            -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 2>&1 |
            grep '^#[0-9]*: cov' | tail -n 1
    )
    echo "$kind: $last_progress"
done

found=$(find target/fuzz/found -type f)
if [ -n "$found" ]; then
    echo "$found"
    exit 1
fi
