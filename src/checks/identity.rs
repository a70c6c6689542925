//! Whether each slot holds the machine that it should.

use super::pins::{NOT_PINNED, pinned, reported};
use super::{Fleet, Judged, Member, Target, one};
use crate::config::device::Device;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::Unread;

pub fn serial(member: &Member<'_>, fleet: &Fleet<'_>) -> Judged {
    let identity = member.identity.as_ref()?;
    let name = &member.device.name;
    let is_same = |other: &Device| {
        let ways = other.bmc.as_ref().zip(member.device.bmc.as_ref());
        other.name != *name
            && ways.is_some_and(|(a, b)| (a.socket(), &a.system) == (b.socket(), &b.system))
    };
    let doubles = identity
        .serial
        .iter()
        .flat_map(|serial| fleet.seen.get(&serial.to_uppercase()))
        .flatten();
    let doubles = fold(doubles.filter(|twin| is_same(twin)).map(|twin| &twin.name));
    if member.device.serial.is_none() && !doubles.is_empty() {
        let message = format!("{doubles} has the same BMC address, so one machine was not checked");
        return one(Finding::unknown(
            message,
            "correct the address in the inventory",
        ));
    }
    let Some(expected) = &member.device.serial else {
        let Some(serial) = &identity.serial else {
            return one(Finding::skipped("the inventory gives no serial"));
        };
        let twins = others(member, fleet, serial);
        let finding = match twins.is_empty() {
            true => Finding::skipped("the inventory gives no serial"),
            false => Finding::warn(
                format!("{} gives the same serial", fold(twins)),
                "check that no two entries lead to one BMC",
            ),
        };
        return one(finding.observed(serial));
    };
    if let Some(label) = identity
        .labels()
        .find(|label| label.eq_ignore_ascii_case(expected))
    {
        return one(Finding::pass("the serial is the inventory's")
            .expected(expected)
            .observed(label));
    }
    let observed = identity.serial.as_ref().ok_or_else(|| {
        Unread::new("the BMC reports no serial")
            .remedy("compare the label by eye, and have the vendor write the FRU")
    })?;
    let belongs_in = identity
        .labels()
        .find_map(|label| fleet.planned.get(&label.to_uppercase()).copied());
    let finding = match belongs_in.filter(|slot| *slot != name) {
        Some(slot) if others(member, fleet, expected).contains(&slot) => Finding::fail(
            format!("swapped with {slot}: each answers at the other's address"),
            "swap the machines or their management cables, or their entries in the inventory",
        ),
        Some(slot) => Finding::fail(
            format!("this machine belongs in {slot}, and may have been swapped with it"),
            "move the machine or its management cable, or correct the inventory",
        ),
        None => Finding::fail(
            "the serial is not the inventory's",
            "if the machine was replaced, update the inventory",
        ),
    };
    one(finding.expected(expected).observed(observed))
}

/// The other devices whose BMC gives this serial.
fn others<'a>(member: &Member<'_>, fleet: &Fleet<'a>, serial: &str) -> Vec<&'a Name> {
    let all = fleet.seen.get(&serial.to_uppercase()).into_iter().flatten();
    all.map(|device| &device.name)
        .filter(|name| **name != member.device.name)
        .collect()
}

pub fn model(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let remedy = "check the inventory's address, role and baseline for this device";
    if target.role != target.device.role
        && (target.device.role != Role::Compute || !target.baseline.compute_only().is_empty())
    {
        let finding = Finding::fail("the machine is not of the inventory's role", remedy);
        return one(finding.expected(target.device.role).observed(target.role));
    }
    if let (Some(named), Some(seen)) = (target.baseline.platform(), bmc.platform)
        && (target.platform.name != seen.name
            || target.role != target.device.role
            || named != seen.name && target.gpus().is_none())
    {
        let finding = Finding::fail("the machine is not of the baseline's platform", remedy);
        return one(finding
            .expected(format!("{named} {}", target.device.role))
            .observed(format!("{} {}", seen.name, seen.role)));
    }
    one(pinned(
        &target.baseline.hardware.model,
        reported(bmc.identity.model.as_ref(), "a model"),
        "the model",
        remedy,
    ))
}

pub fn revision(target: &Target<'_>) -> Judged {
    let revision = target
        .bmc()?
        .identity
        .revision
        .clone()
        .and_then(|revision| reported(revision, "a board revision"));
    let remedy = "ask the vendor whether this revision is approved; if so, add it to the baseline";
    one(pinned(
        &target.baseline.hardware.revision,
        revision,
        "the board revision",
        remedy,
    ))
}

pub fn host_serial(member: &Member<'_>, fleet: &Fleet<'_>) -> Judged {
    let host = member.host.as_ref()?;
    let (whose, expected, known) = match (member.was_asked_by_bmc, &member.device.serial) {
        (true, _) => {
            let identity = member.identity.as_ref()?;
            (
                "the BMC's",
                reported(identity.serial.as_ref(), "a serial over Redfish")?,
                identity.all_serials.as_slice(),
            )
        }
        (false, Some(serial)) => (
            "the inventory's",
            Some(serial),
            std::slice::from_ref(serial),
        ),
        (false, None) => {
            return one(Finding::skipped(format!(
                "{NOT_PINNED}, and there is no BMC to compare with"
            )));
        }
    };
    let observed = host.serial.as_ref()?.as_ref().ok_or_else(|| {
        Unread::new("the host's firmware gives no serial")
            .remedy("have the vendor write it, or check the cabling by eye")
    })?;
    let finding = if known
        .iter()
        .any(|serial| serial.eq_ignore_ascii_case(observed))
    {
        Finding::pass(format!("the host's serial is {whose}"))
    } else {
        let elsewhere = others(member, fleet, observed)
            .first()
            .or(fleet.planned.get(&observed.to_uppercase()))
            .copied();
        let message = match elsewhere.filter(|name| **name != member.device.name) {
            Some(name) => {
                format!("the host's serial is not {whose}: this SSH address leads to {name}")
            }
            None => format!("the host's serial is not {whose}"),
        };
        Finding::fail(message, "look for crossed management cables or addresses")
            .explained_by(check_ids::IDENTITY_SERIAL)
    };
    one(Finding {
        expected: expected.cloned(),
        ..finding
    }
    .observed(observed))
}
