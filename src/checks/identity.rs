//! The `identity` checks: whether each slot holds the machine that the inventory says it does.

use std::slice;

use super::fleet::{Fleet, FleetMember};
use super::judged::{Judged, one, skip};
use super::pins::{NOT_PINNED, judge_value, reported};
use super::target::Target;
use crate::config::device::Device;
use crate::facts::bmc::Identity;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::reading::Unread;
use crate::platform::{MachineSigns, Platform};

/// `identity.serial`: the serial is the inventory's, and no other slot's.
pub fn serial(member: &FleetMember<'_>, fleet: &Fleet<'_>) -> Judged {
    let identity = member.identity.as_ref()?;
    let Some(expected) = &member.device.serial else {
        return one(judge_unlisted_serial(member.device, identity, fleet));
    };

    // A machine may go by more than one serial, such as its own and a service tag.
    let mut labels = identity.labels();
    if let Some(label) = labels.find(|label| label.eq_ignore_ascii_case(expected)) {
        let pass = Finding::pass("the serial is the inventory's");
        return one(pass.expected(expected).observed(label));
    }
    let Some(observed) = &identity.serial else {
        return Err(Unread::new("the BMC reports no serial").remedy(
            "check the label on the machine, and have the vendor write the serial to the FRU",
        ));
    };
    let finding = explain_wrong_serial(&member.device.name, expected, identity, fleet);
    one(finding.expected(expected).observed(observed))
}

/// With no serial in the inventory, it can still be seen that two entries lead to one machine.
fn judge_unlisted_serial(device: &Device, identity: &Identity, fleet: &Fleet<'_>) -> Finding {
    let skipped = Finding::skipped("the inventory gives no serial");
    let Some(serial) = &identity.serial else {
        return skipped;
    };
    let twins = fleet.others_reporting(serial, &device.name);
    if twins.is_empty() {
        return skipped.observed(serial);
    }

    let on_same_bmc = twins.iter().filter(|twin| have_same_bmc(twin, device));
    let duplicates = fold(on_same_bmc.map(|twin| &twin.name));
    if !duplicates.is_empty() {
        return Finding::unknown(
            format!("{duplicates} has the same BMC address, so one machine was not checked"),
            "correct the address in the inventory",
        );
    }
    let names = fold(twins.iter().map(|twin| &twin.name));
    let finding = Finding::warn(
        format!("{names} gives the same serial"),
        "check that no two entries in the inventory lead to one BMC",
    );
    finding.observed(serial)
}

/// Whether two inventory entries name the same system of the same BMC.
fn have_same_bmc(one: &Device, other: &Device) -> bool {
    match (&one.bmc, &other.bmc) {
        (Some(one), Some(other)) => one.socket() == other.socket() && one.system == other.system,
        _ => false,
    }
}

/// Tells a swap from a replacement, for the machine that answers in the slot `name`.
fn explain_wrong_serial(
    name: &Name,
    expected: &str,
    identity: &Identity,
    fleet: &Fleet<'_>,
) -> Finding {
    let mut labels = identity.labels();
    let home_slot = labels.find_map(|label| fleet.slot_planned_for(label));
    let Some(home_slot) = home_slot.filter(|slot| *slot != name) else {
        return Finding::fail(
            "the serial is not the inventory's",
            "if the machine was replaced, run `bringup swap DEVICE --reason WHY`; if not, correct \
             the inventory",
        );
    };
    let holders = fleet.others_reporting(expected, name);
    if holders.iter().any(|holder| holder.name == *home_slot) {
        Finding::fail(
            format!("swapped with {home_slot}: each answers at the other's address"),
            "swap the machines or their management cables, or their entries in the inventory",
        )
    } else {
        Finding::fail(
            format!("this machine belongs in {home_slot}, and may have been swapped with it"),
            "move the machine or its management cable, or correct the inventory",
        )
    }
}

/// Folds the wrong firmware and BIOS settings of a machine under its wrong serial. They came with
/// the machine, and nothing can be written to it until it is the inventory's. They still fail.
pub fn fold_under_wrong_serial(findings: &mut [Finding]) {
    let is_wrong_serial = |finding: &Finding| {
        finding.check == check_ids::IDENTITY_SERIAL && finding.status == Status::Fail
    };
    if !findings.iter().any(is_wrong_serial) {
        return;
    }
    let came_with_it = |check: CheckId| ["firmware", "bios"].contains(&check.family());
    for finding in findings {
        let is_wrong = finding.status == Status::Fail && came_with_it(finding.check);
        if is_wrong || finding.cause.is_some_and(came_with_it) {
            finding.cause = Some(check_ids::IDENTITY_SERIAL);
        }
    }
}

/// `identity.model`: the machine has the inventory's role, and the baseline's platform and model.
pub fn model(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let listed_role = target.device.role;
    let remedy = "check the inventory's address, role and baseline for this device";

    // Compute is the default role, so it is held to only if the baseline has pins for it.
    let role_is_intended =
        || listed_role != Role::Compute || !target.baseline.compute_only_sections().is_empty();
    if target.role != listed_role && role_is_intended() {
        let finding = Finding::fail("the machine is not of the inventory's role", remedy);
        return one(finding.expected(listed_role).observed(target.role));
    }
    if let Some(named) = target.baseline.platform()
        && bmc.platform.is_some()
        && let Some(detected) = target.observed.platform()
        && !is_of_named_platform(target, named, detected)
    {
        let finding = Finding::fail("the machine is not of the baseline's platform", remedy)
            .expected(format!("{named} {listed_role}"))
            .observed(format!("{} {}", detected.name, detected.role));
        return one(finding);
    }

    let pin = target.baseline.hardware.model.as_ref();
    let model = reported(bmc.identity.model.as_ref(), "a model");
    let finding = judge_value(pin, model, "the model", remedy);
    match rival_platforms(target) {
        Some(rivals) if finding.status < Status::Unknown => one(rivals),
        _ => one(finding),
    }
}

