//! The status as text: a summary, the racks, and the work that is under way.

use super::words::{age, places_of, state_of};
use super::{detail, overview};
use crate::history::RolloutStage;
use crate::history::status::SiteStatus;
use crate::model::text::{count, list};
use crate::report::layout::{LINE_WIDTH, hanging_within, simulated_banner};

/// The overview lists no more runs and changes than this, so that it stays on one screen.
const MOST_ACTIVITIES: usize = 4;

/// How much to show, and in how much room.
#[derive(Clone, Copy)]
pub struct TextOptions {
    /// Whether to go down to each rack's devices and findings.
    pub shows_devices: bool,
    /// The width of the terminal. None if the text goes elsewhere.
    pub width: Option<usize>,
}

/// The whole text.
pub fn text(status: &SiteStatus, options: TextOptions) -> String {
    let width = options.width.unwrap_or(LINE_WIDTH);
    let mut text = String::new();
    if status.simulated {
        text += &simulated_banner();
        text += "\n";
    }
    text += &hanging_within(width, "", &summary(status));
    for run in &status.unreadable {
        let warning = format!("Run {} holds back its racks: {}.", run.run, run.error);
        text += &hanging_within(width, "Warning: ", &warning);
    }
    if options.shows_devices {
        for (rack, devices) in status.by_rack() {
            text += "\n";
            text += &detail::rack(rack, devices, status.at, width);
        }
    } else {
        text += "\n";
        text += &overview::table(status, options.width);
    }
    text + &under_way(status, options.shows_devices, width)
}

fn summary(status: &SiteStatus) -> String {
    let mut racks_by_stage = Vec::new();
    for stage in RolloutStage::ALL.into_iter().rev() {
        let racks = status
            .racks
            .iter()
            .filter(|rack| rack.stage == stage)
            .count();
        if racks > 0 {
            racks_by_stage.push(format!("{racks} {stage}"));
        }
    }
    let tally = &status.tally;
    let devices = count(tally.devices_total, "device");
    let rule = status
        .requires
        .as_ref()
        .map(|name| format!(" (requires {name})"));
    format!(
        "Ready: {} of {devices}{}. Racks: {}.",
        tally.devices_ready,
        rule.unwrap_or_default(),
        list(racks_by_stage)
    )
}

fn under_way(status: &SiteStatus, shows_all: bool, width: usize) -> String {
    if status.under_way.is_empty() {
        return String::new();
    }
    let most = if shows_all {
        usize::MAX
    } else {
        MOST_ACTIVITIES
    };
    let mut text = String::from("\n");
    for activity in status.under_way.iter().take(most) {
        let by = activity.operator.as_ref().map(|name| format!(" by {name}"));
        let sentence = format!(
            "{} on {}, begun{} {} ago ({})",
            activity.command,
            places_of(activity, status),
            by.unwrap_or_default(),
            age(activity.started, status.at),
            activity.id
        );
        let label = format!("{:13}", state_of(activity).to_uppercase());
        text += &hanging_within(width, &label, &sentence);
    }
    if status.under_way.len() > most {
        let more = status.under_way.len() - most;
        text += &format!("{:13}and {more} more, which -v shows\n", "");
    }
    text
}
