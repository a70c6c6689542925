//! What has changed between two readings of a device, and whether anyone meant it. All of it is pure.

mod compare;
mod known;
mod odd;
mod performance;
mod sources;

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub use self::known::{Known, Sightings};
pub use self::performance::compare_figures;
pub use self::sources::{Source, sighted, sources};
use crate::checks::{Observed, assemble, fold_under_causes, judge_alone};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::SkipReason;
use crate::model::finding::{Finding, Report, Status};
use crate::model::finding::{NoteTopic, ReportNote};
use crate::model::findings::Pool;
use crate::model::name::Name;
use crate::model::text::{did_you_mean, list};
use crate::run::Run;

pub const FIRMWARE: CheckId = check_ids::DRIFT_FIRMWARE;
pub const BIOS: CheckId = check_ids::DRIFT_BIOS;
pub const BOOT_ORDER: CheckId = check_ids::DRIFT_BOOT_ORDER;
pub const SOFTWARE: CheckId = check_ids::DRIFT_SOFTWARE;
pub const SHAPE: CheckId = check_ids::DRIFT_SHAPE;
pub const LINKS: CheckId = check_ids::DRIFT_LINKS;
pub const PCIE: CheckId = check_ids::DRIFT_PCIE;
pub const COUNTERS: CheckId = check_ids::DRIFT_COUNTERS;
pub const PERFORMANCE: CheckId = check_ids::DRIFT_PERFORMANCE;
pub const ODD: CheckId = check_ids::DRIFT_ODD;

pub static CHECKS: &[(CheckId, &str)] = &[
    (
        FIRMWARE,
        "No firmware version changed, unless to its pin or by a journalled update",
    ),
    (
        BIOS,
        "No BIOS setting changed, nor secure boot or the TPM, unless to its pin or by a journalled change",
    ),
    (
        BOOT_ORDER,
        "The boot order is the same, and no lasting override has appeared",
    ),
    (
        SOFTWARE,
        "The OS, the kernel and its command line, the GPU stack, GPU settings and every package are the same, or have reached their pins",
    ),
    (
        check_ids::DRIFT_PARTS,
        "The machine and each of its parts have the same serial, and none is gone",
    ),
    (
        SHAPE,
        "The host sees as many threads, GPUs and live drives and as much memory, and ACS is as it was",
    ),
    (LINKS, "Each port and NVLink is as it was, or has come up"),
    (
        PCIE,
        "Each GPU's, NIC's and drive's PCIe link is as wide as it was",
    ),
    (COUNTERS, "No error counter grew"),
    (
        PERFORMANCE,
        "No figure that both runs measured is more than 5 % worse",
    ),
    (
        ODD,
        "Its firmware, BIOS settings and software are those of most like devices. It only warns",
    ),
];

/// What a device is compared with. A drift run saves it, so that it can be judged again by itself.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Before {
    /// Newest first. The older ones fill in what the newest could not read.
    pub runs: Vec<String>,
    pub known: Known,
    pub meant: Vec<Meant>,
    /// The acceptance run that a replaced part voids.
    pub accepted_in: Option<String>,
}

/// A value that a journalled change set out to give a part or a setting.
#[derive(Debug, Serialize, Deserialize)]
pub struct Meant {
    pub name: String,
    pub to: String,
    pub change: String,
}

/// The checks that `--only` and `--skip` leave out between them.
pub fn left_out(only: &[String], skip: &[String]) -> Result<Vec<String>, String> {
    let ids = || CHECKS.iter().map(|check| check.0.as_str());
    if let Some(word) = only
        .iter()
        .chain(skip)
        .find(|word| ids().all(|id| id != *word))
    {
        return Err(format!(
            "drift has no check `{word}` (`bringup checks` lists them){}",
            did_you_mean(word, ids())
        ));
    }
    let is_left_out = |id: &String| skip.contains(id) || !(only.is_empty() || only.contains(id));
    Ok(ids().map(String::from).filter(is_left_out).collect())
}

/// What is left of one device once it has been compared.
pub struct Compared {
    findings: Vec<Finding>,
    /// Why some of it could not be read.
    causes: Vec<Finding>,
    traits: odd::Traits,
    since: Option<String>,
    serial: Option<String>,
    is_simulated: bool,
}

