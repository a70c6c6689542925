//! What `status` reads afresh each time, besides the runs.

use std::collections::HashSet;

use jiff::Timestamp;

use super::activity::Activity;
use crate::history::notes::Note;
use crate::model::name::Name;
use crate::run::Signing;

/// The state of a site at one moment, and of the user who asks.
pub struct Present<'a> {
    pub now: Timestamp,
    /// The label of the inventory.
    pub inventory: String,
    pub simulated: bool,
    /// The playbook that hand-over requires, as the inventory names it.
    pub requires: Option<String>,
    /// What to give `--playbook` in order to run that playbook.
    pub playbook_argument: Option<String>,
    /// Oldest first.
    pub notes: Vec<Note>,
    /// Oldest first.
    pub signings: Vec<Signing>,
    /// The runs that a process is working on, and the interrupted ones that should be resumed.
    pub runs: Vec<Activity>,
    /// The devices whose open change a process is working on.
    pub changing: HashSet<Name>,
    /// The devices that were off, and that `power on` has since found to be on.
    pub found_on: HashSet<Name>,
    /// Whether `bringup sign` would find a key by itself.
    pub has_signing_key: bool,
    /// Adds the options that name the site to a command line.
    pub with_options: &'a dyn Fn(&str) -> String,
}
