#!/bin/sh
# Builds target/bringup_VERSION_ARCH.deb, for this machine's architecture and its C library or any later one.
# It needs dpkg-dev. Set MAINTAINER to your own name and address.
set -eu
cd "$(dirname "$0")/.."

if [ -z "${BRINGUP_BINARY:-}" ]; then
    cargo build --release --locked
fi
bringup=${BRINGUP_BINARY:-$PWD/target/release/bringup}
version=$("$bringup" --version | cut -d' ' -f2)
arch=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
root=$work/root
share=$work/root/usr/share

# Writes standard input to a file under /usr/share.
install_shared() {
    install -D -m 644 /dev/stdin "$share/$1"
}

install -D -s -m 755 "$bringup" "$root/usr/bin/bringup"
"$bringup" completions bash | install_shared bash-completion/completions/bringup
"$bringup" completions zsh | install_shared zsh/vendor-completions/_bringup
"$bringup" completions fish | install_shared fish/vendor_completions.d/bringup.fish
for input in inventory baseline playbook catalogue image readings; do
    "$bringup" schema $input | install_shared "bringup/schemas/$input.schema.json"
done
install -D -m 755 -t "$share/bringup/readings" inventories/readings/*.py
install -m 644 -t "$share/bringup/readings" inventories/readings/*.json
"$bringup" man -o "$share/man/man1" >/dev/null
gzip -9n "$share"/man/man1/*
for page in README.md docs/*; do
    install_shared "doc/bringup/$page" <"$page"
done

# dpkg-shlibdeps works only in what looks like a source package.
mkdir "$work/debian" "$root/DEBIAN"
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/bringup 2>/dev/null)
cat >"$root/DEBIAN/control" <<END
Package: bringup
Version: $version
Architecture: $arch
Maintainer: ${MAINTAINER:-The bringup project <packages@bringup.example>}
Section: admin
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#*=}
Recommends: openssh-client
Suggests: dnsmasq-base, ipxe, mmdebstrap, python3, snmp
Description: takes bare-metal GPU racks from delivery to signed acceptance
 It drives BMCs over Redfish and hosts over SSH, with no agent or server.
END
mkdir -p target
dpkg-deb --root-owner-group -Zxz --build "$root" "target/bringup_${version}_$arch.deb"
