schema: 1
software:
  os: Debian GNU/Linux 12*
  kernel: 6.1.0-*
  cmdline: [iommu.passthrough=0]
  modules: [loop]
  packages: {chrony: "4.*", pciutils: "*"}
gpu: {count: 0}
host: {mounts: {/: ext4}, services: [prometheus-node-exporter, chrony, rsyslog]}
