//! The `reach` checks: whether a device could be read at all.
//!
//! Whatever could not be read folds under one of these, so a dead BMC is reported as one problem.

use super::judged::{Judged, one, skip};
use super::target::Target;
use crate::config::access::ReadingsAccess;
use crate::facts::host::Probe;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::edition::Edition;
use crate::model::evidence::{Failure, FailureKind, Hop, READINGS_RECORD, Via};
use crate::model::finding::Finding;
use crate::model::power::PowerState;
use crate::model::reading::Cause;
use crate::model::text::list;

/// `reach.bmc`: the BMC answers and accepts the login.
pub fn bmc(target: &Target<'_>) -> Judged {
    if let Some(access) = &target.device.readings {
        return command(target, access);
    }
    let Some(access) = &target.device.bmc else {
        if target.device.role.is_facility_equipment() {
            return one(Finding::unknown(
                "the inventory gives no way to read this device",
                "give it `bmc.address` for Redfish, or a command under `readings`; if it has no \
                 controller, take it out of the inventory and put it on the playbook's checklist",
            ));
        }
        return judge_missing_address(target, Via::Bmc);
    };
    if let Some(failure) = target.observed.bmc_failure() {
        let mut finding = connection_finding(failure);
        if let Some(of_host) = host_key_changed_too(target) {
            finding.message = "the BMC and the host both show different keys from those on \
                               record, as a new machine does; no password was sent"
                .into();
            finding.observed = Some(format!("{}; {}", failure.detail, of_host.detail));
        }
        return one(finding);
    }
    target.bmc()?;
    one(Finding::pass("the BMC answers").observed(&access.address))
}

/// `reach.bmc` for a device that the site's command reads: that ran, and printed readings.
fn command(target: &Target<'_>, access: &ReadingsAccess) -> Judged {
    if let Some(failure) = target.observed.bmc_failure() {
        return one(connection_finding(failure));
    }
    let finding = match target.bmc() {
        Ok(_) => Finding::pass("the readings command gives the device's readings"),
        Err(unread) => Finding::from(unread),
    };
    let finding = finding.evidence(READINGS_RECORD);
    match &access.address {
        Some(address) => one(finding.observed(address)),
        None => one(finding),
    }
}

/// `reach.ssh`: the host answers and accepts the login.
pub fn ssh(target: &Target<'_>) -> Judged {
    let Some(access) = &target.device.ssh else {
        return judge_missing_address(target, Via::Ssh);
    };
    if let Some(failure) = target.observed.host_failure() {
        let finding = connection_finding(failure);
        return match cause_of_ssh_failure(target, failure) {
            Some(cause) => one(finding.explained_by(cause)),
            None => one(finding),
        };
    }
    target.host()?;
    one(Finding::pass("the host answers").observed(&access.address))
}

/// The check that already reports why SSH failed, if there is one.
fn cause_of_ssh_failure(target: &Target<'_>, failure: &Failure) -> Option<CheckId> {
    let host_is_off = target.bmc().is_ok_and(|bmc| bmc.host_off);
    if host_is_off && failure.hop == Hop::Host && failure.kind == FailureKind::Unreachable {
        return Some(check_ids::REACH_POWER);
    }
    if host_key_changed_too(target).is_some() {
        return Some(check_ids::REACH_BMC);
    }
    // A jump host that stopped both connections is one problem.
    let bmc_failure = target.observed.bmc_failure()?;
    if failure.hop == Hop::JumpHost && bmc_failure.hop == Hop::JumpHost {
        return Some(check_ids::REACH_BMC);
    }
    None
}

/// The host's failure, if both it and the BMC show a new key. That is one problem.
fn host_key_changed_too<'a>(target: &Target<'a>) -> Option<&'a Failure> {
    let is_new_key = |failure: &&Failure| {
        failure.kind == FailureKind::KeyChanged && failure.hop != Hop::JumpHost
    };
    if target.is_first_edition() {
        return None;
    }
    target.observed.bmc_failure().filter(is_new_key)?;
    target.observed.host_failure().filter(is_new_key)
}

/// A device may lack an address, unless its baseline has pins that can be checked only through it.
fn judge_missing_address(target: &Target<'_>, via: Via) -> Judged {
    let message = format!("the inventory gives no {via} address");
    let pinned_sections = target.baseline.sections_needing(via);
    if pinned_sections.is_empty() {
        return skip(message);
    }
    let other_way = match via {
        Via::Bmc => Via::Ssh,
        Via::Ssh => Via::Bmc,
    };
    let finding = Finding::unknown(
        format!("{message}, and the baseline has pins that need one"),
        format!("add the address, or run only the other checks with `--via {other_way}`"),
    );
    one(finding.expected(list(pinned_sections)))
}

