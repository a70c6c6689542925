//! The record of one machine taking another's place.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::name::Name;
use super::text::{format_time, list};

/// How many of the old machine's failures a sentence names.
const MOST_FAILURES_NAMED: usize = 3;

/// A swap of a whole chassis or tray. The slot keeps its name and its addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swap {
    pub schema: u32,
    pub device: Name,
    pub old_serial: String,
    pub new_serial: String,
    /// When it was recorded or, if it never was, when a run first saw the new machine.
    pub at: Timestamp,
    /// Who recorded it. None if a run only noticed it.
    pub by: Option<String>,
    /// Why the old machine went. None if a run only noticed the swap.
    pub reason: Option<String>,
    /// The slot that the new machine was moved from, if it was already on site.
    pub came_from: Option<Name>,
    /// The failures that stood against the old machine.
    pub failures: Vec<OldFailure>,
}

/// Something that the old machine had failed. It is a copy, so that it outlives its run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldFailure {
    pub run: String,
    pub stage: Option<String>,
    pub check: String,
    pub subject: Option<String>,
    pub message: String,
    pub observed: Option<String>,
}

impl Swap {
    /// What happened and why, in words that leave out the device, the time and the operator.
    pub fn summary(&self) -> String {
        let mut text = format!("{} was replaced by {}", self.old_serial, self.new_serial);
        if let Some(slot) = &self.came_from {
            text += &format!(" from {slot}");
        }
        match &self.reason {
            Some(reason) => text += &format!(" ({reason})"),
            None => text += ", and no reason is on record",
        }
        let mut checks: Vec<&str> = self.failures.iter().map(|it| it.check.as_str()).collect();
        checks.sort_unstable();
        checks.dedup();
        if !checks.is_empty() {
            let named = list(checks.iter().take(MOST_FAILURES_NAMED));
            text += &format!("; it had failed {named}");
        }
        if checks.len() > MOST_FAILURES_NAMED {
            text += &format!(" and {} more", checks.len() - MOST_FAILURES_NAMED);
        }
        text
    }
}

/// A whole sentence.
impl fmt::Display for Swap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "In {}, {}. ", self.device, self.summary())?;
        let time = format_time(self.at);
        match &self.by {
            Some(by) => write!(f, "Recorded by {by}, {time}."),
            None => write!(f, "First seen {time}."),
        }
    }
}

impl fmt::Display for OldFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.check)?;
        if let Some(part) = &self.subject {
            write!(f, " ({part})")?;
        }
        write!(f, " in run {}: {}", self.run, self.message)?;
        match &self.observed {
            Some(observed) => write!(f, "; observed {observed}"),
            None => Ok(()),
        }
    }
}
