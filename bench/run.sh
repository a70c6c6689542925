#!/bin/sh
# Runs the benchmarks on a release build: all, or those named (bmc, ssh, fleet, burn_in, year).
# See docs/performance.md.
# It needs root on Debian or Ubuntu, and works in namespaces of its own with no way out.
set -eu
cd "$(dirname "$0")/.."

packages="openssh-server openssh-client pdsh iproute2 python3-venv"
# shellcheck disable=SC2086 # the list is meant to split
if ! dpkg -s $packages >/dev/null 2>&1; then
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
fi
if [ ! -x target/bench-tools/bin/clush ]; then
    python3 -m venv target/bench-tools
    target/bench-tools/bin/pip install --quiet ansible==12.3.0 clustershell==1.10.1
fi
if [ -z "${BRINGUP_BINARY:-}" ]; then
    cargo build --release --locked
fi
# sshd does not start without this folder.
mkdir -p /run/sshd

export BRINGUP_BINARY="${BRINGUP_BINARY:-$PWD/target/release/bringup}"
export PATH="$PWD/target/bench-tools/bin:$PATH"
exec unshare --net --mount sh -ec 'ip link set lo up; exec python3 -B bench/main.py "$@"' run "$@"
