schema: 1
description: Supermicro's own BMC firmware
vendors: [Supermicro]
# An x86 HGX server stays in this dialect, whatever it passes on from its GPU baseboard.
marks:
  - {vendor: Supermicro, property: "UpdateService#/Oem/Supermicro"}
reports_tpm: false
gpus:
  pcie_devices: GPU*
# The manager's Log1 records maintenance, and not hardware events.
system_logs: [Log1]
manager_logs: []
settings:
  ntp:
    - resource: {link: /Oem/Supermicro/NTP}
      servers: {each: [/PrimaryNTPServer, /SecondaryNTPServer]}
      switch: {property: /NTPEnable}
    - resource: {link: /NetworkProtocol}
      servers: {list: /NTP/NTPServers}
      switch: {property: /NTP/ProtocolEnabled}
      most: 2
  syslog:
    - resource: {link: /Oem/Supermicro/Syslog}
      servers: {each: [/SyslogServer]}
      switch: {property: /EnableSyslog}
      port: /SyslogPortNumber
    # Earlier firmware has another name for the server.
    - resource: {link: /Oem/Supermicro/Syslog}
      servers: {each: [/SyslogServerIP]}
      switch: {property: /EnableSyslog}
      port: /SyslogPortNumber
writes:
  needs_boot_mode: true
# Without the `Preserve` flags, an update wipes the BIOS settings or the BMC's network settings.
updates:
  parameters: {"@Redfish.OperationApplyTime": Immediate}
  for_bios:
    Targets: ["{system}/Bios"]
    "@Redfish.OperationApplyTime": OnReset
    Oem:
      Supermicro:
        # Boards before X13 know the first three, and later boards know the rest.
        BIOS:
          PreserveME: true
          PreserveNVRAM: true
          PreserveSMBIOS: true
          PreserveOA: true
          PreserveSETUPCONF: true
          PreserveSETUPPWD: true
          PreserveSECBOOTKEY: true
          PreserveBOOTCONF: true
  for_bmc:
    Targets: ["{manager}"]
    Oem:
      Supermicro:
        BMC: {PreserveCfg: true, PreserveSdr: true, PreserveSsl: true}
dumps:
  - name: bmc
    description: the BMC's host dump
    owner: /redfish/v1/
    service: {link: /Oem/Supermicro/DumpService}
    body: {DumpType: Host Dump}
    action: "#SmcDumpService.CreateDump"
    entries: Dumps
  - name: bmc
    description: the BMC's dump
    owner: "{manager}"
    service: {log: "*"}
    body: {DiagnosticDataType: Manager}
