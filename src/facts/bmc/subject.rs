//! What the caller tells the parsers about a BMC, and how much of it they should read.

use std::sync::Arc;

use crate::model::edition::Edition;
use crate::model::name::Role;
use crate::platform::{Platform, Registry};

/// The BMC that is to be read, as the inventory and the baseline describe it.
#[derive(Clone, Copy)]
pub struct BmcSubject<'a> {
    /// The id of the host's Redfish system, if the inventory gives one in `bmc.system`.
    pub system: Option<&'a str>,
    /// The device's role in the inventory.
    pub role: Role,
    /// The platform that the baseline names. It is used if the machine's model is not recognised.
    pub platform: Option<&'a Arc<Platform>>,
    /// The platforms and dialects among which to recognise the machine.
    pub registry: &'a Registry,
    /// How much to read.
    pub focus: Focus,
    /// Which of the BMC's own settings a whole reading includes.
    pub settings: SettingsWanted,
    /// The edition of the run, whose evidence holds only what that edition reads.
    pub edition: Edition,
}

/// Which of a BMC's own settings to read. Each costs requests, so a run reads only those it needs.
#[derive(Clone, Copy, PartialEq)]
pub struct SettingsWanted {
    pub ntp: bool,
    pub syslog: bool,
    pub accounts: bool,
    pub protocols: bool,
}

impl SettingsWanted {
    pub const NONE: Self = Self {
        ntp: false,
        syslog: false,
        accounts: false,
        protocols: false,
    };
}

impl BmcSubject<'_> {
    /// The same subject, without the BMC's own settings.
    pub fn without_settings(self) -> Self {
        Self {
            settings: SettingsWanted::NONE,
            ..self
        }
    }
}

/// How much of a BMC's tree to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    /// Everything that any check needs.
    Everything,
    /// Everything except the logs, which are by far the slowest thing to read.
    WithoutLogs,
    /// Only what changes under load: leak detectors, sensors, supplies and power draw.
    Environment,
    /// Only the leak detectors.
    LeakDetectors,
    /// Only the host's own system, chassis and manager, without the collections that list them.
    Controls,
}
