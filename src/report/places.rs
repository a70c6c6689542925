//! Says where a report's findings are, in words that every format shares.
//!
//! A device's own finding has only the locations of its parts, and the device has the rest.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::model::finding::{DeviceReport, Finding, Report};
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::purpose::Purpose;
use crate::model::text::list;

/// A folded line names this many racks, and counts the others.
const MOST_RACKS_NAMED: usize = 4;
/// It names this many units of one rack.
const MOST_UNITS_NAMED: usize = 6;

/// One finding, with the device or the rack that it is placed at.
#[derive(Clone, Copy)]
pub struct PlacedFinding<'a> {
    place: &'a Name,
    /// `None` if the place is a rack.
    device: Option<&'a DeviceReport>,
    finding: &'a Finding,
}

/// The devices of a report by name, to place its findings.
pub struct Places<'a>(Option<HashMap<&'a Name, &'a DeviceReport>>);

impl<'a> Places<'a> {
    pub fn new(report: &'a Report) -> Self {
        // The devices of an inspection are files, which are in no rack.
        if report.command == Purpose::Inspect {
            return Self(None);
        }
        let devices = report.devices.iter();
        Self(Some(devices.map(|device| (&device.name, device)).collect()))
    }

    /// `None` if the report's places mean nothing to a person in the aisle.
    pub fn placed(&self, place: &'a Name, finding: &'a Finding) -> Option<PlacedFinding<'a>> {
        let device = self.0.as_ref()?.get(place).copied();
        Some(PlacedFinding {
            place,
            device,
            finding,
        })
    }

    /// Where a problem of this device or rack is. A finding that is no problem is nowhere.
    pub fn locations(&self, place: &'a Name, finding: &'a Finding) -> Vec<Location> {
        match self.placed(place, finding) {
            Some(placed) if finding.status.is_problem() => placed.locations(),
            _ => Vec::new(),
        }
    }
}

impl PlacedFinding<'_> {
    /// The things to touch in this place. There is always at least one.
    pub fn locations(self) -> Vec<Location> {
        let all = self.finding.locations.iter();
        if let Some(device) = self.device {
            let is_own = |at: &&Location| at.device.as_ref().is_none_or(|own| own == self.place);
            let parts: Vec<Location> = all.filter(is_own).cloned().collect();
            return device.location().with_parts(&parts);
        }
        let is_here = |at: &&Location| at.rack.as_ref() == Some(self.place);
        let mut in_rack: Vec<Location> = all.filter(is_here).cloned().collect();
        if in_rack.is_empty() {
            in_rack.push(Location::of_rack(self.place));
        }
        in_rack
    }
}

/// A line for each location. It starts with the device and the part where those tell lines apart,
/// or where the finding `has_subject` false and so does not name its part itself.
pub fn describe_each(locations: &[Location], has_subject: bool) -> Vec<String> {
    let first = locations.first();
    let devices_differ = locations
        .iter()
        .any(|at| Some(&at.device) != first.map(|it| &it.device));
    let parts_differ = locations
        .iter()
        .any(|at| Some(&at.part) != first.map(|it| &it.part));

    let mut lines = Vec::new();
    for location in locations.iter().filter(|at| at.device.is_some()) {
        let mut names = Vec::new();
        if devices_differ {
            names.extend(location.device.as_ref().map(Name::as_str));
        }
        if parts_differ || !has_subject {
            names.extend(location.part.as_deref());
        }
        lines.push(match names.join(" ").as_str() {
            "" => location.to_string(),
            names => format!("{names}: {location}"),
        });
    }
    lines
}

/// Any number of locations in a few words, such as `rack-a U21, U12; rack-b U3`.
pub fn describe_briefly(locations: &[Location]) -> String {
    if let [only] = locations {
        let mut phrases = vec![only.position()];
        phrases.extend(only.slot.clone());
        phrases.extend(only.port.as_ref().map(|port| format!("port {port}")));
        return list(phrases);
    }

    let mut units_by_rack: IndexMap<&Name, IndexSet<u8>> = IndexMap::new();
    for location in locations {
        if let Some(rack) = &location.rack {
            units_by_rack.entry(rack).or_default().extend(location.unit);
        }
    }
    let mut racks = Vec::new();
    for (rack, units) in units_by_rack.iter().take(MOST_RACKS_NAMED) {
        racks.push(match units.len() {
            0 => rack.to_string(),
            1..=MOST_UNITS_NAMED => {
                let units = units.iter().map(|unit| format!("U{unit}"));
                format!("{rack} {}", list(units))
            }
            many => format!("{rack}, {many} devices"),
        });
    }
    if units_by_rack.len() > MOST_RACKS_NAMED {
        racks.push(format!(
            "and {} more",
            units_by_rack.len() - MOST_RACKS_NAMED
        ));
    }
    racks.join("; ")
}

/// The titles of the columns of a spreadsheet that say where a finding is in its rack.
pub const COLUMNS: [&str; 10] = [
    "rack_unit",
    "tray_slot",
    "part",
    "part_slot",
    "port",
    "cable",
    "far_end",
    "planned_far_end",
    "cable_serial",
    "part_serial",
];

/// The cells for [`COLUMNS`]. Several locations are listed in the same order in every cell, with
/// `-` for what is not known of one.
pub fn cells(locations: &[Location]) -> [String; COLUMNS.len()] {
    let cell = |field: fn(&Location) -> Option<String>| {
        let values: Vec<Option<String>> = locations.iter().map(field).collect();
        if values.iter().all(|value| *value == values[0]) {
            return values.into_iter().flatten().next().unwrap_or_default();
        }
        list(values.iter().map(|value| value.as_deref().unwrap_or("-")))
    };
    [
        cell(|at| at.unit.map(|unit| unit.to_string())),
        cell(|at| at.tray_slot.map(|slot| slot.to_string())),
        cell(|at| at.part.clone()),
        cell(|at| at.slot.clone()),
        cell(|at| at.port.clone()),
        cell(|at| at.cable.clone()),
        cell(|at| at.far_end.clone()),
        cell(|at| at.planned_far_end.clone()),
        cell(|at| at.cable_serial.clone()),
        cell(|at| at.serial.clone()),
    ]
}
