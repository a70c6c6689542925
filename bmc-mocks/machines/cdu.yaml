# A CDU as the Redfish standard describes one. It stands for no real product.
extends: any
tree: cdu
ids: {manager: "1"}
manufacturer: Example Cooling
model: CD-600
bmc: {vendor: null, version: 1.4.2}
leak: {count: 2}
rack_load: 0 # the watts that the soaks in its racks add
coolant:
  flow: 390 # L/min
  supply: 30 # C, which the CDU holds under any load
  idle_rise: 1.5
  most_rise: 14 # the rise follows the load, up to this
  pressure: 160 # kPa, from supply to return
  dew_margin: 18
  level: 82 # % of the reservoir
  filter: OK
# Pump 1 is on duty. Pump 2 is `ready`, `absent`, or `stuck`, in which case it fails to take over.
pumps: {has_failed: false, fails_under_load: false, standby: ready}
