# A compute tray. The rack's other devices are nvlink-switch.yaml and power-shelf.yaml.
extends: server
tree: gb200-tray
ids: {system: System_0, chassis: Chassis_0, manager: BMC_0}
manufacturer: NVIDIA
model: GB200 NVL
draw: 1450
bmc: {vendor: NVIDIA, version: GB200Nvl-25.06-A, expand: true, baseboard_answers: true}
settings: {syslog: {enabled: false, servers: [], port: 0}}
bios: {version: 02.04.12, vendor: NVIDIA}
firmware:
  FW_BMC_0: =bmc.version
  FW_CPLD_[0-1]: 0x00 0x0b 0x03 0x04
  FW_CPLD_[2-3]: 0x00 0x10 0x01 0x0f # rightly unlike the first two
  FW_ERoT_BMC_0: 01.04.0031.0000_n04
  CX7_[0-3]: 28.46.3048
  NIC_[0-1]: 32.46.3048
  HGX_FW_BMC_0: GB200Nvl-25.06-A
  HGX_FW_CPLD_0: "0.22"
  HGX_FW_CPU_[0-1]: =bios.version
  HGX_FW_ERoT_CPU_[0-1]: 01.04.0031.0000_n04
  HGX_FW_GPU_[0-3]: =gpu.vbios
  HGX_InfoROM_GPU_[0-3]: G548.0201.00.06
fan: {count: 16}
dimm: {count: 2}
memory: 960
leak:
  count: 4
  names:
    - Chassis_0_LeakDetector_0_ColdPlate
    - Chassis_0_LeakDetector_0_Manifold
    - Chassis_0_LeakDetector_1_ColdPlate
    - Chassis_0_LeakDetector_1_Manifold
host: {architecture: aarch64, cpu_model: Neoverse-V2, threads: 144, edac: null}
software:
  dgx_os: 7.2.3
  kernel: 6.14.0-1013-nvidia-64k
  fabric_manager: null
  fabric_manager_state: null
imex: {state: active, trays: 1, channel: open} # or none, or denied
gpu:
  count: 4
  model: NVIDIA GB200
  vbios: 97.00.B9.00.69
  power_limit: 1200
  nvlink_rate: 53.125
  clique: 32766
ports: {"mlx5_[0-7]": null, "mlx5_[0-3]": {}}
bench:
  bf16: 1550000
  node: 662
  triad: 763
  group: 196
  pair: 340
  ring: 662
  # Over NVLink between trays: for two of them, for one rack, and by the number of racks.
  nvlink_pair: 840
  nvlink: 835
  racks: {"2": 810, "3": 748, "20": 405}
boot: {mode: ""}
quirks:
  ac: {at: Chassis/BMC_0, name: "#NvidiaChassis.AuxPowerReset", path: Chassis/BMC_0/Actions/Oem/NvidiaChassis.AuxPowerReset, type: AuxPowerCycle}
  boot_settings: /Settings
  boot_targets: [None, Pxe, Hdd, BiosSetup]
  push: /redfish/v1/UpdateService/update
  largest_image: 209715200
  task_in: body
  baseboard_target: /redfish/v1/Chassis/HGX_Chassis_0
# The log services that make diagnostic dumps, each with the parameters that it takes.
dumps:
  bmc: {at: Managers/BMC_0/LogServices/Dump, takes: {DiagnosticDataType: Manager}}
  baseboard:
    at: Systems/HGX_Baseboard_0/LogServices/Dump
    takes: {DiagnosticDataType: OEM, OEMDiagnosticDataType: DiagnosticType=FPGA}
