//! Goals: the states that a change brings a device to, one after another.
//!
//! The journal stores a change's goals, so the serialised form of every type here is a contract.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::name::Name;
use crate::model::servers::{ServerAddress, Service};
use crate::model::timeouts::Timeouts;
use crate::model::version;

/// A state that a device can be seen to have reached.
///
/// The journal keeps a change's goals, so that a later run can carry the change on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The power is on.
    On,
    /// The power is off.
    Off,
    /// The host has had a warm restart.
    Restart,
    /// Standby power has been removed and restored, to activate these upgrades, if any.
    AcCycle(Vec<Upgrade>),
    /// The BMC has restarted. The reset is skipped if it is meant to activate upgrades, and their
    /// versions are already running.
    BmcReset(Vec<Upgrade>),
    /// The next boot comes from this source.
    Boot(BootSource),
    /// The locator LED is lit, or is dark.
    Locator(bool),
    /// The BMC accepts the new password.
    Password,
    /// The BMC has these servers for a service, and no others. With none, the service is off.
    Servers {
        service: Service,
        servers: Vec<ServerAddress>,
    },
    /// The BMC's clock is right, or has had its time to come right.
    Clock,
    /// The BMC uses every server that its baseline pins.
    ServersInUse,
    /// These BIOS settings wait for the next boot.
    BiosPending(Vec<SettingChange>),
    /// The job that applies pending BIOS settings is scheduled, as Dell's BMCs need.
    BiosJob,
    /// These BIOS settings are in force.
    BiosApplied(Vec<SettingChange>),
    /// A firmware package has been written. It may not be running yet.
    Flash(Flash),
    /// The parts report their new versions.
    Running(Vec<Upgrade>),
    /// The parts report their new versions, after a step that a person must do.
    ByHand {
        instructions: String,
        upgrades: Vec<Upgrade>,
        /// True if bringup has written the firmware, and only its activation is done by hand.
        is_staged: bool,
    },
    /// The device has no health problem except these, which it had before the update.
    Healthy(Vec<String>),
    /// Every pinned version is running. The parts named could not be read before the update.
    #[serde(rename = "level")]
    AtBaseline(Vec<String>),
    /// The boot server will offer the node this install, once.
    Arm(Install),
    /// The node has come through this phase of its install.
    Follow(InstallPhase),
}

/// How long to wait for a goal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitLimits {
    /// How long a device that can be read may show no sign of progress.
    pub idle: Duration,
    /// How long the device may be seen to be at work, or be unreadable.
    pub busy: Duration,
}

