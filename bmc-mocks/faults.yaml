# Each fault changes some of a machine's values, and names the finding that it must give.
# A fault fits only a machine that has those values, and the one named in `needs`.
# In a path, `*` takes the first key that fits, and `last` is the last of several like parts.
# `flip` turns a switch the other way, and `one-fewer` lowers a count.

bmc-down:
  about: The BMC does not answer
  gives: {check: reach.bmc, status: unknown}
  set: {bmc.answers: false}
bmc-password:
  about: The BMC has another password
  gives: {check: reach.bmc, status: unknown}
  set: {bmc.accepts_password: false}
bmc-factory-password:
  about: The BMC wants its password changed
  gives: {check: reach.bmc, status: unknown}
  set: {bmc.password_expired: true}
bmc-certificate:
  about: The BMC shows another certificate
  gives: {check: reach.bmc, status: unknown}
  set: {bmc.certificate: changed}
bmc-sessions-full:
  about: The BMC has no session to spare
  gives: {check: reach.bmc, status: unknown}
  set: {bmc.free_sessions: 0}
bmc-stray-401:
  about: The BMC now and then refuses a good token
  set: {bmc.stray_401: true}
bmc-stray-503:
  about: The BMC now and then answers 503
  set: {bmc.stray_503: true}
host-off:
  about: The host is switched off
  gives: {check: reach.power, status: unknown}
  needs: host
  set: {power: "Off"}
baseboard-dark:
  about: The GPU baseboard answers 503
  gives: {check: reach.baseboard, status: unknown}
  set: {bmc.baseboard_answers: false}
ssh-down:
  about: The host does not answer
  gives: {check: reach.ssh, status: unknown}
  set: {host.answers: false}
ssh-login:
  about: The host rejects the login
  gives: {check: reach.ssh, status: unknown}
  set: {host.accepts_login: false}
ssh-host-key:
  about: The host shows another key
  gives: {check: reach.ssh, status: unknown}
  set: {host.key: changed}
sudo-refused:
  about: sudo wants a password
  gives: {check: reach.sudo, status: unknown}
  set: {host.sudo: false}

wrong-serial:
  about: Another machine is in the slot
  gives: {check: identity.serial, status: fail}
  set: {serial: SIMSTRANGER}
spare-machine:
  about: A spare is in the slot, with its own serial, parts and MAC
  gives: {check: identity.serial, status: fail}
  set: {serial: SIMSPARE, mac: "02:00:5e:00:53:fe"}
wrong-model:
  about: The machine is of another model
  gives: {check: identity.model, status: fail}
  set: {model: Engineering Sample}
old-revision:
  about: The main board is an early one
  gives: {check: identity.revision, status: fail}
  set: {revision: X01}
crossed-cables:
  about: The SSH address leads to another machine
  gives: {check: identity.host_serial, status: fail}
  set: {host.serial: SIMSTRANGER}

old-bios:
  about: The BIOS was not updated
  gives: {check: firmware.bios, status: fail}
  set: {bios.version: 0.9.1}
old-bmc:
  about: The BMC was not updated
  gives: {check: firmware.bmc, status: fail}
  set: {bmc.version: 0.9.1}
old-gpu-firmware:
  about: One GPU missed its update
  gives: {check: firmware.components, status: fail}
  set: {firmware.HGX_FW_GPU_*: 90.00.01.00.01}
old-switch-firmware:
  about: One NVSwitch missed its update
  gives: {check: firmware.components, status: fail}
  set: {firmware.*_FW_NVSwitch_*: "10.00.01"}
odd-inforom:
  about: One GPU's InfoROM is unlike the others'
  gives: {check: firmware.alike, status: fail}
  set: {firmware.HGX_InfoROM_GPU_*: G000.0100.00.01}
bios-not-booted:
  about: The host still runs its old BIOS
  gives: {check: firmware.host_bios, status: fail}
  set: {host.bios_version: 0.9.1}

bios-setting:
  about: A BIOS setting was reset
  gives: {check: bios.settings, status: fail}
  set: {bios.settings.*: Factory}
bios-pending:
  about: A BIOS change awaits a reboot
  gives: {check: bios.pending, status: warn}
  set: {bios.pending: {QuietBoot: Disabled}}
secure-boot:
  about: Secure boot is the other way
  gives: {check: bios.secure_boot, status: fail}
  set: {bios.secure_boot: flip}
tpm-off:
  about: The TPM is switched off
  gives: {check: bios.tpm, status: fail}
  set: {bios.tpm: Disabled}

system-critical:
  about: The BMC's summary is Critical
  gives: {check: health.system, status: fail}
  set: {health: Critical}
controller-critical:
  about: The BMC itself is Critical
  gives: {check: health.boards, status: fail}
  set: {bmc.health: Critical}
cpu-failed:
  about: A CPU is Critical
  gives: {check: health.cpus, status: fail}
  set: {cpu.last.health: Critical}
