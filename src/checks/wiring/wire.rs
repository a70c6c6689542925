//! One port of one host, with what it is cabled to and what the plan says it should be.

use std::fmt;

use super::port_names::same_port;
use crate::config::cabling::{LinkEnd, same_device};
use crate::facts::host::neighbours::Neighbour;
use crate::model::location::Location;
use crate::model::reading::Reading;
use crate::model::text::excerpt;
use crate::model::units::Gbps;

/// One port of a host, and the cable in it.
pub struct Wire {
    /// The port's name on the host, or the plan's name for it if the host has no such port.
    pub port: String,
    /// What messages call the port: `rail 2` for a rail, and otherwise the same as `port`.
    pub label: String,
    /// The number of the rail, if the baseline maps the port as one.
    pub rail: Option<u16>,
    /// What is seen at the other end of the cable. The list is empty if the port is down.
    pub neighbours: Reading<Vec<Neighbour>>,
    /// The rate that the port reports.
    pub rate: Option<Gbps>,
    /// The rate that the baseline pins.
    pub pinned_rate: Option<Gbps>,
    /// The switch port that the cabling plan gives this port.
    pub planned: Option<LinkEnd>,
    /// The speed that the cabling plan gives the link, in Gb/s.
    pub planned_speed: Option<f64>,
    /// What the cabling plan says is written on the cable.
    pub cable: Option<String>,
    /// What is printed beside the port.
    pub chassis_label: Option<String>,
    /// Whether the port may have the name of another, because the host has lost an adapter.
    pub may_be_renamed: bool,
}

impl Wire {
    /// Where a person finds the port and its cable.
    pub fn location(&self) -> Location {
        let mut location = Location {
            port: self.chassis_label.as_deref().map(excerpt),
            far_end: self.far_end().map(|seen| excerpt(&seen.to_string())),
            ..Location::of_part(&self.port, None, None)
        };
        let is_as_planned = self.planned.as_ref().is_some_and(|end| self.leads_to(end));
        // The plan knows the port only by its name.
        if is_as_planned || !self.may_be_renamed {
            location.cable = self.cable.as_deref().map(excerpt);
        }
        if !is_as_planned && !self.may_be_renamed {
            location.planned_far_end = self.planned.as_ref().map(|end| excerpt(&end.to_string()));
        }
        location
    }

    /// The first neighbour. `None` if the port is down, or if its neighbours could not be read.
    pub fn far_end(&self) -> Option<&Neighbour> {
        self.neighbours.as_ref().ok()?.first()
    }

    /// Whether the port is known to have no link.
    pub fn is_down(&self) -> bool {
        self.neighbours.as_ref().is_ok_and(Vec::is_empty)
    }

    /// Whether the cable is seen to lead to this switch port.
    pub fn leads_to(&self, end: &LinkEnd) -> bool {
        let mut neighbours = self.neighbours.iter().flatten();
        neighbours.any(|neighbour| is_at_end(neighbour, end))
    }

    /// Identifies the switch at the other end, in the same way for every host that is cabled to it.
    pub fn switch_id(&self) -> Option<&String> {
        let far_end = self.far_end()?;
        if is_infiniband(far_end) {
            // Unmanaged InfiniBand switches all have the same name, so the GUID is used.
            far_end.device.last()
        } else {
            far_end.device.first()
        }
    }
}

impl fmt::Display for Wire {
    /// Writes `mlx5_0 (rail 2)`, or only the port's name if it is not a rail.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.label == self.port {
            f.write_str(&self.port)
        } else {
            write!(f, "{} ({})", self.port, self.label)
        }
    }
}

/// Only an InfiniBand neighbour comes with the link's width.
fn is_infiniband(neighbour: &Neighbour) -> bool {
    neighbour.width.is_some()
}

/// Whether a neighbour is the switch and the port that `end` names.
fn is_at_end(neighbour: &Neighbour, end: &LinkEnd) -> bool {
    let mut switch_names = neighbour.device.iter();
    if !switch_names.any(|name| same_device(name, &end.device)) {
        return false;
    }
    if let Some(port_id) = neighbour.port.first()
        && same_port(port_id, &end.port, is_infiniband(neighbour))
    {
        return true;
    }
    // A port's description is free text, so it counts only if it is exactly the planned name.
    let mut port_names = neighbour.port.iter();
    port_names.any(|name| name.eq_ignore_ascii_case(&end.port))
}

/// The id and the name of the leaf switch of each rail that is up.
///
/// Returns `None` if no rail is up, or if the neighbours of any rail could not be read.
pub fn leaf_switches(wires: &[Wire]) -> Option<Vec<(String, String)>> {
    let mut switches = Vec::new();
    for wire in wires.iter().filter(|wire| wire.rail.is_some()) {
        if wire.neighbours.is_err() {
            return None;
        }
        let name = wire.far_end().and_then(|far_end| far_end.device.first());
        if let Some(id) = wire.switch_id()
            && let Some(name) = name
        {
            switches.push((id.clone(), name.clone()));
        }
    }
    if switches.is_empty() {
        return None;
    }
    Some(switches)
}
