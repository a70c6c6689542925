//! Which checks were asked for, and so what must be collected.

use serde::{Deserialize, Serialize};

use crate::checks::{CHECKS, Check};
use crate::config::device::Device;
use crate::facts::host::{Probe, dmi};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::name::Role;
use crate::model::text::did_you_mean;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    via: Option<Via>,
    only: Vec<String>,
    skip: Vec<String>,
}

const COMMANDS: CheckId = check_ids::SOFTWARE_COMMANDS;
const EVENT_LOG: CheckId = check_ids::HEALTH_EVENT_LOG;

/// Families that belong to other commands, and so have no check here to leave out.
const OTHER_FAMILIES: &[&str] = &["nccl", "storage", "soak", "rdma", "dcgm"];

impl Selection {
    pub fn new(via: Option<Via>, only: Vec<String>, skip: Vec<String>) -> Result<Self, String> {
        let tidy = |words: Vec<String>| {
            words
                .iter()
                .map(|word| word.trim().to_owned())
                .collect::<Vec<_>>()
        };
        let selection = Self {
            via,
            only: tidy(only),
            skip: tidy(skip),
        };
        let skipped = selection
            .skip
            .iter()
            .filter(|word| !OTHER_FAMILIES.contains(&word.as_str()));
        if let Some(word) = selection
            .only
            .iter()
            .chain(skipped)
            .find(|w| !CHECKS.iter().any(|check| check.answers_to(w)))
        {
            let known = CHECKS
                .iter()
                .flat_map(|check| [check.id.as_str(), check.id.family()]);
            return Err(format!(
                "there is no check or family `{word}` (`bringup checks` lists them){}",
                did_you_mean(word, known)
            ));
        }
        if !CHECKS.iter().any(|check| selection.includes(check)) {
            return Err("no check is left to run; loosen --via, --only or --skip".into());
        }
        Ok(selection)
    }

    /// Everything that bringup reads by itself. A baseline's own commands are for preflight alone.
    pub fn facts(via: Option<Via>) -> Result<Self, String> {
        Self::new(via, Vec::new(), vec![COMMANDS.to_string()])
    }

    /// Logs are the slowest thing to read, and only ever grow.
    pub fn drift(via: Option<Via>) -> Result<Self, String> {
        Self::new(
            via,
            Vec::new(),
            vec![COMMANDS.to_string(), EVENT_LOG.to_string()],
        )
    }

    pub fn is_narrow(&self) -> bool {
        !self.only.is_empty()
    }

    pub fn via(&self) -> Option<Via> {
        self.via
    }

    pub fn over_ssh(checks: &[impl AsRef<str>]) -> Self {
        Self {
            via: Some(Via::Ssh),
            only: checks.iter().map(|word| word.as_ref().to_owned()).collect(),
            skip: Vec::new(),
        }
    }

    pub fn includes(&self, check: &Check) -> bool {
        let named = |words: &[String]| words.iter().any(|word| check.answers_to(word));
        self.allows(check.via) && (self.only.is_empty() || named(&self.only)) && !named(&self.skip)
    }

    fn allows(&self, via: Via) -> bool {
        self.via.is_none_or(|only| only == via)
    }

    fn checks(&self, role: Role) -> impl Iterator<Item = &'static Check> {
        CHECKS
            .iter()
            .filter(move |check| self.includes(check) && check.roles.contains(&role))
    }

    pub fn visits(&self, device: &Device, via: Via) -> bool {
        let needs = |check: &Check| check.via == via || (via == Via::Bmc && check.consults_bmc);
        device.has(via) && self.allows(via) && self.checks(device.role).any(needs)
    }

    pub fn probes(&self, role: Role) -> Vec<&'static Probe> {
        // The product name says which platform the host is, whatever is being checked.
        let mut probes: Vec<&Probe> =
            Vec::from_iter((role == Role::Compute).then_some(&dmi::PROBE));
        for probe in self.checks(role).flat_map(|check| check.probes) {
            if !probes.iter().any(|listed| listed.id == probe.id) {
                probes.push(probe);
            }
        }
        // The others in its lane are not worth starting if nvidia-smi hangs.
        probes.sort_by_key(|probe| probe.id != crate::facts::host::nvidia_smi::PROBE.id);
        probes
    }

    pub fn reads_logs(&self) -> bool {
        CHECKS
            .iter()
            .any(|check| check.id == EVENT_LOG && self.includes(check))
    }

    pub fn runs_commands(&self, role: Role) -> bool {
        self.checks(role).any(|check| check.id == COMMANDS)
    }

    /// As it was typed.
    pub fn flags(&self) -> String {
        let list = |flag: &str, words: &[String]| {
            (!words.is_empty()).then(|| format!("--{flag} {}", words.join(",")))
        };
        let flags = [
            self.via.map(|via| format!("--via {via}")),
            list("only", &self.only),
            list("skip", &self.skip),
        ];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
