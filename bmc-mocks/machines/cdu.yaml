# A CDU as the Redfish standard describes one. It stands for no real product.
extends: any
tree: cdu
manufacturer: Example Cooling
model: CD-600
bmc: {vendor: null, version: 1.4.2}
