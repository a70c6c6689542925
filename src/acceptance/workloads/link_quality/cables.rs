//! Names a rail's cable, so that someone in the room can find it.

use crate::acceptance::cohort::Cohort;
use crate::acceptance::node::{Node, Rail};
use crate::config::cabling::{Link, LinkEnd};
use crate::model::text::excerpt;

/// One planned cable, seen from a host.
struct PlannedCable<'a> {
    far: &'a LinkEnd,
    link: &'a Link,
}

/// The cables of the run's cabling plan.
pub struct Cables<'a> {
    cohort: &'a Cohort<'a>,
}

impl<'a> Cables<'a> {
    pub fn new(cohort: &'a Cohort<'a>) -> Self {
        Self { cohort }
    }

    /// Such as `rail 0, cable C-17 (serial MT2301) from mlx5_0 to leaf0:3`, less what is not known.
    ///
    /// The far end that preflight saw outranks the plan's.
    pub fn name(&self, node: &Node, rail: &Rail, serial: Option<&str>) -> String {
        let planned = self.planned(node, rail);
        let mut name = format!("rail {}, cable", rail.number);
        if let Some(id) = planned.as_ref().and_then(|cable| cable.link.id.as_ref()) {
            name += &format!(" {}", excerpt(id));
        }
        if let Some(serial) = serial {
            name += &format!(" (serial {serial})");
        }
        name += &format!(" from {}", rail.port);
        let planned_end = || planned.map(|cable| cable.far.to_string());
        if let Some(far_end) = node
            .far_ends
            .get(&rail.number)
            .cloned()
            .or_else(planned_end)
        {
            name += &format!(" to {}", excerpt(&far_end));
        }
        name
    }

    fn planned(&self, node: &Node, rail: &Rail) -> Option<PlannedCable<'a>> {
        let run = self.cohort.run;
        let mut links = run
            .cabling
            .as_ref()?
            .links_from(node.name.as_str())
            .into_iter();
        let port_map = &run.baseline_or_empty(run.device(&node.name)?).network;
        // A platform's usual rails are in no port map.
        let label = format!("rail {}", rail.number);
        let (_, far, link) = links.find(|(near, ..)| {
            let port = port_map.port_named(&near.port);
            port == rail.port || port.eq_ignore_ascii_case(&label)
        })?;
        Some(PlannedCable { far, link })
    }
}
