//! BIOS settings, secure boot and the TPM.

use super::pins::{NOT_PINNED, compare, each_pin, equal, on_off, reported, summed_up};
use super::{Judged, Target, one, or_pass};
use crate::config::pin::Pin;
use crate::facts::bmc::{Bios, Condition};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::reading::Unread;
use crate::model::text::{count, did_you_mean, glob};

/// Supermicro ends each name in a code that changes between releases, so its stem will do.
pub fn names_setting(pattern: &str, attribute: &str) -> bool {
    let is_code = |code: &str| code.len() == 4 && code.bytes().all(|b| b.is_ascii_hexdigit());
    glob(pattern, attribute)
        || attribute
            .rsplit_once(['_', '#'])
            .is_some_and(|(stem, code)| stem == pattern && is_code(code))
}

pub fn settings(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    if target.baseline.bios.is_empty() {
        return one(Finding::skipped(NOT_PINNED));
    }
    let missing = || {
        Unread::new("the BMC offers no BIOS settings")
            .remedy("check them by hand, or remove the pins")
    };
    let bios = bmc.bios.as_ref()?.as_ref().ok_or_else(missing)?;
    each_pin(
        target
            .baseline
            .bios
            .iter()
            .flat_map(|(pattern, pin)| setting(bios, pattern, pin)),
    )
}

fn setting(bios: &Bios, pattern: &str, pin: &Pin) -> Vec<Finding> {
    let judged = bios
        .current
        .iter()
        .filter(|(name, _)| names_setting(pattern, name))
        .map(|(name, value)| {
            let pending = bios
                .pending
                .iter()
                .flatten()
                .find_map(|pending| pending.get(name));
            let remedy = match pending.and_then(|pending| pin.allows(pending)) {
                Some(true) => "the pinned value is pending; reboot the host",
                _ => "run `bringup bios apply DEVICE --reboot`",
            };
            compare(pin, &value.into(), "the BIOS setting", remedy)
                .subject(name)
                .evidence(&bios.path)
        });
    let findings: Vec<Finding> = judged.collect();
    if findings.is_empty() {
        let hint = did_you_mean(pattern, bios.current.keys().map(String::as_str));
        let finding = Finding::fail(
            "the BIOS has no such setting",
            format!("`bringup facts` lists the names{hint}"),
        );
        return vec![finding.subject(pattern).expected(pin).observed("none")];
    }
    summed_up(findings, Some(pattern))
}

pub fn pending(target: &Target<'_>) -> Judged {
    let Some(bios) = target.bmc()?.bios.as_ref()? else {
        return one(Finding::skipped("the BMC offers no BIOS settings"));
    };
    let Some(pending) = bios.pending.as_ref()? else {
        return one(Finding::skipped("the BMC shows no pending settings"));
    };
    let change = |(name, value): (&String, &String)| {
        let pins = target
            .baseline
            .bios
            .iter()
            .filter(|(pattern, _)| names_setting(pattern, name))
            .map(|(_, pin)| pin);
        let pin = pins.min_by_key(|pin| pin.allows(value) == Some(true));
        let now = bios.current.get(name).map_or("unset", String::as_str);
        let finding = match pin {
            Some(pin) if pin.allows(value) != Some(true) => Finding::fail(
                "the next boot will take this setting off the baseline",
                "discard the pending change",
            )
            .expected(pin),
            Some(_) => Finding::warn("a BIOS change is waiting", "reboot the host")
                .explained_by(check_ids::BIOS_SETTINGS),
            None => Finding::warn(
                "a BIOS change is waiting",
                "reboot the host to apply it, or discard it",
            ),
        };
        finding
            .subject(name)
            .observed(format!("{now}, and {value} after a reboot"))
    };
    or_pass(
        pending.iter().map(change),
        Finding::pass("nothing is pending").observed(count(bios.current.len(), "setting")),
    )
}

pub fn secure_boot(target: &Target<'_>) -> Judged {
    let (state, pin) = (
        &target.bmc()?.secure_boot,
        target
            .baseline
            .security
            .secure_boot
            .map(|pin| on_off(pin.0)),
    );
    if pin.is_some() {
        reported(*state.as_ref()?, "secure boot")?;
    }
    one(match state {
        Ok(Some(on)) => equal(
            pin,
            on_off(*on),
            "secure boot",
            "set it in the BIOS, and reboot the host",
        ),
        _ => Finding::skipped(NOT_PINNED),
    })
}

pub fn tpm(target: &Target<'_>) -> Judged {
    let (bmc, pin) = (
        target.bmc()?,
        target.baseline.security.tpm.map(|pin| on_off(pin.0)),
    );
    let Some(tpm) = &bmc.tpm else {
        return match pin {
            None => one(Finding::skipped(NOT_PINNED)),
            Some(_) if !bmc.vendor.reports_tpm => one(Finding::skipped(
                "this BMC never reports a TPM; pin the BIOS setting for it instead",
            )),
            Some(_) if bmc.host_off => Err(Unread::host_off()),
            Some(_) => Err(Unread::new("the BMC lists no TPM")
                .remedy("check that one is fitted, or pin its BIOS setting instead")),
        };
    };
    let on = match tpm.status.condition() {
        Condition::Warning | Condition::Critical => {
            return one(Finding::problem(
                Status::Fail,
                "the TPM is not healthy",
                "reseat or replace it",
            )
            .observed(&tpm.status));
        }
        Condition::Absent | Condition::Offline => false,
        // Dell gives a state and no health.
        Condition::Ok | Condition::Unreported if !tpm.status.is_blank() => true,
        _ => {
            return pin.map_or(one(Finding::skipped(NOT_PINNED)), |_| {
                Err(Unread::new("the BMC gives the TPM no state"))
            });
        }
    };
    let finding = equal(
        pin,
        on_off(on),
        "the TPM",
        "fit it, or switch it in the BIOS",
    );
    one(Finding {
        subject: tpm.interface.clone(),
        ..finding
    })
}
