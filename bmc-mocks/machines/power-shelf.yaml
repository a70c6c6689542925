extends: any
tree: power-shelf
ids: {system: system, chassis: powershelf, manager: bmc}
manufacturer: LITE-ON TECHNOLOGY CORP.
model: PF-1333-7R
draw: 4300
room: {inlet: 22}
bmc: {vendor: null, version: 3.2.4}
firmware:
  pmc: =bmc.version
  mcu: "null" # as the real one gives it
fan: {count: 6}
supply: {count: 6, version: "0104"}
quirks: {multipart: "", push: /redfish/v1/UpdateService, locator: IndicatorLED, ac: {type: PowerCycle}}
