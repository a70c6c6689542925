//! The rack elevations, the matrix of devices and checks, and firmware by component.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::model::check::CheckId;
use crate::model::finding::{DeviceReport, Report, Status, Verdict};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::report::data::{FirmwareTally, ReportData};
use crate::report::summary::Entry;

/// More groups of devices than this go in a further table.
const MOST_COLUMNS: usize = 10;

/// Its verdict, with a pass told apart from one that has warnings or waivers.
fn standing(device: &DeviceReport) -> Status {
    let has = |status| {
        device
            .findings
            .iter()
            .any(|finding| finding.status == status)
    };
    let lesser = [Status::Waived, Status::Warn]
        .into_iter()
        .find(|status| device.verdict == Verdict::Pass && has(*status));
    lesser.unwrap_or(device.verdict.into())
}

pub fn racks(ReportData { run, report, .. }: &ReportData<'_>, entries: &[&Entry]) -> Value {
    let devices: HashMap<&Name, &DeviceReport> = report
        .devices
        .iter()
        .map(|device| (&device.name, device))
        .collect();
    let first: HashMap<&Name, usize> = entries
        .iter()
        .rev()
        .flat_map(|entry| entry.names.iter().map(|name| (name, entry.number)))
        .collect();
    let mut slots: HashMap<&Name, Vec<Value>> = HashMap::new();
    let mut from_the_top = Vec::from_iter(&run.slots);
    from_the_top.sort_by_key(|slot| std::cmp::Reverse(slot.unit));
    for slot in from_the_top {
        let device = devices.get(&slot.name);
        let serial = device.map_or("not in this run", |device| {
            device.serial.as_deref().unwrap_or("no serial read")
        });
        let status = device.map_or(Status::Skipped, |device| standing(device));
        let shown = json!({"name": slot.name, "role": slot.role, "serial": serial, "status": status, "finding": first.get(&slot.name)});
        slots.entry(&slot.rack).or_default().push(shown);
    }
    let racks = report.racks.iter().map(|rack| {
        let (status, slots) = (
            Status::from(rack.verdict),
            slots.remove(&rack.name).unwrap_or_default(),
        );
        json!({"rack": rack, "status": status, "slots": slots})
    });
    racks.collect()
}

/// One for each role, with a column for each group of devices that got the same results.
pub fn matrices(report: &Report, entries: &[&Entry]) -> Value {
    type Row<'a> = (Option<&'a str>, CheckId);
    type Groups<'a> = IndexMap<BTreeMap<Row<'a>, Status>, Vec<&'a Name>>;
    let is_a_test = |stage: &&str| {
        report
            .stages
            .iter()
            .any(|it| it.name == *stage && it.test.as_ref().is_some_and(|test| test != "preflight"))
    };
    let own = report.devices.iter().map(|it| {
        (
            it.role.to_string(),
            &it.name,
            it.findings.iter().collect::<Vec<_>>(),
        )
    });
    let shared = report.racks.iter().map(|rack| {
        let findings = report
            .findings
            .iter()
            .filter(|shared| shared.racks.contains(&rack.name));
        (
            "rack".into(),
            &rack.name,
            findings.map(|shared| &shared.finding).collect(),
        )
    });
    let mut kinds: IndexMap<String, (IndexSet<Row<'_>>, Groups<'_>)> = IndexMap::new();
    for (kind, name, findings) in own
        .chain(shared)
        .filter(|(.., findings)| !findings.is_empty())
    {
        let ((rows, groups), mut results) = (kinds.entry(kind).or_default(), BTreeMap::new());
        for finding in findings {
            let row = (finding.stage.as_deref().filter(is_a_test), finding.check);
            rows.extend((finding.status != Status::Skipped).then_some(row));
            let worst = results.entry(row).or_insert(finding.status);
            *worst = finding.status.max(*worst);
        }
        groups.entry(results).or_default().push(name);
    }
    let mut tables = Vec::new();
    for (kind, (rows, groups)) in kinds.iter().filter(|(_, (rows, _))| !rows.is_empty()) {
        for groups in groups.iter().collect::<Vec<_>>().chunks(MOST_COLUMNS) {
            let statuses = |row: &Row<'_>| -> Vec<Status> {
                groups
                    .iter()
                    .map(|(results, _)| results.get(row).copied().unwrap_or(Status::Skipped))
                    .collect()
            };
            // A family's checks share a line while they all pass alike.
            let mut lines: IndexMap<_, Vec<&'static str>> = IndexMap::new();
            for row in rows {
                let is_plain = statuses(row).iter().all(|status| !status.is_problem());
                let name = if is_plain {
                    row.1.family()
                } else {
                    row.1.as_str()
                };
                lines
                    .entry((row.0, name, statuses(row)))
                    .or_default()
                    .push(row.1.as_str());
            }
            let lines = lines.into_iter().map(|((stage, name, statuses), checks)| {
                let cells = statuses.iter().zip(groups).map(|(status, (_, names))| {
                    let is_it = |entry: &&&Entry| entry.check.as_str() == name && entry.names.contains(names[0]) && stage.is_none_or(|it| entry.stage.as_deref() == Some(it));
                    json!({"status": status, "finding": entries.iter().find(is_it).map(|entry| entry.number)})
                });
                let troubled = statuses.iter().zip(groups).filter(|(status, _)| status.is_problem()).flat_map(|(_, (_, names))| names.iter());
                let label = if let [only] = checks[..] { only.into() } else { format!("{name}, {} checks", checks.len()) };
                json!({"stage": stage, "label": label, "checks": checks, "statuses": statuses, "names": troubled.collect::<Vec<_>>(), "cells": cells.collect::<Value>()})
            });
            let columns = groups
                .iter()
                .map(|(_, names)| json!({"count": names.len(), "names": fold(*names)}));
            tables.push(json!({"kind": kind, "columns": columns.collect::<Value>(), "rows": lines.collect::<Value>()}));
        }
    }
    tables.into()
}

pub fn firmware(FirmwareTally(holders): &FirmwareTally<'_>) -> Value {
    // `GPU_0` and `GPU_1` share a line if they agree, and unlike parts never do.
    let mut alike: IndexMap<_, Vec<&String>> = IndexMap::new();
    for ((_, name), versions) in holders {
        let family: String = name.chars().filter(|c| !c.is_ascii_digit()).collect();
        versions.iter().for_each(|(version, names)| {
            alike
                .entry((family.clone(), version, names))
                .or_default()
                .push(name)
        });
    }
    let rows = alike.into_iter().map(|((_, (version, pin, status), names), parts)| {
        json!({"part": fold(parts).replace(',', ", "), "version": version, "pin": pin, "status": status, "devices": fold(names).replace(',', ", "), "names": names})
    });
    rows.collect()
}

/// Each with the limits that it was judged by.
pub fn stages(report: &Report) -> Value {
    let stages = report.stages.iter().map(|stage| {
        let own = report.placed().map(|(_, finding)| finding).filter(|it| it.stage.as_ref() == Some(&stage.name));
        let measured = own.filter(|it| !it.metrics.is_empty() && stage.test.as_deref() != Some("preflight"));
        let limits: IndexSet<_> =
            measured.filter_map(|it| Some((it.check, it.expected.as_ref()?, &it.source))).collect();
        json!({"name": stage.name, "status": stage.status, "figures": stage.figures, "limits": limits})
    });
    stages.collect()
}
