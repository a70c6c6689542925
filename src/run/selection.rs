//! Which checks the user asked for, with `--via`, `--only` and `--skip`.

use serde::{Deserialize, Serialize};

use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;

/// The user's choice of checks, as it was typed. The default is every check.
///
/// `checks/selection.rs` validates a selection, and works out what must be collected for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// The only way to reach devices. `None` allows both the BMC and SSH.
    via: Option<Via>,
    /// The ids or families of the checks to run. Empty means all of them.
    only: Vec<String>,
    /// The ids or families of the checks to leave out, even if `only` names them.
    skip: Vec<String>,
}

impl Selection {
    /// Records the three flags without checking that their words name any check.
    ///
    /// For user input, call `Selection::new`, which does check.
    pub fn unchecked(via: Option<Via>, only: Vec<String>, skip: Vec<String>) -> Self {
        Self { via, only, skip }
    }

    /// Selects the SSH checks that have these ids or families.
    pub fn over_ssh(checks: &[impl AsRef<str>]) -> Self {
        let only = checks.iter().map(|word| word.as_ref().to_owned()).collect();
        Self::unchecked(Some(Via::Ssh), only, Vec::new())
    }

    /// Whether `--only` was given.
    pub fn is_narrow(&self) -> bool {
        !self.only.is_empty()
    }

    /// The value of `--via`, if it was given.
    pub fn via(&self) -> Option<Via> {
        self.via
    }

    /// Whether `--via` lets devices be reached this way.
    pub fn allows(&self, via: Via) -> bool {
        self.via.is_none_or(|allowed| allowed == via)
    }

    /// Whether the check with this id, which reads its evidence over `via`, is selected.
    pub fn asks_for(&self, id: CheckId, via: Via) -> bool {
        let is_named_in = |words: &[String]| words.iter().any(|word| id.answers_to(word));
        let is_wanted = self.only.is_empty() || is_named_in(&self.only);
        self.allows(via) && is_wanted && !is_named_in(&self.skip)
    }

    /// Whether the BMCs' event logs must be read.
    pub fn reads_logs(&self) -> bool {
        self.asks_for(check_ids::HEALTH_EVENT_LOG, Via::Bmc)
    }

    /// The selection as command-line flags, such as `--via bmc --skip health`.
    pub fn flags(&self) -> String {
        let mut flags = Vec::new();
        if let Some(via) = self.via {
            flags.push(format!("--via {via}"));
        }
        if !self.only.is_empty() {
            flags.push(format!("--only {}", self.only.join(",")));
        }
        if !self.skip.is_empty() {
            flags.push(format!("--skip {}", self.skip.join(",")));
        }
        flags.join(" ")
    }
}
