//! What to ask a host over SSH for one look. A look asks only what its decision needs.

use std::collections::HashSet;

use super::firmware::{health, shell};
use super::goal::Goal;
use super::request::ChangeRequest;
use crate::acceptance::WHO;
use crate::config::device::Device;
use crate::facts::host::{Probe, counters, dmi, network, nvidia_smi, nvos};
use crate::model::name::Role;

/// The reason for a look at a device, which decides what its host is asked.
#[derive(Clone, Copy)]
pub enum LookPurpose<'a> {
    /// To make the device's plan.
    Planning,
    /// To run the guards, just before the write for this goal.
    Before(&'a Goal),
    /// To see whether this goal has been reached.
    After(&'a Goal),
    /// To see whether the device is in use, because another in its rack is about to be switched
    /// off.
    Neighbour,
    /// To list the device's firmware versions.
    Listing,
    /// To read the BMC alone.
    BmcOnly,
}

/// The probes and commands to run on a host. All of them are read-only.
#[derive(Default)]
pub struct HostQuestions {
    pub probes: Vec<&'static Probe>,
    /// Shell commands, each with the name that its output is filed under.
    pub commands: Vec<(&'static str, String)>,
}

impl HostQuestions {
    /// The questions for one look at `device`.
    pub fn for_look(
        purpose: LookPurpose<'_>,
        request: &ChangeRequest<'_>,
        device: &Device,
    ) -> Self {
        let role = device.role;
        let mut questions = Self::default();
        match purpose {
            LookPurpose::Listing => questions.ask_versions(role),
            LookPurpose::BmcOnly => {}
            // A change that takes no host down uses no SSH, and nor does the emergency stop.
            _ if !request.asks_hosts() => {}
            LookPurpose::Neighbour => questions.ask_about_work(role),
            LookPurpose::Planning => {
                questions.ask_about_work(role);
                if request.is_firmware() {
                    questions.ask_versions(role);
                    questions.probes.extend(health::probes(role));
                    questions.ask_about_ssh_flashing(role);
                }
            }
            LookPurpose::Before(goal) => {
                if goal.disturbs_the_host() {
                    questions.ask_about_work(role);
                }
                questions.ask_about_goal(goal, role);
            }
            LookPurpose::After(goal) => questions.ask_about_goal(goal, role),
        }
        let mut seen = HashSet::new();
        questions.probes.retain(|probe| seen.insert(probe.id));
        questions
    }

    /// These probes, and no commands.
    pub fn from_probes(probes: Vec<&'static Probe>) -> Self {
        Self {
            probes,
            commands: Vec::new(),
        }
    }

    /// Whether there is nothing to ask, and so no need to connect.
    pub fn is_empty(&self) -> bool {
        self.probes.is_empty() && self.commands.is_empty()
    }

    /// Adds what shows whether `goal` has been reached.
    fn ask_about_goal(&mut self, goal: &Goal, role: Role) {
        let has_host_parts = goal.upgrades().iter().any(|upgrade| upgrade.is_on_host);
        if has_host_parts || matches!(goal, Goal::AtBaseline(_)) {
            self.ask_versions(role);
        }
        match goal {
            Goal::Restart => self.probes.push(&counters::BOOT),
            Goal::Healthy(_) => self.probes.extend(health::probes(role)),
            Goal::Flash(flash) if flash.is_over_ssh => {
                let command = shell::state_command(flash);
                self.commands.push((shell::STATE_COMMAND_NAME, command));
                self.ask_about_ssh_flashing(role);
            }
            _ => {}
        }
    }

    /// Adds what shows whether anyone is using the host, and its boot id.
    fn ask_about_work(&mut self, role: Role) {
        self.probes.push(&counters::BOOT);
        if role == Role::Compute {
            let (name, command) = WHO;
            self.probes.push(&nvidia_smi::PROBE);
            self.commands.push((name, command.into()));
        }
    }

    /// Adds the firmware versions that only the host knows: those of its adapters, or of NVOS.
    fn ask_versions(&mut self, role: Role) {
        if role == Role::Compute {
            self.probes.push(&network::PROBE);
        } else {
            self.probes.push(&nvos::VERSION);
        }
    }

    /// Adds what a flash over SSH needs to know: the host's serial, and whether it has flint.
    fn ask_about_ssh_flashing(&mut self, role: Role) {
        if role == Role::Compute {
            self.probes.push(&dmi::SERIAL);
            self.commands
                .push((shell::FIND_FLINT_NAME, shell::FIND_FLINT.into()));
        }
    }
}
