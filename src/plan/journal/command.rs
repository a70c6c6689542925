//! The command that made a change, and the text that the journal stores for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plan::goal::BootSource;
use crate::plan::intent::Intent;

/// The command that made a change. Only the same command carries on an unfinished change.
///
/// It is stored as text, such as `power off --force`. That text is a stored format, and must not be
/// reworded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ChangeCommand {
    /// A command that this version of bringup has. [`ChangeCommand::new`] makes one.
    Known { intent: Intent, is_forced: bool },
    /// A push or a removal of the toolkit.
    Toolkit(ToolkitAction),
    /// The making of a BMC's diagnostic dump.
    BmcDump,
    /// Any other text, such as a later version may have stored. It is kept so that it can be shown.
    Unrecognised(String),
}

/// What is done to the toolkit on a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolkitAction {
    Push,
    Remove,
}

impl ToolkitAction {
    fn stored_text(self) -> &'static str {
        match self {
            Self::Push => "toolkit push",
            Self::Remove => "toolkit remove",
        }
    }
}

/// Every intent, for finding the one that a stored text names.
const INTENTS: [Intent; 20] = [
    Intent::Nothing,
    Intent::On,
    Intent::Off,
    Intent::Restart,
    Intent::Cycle,
    Intent::AcCycle,
    Intent::Boot(BootSource::Pxe),
    Intent::Boot(BootSource::Http),
    Intent::Boot(BootSource::Disk),
    Intent::Boot(BootSource::Setup),
    Intent::Locator(true),
    Intent::Locator(false),
    Intent::BmcReset,
    Intent::Password,
    Intent::BmcApply,
    Intent::Bios { reboot: false },
    Intent::Bios { reboot: true },
    Intent::Update,
    Intent::Rollback,
    Intent::Provision,
];

impl ChangeCommand {
    /// The command for an intent, with or without `--force`.
    ///
    /// A firmware change or an install is the same command either way, so that a user can add
    /// `--force` to carry on one whose host ignored the shutdown. A boot override has no such flag.
    pub fn new(intent: Intent, force: bool) -> Self {
        let ignores_force = matches!(
            intent,
            Intent::Boot(_) | Intent::Update | Intent::Rollback | Intent::Provision
        );
        Self::Known {
            intent,
            is_forced: force && !ignores_force,
        }
    }

    /// The kind of change, or None if the command is not recognised or has no goals.
    pub fn intent(&self) -> Option<Intent> {
        match self {
            Self::Known { intent, .. } => Some(*intent),
            Self::Toolkit(_) | Self::BmcDump | Self::Unrecognised(_) => None,
        }
    }

    /// Whether the command is for this kind of change, with or without `--force`.
    pub fn is(&self, intent: Intent) -> bool {
        self.intent() == Some(intent)
    }

    /// Whether the command alters nothing that a check or another change looks at.
    pub fn is_incidental(&self) -> bool {
        matches!(self, Self::Toolkit(_) | Self::BmcDump)
    }

    /// Whether the command may alter what a preflight checks. One that is not recognised may.
    pub fn needs_new_preflight(&self) -> bool {
        let Some(intent) = self.intent() else {
            return !self.is_incidental();
        };
        match intent {
            Intent::BmcApply
            | Intent::Bios { .. }
            | Intent::Update
            | Intent::Rollback
            | Intent::Provision => true,
            Intent::Nothing
            | Intent::On
            | Intent::Off
            | Intent::Restart
            | Intent::Cycle
            | Intent::AcCycle
            | Intent::Boot(_)
            | Intent::Locator(_)
            | Intent::BmcReset
            | Intent::Password => false,
        }
    }
}

/// The stored text of an intent, without `--force`.
fn stored_text(intent: Intent) -> &'static str {
    match intent {
        Intent::Nothing => "",
        Intent::On => "power on",
        Intent::Off => "power off",
        Intent::Restart => "power restart",
        Intent::Cycle => "power cycle",
        Intent::AcCycle => "power cycle --ac",
        Intent::Boot(BootSource::Pxe) => "power boot pxe",
        Intent::Boot(BootSource::Http) => "power boot http",
        Intent::Boot(BootSource::Disk) => "power boot disk",
        Intent::Boot(BootSource::Setup) => "power boot setup",
        Intent::Locator(true) => "bmc locator on",
        Intent::Locator(false) => "bmc locator off",
        Intent::BmcReset => "bmc reset",
        Intent::Password => "bmc password",
        Intent::BmcApply => "bmc apply",
        Intent::Bios { reboot: false } => "bios apply",
        Intent::Bios { reboot: true } => "bios apply --reboot",
        Intent::Update => "firmware update",
        Intent::Rollback => "firmware rollback",
        Intent::Provision => "provision",
    }
}

const BMC_DUMP: &str = "bundle --bmc-dump";
const FORCE_SUFFIX: &str = " --force";

impl fmt::Display for ChangeCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known { intent, is_forced } => {
                let suffix = if *is_forced { FORCE_SUFFIX } else { "" };
                write!(f, "{}{suffix}", stored_text(*intent))
            }
            Self::Toolkit(action) => f.write_str(action.stored_text()),
            Self::BmcDump => f.write_str(BMC_DUMP),
            Self::Unrecognised(text) => f.write_str(text),
        }
    }
}

impl From<&str> for ChangeCommand {
    fn from(text: &str) -> Self {
        if text == BMC_DUMP {
            return Self::BmcDump;
        }
        for action in [ToolkitAction::Push, ToolkitAction::Remove] {
            if action.stored_text() == text {
                return Self::Toolkit(action);
            }
        }
        let words = text.strip_suffix(FORCE_SUFFIX).unwrap_or(text);
        let force = text.ends_with(FORCE_SUFFIX);
        let intent = INTENTS
            .into_iter()
            .find(|intent| stored_text(*intent) == words);
        match intent.map(|intent| Self::new(intent, force)) {
            // This excludes `provision --force`, which bringup never stores.
            Some(command) if command.to_string() == text => command,
            _ => Self::Unrecognised(text.into()),
        }
    }
}

impl From<String> for ChangeCommand {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<ChangeCommand> for String {
    fn from(command: ChangeCommand) -> Self {
        command.to_string()
    }
}
