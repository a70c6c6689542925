#!/bin/sh
# Runs the lab tests in a network namespace with no way out, since Slurm and Open MPI listen everywhere.
set -eu
cd "$(dirname "$0")/../.."
cargo test --test lab --no-run
# Those take long, and qemu.sh prepares for them.
case "${1:-}" in qemu::*) ;; *) set -- "$@" --skip qemu:: ;; esac
# Slurm resolves no address, not even loopback's, on a machine that has no other.
exec unshare --net sh -ec '
    ip link set lo up
    ip address add 192.0.2.1/32 dev lo
    exec cargo test --offline --test lab -- --ignored "$@"' run "$@"
