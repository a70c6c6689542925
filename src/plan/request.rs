//! What the user asked for, with the inputs that planning needs.

use std::sync::LazyLock;

use super::intent::{Intent, Overrides};
use super::journal::ChangeCommand;
use super::provision::job::InstallJobs;
use crate::config::catalogue::Catalogue;
use crate::run::Run;

/// One command's request to change, or only to read, some devices.
pub struct ChangeRequest<'a> {
    /// The run's devices are the targets, and any neighbours that a guard may have to look at.
    pub run: &'a Run,
    pub intent: Intent,
    pub overrides: Overrides,
    /// The firmware packages. It is empty unless the change is an update or a rollback.
    pub catalogue: &'a Catalogue,
    /// The URL under which bringup serves packages to BMCs that fetch them.
    pub served_at: Option<String>,
    /// What to install on each target. It is empty unless the change is `provision`.
    pub jobs: &'a InstallJobs,
}

impl<'a> ChangeRequest<'a> {
    /// A request with no overrides, no firmware packages and nothing to install.
    pub fn new(run: &'a Run, intent: Intent) -> Self {
        static NO_PACKAGES: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);
        static NO_JOBS: LazyLock<InstallJobs> = LazyLock::new(InstallJobs::default);
        Self {
            run,
            intent,
            overrides: Overrides::default(),
            catalogue: &NO_PACKAGES,
            served_at: None,
            jobs: &NO_JOBS,
        }
    }

    /// The command that the journal records for this request.
    pub fn command(&self) -> ChangeCommand {
        ChangeCommand::new(self.intent, self.overrides.force)
    }

    /// Whether this is `power off --force`. That is the emergency stop, so it passes most guards,
    /// takes no lock, and goes ahead even if it cannot be journalled.
    pub fn is_forced_off(&self) -> bool {
        self.intent == Intent::Off && self.overrides.force
    }

    /// Whether this is a firmware update or a rollback.
    pub fn is_firmware(&self) -> bool {
        self.intent.is_firmware()
    }

    /// Whether hosts are asked over SSH before the change, because it may take them down.
    pub fn asks_hosts(&self) -> bool {
        self.intent.may_take_hosts_down() && !self.is_forced_off()
    }
}