dimm-failed:
  about: A memory module is Critical
  gives: {check: health.memory, status: fail}
  set: {dimm.last.health: Critical}
drive-failing:
  about: A drive predicts its failure
  gives: {check: health.drives, status: fail}
  set: {drive.last.failing: true}
gpu-critical:
  about: The BMC sees a GPU as Critical
  gives: {check: health.gpus, status: fail}
  set: {gpu.last.health: Critical}
nic-critical:
  about: The BMC calls a network adapter Critical
  gives: {check: health.parts, status: fail}
  set: {adapter.last.health: Critical}
fan-missing:
  about: A fan is not listed, on a machine whose number of fans is not pinned
  gives: {check: health.peers, status: warn}
  set: {fan.count: one-fewer}
psu-failed:
  about: A power supply gives no power
  gives: {check: health.supplies, status: fail}
  set: {supply.last.health: Critical}
cord-unplugged:
  about: A power supply has no input
  gives: {check: health.supplies, status: fail}
  set: {supply.last.has_input: false}
redundancy-lost:
  about: The supplies share one feed
  gives: {check: health.redundancy, status: fail}
  set: {bmc.redundancy: Critical}
fan-stopped:
  about: A fan has stopped
  gives: {check: health.fans, status: fail}
  set: {fan.last.rpm: 0}
overheating:
  about: A board is too hot
  gives: {check: health.sensors, status: fail}
  set: {sensor.last.celsius: 101}
leak:
  about: A leak detector is in alarm, under a parent that says OK
  gives: {check: health.leaks, status: fail}
  set: {leak.last.state: Critical}
old-log-entry:
  about: The log holds an old Critical entry
  gives: {check: health.event_log, status: warn}
  set: {bmc.log: Critical}
bmc-clock:
  about: The BMC's clock is a year behind, until it is given NTP servers
  gives: {check: health.clock, status: warn}
  set: {bmc.clock_skew: -31536000}
ntp-unreachable:
  about: The BMC's NTP servers do not answer, and its clock is an hour behind
  gives: {check: health.clock, status: warn}
  set: {settings.ntp.answers: false, bmc.clock_skew: -3630}
wrong-ntp:
  about: The BMC has other NTP servers
  gives: {check: bmc.ntp, status: fail}
  set: {settings.ntp.servers: [factory-1.example, factory-2.example]}
ntp-from-dhcp:
  about: An iLO takes other NTP servers from DHCP, and refuses to be given any
  gives: {check: bmc.ntp, status: fail}
  set: {settings.ntp.from_dhcp: true}
wrong-syslog:
  about: The BMC has another syslog server
  gives: {check: bmc.syslog, status: fail}
  set: {settings.syslog.servers: [factory-logs.example]}
stray-account:
  about: The BMC has an account that nobody has asked for
  gives: {check: bmc.accounts, status: fail}
  set: {settings.stray_account: factory}
ipmi-switched:
  about: IPMI over the network is on where it should be off, or the other way round
  gives: {check: bmc.protocols, status: fail}
  set: {settings.protocols.IPMI: flip}
bmc-ignores-settings:
  about: The BMC accepts NTP and syslog servers, and does not keep them
  set: {settings.ignores_writes: true}
switch-unhealthy:
  about: NVOS reports a dead fan
  gives: {check: health.nvos, status: fail}
  set: {nvos.health: Not OK}

hot-aisle:
  about: The room is too warm
  gives: {check: facility.inlet, status: fail}
  set: {room.inlet: 41}
damp:
  about: The room is too humid
  gives: {check: facility.humidity, status: fail}
  set: {room.humidity: 92}
poor-airflow:
  about: The exhaust is too hot
  gives: {check: facility.rise, status: fail}
  set: {room.rise: 38}
rack-overload:
  about: The rack draws too much
  gives: {check: facility.rack_power, status: fail}
  set: {draw: 400000}

pdu-unhealthy:
  about: A PDU reports a failed outlet
  gives: {check: power.health, status: fail}
  set: {outlet.last.health: Critical}
pdu-phase-lost:
  about: One phase of a PDU's feed is dead
  gives: {check: power.voltage, status: fail}
  set: {inlet.level.L2: 0}
pdu-feed-dead:
  about: A PDU's feed is dead, and its controller still answers
  gives: {check: power.voltage, status: fail}
  set: {inlet.level.L1: 0, inlet.level.L2: 0, inlet.level.L3: 0}
pdu-low-voltage:
  about: One phase of a PDU's feed is far below its nominal voltage
  gives: {check: power.voltage, status: fail}
  set: {inlet.level.L3: 0.7}
pdu-breaker-tripped:
  about: A branch's breaker has tripped
  gives: {check: power.breakers, status: fail}
  set: {branch.last.breaker: Tripped}
pdu-branch-overloaded:
  about: A branch carries more than its rating
  gives: {check: power.load, status: fail}
  set: {branch.last.extra_amps: 30}
