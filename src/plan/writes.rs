//! Turns a goal into a step, by finding the write that reaches the goal on this device.

use indexmap::IndexMap;

use super::firmware::flash_write;
use super::goal::{Goal, InstallPhase, Upgrade};
use super::outcome::ChangeOutcome;
use super::snapshot::DeviceSnapshot;
use super::step::{DescribedWrite, Step, Write};
use super::{bios, bmc_settings, power};
use crate::model::range::fold;

/// The step that reaches `goal`. It refuses a goal that the device offers no way to reach.
pub fn step_towards(goal: Goal, snapshot: &DeviceSnapshot<'_>) -> Result<Step, ChangeOutcome> {
    let described = match &goal {
        Goal::On | Goal::Off | Goal::Restart => power::reset_write(&goal, snapshot)?,
        Goal::AcCycle(_) => power::ac_cycle_write(snapshot)?,
        Goal::BmcReset(_) => power::bmc_reset_write(snapshot)?,
        Goal::Boot(source) => power::boot_write(*source, snapshot)?,
        Goal::Locator(on) => power::locator_write(*on, snapshot)?,
        Goal::Servers { service, servers } => {
            bmc_settings::write::servers_write(*service, servers, snapshot)?
        }
        Goal::BiosPending(settings) => bios::apply::settings_write(settings, snapshot)?,
        Goal::BiosJob => bios::apply::job_write(snapshot)?,
        Goal::Flash(flash) => flash_write::flash_write(flash, snapshot)?,
        Goal::Arm(install) => DescribedWrite {
            what: format!(
                "arm it to ERASE {}, and install {}",
                install.disks, install.image
            ),
            write: Write::Arm,
        },
        Goal::Password => return Ok(Step::password()),
        Goal::Clock => return Ok(looking_step(goal, "see whether its clock comes right")),
        Goal::ServersInUse => return Ok(looking_step(goal, "check that the servers are in use")),
        Goal::BiosApplied(_) => return Ok(looking_step(goal, "read the settings back")),
        Goal::Running(_) => return Ok(looking_step(goal, "read the running versions")),
        Goal::Healthy(_) => return Ok(looking_step(goal, "check its health")),
        Goal::AtBaseline(_) => {
            let what = "compare every version with the baseline";
            return Ok(looking_step(goal, what));
        }
        Goal::ByHand { instructions, .. } => {
            let what = format!("by hand: {instructions}");
            return Ok(looking_step(goal, &what));
        }
        Goal::Follow(phase) => {
            let what = describe_phase(*phase);
            return Ok(looking_step(goal, what));
        }
    };
    Ok(Step {
        changes: version_changes(&goal),
        goal,
        what: described.what,
        write: Some(described.write),
    })
}

/// A step that writes nothing, and only waits for the device to show its goal.
fn looking_step(goal: Goal, what: &str) -> Step {
    Step {
        changes: version_changes(&goal),
        goal,
        what: what.into(),
        write: None,
    }
}

fn describe_phase(phase: InstallPhase) -> &'static str {
    match phase {
        InstallPhase::Boot => "follow its boot from the network",
        InstallPhase::Install => "follow the install",
        InstallPhase::Login => {
            "log in, check its serial against the BMC's, and accept its new host key"
        }
    }
}

/// The versions that a goal changes, if it is the goal that installs them.
fn version_changes(goal: &Goal) -> Vec<String> {
    match goal {
        Goal::Flash(flash) => describe_upgrades(&flash.upgrades),
        Goal::ByHand {
            upgrades,
            is_staged: false,
            ..
        } => describe_upgrades(upgrades),
        _ => Vec::new(),
    }
}

/// One line for each group of parts that change alike, such as `GPU_[0-3]: 7 to 8`.
fn describe_upgrades(upgrades: &[Upgrade]) -> Vec<String> {
    let mut parts_by_versions: IndexMap<(&str, &str), Vec<&String>> = IndexMap::new();
    for upgrade in upgrades.iter().filter(|upgrade| upgrade.is_change()) {
        let from = upgrade.from.as_deref().unwrap_or("?");
        let parts = parts_by_versions.entry((from, &upgrade.to)).or_default();
        parts.push(&upgrade.part);
    }
    parts_by_versions
        .into_iter()
        .map(|((from, to), parts)| format!("{}: {from} to {to}", fold(parts)))
        .collect()
}
