schema: 1
description: HPE's iLO
vendors: [HPE]
# An HGX server stays in this dialect, whatever it passes on from its GPU baseboard.
marks:
  - {vendor: HPE, property: "UpdateService#/Oem/Hpe"}
bare_expand: true
gpus:
  hpe_devices: {except: ["*HGX*", "*Switch*"]}
system_logs: [IML]
manager_logs: []
writes:
  not_ready:
    UnableToModifyDuringSystemPOST: host_in_post
    InvalidOperationForSystemState: busy
  # `InPostDiscoveryComplete` is left out, since a host with nothing to boot stays there.
  post_state: {property: /Oem/Hpe/PostState, values: [InPost, InPostDiscoveryStart]}
updates:
  takes_plain_push: false
dumps:
  - name: bmc
    description: the iLO's Active Health System log of the last week
    owner: "{manager}"
    service: {link: /Oem/Hpe/Links/ActiveHealthSystem}
    file: {ready: /Links/RecentWeek/extref}
