#!/bin/sh
# Makes a golden image and its installer in ./out. `bringup image build` runs it, as root, in a folder with init and os/.
# It is given ARCH (amd64 or arm64), SUITE, COMPONENTS, MIRROR, FLAVOUR, MODULES and PARTS.
set -eu
umask 022

# What nodes boot from and write to. Those that a kernel lacks are passed over.
usual_modules="mlx5_core igb igc ixgbe i40e ice e1000e bnxt_en tg3 lan78xx r8152 ax88179_178a xhci_pci xhci_plat_hcd
    nvme vmd ahci sd_mod mpt3sas mpi3mr megaraid_sas smartpqi virtio_pci virtio_blk virtio_net virtio_scsi ext4 crc32c"

bootstrap() {
    target=$1
    shift
    mmdebstrap --mode=root --architectures="$ARCH" --components="$COMPONENTS" "$@" "$SUITE" "$target" ${MIRROR:+"$MIRROR"}
}

newest_kernel() {
    find "$1/boot" -name 'vmlinuz-*' | sed 's/.*vmlinuz-//' | sort -V | tail -n 1
}

# Nothing in the kit is run, so it can be for any architecture.
make_installer() {
    bootstrap kit --variant=extract --include="linux-image-$FLAVOUR,busybox-static,zstd"
    release=$(newest_kernel kit)
    [ -e kit/lib/modules ] || { mkdir -p kit/lib && ln -s ../usr/lib/modules kit/lib/modules; }
    depmod -b kit "$release"
    mkdir -p initrd/bin initrd/lib/firmware initrd/modules
    ln -s lib initrd/lib64
    install -m 755 init initrd/init
    find kit -type f \( -path '*/bin/busybox' -o -path '*/bin/zstd' \) -exec cp {} initrd/bin \;
    for library in ld-linux libc. libm. libpthread. libz. libzstd. liblzma. liblz4. libxxhash.; do
        find kit -path "*-linux-gnu/$library*" -name '*so.[0-9]' -exec cp -L {} initrd/lib \;
    done
    for module in $usual_modules $MODULES; do
        modprobe -C /dev/null -d kit -S "$release" --show-depends "$module" 2>/dev/null || true
    done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
        name=$(basename "$file" | sed 's/\.ko.*//')
        case $file in
        *.xz) xz -dc "$file" ;;
        *.zst) zstd -qdc "$file" ;;
        *) cat "$file" ;;
        esac >"initrd/modules/$name.ko"
        echo "$name" >>initrd/modules/order
        for firmware in $(modinfo -F firmware "$file"); do
            for found in kit/lib/firmware/"$firmware"* kit/usr/lib/firmware/"$firmware"*; do
                [ ! -f "$found" ] || install -D -m 644 "$found" "initrd/lib/firmware/${found#*/firmware/}"
            done
        done
    done
    install -m 644 "kit/boot/vmlinuz-$release" out/kernel
    (cd initrd && find . | sort | cpio --quiet -o -H newc) | gzip -n >out/initrd
}

make_root() {
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks $1
    bootstrap root --variant=apt --include=ca-certificates \
        --customize-hook='cp -R os/. "$1" && chroot "$1" sh /usr/local/sbin/bringup-packages'
    # Each node makes its own at its first boot.
    rm -f root/etc/ssh/ssh_host_* root/etc/hostname root/var/lib/dbus/machine-id root/var/lib/systemd/random-seed \
        root/etc/nvme/hostid root/etc/nvme/hostnqn
    : >root/etc/machine-id
    ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
    # shellcheck disable=SC2016 # these are dpkg-query's own
    dpkg-query --admindir=root/var/lib/dpkg -W -f '${db:Status-Status} ${Package}\t${Version}\n' |
        sed -n 's/^installed //p' >out/packages.tsv
}

# It needs no mount and no loop device.
make_disk() {
    case $ARCH in
    amd64) platform=x86_64-efi loader=BOOTX64.EFI ;;
    *) platform=arm64-efi loader=BOOTAA64.EFI ;;
    esac
    uuid=$(cat /proc/sys/kernel/random/uuid) release=$(newest_kernel root)
    echo "UUID=$uuid / ext4 defaults 0 1" >root/etc/fstab
    mkdir -p root/boot/grub
    cp -R "root/usr/lib/grub/$platform" root/boot/grub
    cat >root/boot/grub/grub.cfg <<END
insmod all_video
source /boot/grub/bringup.cfg
linux /boot/vmlinuz-$release root=UUID=$uuid ro \$options
initrd /boot/initrd.img-$release
boot
END
    # shellcheck disable=SC2016 # $root is GRUB's
    printf 'search.fs_uuid %s root\nset prefix=($root)/boot/grub\n' "$uuid" >root/tmp/early.cfg
    chroot root grub-mkimage -O "$platform" -p /boot/grub -c /tmp/early.cfg part_gpt ext2 search_fs_uuid >"$loader"
    rm root/tmp/early.cfg

    mkfs.vfat -C esp.img 65536 >/dev/null
    mmd -i esp.img ::EFI ::EFI/BOOT
    mcopy -i esp.img "$loader" ::EFI/BOOT
    # The first boot grows it to the whole disk.
    mebibytes=$(($(du -sm root | cut -f 1) * 5 / 4 + 128))
    truncate -s "$((mebibytes + 66))M" disk.raw
    printf 'label: gpt\nstart=1MiB,size=64MiB,type=U\nstart=65MiB,size=%sMiB,type=L\n' "$mebibytes" | sfdisk -q disk.raw
    dd if=esp.img of=disk.raw bs=1M seek=1 conv=notrunc,sparse status=none
    mkfs.ext4 -q -F -b 4096 -U "$uuid" -d root -E offset=$((65 << 20)) disk.raw "${mebibytes}M"
    zstd -q -T0 disk.raw -o out/disk.raw.zst
}

mkdir out
make_installer
if [ "$PARTS" = all ]; then
    make_root
    make_disk
fi
cd out
sha256sum -- * >../sums
mv ../sums SHA256SUMS
