//! Firmware: from what a device runs, and what it should, to the steps that get it there.

mod choice;
mod flash;
pub mod health;
pub mod parts;
mod sets;
pub mod shell;

use serde::{Deserialize, Serialize};

pub(super) use self::flash::{flashed, write};
use self::parts::Part;
pub use self::sets::possible_set;
pub(super) use self::sets::set_of;
use super::journal::{Change, ChangeHistory};
use super::{ChangeOutcome, ChangeStatus, DevicePlan, DeviceSnapshot, Goal, Intent, guards, power};
use crate::config::catalogue::{Activation, Package};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flash {
    pub package: Name,
    pub sha256: String,
    /// Every part that it carries, changed or not.
    pub upgrades: Vec<Upgrade>,
    pub is_over_ssh: bool,
    /// How long it may go on unseen.
    pub seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub part: String,
    pub from: Option<String>,
    pub to: String,
    /// Its version is read over SSH.
    pub is_on_host: bool,
}

impl Upgrade {
    pub fn is_change(&self) -> bool {
        !self
            .from
            .as_ref()
            .is_some_and(|from| parts::is_same(from, &self.to))
    }
}

/// Each as "GPU_[0-3]: 7 to 8".
pub(super) fn in_words(upgrades: &[Upgrade]) -> Vec<String> {
    let mut alike: indexmap::IndexMap<_, Vec<&String>> = indexmap::IndexMap::new();
    for upgrade in upgrades.iter().filter(|upgrade| upgrade.is_change()) {
        alike
            .entry((upgrade.from.as_deref().unwrap_or("?"), &upgrade.to))
            .or_default()
            .push(&upgrade.part);
    }
    alike
        .into_iter()
        .map(|((from, to), parts)| format!("{}: {from} to {to}", fold(parts)))
        .collect()
}

pub(super) fn goals(
    work: &mut DevicePlan,
    sight: &DeviceSnapshot<'_>,
    history: &ChangeHistory,
    rollout: Option<&str>,
) -> Result<Vec<Goal>, ChangeOutcome> {
    let (is_update, mut parts) = (sight.order.intent == Intent::Update, parts::read(sight)?);
    // Once it has been activated, a rollback is the way out of an update that cannot be confirmed.
    let waiting = history
        .last_firmware()
        .filter(|change| !matches!(change.next_goal(), Some(Goal::Running(_))));
    let staged = list(
        waiting
            .iter()
            .flat_map(|change| change.staged())
            .map(|flash| &flash.package),
    );
    if is_update {
        guards::model(sight)?;
        work.notes.extend(
            (!staged.is_empty())
                .then(|| format!("{staged} was staged earlier, and may yet become active")),
        );
    } else if !staged.is_empty() {
        let remedy = "finish with `bringup firmware update DEVICE`, and then roll back";
        return Err(ChangeOutcome::refused(
            format!("{staged} is staged, and will become active"),
            remedy,
        ));
    } else {
        parts::pin_as_recorded(&mut parts, history, rollout, work.serial.as_deref())?;
    }
    let unread = parts::unread(&parts, sight)?;
    let chosen = choice::choose(&parts, sight)?;
    let blind = sets::set_carrying(&parts, &unread, sight);
    work.set = chosen
        .iter()
        .find_map(|(package, _)| (*package.set).clone())
        .or(blind.clone());
    if !unread.is_empty() && (chosen.is_empty() || blind.is_some()) {
        return Err(parts::unseen(&unread));
    }
    work.notes.extend(parts::left_out(&parts, &unread, sight));
    if chosen.is_empty() {
        let why = if parts.iter().all(|part| part.pins.is_empty()) {
            "its baseline pins no firmware"
        } else {
            "every version is right"
        };
        return Err(ChangeOutcome::saying(ChangeStatus::Unchanged, why));
    }
    if is_update {
        work.notes
            .extend(choice::rollback_notes(&chosen, &parts, sight));
    }
    work.is_half_seen = sight.host().is_err() && sight.device.role != Role::PowerShelf;
    work.notes.extend(work.is_half_seen.then(|| {
        "its host cannot be asked, so its health is checked through its BMC alone".into()
    }));
    let mut goals = Vec::new();
    let (mut is_off, healthy) = (sight.is_off()?, Goal::Healthy(health::problems_now(sight)?));
    for group in chosen
        .chunk_by(|(a, _), (b, _)| a.order() == b.order() && a.image.is_some() && b.image.is_some())
    {
        let upgrades: Vec<Upgrade> = group
            .iter()
            .flat_map(|(_, upgrades)| upgrades.clone())
            .collect();
        if let Some(instructions) = (*group[0].0.instructions).clone() {
            goals.extend(matches!(goals.last(), Some(Goal::Running(_))).then(|| healthy.clone()));
            goals.push(Goal::ByHand {
                instructions,
                upgrades,
                is_staged: false,
            });
            continue;
        }
        goals.extend(
            group
                .iter()
                .filter_map(|(package, upgrades)| flash_goal(package, upgrades)),
        );
        let activations: Vec<Activation> = group
            .iter()
            .map(|(package, _)| package.activation)
            .collect();
        goals.extend(activation(&activations, &upgrades, is_off, sight)?);
        is_off &= !goals.contains(&Goal::On);
        goals.push(Goal::Running(upgrades));
    }
    goals.extend(matches!(goals.last(), Some(Goal::Running(_))).then_some(healthy));
    goals.extend(is_update.then_some(Goal::Level(unread)));
    sets::can_finish(&chosen, &goals)?;
    Ok(goals)
}

