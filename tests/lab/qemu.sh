#!/bin/sh
# Builds a golden image, and provisions QEMU guests with it. Run it as root, on Debian 12 on x86-64.
# Only what it installs and builds comes from the network. The tests run where there is none.
set -eu
cd "$(dirname "$0")/../.."
lab=$PWD/target/qemu only=${1:-}
mkdir -p "$lab/images/loaders" "$lab/apt/lists/partial" "$lab/apt/parts"

tests/lab/install.sh
export DEBIAN_FRONTEND=noninteractive

# Every package comes from the Debian mirror that this machine's apt already uses.
apt-get update -qq
# shellcheck disable=SC2016 # apt fills this in
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | head -n 1)
if [ -z "$mirror" ]; then
    echo "apt has no source for Debian 12 (bookworm); add one, and run this again" >&2
    exit 2
fi

packages="ovmf qemu-efi-aarch64 ipxe mmdebstrap kmod cpio xz-utils zstd fdisk dosfstools mtools"
# Bookworm's own GRUB cannot use an HTTP port other than 80.
backports="qemu-system-x86 qemu-system-arm grub-efi-amd64-bin"
# shellcheck disable=SC2086 # the lists are meant to split
if ! dpkg -s $packages $backports >/dev/null 2>&1; then
    echo "deb $mirror bookworm-backports main" >/etc/apt/sources.list.d/backports.list
    apt-get update -qq
    apt-get install -qq --no-remove --no-install-recommends $packages
    apt-get install -qq --no-remove --no-install-recommends -t bookworm-backports $backports
fi

# Bookworm's iPXE has no loader for arm64.
if [ ! -e "$lab/images/loaders/ipxe-arm64.efi" ]; then
    echo "deb $mirror trixie main" >"$lab/apt/sources.list"
    set -- -qq -o Dir::Etc::SourceList="$lab/apt/sources.list" -o Dir::Etc::SourceParts="$lab/apt/parts" \
        -o Dir::State::Lists="$lab/apt/lists" -o Dir::Cache="$lab/apt"
    (cd "$lab/apt" && apt-get "$@" update && apt-get "$@" download ipxe/trixie && dpkg -x ipxe_*.deb ipxe)
    cp "$lab/apt/ipxe/usr/lib/ipxe/ipxe-arm64.efi" "$lab/images/loaders"
fi

cargo build
sed "s|MIRROR|$mirror|" tests/lab/qemu/debian.yaml >"$lab/images/debian.yaml"
build="$PWD/target/debug/bringup image build debian --baseline $PWD/tests/lab/qemu/baseline.yaml"
[ -n "${KEEP_IMAGE:-}" ] || (cd "$lab" && $build --arch x86-64 && $build --arch arm64 --installer-only)
exec tests/lab/run.sh "qemu::$only" --test-threads 2 --nocapture
