extends: any
tree: switch-tray
replies: nvos
ids: {system: System_0, chassis: System_0, manager: BMC_0}
manufacturer: NVIDIA
model: N5110_LD
bmc: {vendor: NVIDIA, version: 88.0002.1301}
settings: {syslog: {enabled: false, servers: [], port: 0}}
bios: {version: 0ACTV_00.01.018}
firmware:
  MGX_FW_BMC_0: =bmc.version
  MGX_FW_CPU_0: =bios.version
  MGX_FW_ERoT_BMC_0: 01.04.0026.0000_n04
  MGX_FW_ERoT_NVSwitch_[0-1]: 01.04.0026.0000_n04
  MGX_FW_FPGA_0: 0.1A
  MGX_FW_NVSwitch_[0-1]: "35_2014_1660"
leak:
  count: 7
  names: [leakage_aggr, leakage1, leakage2, leakage3, leakage4, leakage5, leakage6]
host: {answers: true, key: usual, accepts_login: true, commands: {}, boot_id: 00000000-0000-4000-8000-000000000001}
nvos: {version: 25.02.2445, health: OK, controller: ok}
dumps:
  bmc: {at: Managers/BMC_0/LogServices/Dump, takes: {DiagnosticDataType: Manager}}
