# What is assumed of a BMC that is not recognised. Every other dialect starts from this one.
schema: 1
description: A BMC that follows the Redfish standard
reports_tpm: true
system_logs: [SEL, Sel, EventLog, Log1]
manager_logs: [SEL, Sel, EventLog]

firmware:
  standby_ids:
    # Dell
    - Previous-*
    - Current-*
    - Available-*
    # Supermicro
    - Backup_*
    - Golden_*
    - Staging_*
    # Lenovo
    - "*-Backup"
    - "*-Pending"
    # BlueField
    - golden_image_*
  # HPE's ids are only numbers, so its spare images are recognised by name.
  standby_names: [Redundant *]
  # Numbered ids do not show which parts should match. On a DGX H100, PCIeSwitch_0 and
  # PCIeSwitch_1 rightly differ, as do the CPLDs of a GB200 tray.
  must_match:
    - HGX_FW_GPU_*
    - HGX_InfoROM_GPU_*
    - HGX_FW_ERoT_GPU_*
    - HGX_FW_NVSwitch_*
    - HGX_InfoROM_NVSwitch_*
    - HGX_FW_ERoT_NVSwitch_*
    - HGX_FW_PCIeRetimer_*
    - HGX_FW_CPU_*
    - HGX_FW_ERoT_CPU_*
    - HGX_FW_FPGA_*
    - HGX_FW_ConnectX_*
    - MGX_FW_NVSwitch_*
    - MGX_FW_ERoT_NVSwitch_*
    - FW_NVSwitch_*
    - CX7_*
    - "GPU?"
    - NVIDIA *
    - Installed-*__Video.Slot.*
  # Supplies are replaced singly, and work in any mix.
  may_mix: [PSU*, PowerSupply*, Power Supply Firmware, Installed-*__PSU.*]

settings:
  ntp:
    - resource: {link: /NetworkProtocol}
      servers: {list: /NTP/NTPServers}
      switch: {property: /NTP/ProtocolEnabled}
      supplied: /NTP/NetworkSuppliedServers
  # `NetworkProtocol` has no standard place for syslog. NVIDIA's counts from any BMC that shows it.
  syslog:
    - resource: {link: /NetworkProtocol}
      servers: {each: [/Oem/Nvidia/Rsyslog/Address]}
      switch: {property: /Oem/Nvidia/Rsyslog/State, words: [Enabled, Disabled]}
      port: /Oem/Nvidia/Rsyslog/Port

writes:
  # A BMC that offers one of these actions has shown that it takes it, whoever made it.
  ac_cycles:
    - {action: "#NvidiaChassis.AuxPowerReset", body: {ResetType: AuxPowerCycle}}
    - action: "#DellOemChassis.ExtendedReset"
      body: {ResetType: PowerCycle, FinalPowerState: "Off"}
    - action: "#HpeComputerSystemExt.SystemReset"
      body: {ResetType: AuxCycle}
      also_under: /Oem/Hpe/Actions
    - {action: "#LenovoComputerSystem.SystemReset", body: {ResetType: ACPowerCycle}}
    - {action: "#OemSystemExtensions.Reset", body: {ResetType: ACCycle}}
  not_ready:
    ServiceTemporarilyUnavailable: bmc_starting

updates:
  takes_plain_push: true
  parameters: {Targets: []}

# An unknown BMC is asked only for a dump of itself. On some machines, a dump of the system
# restarts the host.
dumps:
  - name: bmc
    description: the BMC's dump
    owner: "{manager}"
    service: {log: "*"}
    body: {DiagnosticDataType: Manager}
  - name: bmc
    description: the BMC's dump
    owner: "{system}"
    service: {log: DiagnosticLog}
    body: {DiagnosticDataType: Manager}