/// Says so if several of the site's platforms claim the machine, since each pins other parts.
fn rival_platforms(target: &Target<'_>) -> Option<Finding> {
    let model = target.bmc().ok()?.identity.model.as_deref()?;
    let named = target.run.named_platform(target.device);
    let rivals = target.run.registry().rivals_for(&MachineSigns {
        models: &[model],
        gpus: &target.observed.gpu_names(),
        named: named.map(AsRef::as_ref),
    })?;
    let finding = Finding::unknown(
        "several of the site's platforms fit this model equally well",
        "name the right one as `platform` in the baseline, or remove the others",
    );
    Some(finding.observed(rivals.join(", ")))
}

/// Whether the platform detected on a machine agrees with the one that its baseline names.
///
/// The names may differ if the detected one is a kind of the named one, or if the baseline names
/// only the GPU baseboard that the machine is built on.
fn is_of_named_platform(target: &Target<'_>, name: &str, detected: &Platform) -> bool {
    let Some(named) = target.run.registry().named(name, target.device.role) else {
        return false;
    };
    let denies_its_gpus = target.has_no_gpus() && named.gpus.is_some() && name != detected.name;
    let agrees = detected.satisfies(named) && !denies_its_gpus;
    agrees || stands_in_for(target, named, detected)
}

/// Whether the baseline borrows a platform for a like machine with other GPUs, and pins those.
///
/// That is how a site describes a machine that has no platform, and its baseline must still hold
/// when the machine gets one. `gpu.model` holds the GPUs to the pin.
fn stands_in_for(target: &Target<'_>, named: &Platform, detected: &Platform) -> bool {
    let Some(pin) = target.baseline.gpu.model.as_ref() else {
        return false;
    };
    let mut own_gpus = named.gpu_models().iter();
    let pins_other_gpus = !own_gpus.any(|name| pin.allows(name.trim_matches('*')) == Some(true));
    let bmc = target.bmc().ok();
    let model = bmc.and_then(|bmc| bmc.identity.model.as_ref());
    let fits_the_model =
        named.models.is_empty() || model.is_some_and(|model| named.may_have_model(model));
    !target.is_first_edition()
        && fits_the_model
        && named.has_rack_nvlink() == detected.has_rack_nvlink()
        && !detected.gpu_models().is_empty()
        && pins_other_gpus
}

/// `identity.revision`: the main board's revision is the pinned one.
pub fn revision(target: &Target<'_>) -> Judged {
    let revision = target.bmc()?.identity.revision.clone();
    let revision = revision.and_then(|revision| reported(revision, "a board revision"));
    let pin = target.baseline.hardware.revision.as_ref();
    let remedy = "ask the vendor whether this revision is approved; if so, add it to the baseline";
    one(judge_value(pin, revision, "the board revision", remedy))
}

/// The serial that a host's own is compared with.
struct ExpectedSerial<'a> {
    /// Where the serial comes from, in the words of a message.
    whose: &'static str,
    shown: &'a String,
    /// Every serial that is accepted. Which board's serial a host reports varies by vendor.
    accepted: &'a [String],
}

/// `identity.host_serial`: the host reached over SSH is the machine that the BMC manages.
///
/// If the BMC was not asked, the host's serial is compared with the inventory's instead.
pub fn host_serial(member: &FleetMember<'_>, fleet: &Fleet<'_>) -> Judged {
    let host = member.host.as_ref()?;
    let expected = if member.bmc_was_asked {
        let identity = member.identity.as_ref()?;
        ExpectedSerial {
            whose: "the BMC's",
            shown: reported(identity.serial.as_ref(), "a serial over Redfish")?,
            accepted: &identity.all_serials,
        }
    } else if let Some(serial) = &member.device.serial {
        ExpectedSerial {
            whose: "the inventory's",
            shown: serial,
            accepted: slice::from_ref(serial),
        }
    } else {
        return skip(format!("{NOT_PINNED}, and there is no BMC to compare with"));
    };
    let Some(observed) = host.serial.as_ref()? else {
        return Err(Unread::new("the host's firmware gives no serial")
            .remedy("have the vendor write the serial, or trace the management cables by hand"));
    };

    let mut accepted = expected.accepted.iter();
    let finding = if accepted.any(|serial| serial.eq_ignore_ascii_case(observed)) {
        Finding::pass(format!("the host's serial is {}", expected.whose))
    } else {
        let mut message = format!("the host's serial is not {}", expected.whose);
        if let Some(other) = other_owner_of(observed, &member.device.name, fleet) {
            message += &format!(": this SSH address leads to {other}");
        }
        Finding::fail(message, "look for crossed management cables or addresses")
            .explained_by(check_ids::IDENTITY_SERIAL)
    };
    one(finding.expected(expected.shown).observed(observed))
}

/// The device, other than `except`, that has this serial by its BMC or else by the inventory.
fn other_owner_of<'a>(serial: &str, except: &Name, fleet: &Fleet<'a>) -> Option<&'a Name> {
    if let Some(device) = fleet.others_reporting(serial, except).first() {
        return Some(&device.name);
    }
    let slot = fleet.slot_planned_for(serial);
    slot.filter(|name| *name != except)
}
