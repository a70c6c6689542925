# An example. Replace its figures with those that you agreed with your vendor, and remove `example`.
schema: 1
example: true
platform: gb200-nvl72
role: compute
hardware: {model: GB200 NVL, revision: [A02, A03], memory: 960 GiB, drives: 4}
firmware:
  bios: "02.04.12"
  bmc: GB200Nvl-25.06-A
  components:
    HGX_FW_BMC_0: GB200Nvl-25.06-A
    HGX_FW_CPLD_0: "0.22"
    HGX_FW_GPU_*: 97.00.B9.00.69
    "*FW_ERoT_*": 01.04.0031.0000_*
    CX7_*: 28.46.3048
    NIC_*: 32.46.3048
bios: {SriovSupport: Enabled}
# bmc: {ntp: [time.example], syslog: [logs.example], accounts: [root], protocols: {ipmi: false}}
security: {secure_boot: false}
software:
  os: Ubuntu 24.04*
  dgx_os: ">= 7.2.3"
  kernel: 6.14.0-*-nvidia-64k
  cmdline: [iommu.passthrough=0]
  driver: 580.105.08
  cuda: "13.0*"
  container_toolkit: ">= 1.17.8"
  ofed: 25.07-*
  modules: [nvidia_peermem, nvidia_fs]
  packages: {datacenter-gpu-manager-4-core: "1:4.4.*"}
gpu: {vbios: 97.00.B9.00.69, persistence: true, power_limit: 1200 W}
network:
  ports: {mlx5_0: rail 0, mlx5_1: rail 1, mlx5_4: rail 2, mlx5_5: rail 3, mlx5_2: storage, mlx5_3: unused}
  labels: # as NVIDIA's deployment guide names the ports of a DGX GB200's tray
    left OSFP P3: mlx5_0
    left OSFP P4: mlx5_1
    left BF3 P1: mlx5_2
    right OSFP P3: mlx5_4
    right OSFP P4: mlx5_5
  rail: {link: infiniband, rate: 400 Gb/s, firmware: 28.46.3048, mtu: 4092}
  storage: {link: ethernet, rate: 200 Gb/s, firmware: 32.46.3048, mtu: 9000}
host:
  threads: 144
  numa_nodes: 2
  governor: performance
  nvme_drives: 4
  mounts: {/raid: ext4}
  services: [nvidia-persistenced]
