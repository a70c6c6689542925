//! Power, the boot override, the locator and the BMC's own reset.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ChangeOutcome, DeviceSnapshot, Goal, Intent, Write};
use crate::facts::bmc::controls::Action;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::Reading;
use crate::model::text::list;

type Made = Result<(String, Write), ChangeOutcome>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BootSource {
    Pxe,
    Http,
    Disk,
    Setup,
}

impl BootSource {
    pub fn target(self) -> &'static str {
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

/// What `power status` shows. Only the power state has to be readable.
#[derive(Default, Serialize)]
pub struct Switches {
    pub power: Option<PowerState>,
    pub next_boot: Option<String>,
    pub locator: Option<bool>,
}

impl Switches {
    pub fn read(sight: &DeviceSnapshot<'_>) -> Reading<Self> {
        let panel = sight.panel()?;
        let next_boot =
            panel
                .boot_override()
                .ok()
                .flatten()
                .and_then(|found| match found.enabled?.as_str() {
                    "Once" => found.target,
                    "Continuous" => Some(format!("{}, every time", found.target?)),
                    _ => None,
                });
        let locator = panel.locator().ok().flatten().map(|led| led.is_lit);
        Ok(Self {
            power: Some(panel.power()?.clone()),
            next_boot,
            locator,
        })
    }
}

pub fn goals(sight: &DeviceSnapshot<'_>) -> Result<Vec<Goal>, ChangeOutcome> {
    let is_shelf = sight.panel()?.role() == Role::PowerShelf;
    Ok(match sight.order.intent {
        Intent::On => vec![Goal::On],
        Intent::Off => vec![Goal::Off],
        // A shelf feeds its own controller, so it can only be cycled in one go.
        Intent::Restart | Intent::Cycle | Intent::AcCycle if is_shelf => {
            vec![Goal::AcCycle(Vec::new())]
        }
        Intent::Restart if sight.is_off()? => {
            return Err(ChangeOutcome::refused(
                "it is off, so there is nothing to restart",
                "use `bringup power on DEVICE`",
            ));
        }
        Intent::Restart => restart(sight)?,
        Intent::AcCycle => off_and_on(sight, Some(Goal::AcCycle(Vec::new())))?,
        _ => off_and_on(sight, None)?,
    })
}

pub fn off_and_on(
    sight: &DeviceSnapshot<'_>,
    between: Option<Goal>,
) -> Result<Vec<Goal>, ChangeOutcome> {
    Ok((!sight.is_off()?)
        .then_some(Goal::Off)
        .into_iter()
        .chain(between)
        .chain([Goal::On])
        .collect())
}

/// A warm restart leaves the power on, so it is used only where something else will show that it happened.
pub fn restart(sight: &DeviceSnapshot<'_>) -> Result<Vec<Goal>, ChangeOutcome> {
    let (panel, is_forced) = (sight.panel()?, sight.order.leave.force);
    let is_offered = panel
        .reset()?
        .is_some_and(|reset| reset.lists(kinds(&Goal::Restart, is_forced)[0]));
    let can_be_seen =
        sight.host().is_ok_and(|host| host.boot.is_ok()) || panel.has_booted() == Some(true);
    let may_hang = is_forced && panel.vendor().writes.avoids_force_restart;
    if is_offered && can_be_seen && !may_hang && !sight.is_off()? {
        Ok(vec![Goal::Restart])
    } else {
        off_and_on(sight, None)
    }
}

/// In order of preference. A graceful kind never falls back on a forced one.
fn kinds(goal: &Goal, is_forced: bool) -> &'static [&'static str] {
    match (goal, is_forced) {
        (Goal::Off, false) => &["GracefulShutdown"],
        (Goal::Off, true) => &["ForceOff"],
        (Goal::Restart, false) => &["GracefulRestart"],
        (Goal::Restart, true) => &["ForceRestart"],
        _ => &["On", "ForceOn"],
    }
}