impl Goal {
    /// A short name for logs. Unlike `Debug`, it shows none of the goal's data.
    pub fn name(&self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Off => "off",
            Self::Restart => "restart",
            Self::AcCycle(_) => "ac_cycle",
            Self::BmcReset(_) => "bmc_reset",
            Self::Boot(_) => "boot",
            Self::Locator(_) => "locator",
            Self::Password => "password",
            Self::Servers { service, .. } => service.key(),
            Self::Clock => "clock",
            Self::ServersInUse => "servers_in_use",
            Self::BiosPending(_) => "bios_pending",
            Self::BiosJob => "bios_job",
            Self::BiosApplied(_) => "bios_applied",
            Self::Flash(_) => "flash",
            Self::Running(_) => "running",
            Self::ByHand { .. } => "by_hand",
            Self::Healthy(_) => "healthy",
            Self::AtBaseline(_) => "at_baseline",
            Self::Arm(_) => "arm",
            Self::Follow(_) => "follow",
        }
    }

    /// How long to wait for this goal. `is_forced` is true under `--force`.
    pub fn wait_limits(&self, timeouts: Timeouts, is_forced: bool) -> WaitLimits {
        // The figures are multiples of `--timeout`, which is 30 s by default.
        let limits = |idle: u32, busy: u32| WaitLimits {
            idle: timeouts.0 * idle,
            busy: timeouts.0 * busy,
        };
        match self {
            Self::On => limits(2, 20),
            Self::Off if is_forced => limits(2, 10),
            Self::Off => limits(10, 20),
            Self::Restart => limits(10, 40),
            // Redfish on a GB200 may be away for five minutes.
            Self::AcCycle(_) | Self::BmcReset(_) => limits(6, 40),
            Self::Boot(_) | Self::Locator(_) | Self::Password | Self::AtBaseline(_) => limits(1, 1),
            Self::Servers { .. } | Self::ServersInUse => limits(1, 4),
            // A clock that takes longer is reported, and does not fail the change.
            Self::Clock => WaitLimits {
                idle: timeouts.0 / 2,
                ..limits(0, 4)
            },
            Self::BiosPending(_) | Self::BiosJob => limits(1, 4),
            // Memory training runs during the boot, and on a Dell so does the BIOS job.
            Self::BiosApplied(_) => limits(30, 80),
            Self::Running(_) => limits(40, 120),
            Self::Healthy(_) => limits(30, 40),
            Self::ByHand { .. } | Self::Arm(_) | Self::Follow(_) => limits(0, 0),
            Self::Flash(flash) => {
                let takes = Duration::from_secs(flash.seconds);
                WaitLimits {
                    idle: takes,
                    busy: (timeouts.0 * 240).max(takes * 2),
                }
            }
        }
    }

    /// Whether a second write does no more than the first. Such a write may be sent again when an
    /// earlier run's write has shown no result.
    pub fn is_repeatable(&self) -> bool {
        !matches!(
            self,
            Self::Restart | Self::AcCycle(_) | Self::BmcReset(_) | Self::Flash(_)
        )
    }

    /// Whether the BMC is expected to stop answering for a while, as a sign of progress.
    pub fn takes_the_bmc_away(&self) -> bool {
        matches!(
            self,
            Self::AcCycle(_) | Self::BmcReset(_) | Self::Flash(_) | Self::Running(_)
        )
    }

    /// Whether the BMC may restart, at once or when the firmware that it was sent is activated.
    pub fn may_restart_the_bmc(&self) -> bool {
        match self {
            Self::AcCycle(_) | Self::BmcReset(_) => true,
            Self::Flash(flash) => !flash.is_over_ssh,
            _ => false,
        }
    }

    /// Whether work that is running on the host may be lost.
    pub fn disturbs_the_host(&self) -> bool {
        matches!(
            self,
            Self::Off | Self::Restart | Self::AcCycle(_) | Self::Flash(_)
        )
    }

    /// Whether the write may damage a firmware update that is under way.
    pub fn endangers_a_flash(&self) -> bool {
        self.disturbs_the_host() || matches!(self, Self::BmcReset(_))
    }

    /// Whether the host may start. An AC cycle counts, because a machine may come on by itself when
    /// its standby power returns.
    pub fn applies_power(&self) -> bool {
        matches!(self, Self::On | Self::Restart | Self::AcCycle(_))
    }

    /// Whether a coolant leak forbids the write.
    pub fn needs_a_dry_machine(&self) -> bool {
        self.applies_power() || self.flash().is_some()
    }

    /// Whether the host may start or restart. A package's own command may reboot it.
    pub fn may_start_the_host(&self) -> bool {
        let is_run_on_host = self.flash().is_some_and(|flash| flash.is_over_ssh);
        self.applies_power() || is_run_on_host
    }

    /// Whether the host may be silent afterwards.
    pub fn may_silence_the_host(&self) -> bool {
        *self == Self::Off || self.may_start_the_host()
    }

    /// Whether the write causes an inrush of current, and so is staggered within a rack.
    pub fn causes_inrush(&self) -> bool {
        matches!(self, Self::On | Self::AcCycle(_))
    }

    /// Whether the goal is reached by reading new firmware versions from the device.
    pub fn confirms_versions(&self) -> bool {
        matches!(self, Self::Running(_) | Self::ByHand { .. })
    }

    /// The package, if this goal is to flash one.
    pub fn flash(&self) -> Option<&Flash> {
        match self {
            Self::Flash(flash) => Some(flash),
            _ => None,
        }
    }

    /// The install, if this goal is to arm the node for one.
    pub fn install(&self) -> Option<&Install> {
        match self {
            Self::Arm(install) => Some(install),
            _ => None,
        }
    }

    /// The upgrades that this goal writes, activates or confirms.
    pub fn upgrades(&self) -> &[Upgrade] {
        match self {
            Self::AcCycle(upgrades)
            | Self::BmcReset(upgrades)
            | Self::Running(upgrades)
            | Self::ByHand { upgrades, .. } => upgrades,
            Self::Flash(flash) => &flash.upgrades,
            _ => &[],
        }
    }
}

