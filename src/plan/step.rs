//! A step: a goal that the device can be seen to have reached, and the write that gets it there.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::bios::{self, Setting};
use super::firmware::{self, Flash, Upgrade};
use super::provision::{Install, Phase};
use super::{BootSource, ChangeOutcome, DeviceSnapshot, power};
use crate::config::catalogue::Image;
use crate::model::timeouts::Timeouts;

/// The journal keeps these, so that a change can be carried on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    On,
    Off,
    Restart,
    /// These two are spared if the versions that they are to activate already run.
    AcCycle(Vec<Upgrade>),
    BmcReset(Vec<Upgrade>),
    Boot(BootSource),
    Locator(bool),
    Password,
    BiosPending(Vec<Setting>),
    BiosJob,
    BiosApplied(Vec<Setting>),
    Flash(Flash),
    Running(Vec<Upgrade>),
    ByHand {
        instructions: String,
        upgrades: Vec<Upgrade>,
        is_staged: bool,
    },
    /// No problem but these, which it had before.
    Healthy(Vec<String>),
    /// Every pinned version runs. These parts could not be read before.
    Level(Vec<String>),
    Arm(Install),
    Follow(Phase),
}

#[derive(Clone, Serialize)]
pub struct Step {
    #[serde(skip)]
    pub goal: Goal,
    pub what: String,
    /// The versions that it changes.
    pub changes: Vec<String>,
    /// None for a step that only looks.
    #[serde(rename = "request")]
    pub write: Option<Write>,
}

#[derive(Clone)]
pub enum Write {
    Post {
        path: String,
        body: Value,
    },
    /// It goes to `other_path` if the BMC turns it down and names that.
    Patch {
        path: String,
        body: Value,
        other_path: Option<String>,
    },
    /// Named JSON parts, and then the file.
    Multipart {
        path: String,
        parts: Vec<(&'static str, Value)>,
        image: Image,
    },
    Push {
        path: String,
        image: Image,
    },
    /// The file is copied into `folder` on the host, and `command` runs there, past the end of our connection.
    Shell {
        folder: String,
        command: String,
        image: Image,
    },
    Password,
    /// It goes to the state folder, for the boot server.
    Arm,
}

impl Write {
    pub fn patch(path: impl Into<String>, body: Value) -> Self {
        Self::Patch {
            path: path.into(),
            body,
            other_path: None,
        }
    }
}

impl Step {
    pub fn password() -> Self {
        Self {
            goal: Goal::Password,
            what: "store the new password, set it, and log in with it".into(),
            changes: Vec::new(),
            write: Some(Write::Password),
        }
    }

