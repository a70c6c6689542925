# A golden image that is small enough to boot under emulation. qemu.sh fills in the mirror.
schema: 1
installer: golden
suite: bookworm
packages: [pciutils]
architectures:
  x86-64: {mirror: "MIRROR", kernel: cloud-amd64, cmdline: [console=ttyS0, quiet]}
  arm64: {mirror: "MIRROR", kernel: cloud-arm64, cmdline: [console=ttyAMA0, quiet]}