/// `now` are the sources of `seen`.
pub fn compare(
    run: &Run,
    device: &Device,
    seen: &Observed,
    now: Vec<Source>,
    before: &Before,
) -> Compared {
    let findings = if before.runs.is_empty() {
        let why = "no earlier run has read it, so there is nothing to compare with";
        vec![Finding {
            check: check_ids::DRIFT_PARTS,
            ..Finding::unknown(why, "run drift again later")
        }]
    } else {
        compare::device(&now, before)
    };
    let causes: Vec<CheckId> = findings
        .iter()
        .filter_map(|finding| finding.cause)
        .collect();
    let mut causes = judge_alone(run, device, seen, &causes);
    causes.retain(|finding| finding.status > Status::Warn);
    let (traits, since) = (
        odd::Traits::new(device, seen, now),
        before.runs.first().cloned(),
    );
    Compared {
        findings,
        causes,
        traits,
        since,
        serial: seen.serial(),
        is_simulated: seen.simulated,
    }
}

/// Takes the run's devices in order.
#[derive(Default)]
pub struct Judge<'a> {
    census: odd::Census<'a>,
    compared: Vec<Compared>,
}

impl<'a> Judge<'a> {
    pub fn add(&mut self, device: &'a Device, mut compared: Compared) {
        self.census
            .add(&device.name, std::mem::take(&mut compared.traits));
        self.compared.push(compared);
    }

    /// `more` are findings on performance.
    pub fn report(
        self,
        run: &Run,
        skip: &[String],
        mut more: HashMap<Name, Vec<Finding>>,
    ) -> Report {
        let (mut odd, mut own, mut pool) =
            (self.census.ones_out(), HashMap::new(), Pool::default());
        let (mut serials, mut since, mut is_simulated) = (Vec::new(), IndexSet::new(), false);
        for (device, compared) in run.devices.iter().zip(self.compared) {
            let others =
                [&mut odd, &mut more].map(|all| all.remove(&device.name).unwrap_or_default());
            let findings = gather(compared.findings, compared.causes, others, skip);
            own.insert(device.name.clone(), pool.share(findings.into()));
            serials.push(compared.serial);
            since.extend(compared.since);
            is_simulated |= compared.is_simulated;
        }
        let mut report = assemble(run, own, Vec::new());
        report
            .devices
            .iter_mut()
            .zip(serials)
            .for_each(|(device, serial)| device.serial = serial);
        report.simulated |= is_simulated;
        add_notes(&mut report, run, skip, &since);
        report
    }
}

fn gather(
    mut own: Vec<Finding>,
    mut causes: Vec<Finding>,
    [mut odd, more]: [Vec<Finding>; 2],
    skip: &[String],
) -> Vec<Finding> {
    let is_skipped = |id: CheckId| skip.iter().any(|check| check == id.as_str());
    // What has already failed need not also be called odd.
    odd.retain(|odd| {
        !own.iter()
            .any(|it| it.status == Status::Fail && it.subject == odd.subject)
    });
    own.extend(odd.into_iter().chain(more));
    own.retain(|finding| !is_skipped(finding.check));
    let skipped = CHECKS.iter().filter(|(id, _)| is_skipped(*id));
    own.extend(skipped.map(|&(check, _)| Finding {
        check,
        ..Finding::skipped_for(SkipReason::LeftOut)
    }));
    causes.retain(|cause| own.iter().any(|finding| finding.cause == Some(cause.check)));
    causes.append(&mut own);
    fold_under_causes(&mut causes);
    causes
}

fn add_notes(report: &mut Report, run: &Run, skip: &[String], since: &IndexSet<String>) {
    let left_out = run
        .selection
        .via()
        .map(|via| format!("--via {via}"))
        .into_iter()
        .chain(skip.iter().map(|check| format!("--skip {check}")));
    let left_out = left_out.collect::<Vec<_>>().join(" ");
    report.notes.retain(|note| note.topic != NoteTopic::LeftOut);
    report.partial = !left_out.is_empty();
    report
        .notes
        .extend(report.partial.then(|| ReportNote::left_out(&left_out)));
    report
        .notes
        .extend((!since.is_empty()).then(|| format!("Compared with run {}.", list(since)).into()));
}

/// Whether anything has moved, or may have.
pub fn has_news(report: &Report) -> bool {
    report
        .placed()
        .any(|(_, finding)| finding.was.is_some() || finding.status > Status::Warn)
}
