//! Looks things up across all the tests: by name, and their checks, programs and recognisers.

use std::sync::LazyLock;

use super::launch;
use super::load_errors::LOAD_ERRORS;
use super::needs::{IMEX, MEMLOCK, STORAGE};
use super::program::Program;
use super::watch::{LOAD_FLOW, LOAD_LEAKS};
use super::workload::{Recogniser, TestDefinition, Workload};
use super::workloads::TESTS;
use crate::config::stage::{Stage, Test};
use crate::model::check::CheckId;
use crate::model::check_ids;

/// The acceptance checks that belong to no one test.
const GENERAL_CHECKS: &[(CheckId, &str)] = &[
    (
        check_ids::REACH_FREE,
        "The node is seen to be free of other runs, Slurm jobs and GPU work, before every stage",
    ),
    (
        check_ids::REACH_TOOLS,
        "The node has the programs that the playbook needs, and they start",
    ),
    (
        STORAGE,
        "Each storage stage's path is a folder that the login can write in, with enough room",
    ),
    (
        MEMLOCK,
        "The tests between nodes may lock the memory that RDMA needs",
    ),
    (
        IMEX,
        "The tests over NVLink between trays will have an IMEX channel",
    ),
    (
        LOAD_ERRORS,
        "No new kernel error, Xid, ECC or link error appeared during the stage",
    ),
    (
        LOAD_LEAKS,
        "Every leak detector was readable and dry before and during the stage",
    ),
    (
        LOAD_FLOW,
        "Every CDU of the racks was readable, and kept its flow, before and during the stage",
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
        check_ids::CHECKLIST_ITEM,
        "A named person has confirmed each item of the checklist. It shows only for the others",
    ),
];

/// The programs that the survey looks for first. The others follow in the order of the tests.
const SURVEYED_FIRST: &[&str] = &[
    "all_reduce_perf",
    "mpirun",
    "srun",
    "ib_write_bw",
    "ib_write_lat",
];

/// The tests that `inspect` tries first. The order decides a file with the output of two tools,
/// and lets `gpudirect` take perftest's runs in GPU memory before `rdma` does.
const RECOGNISED_FIRST: &[&str] = &["nccl", "storage-read", "gpudirect"];

/// The checks that acceptance adds to preflight's, each with when it passes.
pub static CHECKS: LazyLock<Vec<(CheckId, &str)>> = LazyLock::new(|| {
    let of_tests = TESTS.iter().flat_map(|test| test.checks);
    GENERAL_CHECKS.iter().chain(of_tests).copied().collect()
});

/// The definition of a test, if this bringup has it.
pub fn definition(test: &Test) -> Option<&'static TestDefinition> {
    TESTS
        .iter()
        .copied()
        .find(|definition| definition.name == test.name())
}

/// Whether the record of a stage holds only the outlines of its attempts.
pub fn prints_much(stage: &Stage) -> bool {
    definition(&stage.test).is_some_and(|test| test.prints_much)
}

/// A stage's workload, with the settings of one platform.
///
/// `load_playbook` refuses a stage for which this is None. It can still be None for the playbook of
/// a saved run that was edited, or made by a newer bringup. Such a stage runs nothing, and passes
/// no node.
pub fn workload(stage: &Stage, platform: Option<&str>) -> Option<Box<dyn Workload>> {
    let read = definition(&stage.test)?.read;
    read(&stage.settings(platform)).ok()
}

/// Every program that a test or a launcher may run, each once.
pub fn programs() -> Vec<&'static Program> {
    let mut programs: Vec<&Program> = launch::PROGRAMS.iter().collect();
    for program in TESTS.iter().flat_map(|test| test.programs) {
        if programs.iter().all(|listed| listed.name != program.name) {
            programs.push(program);
        }
    }
    programs.sort_by_key(|program| rank(program.name, SURVEYED_FIRST));
    programs
}

/// The tests' recognisers, in the order in which `inspect` tries them.
pub fn recognisers() -> Vec<&'static Recogniser> {
    let mut tests = TESTS.to_vec();
    tests.sort_by_key(|test| rank(test.name, RECOGNISED_FIRST));
    tests
        .into_iter()
        .filter_map(|test| test.recogniser.as_ref())
        .collect()
}

/// A sort key that puts the names in `first` before all others.
fn rank(name: &str, first: &[&str]) -> usize {
    first
        .iter()
        .position(|listed| *listed == name)
        .unwrap_or(first.len())
}
