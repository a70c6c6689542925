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
settings:
  ntp:
    - resource: {link: /Oem/Hpe/Links/DateTimeService}
      servers: {list: /StaticNTPServers}
      most: 2
      is_padded: true
      in_use: /NTPServers
      yields_to_dhcp: true
      awaits_reset: {property: /ConfigurationSettings, value: SomePendingReset}
    - resource: {link: /NetworkProtocol}
      servers: {list: /NTP/NTPServers}
      switch: {property: /NTP/ProtocolEnabled}
  syslog:
    - resource: {link: /NetworkProtocol}
      servers: {joined: /Oem/Hpe/RemoteSyslogServer}
      switch: {property: /Oem/Hpe/RemoteSyslogEnabled}
      port: /Oem/Hpe/RemoteSyslogPort
  protocols: {Federation: /Oem/Hpe/FederationEnabled}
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