/// The `unknown` finding for a connection that failed, with the remedy for that kind of failure.
pub fn connection_finding(failure: &Failure) -> Finding {
    let hop = failure.hop;
    let is_bmc = hop == Hop::Bmc;
    let key = if is_bmc { "certificate" } else { "host key" };
    let finding = match failure.kind {
        FailureKind::Unreachable if hop == Hop::Command => Finding::unknown(
            format!("{hop} cannot be started"),
            "check that `readings.command` names a program that exists and is executable; write \
             one that is beside the inventory as `./NAME`",
        ),
        FailureKind::Interrupted if hop == Hop::Command => Finding::unknown(
            format!("the run was stopped before {hop} had ended"),
            "run again",
        ),
        FailureKind::Unreachable => Finding::unknown(
            format!("{hop} cannot be reached"),
            "check its address, its cable, its power and the route from here",
        ),
        FailureKind::Handshake if is_bmc => Finding::unknown(
            format!("{hop} answers, but not with TLS and Redfish that bringup can use"),
            "check the address and port; update a BMC that lacks TLS 1.2 with ECDHE and an AEAD \
             cipher",
        ),
        FailureKind::Handshake => Finding::unknown(
            format!("{hop} answers, but an SSH session could not be set up"),
            "try `ssh -v` to the same address",
        ),
        FailureKind::KeyChanged if hop != Hop::JumpHost => Finding::unknown(
            format!("{hop} shows a different {key} from the one on record; no password was sent"),
            "if the machine was replaced, run `bringup swap DEVICE --reason WHY`; if it was only \
             reset or reinstalled, run `bringup trust accept DEVICE`; otherwise find out what is \
             answering at this address",
        ),
        FailureKind::KeyChanged => Finding::unknown(
            format!("{hop} shows a different {key} from the one on record; no password was sent"),
            "if it was replaced or reinstalled, run `bringup trust accept DEVICE`; if not, find \
             out what is answering at this address",
        ),
        FailureKind::KeyRefused => Finding::unknown(
            format!(
                "{hop} shows a {key} that the site's settings do not allow; no password was sent"
            ),
            "check what is answering at this address; then correct `certificate` or `host_key` in \
             the inventory, or known_hosts",
        ),
        FailureKind::LoginRejected if is_bmc => Finding::unknown(
            format!("{hop} rejected the login, which was not tried again"),
            "correct `bmc.user` and `bmc.password`; a few more wrong tries lock the account",
        ),
        FailureKind::LoginRejected => Finding::unknown(
            format!("{hop} rejected the login"),
            "check the user, and its key, agent or password",
        ),
        FailureKind::PasswordExpired => Finding::unknown(
            format!("{hop} wants its factory password changed first"),
            "change it with `bringup bmc password DEVICE --to folder:secrets/bmc`",
        ),
        FailureKind::NoForwarding => Finding::unknown(
            format!("{hop} does not forward connections"),
            "allow forwarding with AllowTcpForwarding and PermitOpen in its sshd_config",
        ),
        FailureKind::Busy => Finding::unknown(
            format!("{hop} is too busy to log in to"),
            "close its other sessions, or wait for them to expire",
        ),
        FailureKind::Lost => Finding::unknown(
            format!("{hop} stopped answering"),
            "run again; if the problem remains, reset it",
        ),
        FailureKind::Interrupted => Finding::unknown(
            format!("the run was stopped before {hop} was read"),
            "run again",
        ),
    };
    finding.observed(&failure.detail)
}

/// `reach.power`: the host is on, so that everything can be read.
pub fn power(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    if bmc.system.is_none() && bmc.power.is_none() {
        return one(Finding::unknown(
            "the BMC lists no computer system",
            "if the BMC has just started, run again; if this is no server, correct its `role`",
        ));
    }
    let Some(state) = &bmc.power else {
        if !bmc.offers.power_state && !target.is_first_edition() {
            return skip("this BMC never says whether the host is on, so it is taken to be");
        }
        return one(Finding::unknown(
            "the BMC does not say whether the host is on",
            "run again; if the problem remains, reset the BMC",
        ));
    };
    if bmc.host_off {
        let finding = Finding::unknown(
            "the host is off, so some checks have to wait",
            "power it on, and run preflight again",
        );
        return one(finding.expected(PowerState::On).observed(state));
    }
    if *state != PowerState::On && target.run.edition >= Edition::SECOND {
        let finding = Finding::unknown(
            "the BMC gives a power state that is neither on nor off",
            "look at the machine's power state on the BMC's web page, and run again once it is on",
        );
        return one(finding.expected(PowerState::On).observed(state));
    }
    one(Finding::pass("the host is on").observed(state))
}

/// `reach.baseboard`: the GPU baseboard's own controller answers, through the BMC.
pub fn baseboard(target: &Target<'_>) -> Judged {
    let unread = match &target.bmc()?.baseboard {
        None => return skip("the BMC shows no GPU baseboard"),
        Some(Ok(())) => return one(Finding::pass("the GPU baseboard answers")),
        Some(Err(unread)) => unread,
    };
    // The reason may lie elsewhere, for example with a host that is off.
    if unread.cause != Some(Cause::Baseboard) {
        return Err(unread.clone());
    }
    let finding = Finding::unknown(
        "the host is on, but the GPU baseboard's controller does not answer",
        "give it five minutes after power-on; then reset the BMC, or cycle the AC power",
    );
    one(finding.observed(&unread.why))
}

/// `reach.sudo`: the probes that need root get it. The remedy gives the line to add to sudoers.
pub fn sudo(target: &Target<'_>) -> Judged {
    let privileged_probes = &target.host()?.privileged;
    if privileged_probes.is_empty() {
        return skip("no probe that needs root ran to its end");
    }
    let mut refused: Vec<&Probe> = Vec::new();
    for &(probe, was_refused) in privileged_probes {
        if was_refused {
            refused.push(probe);
        }
    }
    let access = match &target.device.ssh {
        Some(access) if !refused.is_empty() => access,
        _ => return one(Finding::pass("no probe was refused")),
    };

    let user = access.user.as_deref().unwrap_or("USER");
    let commands = list(refused.iter().flat_map(|probe| probe.sudoers));
    let sudoers_line = format!("{user} ALL=(root) NOPASSWD: {commands}");
    let finding = if access.sudo {
        Finding::unknown(
            "sudo refused, or wanted a password",
            format!("add to sudoers: {sudoers_line}"),
        )
    } else {
        Finding::unknown(
            "some probes need root",
            format!("set `ssh.sudo: true`, and add to sudoers: {sudoers_line}"),
        )
    };
    let refused_ids = list(refused.iter().map(|probe| probe.id));
    one(finding.observed(format!("refused: {refused_ids}")))
}
