# An example. Replace its figures with those that you agreed with your vendor, and remove `example`.
schema: 1
example: true
platform: hgx-h200 # or hgx-h100, hgx-b200, hgx-b300: the GPU baseboard, in any vendor's server
hardware: {cpus: 2, memory: 2048 GiB, supplies: 6, supplies_needed: 3}
firmware: {bios: "2.4", bmc: 01.03.28}
# bmc: {ntp: [time.example], accounts: [admin], protocols: {ssdp: false}}
software:
  kernel: 6.8.0-*
  driver: 580.105.08
  fabric_manager: 580.105.08
  modules: [nvidia_peermem]
gpu: {persistence: true}
network:
  # The names differ between vendors. `bringup baseline capture NODE` lists a node's own.
  ports:
    mlx5_0: rail 0
    mlx5_3: rail 1
    mlx5_4: rail 2
    mlx5_5: rail 3
    mlx5_6: rail 4
    mlx5_9: rail 5
    mlx5_10: rail 6
    mlx5_11: rail 7
  rail: {link: infiniband, rate: 400 Gb/s}
commands: # your own checks: each must exit 0, and print what `expect` allows
  memlock: {run: ulimit -l, expect: unlimited, remedy: raise memlock in /etc/security/limits.conf}
