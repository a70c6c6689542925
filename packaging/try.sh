#!/bin/sh
# Installs the last commit in each of three ways, and runs the first steps with each, away from the checkout.
# Arguments go to `cargo install`: --debug is quicker.
set -eu
cd "$(dirname "$0")/.."

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# first_steps NAME BINARY: runs `init` and a preflight in a new folder, and prints the verdict.
first_steps() (
    mkdir "$work/$1-site"
    cd "$work/$1-site"
    "$2" init >/dev/null
    "$2" preflight rack-a -o verdict
    echo "$1: $(tail -n 1 verdict)"
)

# From the packaged crate, whose source is removed before the binary runs.
cargo package --locked --no-verify
tar -xzf target/package/bringup-*.crate -C "$work"
cargo install "$@" --locked --target-dir target --root "$work/crate" --path "$work"/bringup-*
rm -r "$work"/bringup-*
first_steps crate "$work/crate/bin/bringup"

# From git.
cargo install "$@" --locked --target-dir target --root "$work/git" --git "file://$checkout" bringup
first_steps git "$work/git/bin/bringup"

# From the Debian package.
BRINGUP_BINARY=$work/git/bin/bringup packaging/deb.sh
dpkg -x target/bringup_*.deb "$work/deb"
first_steps deb "$work/deb/usr/bin/bringup"
