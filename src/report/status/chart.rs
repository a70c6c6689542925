//! The columns of the chart of progress by day.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde_json::{Value, json};

use crate::history::RolloutStage;
use crate::history::status::SiteStatus;

const LEAST_COLUMNS: i32 = 7;
/// A longer roll-out has a column for every few days.
const MOST_COLUMNS: i32 = 21;
/// No more columns than this have their date under them.
const MOST_DATES: usize = 7;

/// A column for each day up to today, oldest first.
pub(super) fn columns(status: &SiteStatus) -> Vec<Value> {
    let days = days(status);
    let date_interval = days.len().div_ceil(MOST_DATES);
    let nothing_yet = BTreeMap::from([(RolloutStage::Unseen, status.tally.devices_total)]);
    let mut columns = Vec::new();
    for (days_back, day) in days.into_iter().enumerate().rev() {
        let latest = status.progress.iter().rfind(|entry| entry.day <= day);
        let stages = latest.map_or(&nothing_yet, |entry| &entry.stages);
        let accepted: usize = stages
            .range(RolloutStage::Accepted..)
            .map(|(_, count)| count)
            .sum();
        columns.push(json!({
            "date": day.strftime("%-d %b").to_string(),
            "shows_date": days_back % date_interval == 0,
            "accepted": accepted,
            "shares": shares(stages),
        }));
    }
    columns
}

/// The stages that have any devices, the furthest first, each with its number of devices.
fn shares(stages: &BTreeMap<RolloutStage, usize>) -> Vec<Value> {
    let present = stages.iter().rev().filter(|(_, count)| **count > 0);
    present
        .map(|(stage, count)| json!({"stage": stage, "count": count}))
        .collect()
}

/// The days to show, from today back to the first on which anything was reached.
fn days(status: &SiteStatus) -> Vec<Date> {
    let today = Offset::UTC.to_datetime(status.at).date();
    let first = status.progress.first().map_or(today, |entry| entry.day);
    let length = ((today - first).get_days() + 1).max(LEAST_COLUMNS);
    let step = (length + MOST_COLUMNS - 1) / MOST_COLUMNS;
    let offsets = (0..length).step_by(step as usize);
    offsets
        .map(|offset| today.saturating_sub(offset.days()))
        .collect()
}
