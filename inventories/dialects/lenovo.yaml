schema: 1
description: Lenovo's XClarity Controller
vendors: [Lenovo]
# An HGX server stays in this dialect, whatever it passes on from its GPU baseboard.
marks:
  - {vendor: Lenovo, property: "UpdateService#/Oem/Lenovo"}
# Its SEL has no entries, so two other logs are read.
system_logs: [PlatformLog, ActiveLog]
manager_logs: []
settings:
  ntp:
    - resource: {link: /NetworkProtocol}
      servers: {list: /NTP/NTPServers}
      switch: {property: /NTP/ProtocolEnabled}
      most: 4
  # Its agent speaks only SNMP's third version.
  protocols: {SNMP: /SNMP/EnableSNMPv3}
writes:
  avoids_force_restart: true
updates:
  parameters: {"@Redfish.OperationApplyTime": Immediate}
dumps:
  - name: bmc
    description: the BMC's service data (FFDC)
    owner: "{system}"
    service: {log: DiagnosticLog}
    body: {DiagnosticDataType: Manager}