pdu-feed-unused:
  about: No cord is plugged into one of a rack's two PDUs
  gives: {check: power.feeds, status: warn}
  set: {inlet.used: false}
pdu-unbalanced:
  about: One phase of a PDU carries much more than the others
  gives: {check: soak.balance, status: fail}
  set: {inlet.share.L1: 0.42, inlet.share.L2: 0.32, inlet.share.L3: 0.26}
pdu-undersized:
  about: A PDU can carry its half of the rack, and not the whole
  gives: {check: soak.feed_loss, status: fail}
  set: {inlet.rated_amps: 32}

old-os:
  about: The host has an older OS
  gives: {check: software.os, status: fail}
  set: {software.os: Ubuntu 20.04.6 LTS}
old-dgx-os:
  about: The host has an older DGX OS
  gives: {check: software.dgx_os, status: fail}
  set: {software.dgx_os: 5.6.0}
kernel-upgraded:
  about: The host runs another kernel
  gives: {check: software.kernel, status: fail}
  set: {software.kernel: 5.15.0-91-generic}
cmdline-reset:
  about: The kernel's command line lost its words
  gives: {check: software.cmdline, status: fail}
  set: {software.cmdline: [ro]}
reboot-pending:
  about: An update is waiting for a reboot
  gives: {check: software.reboot, status: warn}
  set: {host.awaits_reboot: true}
old-driver:
  about: The host has an older driver
  gives: {check: software.driver, status: fail}
  set: {software.driver: 570.148.08}
driver-not-loaded:
  about: A newer driver awaits a reboot
  gives: {check: software.driver_install, status: fail}
  set: {software.installed_driver: 590.48.01}
old-fabric-manager:
  about: The fabric manager is older than the driver
  gives: {check: software.fabric_manager, status: fail}
  set: {software.fabric_manager: 570.148.08}
old-cuda:
  about: The host has an older CUDA
  gives: {check: software.cuda, status: fail}
  set: {software.cuda: 11.8.89}
old-container-toolkit:
  about: The host has an older container toolkit
  gives: {check: software.container_toolkit, status: fail}
  set: {software.container_toolkit: 1.11.0}
old-ofed:
  about: The host has an older OFED
  gives: {check: software.ofed, status: fail}
  set: {software.ofed: 5.4-3.1.0}
no-peermem:
  about: nvidia-peermem is not loaded
  gives: {check: software.modules, status: fail}
  set: {software.modules.nvidia_peermem: false}
unsigned-driver:
  about: The driver is not signed
  gives: {check: software.module_signing, status: fail}
  set: {software.signer: ""}
old-package:
  about: A package is older
  gives: {check: software.packages, status: fail}
  set: {software.packages.*: "0.1-1"}
command-fails:
  about: One of the baseline's commands exits 1
  gives: {check: software.commands, status: fail}
  set: {host.commands.*.status: 1}
old-nvos:
  about: The switch tray has an older NVOS
  gives: {check: software.nvos, status: fail}
  set: {nvos.version: 25.01.1000}

nvidia-smi-hangs:
  about: nvidia-smi never returns
  gives: {check: gpu.responds, status: unknown}
  set: {gpu.answers: false}
gpu-missing:
  about: A GPU is gone, from nvidia-smi and from the bus
  gives: {check: gpu.count, status: fail}
  set: {gpu.last.listed: false, gpu.last.on_bus: false}
wrong-gpu:
  about: One GPU is of another model
  gives: {check: gpu.model, status: fail}
  set: {gpu.last.model: NVIDIA H20}
old-vbios:
  about: One GPU runs an older VBIOS
  gives: {check: gpu.vbios, status: fail}
  set: {gpu.last.vbios: 90.00.01.00.01}
ecc-off:
  about: One GPU has ECC the other way
  gives: {check: gpu.modes, status: fail}
  set: {gpu.last.ecc: flip}
power-capped:
  about: One GPU's power limit is low
  gives: {check: gpu.power_limit, status: fail}
  set: {gpu.last.power_limit: 250}
clock-lowered:
  about: One GPU's application clock is set low
  gives: {check: gpu.alike, status: warn}
  set: {gpu.last.clock: 1200}
ecc-errors:
  about: One GPU has uncorrectable errors
  gives: {check: gpu.ecc, status: fail}
  set: {gpu.last.uncorrectable: 3}
remap-pending:
  about: One GPU awaits a row remap
  gives: {check: gpu.remap, status: fail}
  set: {gpu.last.remap_pending: "Yes"}
memory-worn:
  about: One GPU has memory banks with no spare row left
  gives: {check: gpu.wear, status: warn}
  set: {gpu.last.spent_banks: 3}
inforom-corrupt:
  about: One GPU's infoROM is corrupt
  gives: {check: gpu.inforom, status: warn}
  set: {gpu.last.inforom_corrupt: true}
