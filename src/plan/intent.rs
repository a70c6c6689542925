//! The kinds of change that a user can ask for, and the flags that relax their rules.

use super::goal::BootSource;
use crate::model::name::Role;

/// The kind of change that the user asked for. The planner turns it into goals for each device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// No change: the command only reads devices.
    Nothing,
    /// `power on`.
    On,
    /// `power off`.
    Off,
    /// `power restart`.
    Restart,
    /// `power cycle`.
    Cycle,
    /// `power cycle --ac`.
    AcCycle,
    /// `power boot`.
    Boot(BootSource),
    /// `bmc locator`, with true for on.
    Locator(bool),
    /// `bmc reset`.
    BmcReset,
    /// `bmc password`.
    Password,
    /// `bmc apply`.
    BmcApply,
    /// `bios apply`, with or without `--reboot`.
    Bios { reboot: bool },
    /// `firmware update`.
    Update,
    /// `firmware rollback`.
    Rollback,
    /// `provision`.
    Provision,
}

/// What the user has allowed that bringup otherwise refuses or skips.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// Cut the power, and do not ask the OS to shut down. For `bmc reset`, this is
    /// `--even-if-flashing`.
    pub force: bool,
    /// Take down a host that is running work.
    pub even_if_busy: bool,
    /// Send again a write that an earlier run left unsettled.
    pub retry: bool,
    /// Install a node that has been given the same image.
    pub again: bool,
    /// Install a node that has passed an acceptance run.
    pub even_if_accepted: bool,
    /// Install from a vendor's ISO, whose installer may erase disks without the disk guard.
    pub even_if_vendor_chooses_disk: bool,
}

impl Intent {
    /// Whether a host may be shut down or restarted.
    pub fn may_take_hosts_down(self) -> bool {
        matches!(
            self,
            Self::Off
                | Self::Restart
                | Self::Cycle
                | Self::AcCycle
                | Self::Bios { reboot: true }
                | Self::Update
                | Self::Rollback
                | Self::Provision
        )
    }

    /// Whether a host may be powered on or restarted.
    pub fn may_start_hosts(self) -> bool {
        self == Self::On || (self != Self::Off && self.may_take_hosts_down())
    }

    /// Whether this is a `power` command that switches the power or restarts the host.
    pub fn switches_power(self) -> bool {
        matches!(
            self,
            Self::On | Self::Off | Self::Restart | Self::Cycle | Self::AcCycle
        )
    }

    /// Whether this is a firmware update or a rollback.
    pub fn is_firmware(self) -> bool {
        matches!(self, Self::Update | Self::Rollback)
    }

    /// Whether a device looks the same after the change as before. Only the journal can then say
    /// which devices have had it.
    pub fn leaves_no_mark(self) -> bool {
        matches!(
            self,
            Self::Restart | Self::Cycle | Self::AcCycle | Self::BmcReset
        )
    }

    /// Which devices of a rack or a group the change applies to.
    ///
    /// Returns a test for their roles, and the start of the sentence that tells the user why the
    /// other devices are left out unless they are named.
    pub fn scope(self) -> (fn(Role) -> bool, &'static str) {
        match self {
            Self::On | Self::Off | Self::Restart | Self::Cycle | Self::AcCycle => (
                Role::has_host,
                "Power shelves feed the trays' BMCs, and are switched",
            ),
            Self::Boot(_) | Self::Bios { .. } | Self::Provision => (
                |role| role == Role::Compute,
                "Switch trays and power shelves are included",
            ),
            Self::Nothing
            | Self::Locator(_)
            | Self::BmcReset
            | Self::Password
            | Self::BmcApply
            | Self::Update
            | Self::Rollback => (|_| true, ""),
        }
    }
}
