//! What has changed between two readings of a device, and whether anyone meant it. All of it is pure.

mod compare;
mod known;
mod odd;
mod performance;
mod sources;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

pub use self::known::{Known, Sightings};
pub use self::performance::compare_figures;
pub use self::sources::{Source, sources};
use crate::checks::{LEFT_OUT, Observed, PARTS, Run, assemble, fold_under_causes, judge_alone};
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;
use crate::model::text::{did_you_mean, list};

pub const FIRMWARE: &str = "drift.firmware";
pub const BIOS: &str = "drift.bios";
pub const BOOT_ORDER: &str = "drift.boot_order";
pub const SOFTWARE: &str = "drift.software";
pub const SHAPE: &str = "drift.shape";
pub const LINKS: &str = "drift.links";
pub const PCIE: &str = "drift.pcie";
pub const COUNTERS: &str = "drift.counters";
pub const PERFORMANCE: &str = "drift.performance";
pub const ODD: &str = "drift.odd";

pub static CHECKS: &[(&str, &str)] = &[
    (FIRMWARE, "No firmware version changed, unless to its pin or by a journalled update"),
    (BIOS, "No BIOS setting changed, nor secure boot or the TPM, unless to its pin or by a journalled change"),
    (BOOT_ORDER, "The boot order is the same, and no lasting override has appeared"),
    (
        SOFTWARE,
        "The OS, the kernel and its command line, the GPU stack, GPU settings and every package are the same, or have reached their pins",
    ),
    (PARTS, "The machine and each of its parts have the same serial, and none is gone"),
    (SHAPE, "The host sees as many threads, GPUs and live drives and as much memory, and ACS is as it was"),
    (LINKS, "Each port and NVLink is as it was, or has come up"),
    (PCIE, "Each GPU's, NIC's and drive's PCIe link is as wide as it was"),
    (COUNTERS, "No error counter grew"),
    (PERFORMANCE, "No figure that both runs measured is more than 5 % worse"),
    (ODD, "Its firmware, BIOS settings and software are those of most like devices. It only warns"),
];

/// What a reading is compared with. A drift run saves it, so that it can be judged again by itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reference {
    pub schema: u32,
    pub skip: Vec<String>,
    pub devices: BTreeMap<Name, Before>,
}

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

pub fn check_names(skip: &[String]) -> Result<(), String> {
    match skip.iter().find(|word| CHECKS.iter().all(|(id, _)| id != word)) {
        Some(word) => Err(format!(
            "drift has no check `{word}` (`bringup checks` lists them){}",
            did_you_mean(word, CHECKS.iter().map(|check| check.0))
        )),
        None => Ok(()),
    }
}

/// `observed` pairs with `run.devices`. `more` are findings on performance.
pub fn judge(run: &Run, observed: &[Observed], reference: &Reference, mut more: HashMap<Name, Vec<Finding>>) -> Report {
    let all: Vec<Vec<Source>> =
        run.devices.iter().zip(observed).map(|(device, seen)| sources(run, device, seen)).collect();
    let (mut odd, mut own) = (odd::ones_out(run, observed, &all), HashMap::new());
    for ((device, seen), sources) in run.devices.iter().zip(observed).zip(&all) {
        let mut findings = match reference.devices.get(&device.name).filter(|before| !before.runs.is_empty()) {
            Some(before) => compare::device(sources, before),
            None => {
                let finding = Finding::unknown(
                    "no earlier run has read it, so there is nothing to compare with",
                    "run drift again later",
                );
                vec![Finding { check: PARTS, ..finding }]
            }
        };
        // What has already failed need not also be called odd.
        let has_failed =
            |odd: &Finding| findings.iter().any(|it| it.status == Status::Fail && it.subject == odd.subject);
        let odd: Vec<Finding> = odd.remove(&device.name).into_iter().flatten().filter(|odd| !has_failed(odd)).collect();
        findings.extend(odd.into_iter().chain(more.remove(&device.name).into_iter().flatten()));
        findings.retain(|finding| !reference.skip.iter().any(|check| check == finding.check));
        let skipped = CHECKS.iter().filter(|(id, _)| reference.skip.iter().any(|check| check == id));
        findings.extend(skipped.map(|(check, _)| Finding { check, ..Finding::skipped(LEFT_OUT) }));
        let causes: Vec<&str> = findings.iter().filter_map(|finding| finding.cause).collect();
        findings.splice(
            ..0,
            judge_alone(run, device, seen, &causes).into_iter().filter(|finding| finding.status > Status::Warn),
        );
        fold_under_causes(&mut findings);
        own.insert(device.name.clone(), findings);
    }
    let mut report = assemble(run, own, Vec::new());
    report.take_serials(observed);
    let left_out = run
        .selection
        .via()
        .map(|via| format!("--via {via}"))
        .into_iter()
        .chain(reference.skip.iter().map(|check| format!("--skip {check}")));
    let left_out = left_out.collect::<Vec<_>>().join(" ");
    let since: indexmap::IndexSet<&String> =
        reference.devices.values().filter_map(|before| before.runs.first()).collect();
    report.notes.retain(|note| !note.starts_with("Checks were left out"));
    report.partial = !left_out.is_empty();
    report.notes.extend(report.partial.then(|| format!("Checks were left out on request: {left_out}.")));
    report.notes.extend((!since.is_empty()).then(|| format!("Compared with run {}.", list(since))));
    report
}

/// Whether anything has moved, or may have.
pub fn has_news(report: &Report) -> bool {
    report.placed().any(|(_, finding)| finding.was.is_some() || finding.status > Status::Warn)
}
