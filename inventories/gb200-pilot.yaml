# A two-rack GB200 NVL72 pilot. Each rack has 18 compute trays, 9 NVLink switch trays and 8 power shelves.
schema: 1
simulator: {} # while this key is here, bringup opens no connection but to its own simulator
catalogue: firmware/catalogue.yaml
defaults:
  baseline:
    compute: gb200-compute
    nvlink-switch: gb200-switch
    power-shelf: gb200-shelf
  bmc: {user: root, password: {env: BMC_PASSWORD}}
  ssh: {user: ops, sudo: true}
  facility: {inlet: 18..27 C, rack_power: "<= 140 kW"}
racks:
  rack-a:
    devices:
      - name: a-n[01-18]
        serial: SIMA-N[01-18]
        groups: [trays]
        bmc: {address: "192.0.2.[11-28]"}
        ssh: {address: "198.51.100.[11-28]"}
      - name: a-sw[1-9]
        role: nvlink-switch
        serial: SIMA-S[1-9]
        groups: [switches]
        bmc: {address: "192.0.2.[31-39]"}
        ssh: {address: "198.51.100.[31-39]", user: admin}
      - name: a-ps[1-8]
        role: power-shelf
        serial: SIMA-P[1-8]
        groups: [shelves]
        bmc: {address: "192.0.2.[41-48]"}
  rack-b:
    devices:
      - name: b-n[01-18]
        serial: SIMB-N[01-18]
        groups: [trays]
        bmc: {address: "192.0.2.[111-128]"}
        ssh: {address: "198.51.100.[111-128]"}
      - name: b-sw[1-9]
        role: nvlink-switch
        serial: SIMB-S[1-9]
        groups: [switches]
        bmc: {address: "192.0.2.[131-139]"}
        ssh: {address: "198.51.100.[131-139]", user: admin}
      - name: b-ps[1-8]
        role: power-shelf
        serial: SIMB-P[1-8]
        groups: [shelves]
        bmc: {address: "192.0.2.[141-148]"}
