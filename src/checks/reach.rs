//! Whether a device could be read at all. Everything that could not folds under these.

use super::{Judged, Target, one};
use crate::model::evidence::{Failure, FailureKind, Hop, Via};
use crate::model::finding::Finding;
use crate::model::power::PowerState;
use crate::model::reading::Cause;
use crate::model::text::list;

pub fn bmc(target: &Target<'_>) -> Judged {
    let Some(access) = &target.device.bmc else {
        return no_address(target, Via::Bmc);
    };
    if let Some(failure) = target
        .observed
        .bmc
        .as_ref()
        .and_then(|visit| visit.failure.as_ref())
    {
        return one(unreached(failure));
    }
    target.bmc()?;
    one(Finding::pass("the BMC answers").observed(&access.address))
}

pub fn ssh(target: &Target<'_>) -> Judged {
    let Some(access) = &target.device.ssh else {
        return no_address(target, Via::Ssh);
    };
    match target
        .observed
        .host
        .as_ref()
        .and_then(|visit| visit.failure.as_ref())
    {
        Some(failure)
            if (failure.hop, failure.trouble) == (Hop::Host, FailureKind::Unreachable)
                && is_off(target) =>
        {
            one(unreached(failure).explained_by(Cause::HostOff.check()))
        }
        Some(failure) if failure.hop == Hop::JumpHost && bmc_hop(target) == Some(Hop::JumpHost) => {
            one(unreached(failure).explained_by(Cause::Bmc.check()))
        }
        Some(failure) => one(unreached(failure)),
        None => target.host().and(one(
            Finding::pass("the host answers").observed(&access.address)
        )),
    }
}

fn is_off(target: &Target<'_>) -> bool {
    target.bmc().is_ok_and(|bmc| bmc.host_off)
}

fn bmc_hop(target: &Target<'_>) -> Option<Hop> {
    Some(target.observed.bmc.as_ref()?.failure.as_ref()?.hop)
}

/// A device may lack an address, but then its baseline cannot ask what only that address tells.
fn no_address(target: &Target<'_>, via: Via) -> Judged {
    let (message, sections) = (
        format!("the inventory gives no {via} address"),
        target.baseline.needs(via),
    );
    if sections.is_empty() {
        return one(Finding::skipped(message));
    }
    let other = if via == Via::Bmc { Via::Ssh } else { Via::Bmc };
    let remedy = format!("add the address, or ask for the rest alone with `--via {other}`");
    one(Finding::unknown(
        format!("{message}, and the baseline has pins that need one"),
        remedy,
    )
    .expected(list(sections)))
}

pub fn unreached(
    Failure {
        hop,
        trouble,
        detail,
        ..
    }: &Failure,
) -> Finding {
    let key = if *hop == Hop::Bmc {
        "certificate"
    } else {
        "host key"
    };
    let (message, remedy) = match (trouble, hop) {
        (FailureKind::Unreachable, _) => (
            format!("{hop} cannot be reached"),
            "check its address, its cable, its power and the route from here",
        ),
        (FailureKind::Handshake, Hop::Bmc) => (
            format!("{hop} answers, but not with TLS and Redfish that bringup can use"),
            "check the address and port; update a BMC that lacks TLS 1.2 with ECDHE and an AEAD cipher",
        ),
        (FailureKind::Handshake, _) => (
            format!("{hop} answers, but no SSH session came of it"),
            "try `ssh -v` to the same address",
        ),
        (FailureKind::KeyChanged, _) => (
            format!("{hop} shows another {key} than the one on record; no password was sent"),
            "if it was replaced or reinstalled, run `bringup trust accept DEVICE`; if not, find out who answered",
        ),
        (FailureKind::KeyRefused, _) => (
            format!(
                "{hop} shows a {key} that the site's settings do not allow; no password was sent"
            ),
            "check who answered; then correct `certificate` or `host_key` in the inventory, or known_hosts",
        ),
        (FailureKind::LoginRejected, Hop::Bmc) => (
            format!("{hop} rejected the login, which was not tried again"),
            "correct `bmc.user` and `bmc.password`; a few more wrong tries lock the account",
        ),
        (FailureKind::LoginRejected, _) => (
            format!("{hop} rejected the login"),
            "check the user, and its key, agent or password",
        ),
        (FailureKind::PasswordExpired, _) => (
            format!("{hop} wants its factory password changed first"),
            "change it with `bringup bmc password DEVICE`",
        ),
        (FailureKind::NoForwarding, _) => (
            format!("{hop} does not forward connections"),
            "allow it with AllowTcpForwarding and PermitOpen",
        ),
        (FailureKind::Busy, _) => (
            format!("{hop} is too busy to log in to"),
            "close its other sessions, or wait for them to expire",
        ),
        (FailureKind::Lost, _) => (
            format!("{hop} stopped answering"),
            "run again; if it stays, reset it",
        ),
        (FailureKind::Interrupted, _) => (
            format!("the run was stopped before {hop} was read"),
            "run again",
        ),
    };
    Finding::unknown(message, remedy).observed(detail)
}

pub fn power(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    one(match &bmc.power {
        Some(state) if bmc.host_off => Finding::unknown(
            "the host is off, so some checks have to wait",
            "power it on, and run preflight again",
        )
        .expected(PowerState::On)
        .observed(state),
        Some(state) => Finding::pass("the host is on").observed(state),
        None => Finding::unknown(
            "the BMC does not say whether the host is on",
            "run again; if it stays, reset the BMC",
        ),
    })
}

pub fn baseboard(target: &Target<'_>) -> Judged {
    match &target.bmc()?.baseboard {
        None => one(Finding::skipped("the BMC relays no GPU baseboard")),
        Some(Ok(())) => one(Finding::pass("the GPU baseboard answers")),
        Some(Err(unread)) if unread.cause != Some(Cause::Baseboard) => Err(unread.clone()),
        Some(Err(unread)) => one(Finding::unknown(
            "the host is on, but the GPU baseboard's controller does not answer",
            "give it five minutes after power-on; then reset the BMC, or cycle the AC power",
        )
        .observed(&unread.why)),
    }
}

pub fn sudo(target: &Target<'_>) -> Judged {
    let tried = &target.host()?.privileged;
    let refused: Vec<_> = tried
        .iter()
        .filter(|(_, refused)| *refused)
        .map(|(probe, _)| probe)
        .collect();
    let Some(access) = target.device.ssh.as_ref().filter(|_| !refused.is_empty()) else {
        return one(match tried.is_empty() {
            true => Finding::skipped("no probe that needs root ran to its end"),
            false => Finding::pass("no probe was refused"),
        });
    };
    let commands = list(refused.iter().flat_map(|probe| probe.sudoers));
    let line = format!(
        "{} ALL=(root) NOPASSWD: {commands}",
        access.user.as_deref().unwrap_or("USER")
    );
    let finding = match access.sudo {
        true => Finding::unknown(
            "sudo refused, or wanted a password",
            format!("add to sudoers: {line}"),
        ),
        false => Finding::unknown(
            "some probes need root",
            format!("set `ssh.sudo: true`, and add to sudoers: {line}"),
        ),
    };
    one(finding.observed(format!(
        "refused: {}",
        list(refused.iter().map(|probe| probe.id))
    )))
}