/// Of the goals that have been `reached`, the flashes whose versions have not been seen running.
pub fn staged_flashes<'a>(reached: impl IntoIterator<Item = &'a Goal>) -> Vec<&'a Flash> {
    let mut staged = Vec::new();
    for goal in reached {
        if goal.confirms_versions() {
            staged.clear();
        } else if let Some(flash) = goal.flash() {
            staged.push(flash);
        }
    }
    staged
}

/// Whether a device that stopped before `next_goal` has shown that its changes so far are good.
///
/// It has if no goal is left, or if what is left says nothing about the packages that were flashed:
/// the final comparison with the baseline, or a package that is installed by hand.
pub fn is_proven_before(next_goal: Option<&Goal>) -> bool {
    match next_goal {
        None | Some(Goal::AtBaseline(_)) => true,
        Some(Goal::ByHand { is_staged, .. }) => !is_staged,
        Some(_) => false,
    }
}

// The variants have no doc comments, because clap would print them as help.
/// Where a host boots from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BootSource {
    Pxe,
    Http,
    Disk,
    Setup,
}

impl BootSource {
    /// Redfish's name for this source, as a `BootSourceOverrideTarget`.
    pub fn redfish_target(self) -> &'static str {
        match self {
            Self::Pxe => "Pxe",
            Self::Http => "UefiHttp",
            Self::Disk => "Hdd",
            Self::Setup => "BiosSetup",
        }
    }
}

impl fmt::Display for BootSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A change to one BIOS setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingChange {
    pub name: String,
    /// The value in force when the plan was made.
    pub from: Value,
    /// The value to write.
    pub to: Value,
}

impl SettingChange {
    /// Whether this only cancels a pending value, and so needs no boot.
    pub fn only_cancels_pending(&self) -> bool {
        self.from == self.to
    }
}

/// The flashing of one firmware package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flash {
    /// The package's name in the catalogue.
    pub package: Name,
    /// The digest of the package's file when the plan was made.
    pub sha256: String,
    /// Every part that the package carries, whether or not its version changes.
    pub upgrades: Vec<Upgrade>,
    /// True if a command on the host installs the package, and false if the BMC does.
    pub is_over_ssh: bool,
    /// How long the flash may go on with no task to show for it.
    pub seconds: u64,
}

/// The version that a package gives to one part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub part: String,
    /// The version that ran before, which a rollback returns to.
    pub from: Option<String>,
    pub to: String,
    /// True if the part's version is read over SSH.
    pub is_on_host: bool,
}

impl Upgrade {
    /// Whether the part gets a version that it was not running before.
    pub fn is_change(&self) -> bool {
        match &self.from {
            Some(from) => !is_same_version(from, &self.to),
            None => true,
        }
    }
}

/// Whether two texts spell the same firmware version.
pub fn is_same_version(left: &str, right: &str) -> bool {
    left.trim() == right.trim() || version::same(left, right)
}

/// The install of an operating system on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Install {
    /// The image's name and architecture.
    pub image: String,
    /// The rule that chooses the disks to erase, in words.
    pub disks: String,
    /// A digest of the files that the node downloads.
    pub media: String,
    /// A digest of the files that were rendered for the node.
    pub files: String,
    /// The serials that the node's BMC gives. Only a host with one of them may erase a disk.
    pub serials: Vec<String>,
}

/// The part of an install that is waited for, once the node is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallPhase {
    /// From power-on until the installer reports that it runs.
    Boot,
    /// Until the installer reports that it has finished.
    Install,
    /// Until the new host has been logged in to, and identified.
    Login,
}
