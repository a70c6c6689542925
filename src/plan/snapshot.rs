//! One look at a device, and what to ask its host for it.

use super::firmware::{health, shell};
use super::{ChangeRequest, Goal};
use crate::acceptance::WHO;
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::facts::bmc::controls::BmcControls;
use crate::facts::host::{self, HostFacts, Probe, counters, dmi, network, nvidia_smi, nvos};
use crate::model::evidence::HostEvidence;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Cause, Reading, Unread};

pub struct DeviceSnapshot<'a> {
    pub order: &'a ChangeRequest<'a>,
    pub device: &'a Device,
    pub bmc: Reading<&'a BmcControls<'a>>,
    /// None if it was not asked.
    pub host: Option<&'a Host>,
}

pub struct Host {
    pub evidence: HostEvidence,
    pub facts: Reading<HostFacts>,
}

impl From<HostEvidence> for Host {
    fn from(evidence: HostEvidence) -> Self {
        Self {
            facts: host::read(&evidence),
            evidence,
        }
    }
}

impl<'a> DeviceSnapshot<'a> {
    pub fn panel(&self) -> Reading<&'a BmcControls<'a>> {
        self.bmc.clone()
    }

    pub fn host(&self) -> Reading<&'a HostFacts> {
        let unread = |why: String| {
            Unread::new(why)
                .because(Cause::Ssh)
                .remedy("see why with `bringup preflight DEVICE`")
        };
        let host = self
            .host
            .ok_or_else(|| unread("the inventory gives no ssh address".into()))?;
        host.facts
            .as_ref()
            .map_err(|_| unread("the host cannot be reached over SSH".into()))
    }

    pub fn baseline(&self) -> &'a Baseline {
        self.order.run.pins(self.device)
    }

    pub fn is_off(&self) -> Reading<bool> {
        Ok(*self.panel()?.power()? == PowerState::Off)
    }
}

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    Planning,
    Before(&'a Goal),
    After(&'a Goal),
    /// Another device of its rack is about to be switched off.
    Neighbour,
    Listing,
    /// At the BMC alone.
    Glance,
}

/// All of them are read-only.
#[derive(Default)]
pub struct Questions {
    pub probes: Vec<&'static Probe>,
    pub commands: Vec<(&'static str, String)>,
}

impl Questions {
    pub fn at(moment: Moment<'_>, order: &ChangeRequest<'_>, device: &Device) -> Self {
        let (mut asked, role) = (Self::default(), device.role);
        match moment {
            Moment::Listing => asked.versions(role),
            Moment::Glance => {}
            _ if !order.asks_hosts() => {}
            Moment::Neighbour => asked.who_uses_it(role),
            Moment::Planning if order.is_firmware() => {
                asked.who_uses_it(role);
                asked.versions(role);
                asked.probes.extend(health::probes(role));
                asked.before_a_shell(role);
            }
            Moment::Planning => asked.who_uses_it(role),
            Moment::Before(goal) | Moment::After(goal) => {
                let is_before = matches!(moment, Moment::Before(_));
                if is_before && goal.disturbs_the_host() {
                    asked.who_uses_it(role);
                }
                if matches!(goal, Goal::Level(_))
                    || goal.upgrades().iter().any(|upgrade| upgrade.is_on_host)
                {
                    asked.versions(role);
                }
                match goal {
                    Goal::Restart => asked.probes.push(&counters::BOOT),
                    Goal::Healthy(_) => asked.probes.extend(health::probes(role)),
                    Goal::Flash(flash) if flash.is_over_ssh => {
                        asked.commands.push(shell::state_command(flash));
                        asked.before_a_shell(role);
                    }
                    _ => {}
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        asked.probes.retain(|probe| seen.insert(probe.id));
        asked
    }

    pub fn is_empty(&self) -> bool {
        self.probes.is_empty() && self.commands.is_empty()
    }

    fn who_uses_it(&mut self, role: Role) {
        self.probes.push(&counters::BOOT);
        if role == Role::Compute {
            self.probes.push(&nvidia_smi::PROBE);
            self.commands.push((WHO.0, WHO.1.into()));
        }
    }

    fn versions(&mut self, role: Role) {
        self.probes.push(if role == Role::Compute {
            &network::PROBE
        } else {
            &nvos::VERSION
        });
    }

    fn before_a_shell(&mut self, role: Role) {
        if role == Role::Compute {
            self.probes.extend([&dmi::SERIAL]);
            self.commands.push((shell::FLINT.0, shell::FLINT.1.into()));
        }
    }
}
