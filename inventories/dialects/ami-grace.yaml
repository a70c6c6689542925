# No capture of such a tray exists. The baseboard is NVIDIA's, and so is flashed as NVIDIA's update
# guide says. The rest is what AMI's firmware does on other machines.
schema: 1
description: AMI's MegaRAC on a tray with Grace CPUs
extends: ami
vendors: []
marks:
  - {vendor: AMI, chassis: HGX_CPU_*}
  - {vendor: AMI, system: System_0, chassis: HGX_Chassis_0}
prefer_sensors: true
reports_tpm: false
updates:
  for_baseboard: {Targets: [/redfish/v1/Chassis/HGX_Chassis_0]}
dumps:
  - name: bmc
    description: the BMC's dump
    owner: "{manager}"
    service: {log: DiagnosticLog}
    body: {DiagnosticDataType: OEM}
  - name: bmc
    description: the BMC's dump
    owner: "{manager}"
    service: {log: "*"}
    body: {DiagnosticDataType: Manager}
  - name: baseboard-controller
    description: the dump of the GPU baseboard's controller
    owner: /redfish/v1/Managers/HGX_BMC_0
    service: {log: Dump}
    body: {DiagnosticDataType: Manager}
  - name: baseboard-fpga
    description: the dump of the GPU baseboard's FPGA
    owner: /redfish/v1/Systems/HGX_Baseboard_0
    service: {log: Dump}
    body: {DiagnosticDataType: OEM, OEMDiagnosticDataType: DiagnosticType=FPGA}