gpu-needs-reset:
  about: One GPU asks for a reset
  gives: {check: gpu.recovery, status: fail}
  set: {gpu.last.recovery: Reset}
power-brake:
  about: One GPU is held back by the power brake
  gives: {check: gpu.slowdown, status: fail}
  set: {gpu.last.power_brake: Active}
xid-79:
  about: The kernel logged Xid 79
  gives: {check: gpu.xid, status: fail}
  set: {host.kernel_log: "NVRM: Xid (PCI:1000:03:00): 79, GPU has fallen off the bus."}

nvlink-down:
  about: Two of one GPU's NVLinks are down
  gives: {check: nvlink.links, status: fail}
  set: {gpu.last.dead_nvlinks: 2}
fabric-manager-stopped:
  about: The fabric manager has failed, so no GPU joined
  gives: {check: nvlink.fabric_manager, status: fail}
  set: {software.fabric_manager_state: failed, gpu.fabric_state: In Progress}
nvlsm-stopped:
  about: NVLSM has died, and the fabric manager's unit is still active
  gives: {check: nvlink.nvlsm, status: fail}
  set: {software.nvlsm: absent}
fabric-not-joined:
  about: One GPU has not joined the fabric
  gives: {check: nvlink.fabric, status: fail}
  set: {gpu.last.fabric_state: In Progress}
imex-stopped:
  about: IMEX is not running
  gives: {check: nvlink.imex, status: fail}
  set: {imex.state: inactive}
split-domain:
  about: One GPU is in another NVLink partition
  gives: {check: nvlink.domain, status: fail}
  needs: imex
  set: {gpu.last.clique: 7}
nmx-down:
  about: NMX-C is unhealthy, on the rack's first switch tray
  gives: {check: nvlink.controller, status: fail}
  set: {nvos.controller: not ok}

gpu-off-bus:
  about: A GPU has left the bus, and nvidia-smi has not noticed
  gives: {check: pcie.gpus, status: fail}
  set: {gpu.last.on_bus: false}
narrow-gpu-link:
  about: One GPU's link is x4
  gives: {check: pcie.gpu_link, status: fail}
  set: {gpu.last.width: 4}
narrow-nic-link:
  about: One NIC's link is x8
  gives: {check: pcie.links, status: fail}
  set: {nic.last.lanes: 8}
pcie-errors:
  about: The bus has had uncorrectable errors
  gives: {check: pcie.errors, status: fail}
  set: {host.pcie_errors: 4}
acs:
  about: ACS is the other way
  gives: {check: pcie.acs, status: fail}
  set: {host.acs: flip}

port-down:
  about: The first mapped port is down
  gives: {check: network.ports, status: fail}
  set: {ports.*.up: false}
port-slow:
  about: The first mapped port runs at 100 Gb/s
  gives: {check: network.ports, status: fail}
  set: {ports.*.rate: 100}
old-nic-firmware:
  about: The first mapped port has older firmware
  gives: {check: network.firmware, status: fail}
  set: {ports.*.firmware: 28.39.1002}
wrong-mtu:
  about: The first mapped port has a small MTU
  gives: {check: network.mtu, status: fail}
  set: {ports.*.mtu: 1280}
rails-swapped:
  about: The cables of the last two rails are crossed. With a plan, cabling.links says so
  gives: {check: cabling.rails, status: fail}
  set: {cabling.swapped: true}
miscabled:
  about: The first port that the cabling plan has is on another port of its switch
  gives: {check: cabling.links, status: fail}
  needs: cabling.planned
  set: {cabling.moved: true}
narrow-link:
  about: The first mapped port has one lane of four
  gives: {check: cabling.width, status: fail}
  set: {ports.*.width: 1}
roce-pfc-off:
  about: No RoCE port pauses
  gives: {check: cabling.roce, status: fail}
  set: {cabling.pfc: false}
port-flapped:
  about: A port has gone down 140 times since boot
  gives: {check: network.counters, status: warn}
  set: {host.link_downs: 140}
bond-member-down:
  about: A bond member is down
  gives: {check: network.bonds, status: fail}
  set: {bonds.*.*: down}

threads-missing:
  about: The host has too few CPU threads
  gives: {check: host.cpu, status: fail}
  set: {host.threads: 56}
numa-split:
  about: Sub-NUMA clustering is on
  gives: {check: host.numa, status: fail}
  set: {host.numa_nodes: 8}
memory-missing:
  about: The OS sees too little memory
  gives: {check: host.memory, status: fail}
  set: {host.memory: 120}
powersave:
  about: The CPU governor saves power
  gives: {check: host.governor, status: fail}
  set: {host.governor: powersave}
nvme-dead:
  about: An NVMe controller is dead
  gives: {check: host.nvme, status: fail}
  set: {nvme.last.state: dead}
nvme-media-errors:
  about: An NVMe drive has media errors
  gives: {check: host.nvme_health, status: fail}
  set: {nvme.last.media_errors: 12}
