# A two-rack GB200 NVL72 pilot. Each rack has 18 compute trays, 9 NVLink switch trays and 8 power shelves.
# One CDU cools both.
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
  provision:
    image: ubuntu-golden
    server: 198.51.100.2:8080
    disk: {size: 1.8..2 TB} # the M.2 drive
    data: {size: 3.5..4 TB, count: 4} # erased and striped for /raid
    keys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPK3bwEqrXVCacQjQGUeRYD2DaabepoKPwuv+3766AuE"] # nobody has its private half
    time_servers: [ntp.pilot.example]
    log_server: logs.pilot.example
    network: {subnet: 198.51.100.0/24, gateway: 198.51.100.1, dns: [198.51.100.3], domain: pilot.example}
racks:
  rack-a:
    defaults:
      provision:
        network:
          interfaces: &interfaces
            mgmt0: {boot: true}
            stor0: {pci: "0006:03:00.0", mtu: 9000}
            storage: {vlan: 120, parent: stor0, mtu: 9000, subnet: 203.0.113.0/24}
    devices:
      - name: a-n[01-18]
        serial: SIMA-N[01-18]
        unit: "[11-18,28-37]"
        mac: "02:00:00:00:0a:[01-18]"
        groups: [trays]
        bmc: {address: "192.0.2.[11-28]"}
        ssh: {address: "198.51.100.[11-28]"}
      - name: a-sw[1-9]
        role: nvlink-switch
        serial: SIMA-S[1-9]
        unit: "[19-27]"
        groups: [switches]
        bmc: {address: "192.0.2.[31-39]"}
        ssh: {address: "198.51.100.[31-39]", user: admin}
      - name: a-ps[1-8]
        role: power-shelf
        serial: SIMA-P[1-8]
        unit: "[6-9,39-42]"
        feed: [A, A, A, A, B, B, B, B]
        groups: [shelves]
        bmc: {address: "192.0.2.[41-48]"}
      - name: cdu-1
        role: cdu
        serial: SIM-CDU1
        serves: [rack-a, rack-b]
        facility: # examples: take yours from the rack's maker and the facility's design
          coolant_flow: ">= 260 L/min"
          coolant_supply: 20..45 C
          coolant_rise: "<= 15 C"
          coolant_pressure: 100..250 kPa
          dew_point_margin: ">= 2 C"
        bmc: {address: 192.0.2.201}
  rack-b:
    defaults:
      provision:
        network: {interfaces: *interfaces}
    devices:
      - name: b-n[01-18]
        serial: SIMB-N[01-18]
        unit: "[11-18,28-37]"
        mac: "02:00:00:00:0b:[01-18]"
        groups: [trays]
        bmc: {address: "192.0.2.[111-128]"}
        ssh: {address: "198.51.100.[111-128]"}
      - name: b-sw[1-9]
        role: nvlink-switch
        serial: SIMB-S[1-9]
        unit: "[19-27]"
        groups: [switches]
        bmc: {address: "192.0.2.[131-139]"}
        ssh: {address: "198.51.100.[131-139]", user: admin}
      - name: b-ps[1-8]
        role: power-shelf
        serial: SIMB-P[1-8]
        unit: "[6-9,39-42]"
        feed: [A, A, A, A, B, B, B, B]
        groups: [shelves]
        bmc: {address: "192.0.2.[141-148]"}
