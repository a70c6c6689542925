//! Acceptance tests: what to run next, and what it showed. All of it is pure.
//!
//! A test maps the attempts so far to the next trials, and the engine loops until there are none.
//! So a run that was stopped carries on from its saved attempts, by the same code.

mod cohort;
mod command;
mod counters;
mod dcgm;
mod figure;
pub mod figures;
pub mod inspect;
mod launch;
mod nccl;
mod nccl_groups;
mod node;
mod pairs;
mod rdma;
mod ready;
pub mod reboot;
mod search;
mod soak;
mod soak_samples;
mod state;
mod storage;
mod tally;
pub mod test_ids;
pub mod watch;

#[cfg(test)]
mod corpus_tests;

use std::collections::HashMap;

pub use self::cohort::Cohort;
pub use self::launch::{alias, uses_mpirun};
pub use self::node::{Node, WHO, occupant, survey};
pub use self::state::AcceptanceState;
use crate::checks::Observed;
use crate::config::playbook::Test;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, SharedFinding};
use crate::model::name::Name;
use crate::model::trial::{Attempt, BmcWatch, Boot, Trial};
use crate::model::units::Seconds;

/// One kind of test. A new one is a file, and a line in [`method`].
struct Method {
    /// The check that speaks for it where it did not run.
    check: CheckId,
    /// The programs that every node needs. Of those in one inner list, any will do.
    tools: fn(&Cohort<'_>) -> Vec<&'static [&'static str]>,
    /// Trials that may all run at once.
    next: fn(&Cohort<'_>, &[&Attempt]) -> Vec<Trial>,
    judge: fn(&Cohort<'_>, &[&Attempt], &StageRecord) -> Outcome,
    /// How long it takes when nothing is wrong.
    takes: fn(&Cohort<'_>) -> Seconds,
}

fn method(test: Test) -> Option<&'static Method> {
    match test {
        Test::Preflight => None,
        Test::Dcgm => Some(&dcgm::METHOD),
        Test::Nccl => Some(&nccl_groups::METHOD),
        Test::Rdma => Some(&rdma::METHOD),
        Test::StorageRead => Some(&storage::METHOD),
        Test::ThermalSoak => Some(&soak::METHOD),
        Test::Reboot => Some(&reboot::METHOD),
        Test::Command => Some(&command::METHOD),
    }
}

/// The checks that acceptance adds to preflight's, with when each passes.
pub static CHECKS: &[(CheckId, &str)] = &[
    (
        check_ids::REACH_FREE,
        "No other run holds the node, and nothing runs on its GPUs",
    ),
    (
        check_ids::REACH_TOOLS,
        "The node has the programs that the playbook needs",
    ),
    (
        check_ids::HEALTH_COUNTERS,
        "No link error counter grew since the run's first preflight, or its reboot stage",
    ),
    (
        check_ids::IDENTITY_REPLACED,
        "No part has been replaced since it was tested. It shows only when one has",
    ),
    (
        test_ids::DCGM_DIAG,
        "Every DCGM test that ran passed, on every GPU",
    ),
    (
        test_ids::NCCL_BUSBW,
        "The all-reduce's bus bandwidth at the stated size meets its limit",
    ),
    (
        test_ids::NCCL_VALUES,
        "The all-reduce checked its results, and none was wrong",
    ),
    (
        test_ids::NCCL_RANKS,
        "It was one run, with the ranks and hosts that were asked for",
    ),
    (test_ids::NCCL_TRANSPORT, "NCCL did not fall back to TCP"),
    (
        test_ids::RDMA_BANDWIDTH,
        "Each rail's write bandwidth meets its limit",
    ),
    (
        test_ids::RDMA_LATENCY,
        "Each rail's write latency meets its limit",
    ),
    (
        test_ids::STORAGE_READ,
        "The direct read rate meets its limit",
    ),
    (
        test_ids::SOAK_DURATION,
        "The node was seen under load for the whole time",
    ),
    (
        test_ids::SOAK_TEMPERATURE,
        "Each GPU's peak temperature, and its margin, meet their limits",
    ),
    (
        test_ids::SOAK_SLOWDOWN,
        "No GPU was slowed for heat or power for longer than its limit",
    ),
    (
        test_ids::SOAK_STEADY,
        "Each GPU's temperature had settled by the end",
    ),
    (
        test_ids::SOAK_WORK,
        "Every GPU was kept busy, and computed no wrong result",
    ),
    (test_ids::SOAK_ERRORS, "No new Xid, ECC or link error"),
    (
        test_ids::SOAK_LEAKS,
        "Every leak detector stayed readable and dry",
    ),
    (
        test_ids::SOAK_BMC,
        "Fans, supplies and the inlet temperature stayed right",
    ),
    (
        test_ids::REBOOT_READY,
        "The node came back from every power cycle, and its slowest boot meets the limit",
    ),
    (
        test_ids::REBOOT_PARTS,
        "After every boot, all GPUs, NVLinks and mapped ports were there",
    ),
    (
        test_ids::COMMAND_RESULT,
        "The playbook's own command succeeded, and its figure meets its limit",
    ),
];

/// All that a stage saved.
#[derive(Default)]
pub struct StageRecord {
    pub attempts: Vec<Attempt>,
    /// A preflight's devices, in the run's order.
    pub observed: Vec<Observed>,
    /// A soak's error counters, before its load and after it.
    pub before: HashMap<Name, Observed>,
    pub after: HashMap<Name, Observed>,
    pub watches: HashMap<Name, BmcWatch>,
    pub boots: HashMap<Name, Vec<Boot>>,
}

#[derive(Default)]
struct Outcome {
    own: Vec<(Name, Finding)>,
    shared: Vec<SharedFinding>,
    /// The attempts that passed, which a rerun need not make again.
    good: Vec<usize>,
}

impl Outcome {
    fn give(&mut self, node: &Name, findings: impl IntoIterator<Item = Finding>) {
        self.own
            .extend(findings.into_iter().map(|finding| (node.clone(), finding)));
    }

    fn share<'a>(
        &mut self,
        racks: impl IntoIterator<Item = &'a Name>,
        devices: Vec<Name>,
        finding: Finding,
    ) {
        let racks: indexmap::IndexSet<&Name> = racks.into_iter().collect();
        self.shared.push(SharedFinding {
            finding,
            devices,
            racks: racks.into_iter().cloned().collect(),
        });
    }
}
