schema: 1
description: NVIDIA's own BMC firmware, which GB200 and GB300 trays run
# Wiwynn's GB200 trays run this firmware under Wiwynn's name.
vendors: [NVIDIA, WIWYNN]
# Any maker may ship it under its own name, as Supermicro does on its GB300 tray. The baseboard's
# chassis is no mark by itself, because x86 HGX servers list it too.
marks:
  - {property: "UpdateService#/Oem/Nvidia"}
  - {system: System_0, chassis: HGX_Chassis_0}
prefer_sensors: true
reports_tpm: false
manager_logs: []
updates:
  for_baseboard: {Targets: [/redfish/v1/Chassis/HGX_Chassis_0]}
  for_downgrade: {ForceUpdate: true}
dumps:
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
