# A three-phase PDU of 415 V and 63 A, as the Redfish standard describes one. It stands for no real
# product. Its resources follow DMTF's mockup, with inline readings as Raritan gives them.
extends: any
tree: pdu
ids: {manager: "1"}
manufacturer: Example Power
model: PD-3200
bmc: {vendor: null, version: 1.4.2, expand: true}
# What it carries for each idle node. The simulator works out `draw` from that.
draw_per_node: 2900
draw: 5800
# What a soak adds to the rack's draw, and this PDU's share of it.
rack_load: 0
load_share: 0.5
# A rack of more than four nodes gets a PDU whose ratings are this many times as high.
size: 1
# For each phase, `level` is its voltage as a share of `volts`, and `share` its part of the load.
inlet:
  volts: 240
  rated_amps: 63
  used: true
  level: {L1: 1, L2: 1, L3: 1}
  share: {L1: 0.34, L2: 0.33, L3: 0.33}
# Two branches on each phase.
branch: {count: 6, rated_amps: 32, breaker: Normal, trips_under_load: false, extra_amps: 0}
outlet: {count: 12, rated_amps: 16, health: OK}
