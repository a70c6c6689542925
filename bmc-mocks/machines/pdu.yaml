# A PDU as the Redfish standard describes one. It stands for no real product.
extends: any
tree: pdu
manufacturer: Example Power
model: PD-3200
bmc: {vendor: null, version: 1.4.2}
