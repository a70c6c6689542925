# The BMC's own settings, which lie under every file of machines/, a site's older ones included.
# A machine whose BMC has a place for syslog servers adds `syslog`.
settings:
  ntp: {enabled: true, servers: [], answers: true}
  protocols: {HTTP: false, HTTPS: true, IPMI: true, SSH: true}
  accounts: [] # beside the simulator's own
  shows_own_account: true
  stray_account: ""
  ignores_writes: false
