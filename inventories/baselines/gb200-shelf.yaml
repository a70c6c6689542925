# An example. Replace its figures with those that you agreed with your vendor, and remove `example`.
schema: 1
example: true
platform: gb200-nvl72
role: power-shelf
firmware: {bmc: 3.2.4}
