# A baseline that sets every key, for `config/round_trip_tests.rs`, which fills in the driver.
schema: 1
example: true
platform: dgx-h100
role: compute
hardware:
  {model: DGX*, revision: A1, cpus: 2, memory: 2 TiB, drives: 10, supplies: 6, supplies_needed: 4,
   fans: 36, leak_detectors: 0}
firmware:
  {bios: 1.10, host_bios: [1.10, v1.10], bios_date: 01/02/2025, bios_vendor: NVIDIA, bmc: ">= 24.09",
   components: {"CPLD*": 0.2.1}}
bios: {BootMode: Uefi}
bmc:
  {ntp: [time.example, 192.0.2.123], syslog: "logs.example:514", accounts: [root, "svc-*"],
   protocols: {ipmi: false, ssh: true}}
security: {secure_boot: true, tpm: on, signed_modules: false}
software:
  os: ubuntu 24.04
  dgx_os: 7.*
  kernel: 6.8.0-*
  cmdline: [iommu=pt, "!quiet"]
  driver: DRIVER
  fabric_manager: ">= 580, < 590"
  cuda: 13.0
  container_toolkit: 1.17.*
  ofed: 25.04
  nvos: 25.02.*
  modules: [nvidia_peermem]
  packages: {rdma-core: "*"}
gpu:
  {count: 8, model: "*H100*", vbios: 96.00.*, persistence: true, ecc: true, mig: false,
   power_limit: 700 W, nvlinks: 18, xids: {13: fail, 31: warn, 45: ignore}, imex: host}
pcie: {gpu_width: 16, gpu_generation: 5, acs: false}
network:
  ports: {mlx5_0: rail 0, mlx5_1: storage, eth0: management, eth1: unused}
  labels: {OSFP1: mlx5_0}
  rail: {link: ethernet, rate: 400 Gb/s, firmware: 28.*, mtu: 9000, pfc: [3], ecn: [3], dscp: 26}
  storage: {link: infiniband}
  management: {mtu: 1500}
  bonds: {bond0: [eth0, eth1]}
host:
  {cpu_model: "*8480*", threads: 224, numa_nodes: 2, memory: 2 TiB, governor: performance,
   nvme_drives: 10, nvme_paths: 1, mounts: {/raid: ext4}, services: [chrony]}
kernel_log:
  - {match: 'fpga\d: (?<part>\w+) lost', action: fail, allowed: 1, meaning: lost, remedy: reseat}
commands:
  licence: {run: cat /etc/licence, expect: valid, remedy: renew it}
exceptions:
  - {check: health.sensors, part: "PSU*", reason: not fitted, approver: lead, expires: 2027-03-31}
