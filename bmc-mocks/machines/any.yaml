# What every simulated machine starts from. docs/simulator.md explains these files.
serial: ""
mac: ""
revision: A02
power: "On"
health: OK
bmc:
  answers: true
  certificate: usual
  accepts_password: true
  password: "" # its hash, once it has been changed
  password_expired: false
  free_sessions: 8
  dies_under_load: false
  stray_401: false
  stray_503: false
  clock_skew: 0
  health: OK
  log: OK
  logs: "" # where they are, if not in the system's EventLog
  expand: false
  page: 1000
firmware: {}
sensor: {count: 2, celsius: 46, health: OK}
fan: {count: 0, rpm: 8400, health: OK}
supply: {count: 0, health: OK, has_input: true, version: "1.04"}
leak: {count: 0, state: OK, answers: true, under_load: false, names: []}
locator: false
boot: {target: None, enabled: Disabled, mode: UEFI, first: Boot0001}
# How the BMC takes writes. An empty text means that it has no such thing.
quirks:
  resets: ["On", ForceOff, GracefulShutdown, ForceRestart, GracefulRestart]
  minds_same_state: false # answers 409 when asked for the state that it is in
  bmc_resets: [GracefulRestart, ForceRestart]
  ac: {at: "", name: "", path: "", type: ""}
  follows_boot: true # gives BootProgress and LastResetTime
  etag: strong # or weak, or demanded
  locator: LocationIndicatorActive
  boot_settings: "" # below the system
  boot_targets: [None, Pxe, UefiHttp, Hdd, BiosSetup]
  forgets_boot_mode: false
  busy_in_post: false
  bios_settings: /Bios/Settings
  bios_copy: false # the settings object repeats what is not pending
  bios_job: false
  multipart: /redfish/v1/UpdateService/update-multipart
  push: ""
  simple_update: ""
  largest_image: 0
  task_in: location # or body, or nowhere
  baseboard_target: ""
  must_preserve: false # a BIOS flash resets the settings unless told not to
# What faults change. Those that begin with `after_` name another fault, which appears then.
trouble:
  ignores_shutdown: false
  never_boots: false
  writes_answer_500: false
  ignores_bios: false
  flash_fails: false
  task_vanishes: false
  task_lies: false
  no_dhcp: false
  download_stalls: false
  wrong_disk: false
  boots_old_os: false
  after_flash: ""
  after_boot: ""
  after_off: ""
# What the simulator keeps track of.
life: {boots: 1, booting: false, netboot: "", bmc_boots: 1, bmc_away: false, bios_job: "", due: [], staged: [], tasks: {}, tasks_made: 0}
