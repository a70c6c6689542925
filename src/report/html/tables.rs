//! The values for the page's drawing of the racks, and for its tables of firmware and of stages.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::config::playbook::Test;
use crate::model::check::CheckId;
use crate::model::finding::{DeviceReport, RackReport, Report, Status, Verdict};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::report::data::{FirmwareTally, FirmwareVersion};
use crate::report::summary::ProblemEntry;
use crate::run::{InventorySlot, Run};

/// The height of one line of a rack's drawing, in em.
const LINE_HEIGHT: f64 = 1.6;
/// A rack with devices of this many units is drawn to a smaller scale, so that it fits on a page.
const TALL_DEVICE_UNITS: u16 = 4;

/// One rack, drawn with its devices from top to bottom.
#[derive(Serialize)]
pub struct RackView<'a> {
    #[serde(flatten)]
    rack: &'a RackReport,
    /// The status whose colour the rack's verdict takes.
    status: Status,
    slots: Vec<SlotView<'a>>,
    /// The height at which one rack unit is drawn, in em.
    unit_height: f64,
}

/// One device in the drawing of a rack, whether or not the run covered it.
#[derive(Serialize)]
struct SlotView<'a> {
    name: &'a Name,
    role: Role,
    /// Its lowest rack unit.
    unit: Option<u8>,
    /// How many units it is drawn to take.
    height: u16,
    /// How many empty units are drawn above it.
    gap: u16,
    /// The serial, or a few words on why there is none.
    serial: &'a str,
    status: Status,
    /// The number of the device's most serious problem, which the slot links to.
    finding: Option<usize>,
}

/// Each rack of the report. `entries` are the report's problems.
pub fn racks<'a>(run: &'a Run, report: &'a Report, entries: &[&ProblemEntry]) -> Vec<RackView<'a>> {
    let mut devices: HashMap<&Name, &DeviceReport> = HashMap::new();
    for device in &report.devices {
        devices.insert(&device.name, device);
    }
    let mut first_problems: HashMap<&Name, usize> = HashMap::new();
    let mut by_rank = entries.to_vec();
    by_rank.sort_by_key(|entry| entry.rank);
    for entry in by_rank {
        for name in &entry.names {
            first_problems.entry(name).or_insert(entry.number);
        }
    }

    let mut heights: HashMap<&Name, u16> = HashMap::new();
    for device in &run.devices {
        if let Some(platform) = run.named_platform(device) {
            heights.insert(&device.name, platform.height.max(1));
        }
    }

    // Devices with no rack unit come last, in the inventory's order.
    let mut top_to_bottom: Vec<&InventorySlot> = run.slots.iter().collect();
    top_to_bottom.sort_by_key(|slot| Reverse(slot.unit));

    let mut slots_by_rack: HashMap<&Name, Vec<SlotView<'_>>> = HashMap::new();
    for slot in top_to_bottom {
        let mut view = SlotView {
            name: &slot.name,
            role: slot.role,
            unit: slot.unit,
            height: heights.get(&slot.name).copied().unwrap_or(1),
            gap: 0,
            serial: "not in this run",
            status: Status::Skipped,
            finding: first_problems.get(&slot.name).copied(),
        };
        if let Some(device) = devices.get(&slot.name) {
            view.serial = device.serial.as_deref().unwrap_or("no serial read");
            view.status = device_status(device);
        }
        slots_by_rack.entry(&slot.rack).or_default().push(view);
    }

    let mut views = Vec::new();
    for rack in &report.racks {
        let mut slots = slots_by_rack.remove(&rack.name).unwrap_or_default();
        space_by_unit(&mut slots);
        let is_tall = |slot: &SlotView<'_>| slot.height >= TALL_DEVICE_UNITS;
        let units_to_a_line = if slots.iter().any(is_tall) {
            TALL_DEVICE_UNITS
        } else {
            1
        };
        views.push(RackView {
            rack,
            status: rack.verdict.into(),
            slots,
            unit_height: LINE_HEIGHT / f64::from(units_to_a_line),
        });
    }
    views
}

