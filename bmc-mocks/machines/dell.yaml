# A vendor's server. It is laid over an HGX machine whose baseline pins this model.
manufacturer: Dell Inc.
model: PowerEdge XE9680
ids: {system: System.Embedded.1, chassis: System.Embedded.1, manager: iDRAC.Embedded.1}
bmc: {vendor: Dell, logs: Managers/iDRAC.Embedded.1/LogServices/Sel}
settings: {ntp: {enabled: false, most: 3}, syslog: {enabled: false, servers: [], port: 514}}
quirks:
  bios_job: true
  minds_same_state: true
  bmc_resets: [GracefulRestart]
  multipart: /redfish/v1/UpdateService/MultipartUpload
  ac:
    at: Chassis/System.Embedded.1
    name: "#DellOemChassis.ExtendedReset"
    path: Chassis/System.Embedded.1/Actions/Oem/DellOemChassis.ExtendedReset
    type: PowerCycle
