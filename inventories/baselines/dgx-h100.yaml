# An example. Replace its figures with those that you agreed with your vendor, and remove `example`.
schema: 1
example: true
platform: dgx-h100
hardware: {model: DGXH100, memory: 2048 GiB, drives: 10}
firmware:
  bios: 1.5.3
  bmc: 24.09.17
  components:
    HGX_FW_GPU_SXM_*: 96.00.BC.00.01
    HGX_FW_NVSwitch_*: 96.10.57.00.01
bios: {VTdSupport: Enable}
# bmc: {ntp: [time.example], accounts: [admin], protocols: {ssdp: false}}
security: {secure_boot: false, tpm: true}
software:
  dgx_os: ">= 7.2.3"
  kernel: 6.8.0-*
  driver: 580.105.08
  fabric_manager: 580.105.08
  modules: [nvidia_peermem]
gpu: {vbios: 96.00.BC.00.01, persistence: true, power_limit: 700 W}
network:
  ports:
    mlx5_0: rail 0
    mlx5_3: rail 1
    mlx5_4: rail 2
    mlx5_5: rail 3
    mlx5_6: rail 4
    mlx5_9: rail 5
    mlx5_10: rail 6
    mlx5_11: rail 7
    mlx5_1: storage
    mlx5_7: storage
  rail: {link: infiniband, rate: 400 Gb/s, firmware: 28.46.3048}
host: {threads: 224, numa_nodes: 2, nvme_drives: 10, mounts: {/raid: ext4}}
