schema: 1
description: AMI's MegaRAC, which a DGX H100 runs
vendors: [AMI]
# A DGX stays in this dialect, even if its update service has some of NVIDIA's extensions.
marks:
  - {vendor: AMI, system: DGX}
writes:
  needs_boot_mode: true
  hidden_settings: SD
updates:
  # A DGX's GPU tray is updated through a name that its firmware inventory does not list.
  for_baseboard: {Targets: [/redfish/v1/UpdateService/FirmwareInventory/HGX_0]}
  for_downgrade: {ForceUpdate: true}
dumps:
  # A DGX makes an entry for each file of its dump, and serves them all as one archive.
  - name: bmc
    description: the BMC's dump
    owner: /redfish/v1/Managers/BMC
    service: {log: DiagnosticLog}
    body: {DiagnosticDataType: OEM}
    file: {below: Entries/All/Attachment}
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
