//! What an exception can cover of each check.
//!
//! Every check is listed, so that none can be excepted until someone has decided that it is safe. A
//! test in `history/exceptions.rs` keeps these lists in step with the tables of checks.

/// What an exception can cover of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceptionScope {
    /// Only findings that name a part. The others are about counts, or about whole lists.
    Parts,
    /// Also the findings about the device as a whole.
    Device,
    /// Nothing. The text says why, and what to do instead.
    Never(&'static str),
}

const OF_PARTS: &[&str] = &[
    "firmware.components",
    "firmware.alike",
    "bios.settings",
    "bios.pending",
    "bmc.accounts",
    "bmc.protocols",
    "health.boards",
    "health.cpus",
    "health.memory",
    "health.drives",
    "health.gpus",
    "health.parts",
    "health.peers",
    "health.supplies",
    "health.fans",
    "health.sensors",
    "power.voltage",
    "power.breakers",
    "power.load",
    "cooling.pumps",
    "cooling.reservoir",
    "cooling.health",
    "software.modules",
    "software.packages",
    "software.commands",
    "gpu.model",
    "gpu.vbios",
    "gpu.modes",
    "gpu.power_limit",
    "gpu.alike",
    "gpu.ecc",
    "gpu.remap",
    "gpu.wear",
    "gpu.inforom",
    "gpu.recovery",
    "gpu.slowdown",
    "gpu.xid",
    "nvlink.links",
    "nvlink.fabric",
    "pcie.gpu_link",
    "pcie.links",
    "pcie.errors",
    "network.ports",
    "network.firmware",
    "network.mtu",
    "network.bonds",
    "network.counters",
    "cabling.links",
    "cabling.rails",
    "cabling.width",
    "cabling.roce",
    "host.cpu",
    "host.nvme",
    "host.nvme_health",
    "host.nvme_paths",
    "host.mounts",
    "host.kernel_log",
    "load.errors",
    "health.counters",
    "dcgm.diag",
    "copy.host",
    "copy.peer",
    "rdma.bandwidth",
    "rdma.latency",
    "gpudirect.bandwidth",
    "gpudirect.topology",
    "link.state",
    "link.errors",
    "link.fec",
    "link.optics",
    "link.temperature",
    "storage.gds",
    "stress.ecc",
    "gemm.rate",
    "training.rate",
    "soak.temperature",
    "soak.slowdown",
    "soak.steady",
    "soak.work",
    "soak.errors",
    "soak.bmc",
    "soak.cooling",
    "soak.pdu",
    "drift.firmware",
    "drift.bios",
    "drift.bmc",
    "drift.boot_order",
    "drift.software",
    "drift.shape",
    "drift.links",
    "drift.pcie",
    "drift.counters",
    "drift.performance",
    "drift.odd",
];

const OF_DEVICE: &[&str] = &[
    "identity.model",
    "identity.revision",
    "identity.host_serial",
    "firmware.bios",
    "firmware.bmc",
    "firmware.host_bios",
    "bios.secure_boot",
    "bios.tpm",
    "bmc.ntp",
    "bmc.syslog",
    "health.system",
    "health.redundancy",
    "health.event_log",
    "health.clock",
    "health.nvos",
    "power.health",
    "facility.inlet",
    "facility.humidity",
    "facility.rise",
    "cooling.redundancy",
    "cooling.supply",
    "cooling.rise",
    "cooling.pressure",
    "cooling.dew_point",
    "software.os",
    "software.dgx_os",
    "software.kernel",
    "software.cmdline",
    "software.driver",
    "software.driver_install",
    "software.fabric_manager",
    "software.cuda",
    "software.container_toolkit",
    "software.ofed",
    "software.module_signing",
    "software.reboot",
    "software.nvos",
    "nvlink.fabric_manager",
    "nvlink.nvlsm",
    "nvlink.imex",
    "pcie.acs",
    "host.numa",
    "host.governor",
    "host.space",
    "host.services",
    "host.time_sync",
    "nccl.busbw",
    "training.step",
    "storage.read",
    "storage.write",
    "storage.checkpoint",
    "stress.stream",
    "reboot.ready",
    "command.result",
];

/// Each reason for refusing an exception, with its checks.
const NEVER: &[(&str, &[&str])] = &[
    (
        "a leak must be found and repaired; for a machine with no detectors, pin \
         `hardware.leak_detectors: 0`",
        &["health.leaks", "cooling.leaks", "load.leaks", "soak.leaks"],
    ),
    (
        "a rack must not be loaded without its coolant; if the limit is wrong, correct \
         `facility.coolant_flow`",
        &["cooling.flow", "load.flow", "soak.flow"],
    ),
    (
        "it would pass a machine that was not seen; make the device answer, or leave it out of \
         the run",
        &[
            "reach.bmc",
            "reach.power",
            "reach.baseboard",
            "reach.ssh",
            "reach.sudo",
            "reach.file",
            "gpu.responds",
        ],
    ),
    (
        "it decides whether a node may be given load; do what its finding says",
        &[
            "reach.free",
            "reach.tools",
            "reach.storage",
            "reach.memlock",
            "reach.imex",
        ],
    ),
    (
        "it shows which machine was tested; correct the inventory, or test the new part",
        &["identity.serial", "identity.replaced", "drift.parts"],
    ),
    (
        "a named person must confirm it; use `bringup attest`",
        &["checklist.item"],
    ),
    (
        "it would hide any number of missing parts; pin the right number in the baseline",
        &["gpu.count", "pcie.gpus", "host.memory", "reboot.parts"],
    ),
    (
        "it judges a whole rack, which has no baseline; use `bringup waive RACK CHECK`",
        &[
            "power.feeds",
            "soak.balance",
            "soak.feed_loss",
            "facility.rack_power",
            "nvlink.domain",
            "nvlink.controller",
        ],
    ),
    (
        "it shows that a test really ran; fix the cause, or use `bringup waive` for one result",
        &[
            "copy.gpus",
            "copy.result",
            "nccl.values",
            "nccl.ranks",
            "nccl.transport",
            "gemm.gpus",
            "gemm.values",
            "training.ranks",
            "training.values",
            "training.loss",
            "training.exchange",
            "storage.overlap",
            "storage.gds_path",
            "soak.duration",
            "soak.steps",
            "stress.run",
            "stress.cpu",
            "stress.memory",
        ],
    ),
];

impl ExceptionScope {
    /// The scope of the check with this id. None if there is no such check.
    pub fn of(check: &str) -> Option<Self> {
        if OF_PARTS.contains(&check) {
            return Some(Self::Parts);
        }
        if OF_DEVICE.contains(&check) {
            return Some(Self::Device);
        }
        let (why, _) = NEVER.iter().find(|(_, checks)| checks.contains(&check))?;
        Some(Self::Never(why))
    }

    /// The ids of the checks that an exception may name.
    pub fn exceptable_checks<'a>() -> impl Iterator<Item = &'a str> {
        OF_PARTS.iter().chain(OF_DEVICE).copied()
    }
}