nvme-path-down:
  about: A path to shared storage is down
  gives: {check: host.nvme_paths, status: fail}
  set: {nvme_path.last.state: connecting}
not-mounted:
  about: A file system is not mounted
  gives: {check: host.mounts, status: fail}
  set: {host.mounts.*: ""}
disk-full:
  about: The root file system is full
  gives: {check: host.space, status: fail}
  set: {host.root_used: 100}
service-stopped:
  about: A service is not running
  gives: {check: host.services, status: fail}
  set: {host.services.*: inactive}
dimm-error-logged:
  about: The kernel has logged an uncorrectable error of a DIMM
  gives: {check: host.kernel_log, status: fail}
  set: {host.kernel_log: "EDAC MC2: 1 UE memory read error on CPU_SrcID#0_MC#2_Chan#1_DIMM#0 (channel:1 slot:0)"}
clock-unsynced:
  about: The host's clock is not synchronised
  gives: {check: host.time_sync, status: fail}
  set: {host.time_synced: "no"}

# These show only under `bringup accept`.
busy:
  about: Someone is using a GPU
  gives: {check: reach.free, status: fail}
  set: {gpu.last.process: python3}
slurm-job:
  about: Slurm has a job on a node that is set to fail
  gives: {check: reach.free, status: fail}
  set: {host.slurm: failg}
slurm-job-arrives:
  about: Slurm gives the node to a job once the first test has run
  gives: {check: reach.free, status: unknown}
  set: {host.slurm_after_load: alloc}
sinfo-fails:
  about: sinfo cannot reach Slurm's controller
  gives: {check: reach.free, status: unknown}
  set: {host.sinfo_fails: true}
xid-in-nccl:
  about: The kernel logs Xid 48 during an NCCL test
  gives: {check: load.errors, status: fail}
  set:
    host.upset_by: all_reduce_perf
    host.late_kernel_log: "NVRM: Xid (PCI:1000:03:00): 48, An uncorrectable error was detected."
leak-in-nccl:
  about: A leak begins during an NCCL test
  gives: {check: load.leaks, status: fail}
  needs: leak.last.state
  set: {host.upset_by: all_reduce_perf, leak.under_load: true}
no-fio:
  about: fio is not installed
  gives: {check: reach.tools, status: unknown}
  set: {host.tools.fio: false}
no-stress-ng:
  about: stress-ng is not installed, which costs only the stages that run it
  gives: {check: reach.tools, status: unknown}
  set: {host.tools.stress-ng: false}
missing-library:
  about: nccl-tests is installed, and cannot find MPI's library
  gives: {check: reach.tools, status: unknown}
  set: {host.broken_tool: all_reduce_perf}
no-storage:
  about: The storage stage's path does not exist
  gives: {check: reach.storage, status: unknown}
  set: {host.storage: missing}
storage-unmounted:
  about: The storage stage's path is on the root file system
  gives: {check: reach.storage, status: unknown}
  set: {host.storage: unmounted}
storage-denied:
  about: The storage stage's path belongs to root
  gives: {check: reach.storage, status: unknown}
  set: {host.storage: denied}
storage-full:
  about: The storage stage's path has no room
  gives: {check: reach.storage, status: unknown}
  set: {host.storage: full}
low-memlock:
  about: The login may lock only 8 MiB of memory
  gives: {check: reach.memlock, status: unknown}
  set: {host.memlock: "8192"}
no-imex-channel:
  about: The driver has made no IMEX channel
  gives: {check: reach.imex, status: unknown}
  set: {imex.channel: none}
dcgm-memory:
  about: One GPU fails DCGM's memory test
  gives: {check: dcgm.diag, status: fail}
  set: {gpu.last.diagnosis: Fail}
slow-host-copies:
  about: One GPU copies from and to the host at half its rate
  gives: {check: copy.host, status: fail}
  set: {gpu.last.host_copies: 0.5}
slow-peer-copies:
  about: One GPU copies with every other at 80 %
  gives: {check: copy.peer, status: fail}
  set: {gpu.last.peer_copies: 0.8}
slow-gpu-pair:
  about: The first GPU and the last copy with each other at half their rate
  gives: {check: copy.peer, status: fail}
  set: {gpu.last.copies_with_first: 0.5}
slow-tray-copies:
  about: One GPU copies with those of other trays at half its rate
  gives: {check: copy.peer, status: fail}
  needs: imex
  set: {gpu.last.tray_copies: 0.5}
no-peer-access:
  about: One GPU has no peer access to the others
  gives: {check: copy.peer, status: unknown}
  set: {gpu.last.peer_access: false}
corrupt-copies:
  about: A copy does not hold the data that was sent
  gives: {check: copy.result, status: fail}
  set: {gpu.last.copies_corrupt: true}
slow-gpu:
  about: One GPU runs at 70 %
  gives: {check: nccl.busbw, status: fail}
  set: {gpu.last.speed: 0.7}
