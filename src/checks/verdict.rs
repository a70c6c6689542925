//! From findings to the verdicts of devices, racks and the run.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::CHECKS;
use crate::model::SCHEMA;
use crate::model::finding::ReportNote;
use crate::model::finding::SkipReason;
use crate::model::finding::{
    DeviceReport, Finding, RackReport, Report, SharedFinding, Status, Verdict,
};
use crate::model::findings::Findings;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::list;
use crate::run::Run;

pub fn assemble(
    run: &Run,
    mut own: HashMap<Name, impl Into<Findings>>,
    shared: Vec<SharedFinding>,
) -> Report {
    let mut blamed: HashMap<&Name, Vec<&Finding>> = HashMap::new();
    for (name, shared) in shared
        .iter()
        .flat_map(|shared| shared.devices.iter().map(move |name| (name, shared)))
    {
        blamed.entry(name).or_default().push(&shared.finding);
    }
    let (mut devices, mut by_rack) = (Vec::new(), IndexMap::<&Name, (usize, Vec<Status>)>::new());
    for device in &run.devices {
        let findings: Findings = own.remove(&device.name).map(Into::into).unwrap_or_default();
        let verdict = verdict(
            run,
            findings
                .iter()
                .chain(blamed.get(&device.name).into_iter().flatten().copied()),
        );
        let (checked, statuses) = by_rack.entry(&device.rack).or_default();
        *checked += 1;
        statuses.push(verdict.into());
        let (name, rack, baseline) = (
            device.name.clone(),
            device.rack.clone(),
            device.baseline.clone(),
        );
        devices.push(DeviceReport {
            name,
            rack,
            role: device.role,
            serial: None,
            baseline,
            verdict,
            findings,
        });
    }
    for (rack, shared) in shared
        .iter()
        .flat_map(|shared| shared.racks.iter().map(move |rack| (rack, shared)))
    {
        by_rack
            .entry(rack)
            .or_default()
            .1
            .push(shared.finding.status);
    }
    let mut sizes: HashMap<&Name, usize> = HashMap::new();
    run.slots
        .iter()
        .for_each(|slot| *sizes.entry(&slot.rack).or_default() += 1);
    let rack = |(name, (checked, statuses)): (&Name, (usize, Vec<Status>))| RackReport {
        name: name.clone(),
        verdict: Verdict::of(statuses),
        devices_checked: checked,
        devices_in_rack: sizes.get(name).map_or(checked, |size| checked.max(*size)),
    };
    let racks: Vec<RackReport> = by_rack.into_iter().map(rack).collect();
    let mut every_finding = devices
        .iter()
        .flat_map(|device| &device.findings)
        .chain(shared.iter().map(|s| &s.finding));
    let partial = every_finding.any(|finding| finding.skip_reason == Some(SkipReason::LeftOut));
    let newer = list(
        CHECKS
            .iter()
            .map(|check| check.id)
            .filter(|id| !run.checks.contains(id.as_str())),
    );
    let notes = [
        (!newer.is_empty()).then(|| ReportNote::newer_checks(&newer)),
        run.finished.is_none().then(|| {
            "The run did not finish. This is what it had collected."
                .to_owned()
                .into()
        }),
        partial.then(|| ReportNote::left_out(&run.selection.flags())),
        unjudged(&devices).map(ReportNote::from),
    ];
    Report {
        schema: SCHEMA,
        run: run.id.clone(),
        tool_version: env!("CARGO_PKG_VERSION"),
        command: run.purpose.to_string(),
        started: run.started,
        finished: run.finished,
        simulated: run.simulated,
        partial,
        rejudged: false,
        verdict: Verdict::of(racks.iter().map(|rack| rack.verdict.into())),
        notes: notes.into_iter().flatten().collect(),
        inputs: run.inputs(),
        stages: Vec::new(),
        racks,
        findings: shared,
        devices,
    }
}

/// Reaching a device is not judging it, unless reach is all that was asked for.
fn verdict<'a>(run: &Run, findings: impl Iterator<Item = &'a Finding>) -> Verdict {
    let asks_more = CHECKS
        .iter()
        .any(|check| !check.id.is_reach() && run.selection.includes(check));
    let counts = |finding: &&Finding| {
        finding.status.is_problem() || !(asks_more && finding.check.is_reach())
    };
    Verdict::of(findings.filter(counts).map(|finding| finding.status))
}

fn unjudged(devices: &[DeviceReport]) -> Option<String> {
    let names = fold(
        devices
            .iter()
            .filter(|device| device.unjudged().is_some())
            .map(|device| &device.name),
    );
    (!names.is_empty())
        .then(|| format!("No check that was asked for applies, so these are incomplete: {names}."))
}
