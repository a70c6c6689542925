# Two racks of four DGX H100, each with a PDU on either of two feeds.
schema: 1
simulator: {} # while this key is here, bringup opens no connection but to its own simulator
catalogue: firmware/catalogue.yaml
defaults:
  baseline: dgx-h100
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: ops, sudo: true}
  facility:
    inlet: 20..24 C
    rack_power: "<= 45 kW"
    rack_heat: "<= 50 kW"
    voltage: 216..253 V # from each phase to neutral
    circuit_load: "<= 80 %"
    phase_imbalance: "<= 15 %"
  provision:
    image: ubuntu-golden
    server: 198.51.100.2:8080
    disk: {size: 1.8..2 TB, path: "pci-0000:01:00.0-*"} # one of the two M.2 drives; look up its path on a node
    data: {size: 3.5..4 TB, count: 8} # erased and striped for /raid
    keys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPK3bwEqrXVCacQjQGUeRYD2DaabepoKPwuv+3766AuE"] # nobody has its private half
    time_servers: [ntp.pilot.example]
    network:
      subnet: 198.51.100.0/24
      gateway: 198.51.100.1
      dns: [198.51.100.3]
      interfaces: # a node has the same last number on each subnet
        mgmt0: {boot: true}
        mgmt1: {pci: "aa:00.1"}
        bond0: {bond: [mgmt0, mgmt1], mode: active-backup, subnet: 198.51.100.0/24}
        ibs0: {pci: "29:00.0", ipoib: datagram, mtu: 4092, subnet: 203.0.113.0/24}
racks:
  rack-a:
    devices:
      - name: a-n[01-04]
        serial: SIMA-D[01-04]
        unit: [3, 12, 21, 30]
        mac: "02:00:00:00:1a:[01-04]"
        bmc: {address: "192.0.2.[11-14]"}
        ssh: {address: "198.51.100.[11-14]"}
      - name: a-pdu[1-2]
        role: pdu
        serial: SIMA-U[1-2]
        feed: [A, B]
        bmc: {address: "192.0.2.[18-19]"}
  rack-b:
    devices:
      - name: b-n[01-04]
        serial: SIMB-D[01-04]
        unit: [3, 12, 21, 30]
        mac: "02:00:00:00:1b:[01-04]"
        bmc: {address: "192.0.2.[21-24]"}
        ssh: {address: "198.51.100.[21-24]"}
      - name: b-pdu[1-2]
        role: pdu
        serial: SIMB-U[1-2]
        feed: [A, B]
        bmc: {address: "192.0.2.[28-29]"}