fn choose(action: Option<Action>, kinds: &[&str], what: &str, remedy: &str) -> Made {
    let action = action.ok_or_else(|| {
        ChangeOutcome::refused(format!("the BMC offers no way to {what}"), "do it by hand")
    })?;
    let kind = kinds
        .iter()
        .find(|kind| action.allowed.is_empty() || action.lists(kind))
        .ok_or_else(|| {
            ChangeOutcome::refused(
                format!(
                    "the BMC offers no {}, only {}",
                    kinds[0],
                    list(&action.allowed)
                ),
                remedy,
            )
        })?;
    Ok((
        format!("{what} ({kind})"),
        Write::Post {
            path: action.target,
            body: json!({"ResetType": kind}),
        },
    ))
}

pub fn reset(goal: &Goal, sight: &DeviceSnapshot<'_>) -> Made {
    let is_forced = sight.order.leave.force;
    let what = match goal {
        Goal::Off if is_forced => "cut the power",
        Goal::Off => "shut down",
        Goal::Restart => "restart",
        _ => "power on",
    };
    let action = sight.panel()?.reset()?;
    let could_force = !is_forced
        && action
            .as_ref()
            .is_some_and(|action| action.lists(kinds(goal, true)[0]));
    choose(
        action,
        kinds(goal, is_forced),
        what,
        if could_force {
            "add --force to cut the power"
        } else {
            "do it by hand"
        },
    )
}

pub fn ac_cycle(sight: &DeviceSnapshot<'_>) -> Made {
    let panel = sight.panel()?;
    if panel.role() == Role::PowerShelf {
        return choose(
            panel.reset()?,
            &["PowerCycle"],
            "cycle the shelf",
            "do it by hand",
        );
    }
    let (path, cycle) = panel.ac_cycle()?.ok_or_else(|| {
        ChangeOutcome::refused(
            "the BMC offers no AC cycle",
            "shut it down, and switch its feeds off and on at the PDU",
        )
    })?;
    let what = format!(
        "take standby power away and give it back ({})",
        cycle.body[0].1
    );
    Ok((
        what,
        Write::Post {
            path,
            body: Value::from_iter(cycle.body.iter().copied()),
        },
    ))
}

/// The host does not depend on its BMC, so either kind is harmless to it.
pub fn bmc_reset(sight: &DeviceSnapshot<'_>) -> Made {
    choose(
        sight.panel()?.bmc_reset()?,
        &["GracefulRestart", "ForceRestart"],
        "reset the BMC",
        "do it by hand",
    )
}

pub fn boot(source: BootSource, sight: &DeviceSnapshot<'_>) -> Made {
    let (panel, target, remedy) = (
        sight.panel()?,
        source.target(),
        "choose the boot device in the BIOS",
    );
    let found = panel
        .boot_override()?
        .ok_or_else(|| ChangeOutcome::refused("the BMC offers no boot override", remedy))?;
    if !found.allowed.is_empty() && !found.allowed.iter().any(|allowed| allowed == target) {
        return Err(ChangeOutcome::refused(
            format!(
                "the BMC offers no {target} boot, only {}",
                list(&found.allowed)
            ),
            remedy,
        ));
    }
    let mut boot = json!({"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": "Once"});
    if found.has_mode && panel.vendor().writes.needs_boot_mode {
        boot["BootSourceOverrideMode"] = "UEFI".into();
    }
    let write = Write::Patch {
        path: found.path,
        body: json!({"Boot": boot}),
        other_path: found.other_path,
    };
    Ok((
        format!("set the next boot, and no later one, to {target}"),
        write,
    ))
}

pub fn locator(on: bool, sight: &DeviceSnapshot<'_>) -> Made {
    let found = sight.panel()?.locator()?;
    let found = found.ok_or_else(|| {
        ChangeOutcome::refused(
            "the BMC offers no locator LED",
            "find the machine by its serial",
        )
    })?;
    let body = match found.is_current {
        true => json!({"LocationIndicatorActive": on}),
        false => json!({"IndicatorLED": if on { "Lit" } else { "Off" }}),
    };
    Ok((
        format!("switch the locator {}", if on { "on" } else { "off" }),
        Write::patch(found.path, body),
    ))
}