    /// Refuses a goal that this device offers no way to reach.
    pub fn towards(goal: Goal, sight: &DeviceSnapshot<'_>) -> Result<Self, ChangeOutcome> {
        let looks = |what: &str| (what.to_owned(), None);
        let writes = |(what, write): (String, Write)| (what, Some(write));
        let (what, write) = match &goal {
            Goal::On | Goal::Off | Goal::Restart => writes(power::reset(&goal, sight)?),
            Goal::AcCycle(_) => writes(power::ac_cycle(sight)?),
            Goal::BmcReset(_) => writes(power::bmc_reset(sight)?),
            Goal::Boot(source) => writes(power::boot(*source, sight)?),
            Goal::Locator(on) => writes(power::locator(*on, sight)?),
            Goal::Password => return Ok(Self::password()),
            Goal::BiosPending(settings) => writes(bios::write(settings, sight)?),
            Goal::BiosJob => writes(bios::job(sight)?),
            Goal::BiosApplied(_) => looks("read the settings back"),
            Goal::Flash(flash) => writes(firmware::write(flash, sight)?),
            Goal::Running(_) => looks("read the running versions"),
            Goal::ByHand { instructions, .. } => looks(&format!("by hand: {instructions}")),
            Goal::Healthy(_) => looks("check its health"),
            Goal::Level(_) => looks("compare every version with the baseline"),
            Goal::Arm(Install { image, disks, .. }) => (
                format!("arm it to ERASE {disks}, and install {image}"),
                Some(Write::Arm),
            ),
            Goal::Follow(phase) => looks(phase.in_words()),
        };
        let is_installed = matches!(
            goal,
            Goal::Flash(_)
                | Goal::ByHand {
                    is_staged: false,
                    ..
                }
        );
        let changes = if is_installed {
            firmware::in_words(goal.upgrades())
        } else {
            Vec::new()
        };
        Ok(Self {
            goal,
            what,
            changes,
            write,
        })
    }
}

impl Goal {
    /// How long the device may show nothing of it, and how long it may be seen to be at work on it.
    pub fn patience(&self, patience: Timeouts, is_forced: bool) -> (Duration, Duration) {
        // In units of `--timeout`, which is usually 30 s.
        let (idle, at_work) = match self {
            Self::On => (2, 20),
            Self::Off if is_forced => (2, 10),
            Self::Off => (10, 20),
            Self::Restart => (10, 40),
            // Redfish on a GB200 may be away for five minutes.
            Self::AcCycle(_) | Self::BmcReset(_) => (6, 40),
            Self::Boot(_) | Self::Locator(_) | Self::Password | Self::Level(_) => (1, 1),
            Self::BiosPending(_) | Self::BiosJob => (1, 4),
            // Memory training, and on a Dell the job itself, run during the boot.
            Self::BiosApplied(_) => (30, 80),
            Self::Running(_) => (40, 120),
            Self::Healthy(_) => (30, 40),
            Self::ByHand { .. } | Self::Arm(_) | Self::Follow(_) => (0, 0),
            Self::Flash(flash) => {
                let takes = Duration::from_secs(flash.seconds);
                return (takes, (patience.0 * 240).max(takes * 2));
            }
        };
        (patience.0 * idle, patience.0 * at_work)
    }

    /// Whether a second write does no more than the first, so that it may be sent once the first has not shown.
    pub fn is_repeatable(&self) -> bool {
        !matches!(
            self,
            Self::Restart | Self::AcCycle(_) | Self::BmcReset(_) | Self::Flash(_)
        )
    }

    /// Whether the BMC going away is a sign of progress.
    pub fn takes_the_bmc_away(&self) -> bool {
        matches!(
            self,
            Self::AcCycle(_) | Self::BmcReset(_) | Self::Flash(_) | Self::Running(_)
        )
    }

    pub fn disturbs_the_host(&self) -> bool {
        matches!(
            self,
            Self::Off | Self::Restart | Self::AcCycle(_) | Self::Flash(_)
        )
    }

    /// A machine may come on by itself when its standby power returns.
    pub fn applies_power(&self) -> bool {
        matches!(self, Self::On | Self::Restart | Self::AcCycle(_))
    }

    pub fn flash(&self) -> Option<&Flash> {
        if let Self::Flash(flash) = self {
            Some(flash)
        } else {
            None
        }
    }

    pub fn install(&self) -> Option<&Install> {
        if let Self::Arm(install) = self {
            Some(install)
        } else {
            None
        }
    }

    pub fn upgrades(&self) -> &[Upgrade] {
        match self {
            Self::AcCycle(upgrades) | Self::BmcReset(upgrades) | Self::Running(upgrades) => {
                upgrades
            }
            Self::ByHand { upgrades, .. } | Self::Flash(Flash { upgrades, .. }) => upgrades,
            _ => &[],
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Post { path, body } => write!(f, "POST {path} {body}"),
            Self::Patch { path, body, .. } => write!(f, "PATCH {path} {body}"),
            Self::Multipart { path, parts, image } => {
                write!(f, "POST {path}")?;
                parts
                    .iter()
                    .try_for_each(|(name, part)| write!(f, " {name}={part}"))?;
                write!(f, " UpdateFile={}", image.name)
            }
            Self::Push { path, image } => write!(f, "POST {path} {}", image.name),
            Self::Shell { command, .. } => write!(f, "$ {command}"),
            Self::Password => f.write_str("PATCH the user's own account"),
            Self::Arm => f.write_str("let the boot server offer it one install"),
        }
    }
}

impl Serialize for Write {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