wrong-values:
  about: One GPU corrupts an all-reduce
  gives: {check: nccl.values, status: fail}
  set: {gpu.last.corrupts: true}
nccl-hangs:
  about: An all-reduce never ends
  gives: {check: nccl.busbw, status: fail}
  set: {host.nccl_hangs: true}
tcp-fallback:
  about: NCCL finds no RDMA device
  gives: {check: nccl.transport, status: fail}
  set: {host.falls_back_to_tcp: true}
slow-all-to-all:
  about: An all-to-all runs at 60 %, and the other collectives at full speed
  gives: {check: nccl.busbw, status: fail}
  set: {host.all_to_all: 0.6}
loopback-ignored:
  about: NCCL takes NVLink where it was told to take the NICs
  gives: {check: nccl.transport, status: unknown}
  set: {host.ignores_loopback: true}
slow-rail:
  about: The first rail carries half its rate
  gives: {check: rdma.bandwidth, status: fail}
  set: {ports.*.share: 0.5}
half-speed-rails:
  about: Every rail carries little more than half its rate from the GPUs, and all of it from the host
  gives: {check: gpudirect.bandwidth, status: fail}
  set: {host.gpudirect: 0.55}
slow-gpudirect:
  about: The first rail carries 36 % of its rate from its GPU, and all of it from the host
  gives: {check: gpudirect.bandwidth, status: fail}
  set: {ports.*.gpudirect: 0.36}
gpu-memory-unshared:
  about: No adapter can register a GPU's memory
  gives: {check: gpudirect.bandwidth, status: unknown}
  set: {host.shares_gpu_memory: false}
perftest-without-cuda:
  about: perftest was built without CUDA
  gives: {check: gpudirect.bandwidth, status: unknown}
  set: {host.perftest_has_cuda: false}
noisy-link:
  about: One lane of the first rail has many errors, which the FEC corrects
  gives: {check: link.errors, status: fail}
  set: {ports.*.signal.raw_ber: 4.0e-5}
lossy-link:
  about: The first rail has errors that the FEC cannot correct
  gives: {check: link.errors, status: fail}
  set: {ports.*.signal.effective_ber: 2.0e-11}
strained-fec:
  about: The first rail's FEC corrects up to 13 symbols in a codeword
  gives: {check: link.fec, status: fail}
  set: {ports.*.signal.fec_bin: 13}
dim-optics:
  about: One lane of the first rail receives barely enough light
  gives: {check: link.optics, status: fail}
  set: {ports.*.signal.received_dbm: -9.5}
hot-optics:
  about: The first rail's module is at 77 C
  gives: {check: link.temperature, status: fail}
  set: {ports.*.signal.celsius: 77}
link-counters-cleared:
  about: Something clears the first rail's counters during a load
  gives: {check: link.errors, status: unknown}
  set: {ports.*.signal.is_cleared: true}
rail-carries-nothing:
  about: The first rail is up, and the load of link-quality cannot start on it
  gives: {check: link.state, status: unknown}
  set: {ports.*.signal.drops_traffic: true}
copper-cable:
  about: The first rail's cable is copper, and has no sensors
  gives: {check: link.optics, status: skipped}
  set: {ports.*.signal.is_copper: true}
slow-uplink:
  about: This device's rack has half its bandwidth to the others
  gives: {check: nccl.busbw, status: fail}
  set: {host.uplink: 0.5}
fading-gpu:
  about: One GPU falls to 80 % half-way through a GEMM
  gives: {check: gemm.rate, status: fail}
  set: {gpu.last.under_pytorch: fades}
silent-errors:
  about: One GPU computes wrong results, and reports no error
  gives: {check: gemm.values, status: fail}
  set: {gpu.last.under_pytorch: errs}
cuda-error:
  about: One GPU fails with a CUDA error under PyTorch
  gives: {check: gemm.gpus, status: fail}
  set: {gpu.last.under_pytorch: fails}
straggler:
  about: One GPU trains at 60 %, and the others wait for it
  gives: {check: training.rate, status: fail}
  set: {gpu.last.under_pytorch: straggles}
nan-gradient:
  about: One GPU computes NaN in training
  gives: {check: training.loss, status: fail}
  set: {gpu.last.under_pytorch: nan}
hung-rank:
  about: One GPU hangs in training, and the others wait for it
  gives: {check: training.ranks, status: fail}
  set: {gpu.last.under_pytorch: hangs}
slow-disk:
  about: The drives read at 1.5 GB/s
  gives: {check: storage.read, status: fail}
  set: {bench.read: 1.5}
tired-disk:
  about: The drives meet their limit, and are slower than their like
  gives: {check: storage.read, status: warn}
  set: {bench.read: 15}
slow-memory:
  about: The memory has three quarters of its bandwidth, as with empty channels
  gives: {check: stress.stream, status: fail}
  set: {host.memory_speed: 0.75}
cpu-miscomputes:
  about: One CPU computes wrong results under load
  gives: {check: stress.cpu, status: fail}
  set: {host.cpu_miscomputes: true}
