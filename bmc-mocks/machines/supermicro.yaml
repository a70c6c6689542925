# A vendor's server. It is laid over an HGX machine whose baseline pins this model.
manufacturer: Supermicro
model: SYS-821GE-TNHR
bmc: {vendor: Supermicro, logs: Systems/1/LogServices/Log1}
settings:
  ntp: {enabled: false, servers: [localhost, 127.0.0.1], most: 2}
  syslog: {enabled: false, servers: [], port: 0}
quirks:
  forgets_boot_mode: true
  must_preserve: true
  bmc_resets: [GracefulRestart]
  bios_settings: /Bios/SD
  multipart: /redfish/v1/UpdateService/upload
  task_in: body
  ac: {at: system, name: "#OemSystemExtensions.Reset", path: Systems/1/Actions/Oem/OemSystemExtensions.Reset, type: ACCycle}
