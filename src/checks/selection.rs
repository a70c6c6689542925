//! Applies a run's selection to the table of checks: which checks run, and what they need
//! collected.
//!
//! `run/` does not know the table, so these methods of its types are defined here.

use jiff::Timestamp;

use super::check::Check;
use super::table::CHECKS;
use crate::config::device::Device;
use crate::facts::host::{Probe, dmi, nvidia_smi};
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::name::Role;
use crate::model::text::did_you_mean;
use crate::run::{Purpose, Run, Selection};

/// Families of checks that only `accept` has. `--skip` allows them, and they leave nothing out.
const ACCEPTANCE_FAMILIES: &[&str] = &[
    "nccl",
    "storage",
    "soak",
    "stress",
    "rdma",
    "gpudirect",
    "link",
    "dcgm",
    "gemm",
    "training",
    "copy",
];

impl Run {
    /// Starts a run with no devices, and records in it which checks this bringup has.
    pub fn new(purpose: Purpose, started: Timestamp) -> Self {
        let checks = CHECKS.iter().map(|check| check.id.to_string()).collect();
        Self::with_checks(purpose, started, checks)
    }

    /// The checks that both this bringup and the one that made the run have.
    pub fn checks(&self) -> impl Iterator<Item = &'static Check> {
        CHECKS.iter().filter(|check| self.knows_check(check.id))
    }
}

impl Selection {
    /// Builds a selection from `--via`, `--only` and `--skip`.
    ///
    /// It is an error if a word names no check or family, or if no check is left to run.
    pub fn new(via: Option<Via>, only: Vec<String>, skip: Vec<String>) -> Result<Self, String> {
        let only = trimmed(&only);
        let skip = trimmed(&skip);
        for word in &only {
            require_known(word)?;
        }
        for word in &skip {
            if !ACCEPTANCE_FAMILIES.contains(&word.as_str()) {
                require_known(word)?;
            }
        }

        let selection = Self::unchecked(via, only, skip);
        if !CHECKS.iter().any(|check| selection.includes(check)) {
            return Err("no check is left to run; loosen --via, --only or --skip".into());
        }
        Ok(selection)
    }

    /// Selects everything that bringup reads by itself. A baseline's own commands are left out,
    /// because only preflight may run them.
    pub fn facts(via: Option<Via>) -> Result<Self, String> {
        let skip = vec![check_ids::SOFTWARE_COMMANDS.to_string()];
        Self::new(via, Vec::new(), skip)
    }

    /// Selects what `drift` compares. That is the same as [`Self::facts`] without the event logs,
    /// which are the slowest thing to read and only ever grow.
    pub fn drift(via: Option<Via>) -> Result<Self, String> {
        let skip = vec![
            check_ids::SOFTWARE_COMMANDS.to_string(),
            check_ids::HEALTH_EVENT_LOG.to_string(),
        ];
        Self::new(via, Vec::new(), skip)
    }

    /// Whether the check is selected.
    pub fn includes(&self, check: &Check) -> bool {
        self.asks_for(check.id, check.via)
    }

    /// Whether the selected checks need this device to be contacted over `via`.
    pub fn visits(&self, device: &Device, via: Via) -> bool {
        if !device.has(via) || !self.allows(via) {
            return false;
        }
        self.checks_for(device.role)
            .any(|check| check.via == via || (via == Via::Bmc && check.consults_bmc))
    }

    /// The probes to run on a host of this role, each once, in the order to start them.
    pub fn probes(&self, role: Role) -> Vec<&'static Probe> {
        let mut probes: Vec<&'static Probe> = Vec::new();
        if role == Role::Compute {
            // The product name shows the host's platform, which is needed whatever is checked.
            probes.push(&dmi::PROBE);
        }
        for probe in self.checks_for(role).flat_map(|check| check.probes) {
            if !probes.iter().any(|listed| listed.id == probe.id) {
                probes.push(probe);
            }
        }
        // nvidia-smi goes first. If it hangs, the other GPU probes are not worth starting.
        probes.sort_by_key(|probe| probe.id != nvidia_smi::PROBE.id);
        probes
    }

    /// Whether the baseline's own commands are to be run on hosts of this role.
    pub fn runs_commands(&self, role: Role) -> bool {
        self.checks_for(role)
            .any(|check| check.id == check_ids::SOFTWARE_COMMANDS)
    }

    /// Whether any selected check judges a device of this role.
    pub fn has_checks_for(&self, role: Role) -> bool {
        self.checks_for(role).any(|check| !check.is_per_rack())
    }

    /// The selected checks that apply to a role.
    fn checks_for(&self, role: Role) -> impl Iterator<Item = &'static Check> {
        CHECKS
            .iter()
            .filter(move |check| self.includes(check) && check.roles.contains(&role))
    }
}

fn trimmed(words: &[String]) -> Vec<String> {
    words.iter().map(|word| word.trim().to_owned()).collect()
}

/// Fails, with a suggestion, unless `word` is the id or the family of a check.
fn require_known(word: &str) -> Result<(), String> {
    if CHECKS.iter().any(|check| check.answers_to(word)) {
        return Ok(());
    }
    let known_words = CHECKS
        .iter()
        .flat_map(|check| [check.id.as_str(), check.id.family()]);
    let hint = did_you_mean(word, known_words);
    Err(format!(
        "there is no check or family `{word}` (`bringup checks` lists them){hint}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `Selection::reads_logs` assumes this, because it cannot see the table.
    #[test]
    fn the_event_log_is_read_from_the_bmc() {
        let is_event_log = |check: &&Check| check.id == check_ids::HEALTH_EVENT_LOG;
        assert_eq!(CHECKS.iter().find(is_event_log).unwrap().via, Via::Bmc);
    }
}
