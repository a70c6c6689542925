# Two racks of four DGX H100.
schema: 1
simulator: {} # while this key is here, bringup opens no connection but to its own simulator
catalogue: firmware/catalogue.yaml
defaults:
  baseline: dgx-h100
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: ops, sudo: true}
  facility: {inlet: 20..24 C, rack_power: "<= 45 kW"}
racks:
  rack-a:
    devices:
      - name: a-n[01-04]
        serial: SIMA-D[01-04]
        bmc: {address: "192.0.2.[11-14]"}
        ssh: {address: "198.51.100.[11-14]"}
  rack-b:
    devices:
      - name: b-n[01-04]
        serial: SIMB-D[01-04]
        bmc: {address: "192.0.2.[21-24]"}
        ssh: {address: "198.51.100.[21-24]"}
