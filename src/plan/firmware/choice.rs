//! Which packages bring a device's parts to their pins, and which would bring them back.

use super::Upgrade;
use super::parts::Part;
use crate::config::catalogue::Package;
use crate::config::pin::Pin;
use crate::model::range::fold;
use crate::model::text::list;
use crate::plan::{ChangeOutcome, DeviceSnapshot, Intent};

pub type Chosen<'a> = Vec<(&'a Package, Vec<Upgrade>)>;

/// In the order of installation. No package is taken that would move a pinned part off its pin.
pub fn choose<'a>(parts: &[Part], sight: &DeviceSnapshot<'a>) -> Result<Chosen<'a>, ChangeOutcome> {
    let (catalogue, model) = (sight.order.catalogue, sight.panel()?.model()?);
    let mut wrong: Vec<&Part> = parts
        .iter()
        .filter(|part| part.is_right() == Some(false))
        .collect();
    let mut chosen = Chosen::new();
    while let Some(&part) = wrong.first() {
        let carries = |package: &&Package| {
            part.version_in(package)
                .is_some_and(|version| part.allows(version))
        };
        let fits = |package: &&Package| model.as_ref().is_some_and(|model| package.fits(model));
        let harms = |package: &Package| {
            parts.iter().find(|other| {
                other
                    .version_in(package)
                    .is_some_and(|version| !other.allows(version))
            })
        };
        let candidates: Vec<&Package> = catalogue.packages.iter().filter(carries).collect();
        let mended = |package: &&Package| {
            wrong
                .iter()
                .filter(|part| part.version_in(package).is_some())
                .count()
        };
        let usable = candidates
            .iter()
            .copied()
            .filter(fits)
            .filter(|package| harms(package).is_none());
        let Some(package) = usable.rev().max_by_key(mended) else {
            let pins = |part: &Part| {
                list(
                    part.pins
                        .iter()
                        .map(ToString::to_string)
                        .collect::<indexmap::IndexSet<_>>(),
                )
            };
            let (wanted, remedy) = (
                pins(part),
                format!("correct {}, or the baseline", catalogue.label),
            );
            let alike = wrong
                .iter()
                .filter(|other| pins(other) == wanted)
                .map(|other| &other.name);
            let why = match (candidates.iter().copied().find(fits), candidates.first()) {
                (Some(package), _) => {
                    let other = harms(package).map_or("", |other| &other.name);
                    format!(
                        "{} brings {} to {wanted}, but would leave {other} wrong",
                        package.name, part.name
                    )
                }
                (None, Some(package)) => {
                    let model = model.as_deref().unwrap_or("not known");
                    format!(
                        "{} is for {}, and this model is {model}",
                        package.name,
                        list(&package.models)
                    )
                }
                (None, None) => format!("no package brings {} to {wanted}", fold(alike)),
            };
            return Err(ChangeOutcome::refused(why, remedy));
        };
        wrong.retain(|part| part.version_in(package).is_none());
        chosen.push((package, upgrades(package, parts)));
    }
    if sight.order.intent == Intent::Rollback {
        refuse_the_impossible(&chosen, parts, model.as_deref(), sight)?;
    }
    let position = |package: &Package| {
        catalogue
            .packages
            .iter()
            .position(|listed| listed.name == package.name)
    };
    chosen.sort_by_key(|(package, _)| (package.order(), position(package)));
    Ok(chosen)
}

/// A part that gives no version before the update cannot be asked for one after it.
fn upgrades(package: &Package, parts: &[Part]) -> Vec<Upgrade> {
    let upgrade = |part: &Part| {
        let (from, to) = (
            Some(part.version()?.clone()),
            part.version_in(package)?.trim().to_owned(),
        );
        Some(Upgrade {
            part: part.name.clone(),
            from,
            to,
            is_on_host: part.is_on_host,
        })
    };
    parts.iter().filter_map(upgrade).collect()
}

fn refuse_the_impossible(
    chosen: &Chosen<'_>,
    parts: &[Part],
    model: Option<&str>,
    sight: &DeviceSnapshot<'_>,
) -> Result<(), ChangeOutcome> {
    let leaving = parts.iter().filter(|part| {
        chosen
            .iter()
            .flat_map(|(_, all)| all)
            .any(|it| it.part == part.name && it.is_change())
    });
    let runs = |package: &&Package| {
        leaving.clone().any(|part| {
            part.version_in(package).is_some() && part.version_in(package) == part.version()
        })
    };
    let barriers = sight.order.catalogue.packages.iter().filter(|package| {
        package.is_irreversible() && model.is_some_and(|model| package.fits(model))
    });
    match barriers.into_iter().find(runs) {
        Some(package) => Err(ChangeOutcome::refused(
            format!("it runs {}, which cannot be undone", package.name),
            "ask the vendor",
        )),
        None => Ok(()),
    }
}

/// For each package, whether the parts that it changes can be put back, and with what.
pub fn rollback_notes(
    chosen: &Chosen<'_>,
    parts: &[Part],
    sight: &DeviceSnapshot<'_>,
) -> Vec<String> {
    let note = |(package, upgrades): &(&Package, Vec<Upgrade>)| {
        let mut after = parts.to_vec();
        for part in &mut after {
            let upgrade = upgrades.iter().find(|upgrade| upgrade.part == part.name);
            part.pins = upgrade
                .and_then(|upgrade| Pin::new(vec![upgrade.from.clone()?]).ok())
                .into_iter()
                .collect();
            part.spellings = upgrade.map_or(part.spellings.clone(), |upgrade| {
                Ok(vec![upgrade.to.clone()])
            });
        }
        let is_at_hand = |(older, _): &(&Package, _)| {
            older
                .image
                .as_ref()
                .is_none_or(|image| image.size.is_some())
        };
        match choose(&after, sight) {
            _ if package.is_irreversible() => Err("the catalogue says so".into()),
            _ if package.image.is_none() => Err("it is done by hand".into()),
            Ok(older) if older.iter().all(is_at_hand) => {
                Ok(list(older.iter().map(|(older, _)| &older.name)))
            }
            Ok(_) => Err("the older package's file is missing".into()),
            Err(refusal) => Err(refusal.message.into_iter().collect::<String>()),
        }
        .map_or_else(
            |why: String| format!("{} CANNOT be rolled back: {why}", package.name),
            |older| format!("{} can be rolled back, with {older}", package.name),
        )
    };
    chosen.iter().map(note).collect()
}
