# What every simulated machine starts from. docs/simulator.md explains these files.
serial: ""
revision: A02
power: "On"
health: OK
bmc:
  answers: true
  certificate: usual
  accepts_password: true
  password_expired: false
  free_sessions: 8
  dies_under_load: false
  stray_401: false
  stray_503: false
  clock_skew: 0
  health: OK
  log: OK
  expand: false
  page: 1000
firmware: {}
sensor: {count: 2, celsius: 46, health: OK}
fan: {count: 0, rpm: 8400, health: OK}
supply: {count: 0, health: OK, version: "1.04"}
leak: {count: 0, state: OK, under_load: false, names: []}
