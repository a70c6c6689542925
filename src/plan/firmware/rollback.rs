//! Rolling back: the versions to return to, and whether the way back is open.
//!
//! A rollback is planned like an update, with the versions from before the update as its pins.

use super::choice::{ChosenPackage, choose, fits};
use super::parts::FirmwarePart;
use crate::config::catalogue::{Catalogue, Package};
use crate::config::pin::Pin;
use crate::model::text::list;
use crate::plan::goal::Upgrade;
use crate::plan::journal::ChangeHistory;
use crate::plan::outcome::ChangeOutcome;

/// Replaces the baseline's pins with the versions that ran before the update `rollout`.
///
/// Only changes to the machine with this `serial` count.
pub fn pin_earlier_versions(
    parts: &mut Vec<FirmwarePart>,
    history: &ChangeHistory,
    rollout: Option<&str>,
    serial: Option<&str>,
) -> Result<(), ChangeOutcome> {
    let mut recorded: Vec<&Upgrade> = Vec::new();
    for change in history.updates() {
        if Some(change.rollout.as_str()) == rollout && change.serial.as_deref() == serial {
            recorded.extend(change.flashed().flat_map(|flash| &flash.upgrades));
        }
    }
    if recorded.is_empty() {
        return Err(ChangeOutcome::unchanged("the last update did not touch it"));
    }

    // A part that the update has lost or renamed is assumed to run the version that it was given.
    for upgrade in &recorded {
        if parts.iter().all(|part| part.name != upgrade.part) {
            let mut part = FirmwarePart::new(&upgrade.part, Ok(vec![upgrade.to.clone()]), None);
            part.glob_names.push(upgrade.part.clone());
            part.is_on_host = upgrade.is_on_host;
            parts.push(part);
        }
    }
    for part in parts {
        let first_upgrade = recorded.iter().find(|upgrade| upgrade.part == part.name);
        part.pins = pins_that_undo(first_upgrade.copied());
    }
    Ok(())
}

/// The pin for the version that ran before `upgrade`. With no upgrade, there is no pin.
fn pins_that_undo(upgrade: Option<&Upgrade>) -> Vec<Pin> {
    if let Some(upgrade) = upgrade
        && let Some(version) = &upgrade.from
        && let Ok(pin) = Pin::new(vec![version.clone()])
    {
        return vec![pin];
    }
    Vec::new()
}

/// Refuses a rollback that would take a part off the version of an `irreversible` package.
pub fn check_reversible(
    chosen: &[ChosenPackage<'_>],
    parts: &[FirmwarePart],
    catalogue: &Catalogue,
    model: Option<&str>,
) -> Result<(), ChangeOutcome> {
    let is_changed = |part: &&FirmwarePart| {
        let mut upgrades = chosen.iter().flat_map(|chosen| &chosen.upgrades);
        upgrades.any(|upgrade| upgrade.part == part.name && upgrade.is_change())
    };
    let changed: Vec<&FirmwarePart> = parts.iter().filter(is_changed).collect();
    for package in &catalogue.packages {
        if package.is_irreversible()
            && fits(package, model)
            && changed.iter().any(|part| runs_package(part, package))
        {
            return Err(ChangeOutcome::refused(
                format!("it runs {}, which cannot be undone", package.name),
                "ask the vendor",
            ));
        }
    }
    Ok(())
}

fn runs_package(part: &FirmwarePart, package: &Package) -> bool {
    let version = part.version_in(package);
    version.is_some() && version == part.version()
}

/// The note in an update's plan that says whether a package can be rolled back, and with what.
pub fn rollback_note(
    chosen: &ChosenPackage<'_>,
    parts: &[FirmwarePart],
    catalogue: &Catalogue,
    model: Option<&str>,
) -> String {
    let name = &chosen.package.name;
    match packages_that_undo(chosen, parts, catalogue, model) {
        Ok(older) => format!("{name} can be rolled back, with {older}"),
        Err(why) => format!("{name} CANNOT be rolled back: {why}"),
    }
}

/// The names of the packages that would undo `chosen`, or the reason that none would.
fn packages_that_undo(
    chosen: &ChosenPackage<'_>,
    parts: &[FirmwarePart],
    catalogue: &Catalogue,
    model: Option<&str>,
) -> Result<String, String> {
    if chosen.package.is_irreversible() {
        return Err("the catalogue says so".into());
    }
    if chosen.package.firmware_file.is_none() {
        return Err("it is done by hand".into());
    }

    // Plan the rollback of the device as it will be once it has the package.
    let mut updated_parts = parts.to_vec();
    for part in &mut updated_parts {
        let mut upgrades = chosen.upgrades.iter();
        let upgrade = upgrades.find(|upgrade| upgrade.part == part.name);
        part.pins = pins_that_undo(upgrade);
        if let Some(upgrade) = upgrade {
            part.spellings = Ok(vec![upgrade.to.clone()]);
        }
    }
    let older =
        choose(&updated_parts, catalogue, model).map_err(|refusal| refusal.reason().to_owned())?;

    // A file that is missing has no size.
    let mut images = older
        .iter()
        .flat_map(|older| older.package.firmware_file.as_ref());
    if images.any(|image| image.size.is_none()) {
        return Err("the older package's file is missing".into());
    }
    Ok(list(older.iter().map(|older| &older.package.name)))
}
