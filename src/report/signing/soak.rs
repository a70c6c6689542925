//! How long the nodes were really soaked, which can be less than their playbook asked for.

use serde::Serialize;

use crate::model::finding::{DeviceReport, Report};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::count;
use crate::model::units::Seconds;

/// A list of nodes that is longer than this is given as their number.
const LONGEST_LIST: usize = 40;

/// The thermal soak of a report's nodes. A pulsed soak does not count.
#[derive(Serialize)]
pub struct SoakLength<'a> {
    /// The shortest soak of any node. It is 0 if a node had none.
    pub seconds: u32,
    /// The nodes that had none.
    pub not_soaked: Vec<&'a Name>,
    /// The time of each node that had one.
    #[serde(skip)]
    times: Vec<u32>,
}

impl<'a> SoakLength<'a> {
    /// The soak that the report's findings show.
    pub fn of(report: &'a Report) -> Self {
        let mut times = Vec::new();
        let mut not_soaked = Vec::new();
        for device in &report.devices {
            match longest_soak(device) {
                _ if device.role != Role::Compute => {}
                0 => not_soaked.push(&device.name),
                seconds => times.push(seconds),
            }
        }
        let shortest = times.iter().copied().min();
        Self {
            seconds: shortest.filter(|_| not_soaked.is_empty()).unwrap_or(0),
            not_soaked,
            times,
        }
    }

    /// For a headline: "4 h soak", "no soak", or "no soak on a-n03".
    pub fn briefly(&self) -> String {
        if self.times.is_empty() {
            "no soak".into()
        } else if self.not_soaked.is_empty() {
            format!("{} soak", in_words(self.seconds))
        } else {
            format!("no soak on {}", self.nodes_without())
        }
    }

    /// For example, "4 h, the shortest of 36 nodes".
    pub fn in_full(&self) -> String {
        let Some(shortest) = self.times.iter().copied().min() else {
            return "no soak".into();
        };
        let mut text = in_words(shortest);
        if self.times.len() > 1 {
            text += &format!(", the shortest of {} nodes", self.times.len());
        }
        if !self.not_soaked.is_empty() {
            text += &format!("; no soak on {}", self.nodes_without());
        }
        text
    }

    fn nodes_without(&self) -> String {
        let names = fold(&self.not_soaked);
        if names.len() > LONGEST_LIST {
            return count(self.not_soaked.len(), "node");
        }
        names
    }
}

/// A soak from before a part was replaced was not of the machine that is there now.
fn longest_soak(device: &DeviceReport) -> u32 {
    let valid = device.findings.iter().filter(|finding| !finding.is_void());
    let soaks = valid.filter_map(|finding| finding.soaked);
    let steady = soaks.filter(|soak| !soak.is_pulsed);
    steady.map(|soak| soak.seconds).max().unwrap_or(0)
}

fn in_words(seconds: u32) -> String {
    Seconds(seconds.into()).in_words()
}