/// Works out the empty units between the devices of a rack, which are in order from the top.
fn space_by_unit(slots: &mut [SlotView<'_>]) {
    let mut above: Option<u8> = None;
    for slot in slots {
        let Some(unit) = slot.unit else {
            slot.height = 1;
            continue;
        };
        if let Some(above) = above {
            let room = u16::from(above - unit).max(1);
            slot.height = slot.height.min(room);
            slot.gap = room - slot.height;
        }
        above = Some(unit);
    }
}

/// A device's verdict as a status, which tells a clean pass from one with waivers or warnings.
pub(super) fn device_status(device: &DeviceReport) -> Status {
    if device.verdict == Verdict::Pass {
        for status in [Status::Waived, Status::Warn] {
            if device
                .findings
                .iter()
                .any(|finding| finding.status == status)
            {
                return status;
            }
        }
    }
    device.verdict.into()
}

/// A row of the firmware table: some components, and the devices on which they have one version.
#[derive(Serialize)]
pub struct FirmwareRow<'a> {
    /// The components as a folded list.
    components: String,
    version: Option<&'a str>,
    pin: Option<&'a str>,
    status: Status,
    /// The devices as a folded list.
    devices: String,
    /// The same devices one by one, for the page's filter.
    names: &'a [&'a Name],
}

/// What components must have in common to share a row. `GPU_0` and `GPU_1` share one if they agree,
/// but different kinds of component never do.
#[derive(PartialEq, Eq, Hash)]
struct FirmwareRowKey<'a> {
    name_without_digits: String,
    version: &'a FirmwareVersion,
    devices: &'a [&'a Name],
}

/// The rows of the firmware table.
pub fn firmware<'a>(tally: &'a FirmwareTally<'a>) -> Vec<FirmwareRow<'a>> {
    let mut components_by_row: IndexMap<FirmwareRowKey<'_>, Vec<&String>> = IndexMap::new();
    for ((_, component), versions) in &tally.components {
        for (version, devices) in versions {
            let key = FirmwareRowKey {
                name_without_digits: component
                    .replace(|character: char| character.is_ascii_digit(), ""),
                version,
                devices,
            };
            components_by_row.entry(key).or_default().push(component);
        }
    }

    let mut rows = Vec::new();
    for (key, components) in components_by_row {
        // A space after each comma lets the browser wrap a long list.
        rows.push(FirmwareRow {
            components: fold(components).replace(',', ", "),
            version: key.version.version.as_deref(),
            pin: key.version.pin.as_deref(),
            status: key.version.status,
            devices: fold(key.devices).replace(',', ", "),
            names: key.devices,
        });
    }
    rows
}

/// A row of the table of acceptance stages.
#[derive(Serialize)]
pub struct StageRow<'a> {
    name: &'a str,
    status: Status,
    figures: &'a str,
    limits: IndexSet<StageLimit<'a>>,
}

/// A limit that a stage's measurements were judged by.
#[derive(PartialEq, Eq, Hash, Serialize)]
struct StageLimit<'a> {
    check: CheckId,
    expected: &'a str,
    /// Where the limit comes from.
    source: Option<&'a str>,
}

/// The rows of the table of stages. Only an acceptance run has any.
pub fn stages<'a>(run: &Run, report: &'a Report) -> Vec<StageRow<'a>> {
    let mut rows = Vec::new();
    for stage in &report.stages {
        // A preflight is judged by the baseline, and has no limits of its own.
        let limits = if test_of_stage(run, &stage.name) == Some(Test::Preflight) {
            IndexSet::new()
        } else {
            stage_limits(report, &stage.name)
        };
        rows.push(StageRow {
            name: &stage.name,
            status: stage.status,
            figures: &stage.figures,
            limits,
        });
    }
    rows
}

fn stage_limits<'a>(report: &'a Report, stage: &str) -> IndexSet<StageLimit<'a>> {
    let mut limits = IndexSet::new();
    for (_, finding) in report.placed() {
        if finding.stage.as_deref() == Some(stage)
            && !finding.metrics.is_empty()
            && let Some(expected) = &finding.expected
        {
            limits.insert(StageLimit {
                check: finding.check,
                expected,
                source: finding.source.as_deref(),
            });
        }
    }
    limits
}

/// The test of the playbook's stage with this name. The readiness check that comes before the first
/// stage has none.
pub fn test_of_stage(run: &Run, name: &str) -> Option<Test> {
    let stages = &run.acceptance.as_ref()?.playbook.stages;
    let stage = stages.iter().find(|stage| stage.name.as_str() == name)?;
    Some(stage.test.clone())
}
