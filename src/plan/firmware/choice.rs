//! Chooses the catalogue's packages that bring a device's parts to their pins.

use super::parts::FirmwarePart;
use crate::config::catalogue::{Catalogue, Package};
use crate::model::range::fold;
use crate::model::text::list;
use crate::plan::goal::Upgrade;
use crate::plan::outcome::ChangeOutcome;

/// A package that a device is to get.
pub struct ChosenPackage<'a> {
    pub package: &'a Package,
    /// Every part that the package carries, whether or not its version changes.
    pub upgrades: Vec<Upgrade>,
}

/// The packages that bring every part to its pins, in the order in which they are installed.
///
/// `model` is the device's model, as its BMC gives it. No package is chosen that would move a part
/// off its pin. The device is refused if a part that is off its pin has no package.
pub fn choose<'a>(
    parts: &[FirmwarePart],
    catalogue: &'a Catalogue,
    model: Option<&str>,
) -> Result<Vec<ChosenPackage<'a>>, ChangeOutcome> {
    let mut wrong: Vec<&FirmwarePart> = parts.iter().filter(|part| part.is_off_pin()).collect();
    let mut chosen = Vec::new();
    while let Some(&part) = wrong.first() {
        let candidates: Vec<&Package> = catalogue
            .packages
            .iter()
            .filter(|package| part.is_brought_to_pin_by(package))
            .collect();
        // The best package carries the most wrong parts. Reversing gives a tie to the earliest.
        let best = candidates
            .iter()
            .filter(|package| fits(package, model) && harmed_part(package, parts).is_none())
            .rev()
            .max_by_key(|package| count_carried(package, &wrong));
        let Some(&package) = best else {
            return Err(ChangeOutcome::refused(
                why_no_package(part, &candidates, parts, &wrong, model),
                format!("correct {}, or the baseline", catalogue.label),
            ));
        };
        wrong.retain(|part| part.version_in(package).is_none());
        chosen.push(ChosenPackage {
            package,
            upgrades: upgrades(package, parts),
        });
    }

    chosen.sort_by_key(|ChosenPackage { package, .. }| {
        let mut packages = catalogue.packages.iter();
        let position = packages.position(|listed| listed.name == package.name);
        (package.order(), position)
    });
    Ok(chosen)
}

/// Whether `package` is for this model. No package is for a device whose model is not known.
pub fn fits(package: &Package, model: Option<&str>) -> bool {
    model.is_some_and(|model| package.is_for_model(model))
}

/// The first part to which `package` would give a version that breaks its pins.
fn harmed_part<'p>(package: &Package, parts: &'p [FirmwarePart]) -> Option<&'p FirmwarePart> {
    parts.iter().find(|part| {
        let version = part.version_in(package);
        version.is_some_and(|version| !part.allows(version))
    })
}

/// How many of `parts` the package carries.
fn count_carried(package: &Package, parts: &[&FirmwarePart]) -> usize {
    parts
        .iter()
        .filter(|part| part.version_in(package).is_some())
        .count()
}

/// Why none of the `candidates`, which all bring `part` to its pins, can be used.
///
/// `parts` are all the device's parts, and `wrong` are those that still need a package.
fn why_no_package(
    part: &FirmwarePart,
    candidates: &[&Package],
    parts: &[FirmwarePart],
    wrong: &[&FirmwarePart],
    model: Option<&str>,
) -> String {
    let wanted = part.describe_pins();
    if let Some(package) = candidates.iter().find(|package| fits(package, model)) {
        let harmed = harmed_part(package, parts).map_or("", |harmed| &harmed.name);
        return format!(
            "{} brings {} to {wanted}, but would leave {harmed} wrong",
            package.name, part.name
        );
    }
    if let Some(package) = candidates.first() {
        let models = list(&package.models);
        let model = model.unwrap_or("not known");
        return format!(
            "{} is for {models}, and this model is {model}",
            package.name
        );
    }
    let with_same_pins = wrong.iter().filter(|other| other.describe_pins() == wanted);
    let names = fold(with_same_pins.map(|other| &other.name));
    format!("no package brings {names} to {wanted}")
}

/// What `package` does to each part that it carries.
///
/// A part that gives no version before the update is left out, since it cannot be expected to give
/// one afterwards.
fn upgrades(package: &Package, parts: &[FirmwarePart]) -> Vec<Upgrade> {
    let mut upgrades = Vec::new();
    for part in parts {
        if let Some(from) = part.version()
            && let Some(to) = part.version_in(package)
        {
            upgrades.push(Upgrade {
                part: part.name.clone(),
                from: Some(from.clone()),
                to: to.trim().to_owned(),
                is_on_host: part.is_on_host,
            });
        }
    }
    upgrades
}
