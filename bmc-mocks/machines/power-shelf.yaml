extends: any
tree: power-shelf
ids: {system: system, chassis: powershelf, manager: bmc}
manufacturer: LITE-ON TECHNOLOGY CORP.
model: PF-1333-7R
draw: 4300
# What a soak adds to the rack's draw, and this shelf's share of it.
rack_load: 0
load_share: 0.125
room: {inlet: 22}
bmc: {vendor: null, version: 3.2.4}
firmware:
  pmc: =bmc.version
  mcu: "null" # as the real one gives it
fan: {count: 6}
supply: {count: 6, version: "0104", watts: 5500}
quirks: {multipart: "", push: /redfish/v1/UpdateService, locator: IndicatorLED, ac: {type: PowerCycle}}