memory-corrupts:
  about: The host's memory gives back a wrong bit, and counts no error
  gives: {check: stress.memory, status: fail}
  set: {host.memory_corrupts: true}
dimm-corrects:
  about: One DIMM has corrected errors under load
  gives: {check: stress.ecc, status: warn}
  needs: host.edac
  set: {host.dimm_errors: corrected}
dimm-fails-under-load:
  about: One DIMM has an uncorrectable error under load
  gives: {check: stress.ecc, status: fail}
  needs: host.edac
  set: {host.dimm_errors: uncorrectable}
slow-writes:
  about: The drives write at 0.8 GB/s
  gives: {check: storage.write, status: fail}
  set: {bench.write: 0.8}
slow-checkpoint:
  about: The node writes at a third of its rate while all nodes write
  gives: {check: storage.checkpoint, status: fail}
  set: {host.checkpoint: 0.33}
late-writer:
  about: The node starts its checkpoint an hour after the others
  gives: {check: storage.overlap, status: unknown}
  set: {host.writes_late: 3600}
slow-gds:
  about: One GPU gets a quarter of the drives' rate over GPUDirect Storage
  gives: {check: storage.gds, status: fail}
  set: {gpu.last.gds: 0.25}
no-gds:
  about: The driver of GPUDirect Storage is not loaded
  gives: {check: storage.gds_path, status: unknown}
  set: {host.gds: absent}
gds-fallback:
  about: cuFile copies through the host's memory, at full speed
  gives: {check: storage.gds_path, status: fail}
  set: {host.gds: fallback}
late-throttle:
  about: One GPU overheats and slows in the last fifth of a soak
  gives: {check: soak.temperature, status: fail}
  set: {gpu.last.late_celsius: 88}
runaway-heat:
  about: One GPU reaches the cut-out
  gives: {check: soak.temperature, status: fail}
  set: {gpu.last.late_celsius: 94}
miscomputes:
  about: One GPU computes wrong results once it is hot
  gives: {check: soak.work, status: fail}
  set: {gpu.last.miscomputes: true}
xid-under-load:
  about: The kernel logs Xid 48 during a soak
  gives: {check: soak.errors, status: fail}
  set: {host.late_kernel_log: "NVRM: Xid (PCI:1000:03:00): 48, An uncorrectable error was detected."}
reboots-mid-soak:
  about: The node reboots half-way through a soak
  gives: {check: soak.duration, status: fail}
  set: {host.reboots: true}
reboots-on-step:
  about: The node holds a steady load, and reboots when its power is pulsed
  gives: {check: soak.duration, status: fail}
  set: {host.reboots_on_step: true}
brakes-on-step:
  about: The power brake slows one GPU at each step up of a pulsed soak
  gives: {check: soak.slowdown, status: fail}
  set: {gpu.last.on_step: brakes}
miscomputes-on-step:
  about: One GPU computes wrong results when its power is pulsed
  gives: {check: soak.work, status: fail}
  set: {gpu.last.on_step: miscomputes}
falls-off-on-step:
  about: One GPU vanishes half-way through a pulsed soak
  gives: {check: soak.work, status: fail}
  set: {gpu.last.on_step: falls-off}
stuck-draw:
  about: One GPU's draw stays high while the load of a pulsed soak is off
  gives: {check: soak.steps, status: fail}
  set: {gpu.last.on_step: sticks}
leak-mid-soak:
  about: A leak begins half-way through a soak
  gives: {check: soak.leaks, status: fail}
  needs: leak.last.state
  set: {leak.under_load: true}
bmc-dies-mid-soak:
  about: The BMC, and so its leak detectors, go silent during a soak
  gives: {check: soak.leaks, status: unknown}
  needs: leak.last.state
  set: {bmc.dies_under_load: true}
flapping-port:
  about: The first rail's link drops under load
  gives: {check: load.errors, status: fail}
  set: {ports.*.flaps: true}

# These fit only a CDU. `leak-mid-soak` and `bmc-dies-mid-soak` fit one too.
cdu-leak:
  about: One of a CDU's leak detectors is in alarm
  gives: {check: cooling.leaks, status: fail}
  needs: coolant
  set: {leak.last.state: Critical}
no-flow:
  about: A valve is shut, so that no coolant flows
  gives: {check: cooling.flow, status: fail}
  set: {coolant.flow: 0}
low-flow:
  about: The coolant flows at 12 L/min, which fails if the site sets a limit above that
  gives: {check: cooling.flow, status: fail}
  set: {coolant.flow: 12}
pump-failed:
  about: A CDU's duty pump has failed, and the standby keeps the flow
  gives: {check: cooling.pumps, status: fail}
  set: {pumps.has_failed: true}
no-standby-pump:
  about: A CDU's standby pump has been taken out
  gives: {check: cooling.redundancy, status: fail}
  set: {pumps.standby: absent}
