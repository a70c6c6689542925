schema: 1
description: Dell's iDRAC
vendors: [Dell]
# An HGX server stays in this dialect, whatever it passes on from its GPU baseboard.
marks:
  - {vendor: Dell, system: "System.Embedded.*"}
service_tag: true
system_logs: []
manager_logs: [Sel, FaultList]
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
