//! The ids of the checks that the tests make.

use crate::model::check::CheckId;

pub const DCGM_DIAG: CheckId = CheckId::acceptance("dcgm.diag");
pub const NCCL_BUSBW: CheckId = CheckId::acceptance("nccl.busbw");
pub const NCCL_VALUES: CheckId = CheckId::acceptance("nccl.values");
pub const NCCL_RANKS: CheckId = CheckId::acceptance("nccl.ranks");
pub const NCCL_TRANSPORT: CheckId = CheckId::acceptance("nccl.transport");
pub const RDMA_BANDWIDTH: CheckId = CheckId::acceptance("rdma.bandwidth");
pub const RDMA_LATENCY: CheckId = CheckId::acceptance("rdma.latency");
pub const STORAGE_READ: CheckId = CheckId::acceptance("storage.read");
pub const SOAK_DURATION: CheckId = CheckId::acceptance("soak.duration");
pub const SOAK_TEMPERATURE: CheckId = CheckId::acceptance("soak.temperature");
pub const SOAK_SLOWDOWN: CheckId = CheckId::acceptance("soak.slowdown");
pub const SOAK_STEADY: CheckId = CheckId::acceptance("soak.steady");
pub const SOAK_WORK: CheckId = CheckId::acceptance("soak.work");
pub const SOAK_ERRORS: CheckId = CheckId::acceptance("soak.errors");
pub const SOAK_LEAKS: CheckId = CheckId::acceptance("soak.leaks").watches_for_leaks();
pub const SOAK_BMC: CheckId = CheckId::acceptance("soak.bmc");
pub const REBOOT_READY: CheckId = CheckId::acceptance("reboot.ready");
pub const REBOOT_PARTS: CheckId = CheckId::acceptance("reboot.parts");
pub const COMMAND_RESULT: CheckId = CheckId::acceptance("command.result");
