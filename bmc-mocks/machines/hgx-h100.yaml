# Any vendor's HGX H100 server. Also the machine for a device with no platform.
extends: server
tree: server
ids: {system: "1", chassis: "1", manager: "1"}
manufacturer: Example Systems
model: GPU Server 8U
draw: 3100
room: {inlet: 22, rise: 12, humidity: 50}
bmc: {vendor: Example, version: 01.03.28, expand: true, redundancy: OK}
bios: {version: "2.4", tpm: Enabled}
firmware:
  BIOS: =bios.version
  BMC: =bmc.version
  HGX_FW_GPU_SXM_[1-8]: =gpu.vbios
  HGX_InfoROM_GPU_SXM_[1-8]: G520.0200.00.05
  HGX_FW_NVSwitch_[0-3]: 96.10.6D.00.01
fan: {count: 12}
supply: {count: 6}
gpu: {model: NVIDIA H100 80GB HBM3, vbios: 96.00.BC.00.01, power_limit: 700}