/// Of the goals that have been reached, the flashes whose versions have yet to be seen running.
pub(super) fn staged(reached: &[Goal]) -> Vec<&Flash> {
    let since = reached
        .iter()
        .rposition(|goal| matches!(goal, Goal::Running(_) | Goal::ByHand { .. }));
    reached[since.unwrap_or(0)..]
        .iter()
        .filter_map(Goal::flash)
        .collect()
}

fn flash_goal(package: &Package, upgrades: &[Upgrade]) -> Option<Goal> {
    Some(Goal::Flash(Flash {
        package: package.name.clone(),
        sha256: package.image.as_ref()?.sha256.clone(),
        upgrades: upgrades.into(),
        is_over_ssh: package.is_over_ssh(),
        seconds: package.takes().0.ceil() as u64,
    }))
}

/// What makes a group of packages run, each thing done once.
fn activation(
    needs: &[Activation],
    upgrades: &[Upgrade],
    is_off: bool,
    sight: &DeviceSnapshot<'_>,
) -> Result<Vec<Goal>, ChangeOutcome> {
    let (panel, most) = (
        sight.panel()?,
        needs.iter().copied().max().unwrap_or(Activation::None),
    );
    let by_hand = |instructions: &str| {
        Ok(vec![Goal::ByHand {
            instructions: instructions.into(),
            upgrades: upgrades.into(),
            is_staged: true,
        }])
    };
    let mut goals = Vec::new();
    if needs.contains(&Activation::BmcReset) && most != Activation::AcCycle {
        goals.push(Goal::BmcReset(upgrades.into()));
    }
    let off = (!is_off).then_some(Goal::Off);
    match most {
        Activation::None | Activation::BmcReset => {}
        _ if sight.device.role == Role::PowerShelf => {
            return by_hand("power the trays off, and cycle the shelf");
        }
        Activation::Reboot if !is_off && power::restart(sight)? == [Goal::Restart] => {
            goals.push(Goal::Restart)
        }
        Activation::Reboot | Activation::PowerCycle => {
            goals.extend(off.into_iter().chain([Goal::On]))
        }
        Activation::AcCycle if panel.ac_cycle()?.is_none() => {
            return by_hand(
                "shut it down, switch its feeds off and on at the PDU, and power it on",
            );
        }
        Activation::AcCycle => goals.extend(
            off.into_iter()
                .chain([Goal::AcCycle(upgrades.into()), Goal::On]),
        ),
    }
    Ok(goals)
}

/// Whether an unfinished change's packages are still the catalogue's, and still what the baseline wants.
pub(super) fn still_stands(change: &Change, sight: &DeviceSnapshot<'_>) -> bool {
    let is_listed = |flash: &Flash| {
        let image = sight
            .order
            .catalogue
            .package(&flash.package)
            .and_then(|package| package.image.as_ref());
        image.is_some_and(|image| image.sha256 == flash.sha256)
    };
    // A flash that is out is seen through, whatever has been edited since.
    let is_out = change.sent.is_some() && change.next_goal().and_then(Goal::flash).is_some();
    let parts: Vec<Part> = parts::read(sight)
        .into_iter()
        .flatten()
        .filter(|_| sight.order.intent == Intent::Update)
        .collect();
    let is_wanted = |upgrade: &Upgrade| {
        parts
            .iter()
            .filter(|part| part.name == upgrade.part)
            .all(|part| part.allows(&upgrade.to))
    };
    let are_wanted = change.goals.iter().flat_map(Goal::upgrades).all(is_wanted);
    is_out || (are_wanted && change.goals.iter().filter_map(Goal::flash).all(is_listed))
}
