# A vendor's server. It is laid over an HGX machine whose baseline pins this model.
manufacturer: HPE
model: ProLiant Compute XD685
bmc: {vendor: HPE, logs: Systems/1/LogServices/IML}
# This iLO uses new NTP servers only after a reset. HPE says that recent firmware mostly needs none.
settings:
  ntp: {most: 2, from_dhcp: false, awaits_reset: false}
  syslog: {enabled: false, servers: [], port: 514}
quirks:
  etag: weak
  busy_in_post: true
  bios_copy: true
  multipart: ""
  simple_update: UpdateService/Actions/UpdateService.SimpleUpdate
  task_in: nowhere
  ac: {at: system, name: "#HpeComputerSystemExt.SystemReset", path: Systems/1/Actions/Oem/Hpe/HpeComputerSystemExt.SystemReset, type: AuxCycle}
