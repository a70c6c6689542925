extends: server
tree: dgx-h100
ids: {system: DGX, chassis: DGX, manager: BMC}
manufacturer: NVIDIA
model: DGXH100
draw: 2900
room: {inlet: 22}
bmc: {vendor: AMI, version: 24.09.17, expand: true, page: 25, baseboard_answers: true}
bios:
  version: 1.5.3
  tpm: Enabled
  settings: {VTdSupport: Enable}
firmware:
  HostBIOS_0: =bios.version
  HostBMC_0: =bmc.version
  CPLDMB_0: 0.2.1.8
  PCIeSwitch_0: 0.0.7 # rightly unlike its twin
  PCIeSwitch_1: 1.0.7
  PSU_[0-5]: 0204.0201.0204
  HGX_FW_BMC_0: HGX-22.10-1-rc67
  HGX_FW_FPGA_0: "2.53"
  HGX_FW_GPU_SXM_[1-8]: =gpu.vbios
  HGX_InfoROM_GPU_SXM_[1-8]: G520.0200.00.05
  HGX_FW_NVSwitch_[0-3]: 96.10.57.00.01
fan: {count: 36}
supply: {count: 6}
drive: {count: 10}
nvme: {count: 10}
software: {dgx_os: 7.2.3}
gpu: {model: NVIDIA H100 80GB HBM3, vbios: 96.00.BC.00.01, power_limit: 700}
ports: {"mlx5_[0-7]": null, "mlx5_[0,3-6,9-11]": {}}
port_addresses: # from NVIDIA's user guide
  mlx5_0: "0000:18:00.0"
  mlx5_1: "0000:29:00.0"
  mlx5_3: "0000:40:00.0"
  mlx5_4: "0000:4f:00.0"
  mlx5_5: "0000:5e:00.0"
  mlx5_6: "0000:9a:00.0"
  mlx5_7: "0000:aa:00.0"
  mlx5_9: "0000:c0:00.0"
  mlx5_10: "0000:ce:00.0"
  mlx5_11: "0000:dc:00.0"
boot: {mode: ""}
quirks:
  resets: ["On", ForceOff, GracefulShutdown, ForceRestart]
  bmc_resets: [ForceRestart]
  follows_boot: false
  etag: demanded
  locator: IndicatorLED
  boot_settings: /SD
  bios_settings: /Bios/SD
  bios_copy: true
  multipart: /redfish/v1/UpdateService/upload
  largest_image: 419627008
  baseboard_target: /redfish/v1/UpdateService/FirmwareInventory/HGX_0
dumps:
  bmc: {at: Managers/BMC/LogServices/DiagnosticLog, takes: {DiagnosticDataType: OEM}}
