# Rests on a capture of a real DGX H100's BMC, on firmware 23.11.20, and on NVIDIA's DGX H100 user
# guide for the power, the supplies needed, and the ports' names and labels.
schema: 1
extends: hgx-h100
description: NVIDIA DGX H100, an air-cooled server with an HGX H100 baseboard
arch: x86-64
models: [DGXH100, DGX H100]
height: 8
# NVIDIA gives the heat as 38,557 BTU/h, which is more than the draw that it gives.
peak: {draw: 10.2 kW, heat: 11.3 kW}
cpus: 2
memory: 32
supplies: 6
# The BMC claims that one supply is enough, so its own figure is not used.
supplies_needed: 4
supply_sensors: {output: "PWR_{}", status: "STATUS_{}"}
# Twelve fan modules and six supplies, with two rotors each.
fans: 36
leak_detectors: {never: a DGX H100 is air-cooled}
sensors_in_one_chassis: true
# TEMP_MB_INLET and TEMP_GB1_INLETn sit behind the fans, up to 10 C above the room.
ambient: [TEMP_AMBIENT]
exhaust: []
power_sensor: PWR_SYSTEM
chassis_log: {chassis: HGX_GPU_SXM_*, entries: XID/Entries}
# Naming its GPUs keeps it apart from hgx-h100 in playbooks, which give each its own settings.
gpus:
  models: [NVIDIA H100 80GB HBM3]
rails:
  ports: [mlx5_0, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_9, mlx5_10, mlx5_11]
  rate: 400 Gb/s
port_labels:
  "0000:dc:00.0": OSFP1P1
  "0000:9a:00.0": OSFP1P2
  "0000:ce:00.0": OSFP2P1
  "0000:c0:00.0": OSFP2P2
  "0000:4f:00.0": OSFP3P1
  "0000:40:00.0": OSFP3P2
  "0000:5e:00.0": OSFP4P1
  "0000:18:00.0": OSFP4P2
  "0000:aa:00.0": Slot1 P1
  "0000:aa:00.1": Slot1 P2
  "0000:29:00.0": Slot2 P1
  "0000:29:00.1": Slot2 P2
