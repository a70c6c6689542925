schema: 1
description: Dell's iDRAC
vendors: [Dell]
# An HGX server stays in this dialect, whatever it passes on from its GPU baseboard.
marks:
  - {vendor: Dell, system: "System.Embedded.*"}
service_tag: true
system_logs: []
manager_logs: [Sel, FaultList]
settings:
  ntp:
    - resource: {below: [Oem/Dell/DellAttributes/iDRAC.Embedded.1, Attributes]}
      servers:
        each:
          - /Attributes/NTPConfigGroup.1.NTP1
          - /Attributes/NTPConfigGroup.1.NTP2
          - /Attributes/NTPConfigGroup.1.NTP3
      switch: {property: /Attributes/NTPConfigGroup.1.NTPEnable, words: [Enabled, Disabled]}
      lockdown: {property: /Attributes/Lockdown.1.SystemLockdown, value: Enabled}
    - resource: {link: /NetworkProtocol}
      servers: {list: /NTP/NTPServers}
      switch: {property: /NTP/ProtocolEnabled}
      most: 3
  syslog:
    - resource: {below: [Oem/Dell/DellAttributes/iDRAC.Embedded.1, Attributes]}
      servers:
        each:
          - /Attributes/SysLog.1.Server1
          - /Attributes/SysLog.1.Server2
          - /Attributes/SysLog.1.Server3
      switch: {property: /Attributes/SysLog.1.SysLogEnable, words: [Enabled, Disabled]}
      port: /Attributes/SysLog.1.Port
      over_tls:
        server: /Attributes/SysLog.1.secureserver1
        port: /Attributes/SysLog.1.secureport
        switch: {property: /Attributes/SysLog.1.securesyslogenable, words: [Enabled, Disabled]}
      lockdown: {property: /Attributes/Lockdown.1.SystemLockdown, value: Enabled}
writes:
  # Writing the mode queues a BIOS job, which runs during the next boot.
  boot_mode_is_bios_setting: true
  jobs: {list: Oem/Dell/Jobs, create: Jobs}
  # LC068 is not among these: it is also sent for pending values, which waiting does not clear.
  not_ready:
    SYS518: bmc_starting
    RAC0679: busy
  # The factory account is user 2. Dell's own script writes to the first of these paths.
  forced_password_change:
    message: SWC1908
    paths:
      - /redfish/v1/Managers/iDRAC.Embedded.1/Oem/Dell/DellAttributes/iDRAC.Embedded.1
      - /redfish/v1/Managers/iDRAC.Embedded.1/Attributes
    attribute: Users.2.Password
updates:
  takes_plain_push: false
  # `Immediate` may reboot the host, so it is used only for the BMC's own firmware.
  parameters: {"@Redfish.OperationApplyTime": OnReset, Oem: {}}
  for_bmc: {"@Redfish.OperationApplyTime": Immediate}
dumps:
  - name: bmc
    description: the iDRAC's SupportAssist collection
    owner: "{manager}"
    service: {link: /Links/Oem/Dell/DellLCService}
    body: {ShareType: Local, DataSelectorArrayIn: [HWData, TTYLogs]}
    action: "#DellLCService.SupportAssistCollection"
    file: location
    advice: >-
      the owner must have accepted the SupportAssist licence terms in the iDRAC's web interface;
      bringup never accepts them
