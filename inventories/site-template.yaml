# A template for a real site. Copy it to inventory.yaml, beside a baselines/ folder, and fill it in.
# It has no `simulator` key, so bringup connects to these addresses. Rehearse first with --sim.
schema: 1
# catalogue: firmware/site.yaml # the packages for `bringup firmware update`
# cabling: cabling.csv # the point-to-point plan, in CSV or xlsx

defaults: # a rack or a device may have its own; the nearest wins, key by key
  baseline: hgx-h200 # baselines/hgx-h200.yaml; draft yours with `bringup baseline capture`
  bmc:
    user: admin
    password: {env: BMC_PASSWORD} # or {file: secrets/bmc}, or {command: [pass, show, bmc]}
    # certificate: {ca: site-ca.pem} # by default, recorded on first use
  ssh:
    user: ops
    sudo: true # a few probes need root; a refusal names the sudoers line
    # identity: keys/ops # by default, the agent and ~/.ssh/config
    # password: {env: SSH_PASSWORD}
  # jump: ops@jump.example # carries SSH and Redfish; by default, ProxyJump from ~/.ssh/config
  facility: # the site's own limits; leave out what you do not want checked
    inlet: 18..27 C
    humidity: 20..80 %
    rise: "<= 20 C"
    rack_power: "<= 45 kW"
    # voltage: 207..253 V # for PDUs and power shelves; docs/power.md
    # circuit_load: "<= 80 %"
    # phase_imbalance: "<= 20 %"
    # coolant_flow: ">= 200 L/min" # for CDUs, from the racks' maker; docs/cooling.md
    # coolant_supply: 20..45 C
    # coolant_rise: "<= 15 C"
    # coolant_pressure: 50..300 kPa
    # dew_point_margin: ">= 3 C"
  # provision: # for `bringup provision`; docs/provisioning.md has every key
  #   image: ubuntu-golden # images/ubuntu-golden.yaml
  #   arch: x86-64 # unless the platform says
  #   server: 198.51.100.2:8080 # this machine, as the nodes reach it
  #   disk: {model: "Micron_7450_*", size: "< 2 TB"} # exactly one disk may fit
  #   data: {size: 3.5..4 TB, count: 8} # erased and striped for /raid
  #   keys: [keys/ops.pub]
  #   network: {subnet: 198.51.100.0/24, gateway: 198.51.100.1}

racks:
  rack-a:
    devices:
      - name: a-n[01-03] # ranges in one entry pair up in written order
        serial: [SERIAL01, SERIAL02, SERIAL03] # from the delivery note
        unit: [3, 12, 21] # the lowest rack unit of each; findings and the work list show it
        bmc: {address: "192.0.2.[11-13]"}
        ssh: {address: "198.51.100.[11-13]"}
      - name: a-n04
        role: compute # the default; also nvlink-switch, power-shelf, pdu and cdu
        serial: SERIAL04
        unit: 30
        mac: 02:00:5e:00:53:04 # of the port that it boots from
        groups: [spares]
        bmc: {address: "bmc04.example:8443"}
        ssh: {address: n04.example, port: 2222}
      # - name: a-pdu[1-2] # bringup only ever reads a PDU or a CDU
      #   role: pdu
      #   feed: [A, B]
      #   readings: # for a device without Redfish; docs/readings.md
      #     command: [./inventories/readings/snmp-apc-pdu.py]
      #     address: "192.0.2.[18-19]"
      #     secrets: {SNMP_COMMUNITY: {file: secrets/snmp-community}}
      # - name: cdu-1
      #   role: cdu
      #   serves: [rack-a] # every rack that it cools
      #   bmc: {address: 192.0.2.201, user: monitor, password: {env: CDU_PASSWORD}}
