# A vendor's server. It is laid over an HGX machine whose baseline pins this model.
manufacturer: Lenovo
model: ThinkSystem SR680a V3
bmc: {vendor: Lenovo, logs: Systems/1/LogServices/PlatformLog}
settings: {ntp: {enabled: false, most: 4}}
quirks:
  follows_boot: false
  locator: IndicatorLED
  boot_targets: [None, Pxe, Hdd, BiosSetup]
  bios_settings: /Bios/Pending
  bios_copy: true
  multipart: /mfwupdate
  task_in: body
  ac: {at: system, name: "#LenovoComputerSystem.SystemReset", path: Systems/1/Actions/Oem/LenovoComputerSystem.SystemReset, type: ACPowerCycle}
dumps:
  bmc: {at: Systems/1/LogServices/DiagnosticLog, takes: {DiagnosticDataType: Manager}}