warm-coolant:
  about: The coolant leaves the CDU at 52 C
  gives: {check: cooling.supply, status: fail}
  set: {coolant.supply: 52}
high-coolant-rise:
  about: The coolant comes back 28 C warmer than it left
  gives: {check: cooling.rise, status: fail}
  set: {coolant.idle_rise: 28}
low-coolant-pressure:
  about: There are only 5 kPa between the coolant's supply and its return
  gives: {check: cooling.pressure, status: fail}
  set: {coolant.pressure: 5}
condensation:
  about: The coolant is colder than the room's dew point
  gives: {check: cooling.dew_point, status: fail}
  set: {coolant.dew_margin: -1.5}
reservoir-low:
  about: A CDU's reservoir is nearly empty
  gives: {check: cooling.reservoir, status: fail}
  set: {coolant.level: 6}
filter-clogged:
  about: A CDU's filter is critical, while the CDU says OK
  gives: {check: cooling.health, status: fail}
  set: {coolant.filter: Critical}
pump-fails-under-load:
  about: A CDU's pump fails half-way through a soak, the standby does not start, and the flow is lost
  gives: {check: soak.flow, status: fail}
  set: {pumps.fails_under_load: true, pumps.standby: stuck}
cdu-leak-mid-soak:
  about: A CDU begins to leak half-way through a soak
  gives: {check: soak.leaks, status: fail}
  needs: coolant
  set: {leak.under_load: true}
standby-takes-over:
  about: A CDU's standby takes over from a failure half-way through a soak, and keeps the flow
  gives: {check: soak.cooling, status: fail}
  set: {pumps.fails_under_load: true}

# These show in drift.
new-gpu:
  about: One GPU has been replaced by another
  set: {gpu.last.batch: NEW}
boot-order:
  about: Another device is first in the boot order
  set: {boot.first: Boot0002}

# These show when something is changed.
leak-unreadable:
  about: The leak detectors answer 503
  gives: {check: health.leaks, status: unknown}
  needs: leak.last
  set: {leak.answers: false}
ignores-shutdown:
  about: The OS ignores a request to shut down or restart
  set: {trouble.ignores_shutdown: true}
writes-answer-500:
  about: Every write takes effect, and is answered with 500
  set: {trouble.writes_answer_500: true}
bios-ignores-change:
  about: Pending BIOS settings are dropped at the next boot
  needs: bios.pending
  set: {trouble.ignores_bios: true}
toolkit-breaks:
  about: The connection breaks once while the toolkit is being pushed
  set: {host.toolkit.breaks: true}
toolkit-garbled:
  about: The toolkit never arrives as it was sent
  set: {host.toolkit.garbles: true}
toolkit-no-room:
  about: The disk that the toolkit goes on is full
  set: {host.toolkit.free_kib: 1024}
toolkit-changed:
  about: A file of the toolkit has changed since it was pushed
  set: {host.toolkit.is_changed: true}
no-container-runtime:
  about: Neither Apptainer nor Enroot is installed
  set: {host.toolkit.apptainer: false, host.toolkit.enroot: false}
flash-fails:
  about: Every package fails verification
  set: {trouble.flash_fails: true}
task-vanishes:
  about: A flash goes on, and its task is gone
  set: {trouble.task_vanishes: true}
task-lies:
  about: A flash's task completes, and nothing was written
  set: {trouble.task_lies: true}
flash-resets-bios:
  about: New firmware resets a BIOS setting
  needs: bios.settings
  set: {trouble.after_flash: bios-setting}
flash-resets-ntp:
  about: New firmware puts back the factory's NTP servers
  needs: settings.ntp
  set: {trouble.after_flash: wrong-ntp}
flash-loses-gpu:
  about: A GPU is missing under new firmware
  needs: gpu
  set: {trouble.after_flash: gpu-missing}
flash-splits-fabric:
  about: A GPU does not join the fabric under new firmware
  needs: gpu
  set: {trouble.after_flash: fabric-not-joined}
never-boots:
  about: The host does not come back from a restart
  gives: {check: reboot.ready, status: fail}
  set: {trouble.never_boots: true}
boot-loses-gpu:
  about: A GPU is missing after a restart
  gives: {check: reboot.parts, status: fail}
  needs: gpu
  set: {trouble.after_boot: gpu-missing}
leaks-when-off:
  about: A leak begins when the host goes off
  needs: leak.last
  set: {trouble.after_off: leak}

# These show in `provision`.
no-dhcp:
  about: The host gets no answer from DHCP, and boots from its disk
  set: {trouble.no_dhcp: true}
download-stalls:
  about: The download of the installer stops part of the way
  set: {trouble.download_stalls: true}
wrong-disk:
  about: No disk fits the rule for the boot disk
  set: {trouble.wrong_disk: true}
boots-old-os:
  about: After an install, the host boots an older OS from another disk
  set: {trouble.boots_old_os: true}
