//! What the user asked for.

use std::sync::LazyLock;

use super::BootSource;
use super::provision::Jobs;
use crate::config::catalogue::Catalogue;
use crate::model::name::Role;
use crate::run::Run;

pub struct ChangeRequest<'a> {
    /// Its devices are the targets, and the neighbours that may have to be looked at.
    pub run: &'a Run,
    pub intent: Intent,
    pub leave: Overrides,
    pub catalogue: &'a Catalogue,
    /// The URL under which we serve packages to BMCs that fetch them.
    pub served_at: Option<String>,
    pub jobs: &'a Jobs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// Only to look.
    Nothing,
    On,
    Off,
    Restart,
    Cycle,
    AcCycle,
    Boot(BootSource),
    Locator(bool),
    BmcReset,
    Password,
    Bios {
        reboot: bool,
    },
    Update,
    Rollback,
    Provision,
}

/// What the user has allowed that is otherwise not done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// Cut the power, and do not ask the OS to shut down.
    pub force: bool,
    pub even_if_busy: bool,
    /// Send again a write that an earlier run left unsettled.
    pub retry: bool,
    /// Install a node that has been given the same image.
    pub again: bool,
    pub even_if_accepted: bool,
}

impl Intent {
    pub fn may_take_hosts_down(self) -> bool {
        use Intent::*;
        matches!(
            self,
            Off | Restart | Cycle | AcCycle | Bios { reboot: true } | Update | Rollback | Provision
        )
    }

    /// Whether the device looks the same after it as before.
    pub fn leaves_no_mark(self) -> bool {
        matches!(
            self,
            Self::Restart | Self::Cycle | Self::AcCycle | Self::BmcReset
        )
    }

    /// The roles that it applies to among a rack's or a group's devices, and the rule for the rest.
    pub fn scope(self) -> (fn(Role) -> bool, &'static str) {
        use Intent::*;
        match self {
            On | Off | Restart | Cycle | AcCycle => (
                |role| role != Role::PowerShelf,
                "Power shelves feed the trays' BMCs, and are switched",
            ),
            Boot(_) | Bios { .. } | Provision => (
                |role| role == Role::Compute,
                "Switch trays and power shelves are included",
            ),
            Nothing | Locator(_) | BmcReset | Password | Update | Rollback => (|_| true, ""),
        }
    }
}

impl<'a> ChangeRequest<'a> {
    /// With no leave, and nothing to install.
    pub fn new(run: &'a Run, intent: Intent) -> Self {
        static NOTHING: LazyLock<(Catalogue, Jobs)> = LazyLock::new(Default::default);
        Self {
            run,
            intent,
            leave: Overrides::default(),
            catalogue: &NOTHING.0,
            served_at: None,
            jobs: &NOTHING.1,
        }
    }

    /// How the journal names it. Only the same command carries on an unfinished change.
    pub fn command(&self) -> String {
        let words = match self.intent {
            Intent::Nothing => "",
            Intent::On => "power on",
            Intent::Off => "power off",
            Intent::Restart => "power restart",
            Intent::Cycle => "power cycle",
            Intent::AcCycle => "power cycle --ac",
            Intent::Boot(source) => return format!("power boot {source}"),
            Intent::Locator(true) => "bmc locator on",
            Intent::Locator(false) => "bmc locator off",
            Intent::BmcReset => "bmc reset",
            Intent::Password => "bmc password",
            Intent::Bios { reboot: false } => "bios apply",
            Intent::Bios { reboot: true } => "bios apply --reboot",
            Intent::Update => return super::journal::UPDATE.into(),
            Intent::Rollback => return super::journal::ROLLBACK.into(),
            Intent::Provision => return super::journal::PROVISION.into(),
        };
        format!("{words}{}", if self.leave.force { " --force" } else { "" })
    }

    pub fn is_forced_off(&self) -> bool {
        self.intent == Intent::Off && self.leave.force
    }

    pub fn is_firmware(&self) -> bool {
        matches!(self.intent, Intent::Update | Intent::Rollback)
    }

    pub fn switches_power(&self) -> bool {
        matches!(
            self.intent,
            Intent::On | Intent::Off | Intent::Restart | Intent::Cycle | Intent::AcCycle
        )
    }

    /// Whether it may take a host down, and so asks the host first.
    pub fn asks_hosts(&self) -> bool {
        self.intent.may_take_hosts_down() && !self.is_forced_off()
    }
}
