//! How far a node is with its install and, where it has stalled, what that usually means.

use std::time::Duration;

use super::{Arming, Phase, Stage};
use crate::facts::host::{HostFacts, pairs};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::timeouts::Timeouts;
use crate::model::units::Seconds;
use crate::plan::{ChangeOutcome, Progress};

/// Asked of the new host, beside its serial. Only the install leaves the first file, and only the first boot the second.
pub const QUESTION: (&str, &str) = (
    "install",
    "echo \"install=$(cat /etc/bringup-install)\"; [ ! -e /var/lib/bringup/configured ] || echo configured=yes; \
     echo \"system=$(systemctl is-system-running)\"",
);

const UNTOUCHED: &str = "No disk was touched";

/// How long a node may show nothing new. In units of `--timeout`, which is usually 30 s.
pub fn patience(arming: &Arming, patience: Timeouts) -> Duration {
    patience.0
        * match arming.stage {
            // A DGX spends ten minutes in its firmware, and longer after an update.
            Stage::Armed | Stage::Installed => 60,
            Stage::Writing => 180,
            _ => 30,
        }
}

pub fn progress(phase: Phase, arming: &Arming) -> Progress {
    let needs = if phase == Phase::Boot {
        Stage::Started
    } else {
        Stage::Installed
    };
    match arming.stage {
        Stage::Stopped => Progress::Stopped(stopped(arming)),
        stage => Progress::done_if(stage >= needs, arming.shows()),
    }
}

fn stopped(arming: &Arming) -> ChangeOutcome {
    let why = arming.trouble.as_deref().unwrap_or("it did not say why");
    let remedy = match why.split(':').next() {
        Some("wrong disk") => {
            "make `provision.disk` fit the disk that is meant, and no other; then run again with --force"
        }
        Some("wrong image") => {
            "the image changed, or was damaged on its way; check it, and run again with --force"
        }
        Some("wrong machine") => {
            "correct its `mac`, or have a blank serial written by the vendor; then run again with --force"
        }
        _ => "look at its console, and run again with --force",
    };
    let disks = arming.disks.as_ref().map_or(UNTOUCHED.into(), |disks| {
        format!("It had begun to erase {disks}")
    });
    ChangeOutcome::failed(format!("the installer stopped: {why}. {disks}"), remedy)
}

/// `shows` is the last that was seen of it, and `is_off` is what its BMC says now.
pub fn stalled(arming: &Arming, shows: &str, waited: Seconds, is_off: bool) -> ChangeOutcome {
    let (waited, off) = (
        waited.in_words(),
        if is_off { ", and it is off" } else { "" },
    );
    let (place, means) = match (arming.stage, arming.unfinished_download()) {
        (Stage::Installed, _) => {
            let why = format!("it was installed, and after {waited} is not ready{off}: {shows}");
            let remedy = "look at its console for the boot order, the network profile and cloud-init; run again to go on \
                          waiting, or with --retry to install it afresh";
            return ChangeOutcome::unknown(why, remedy);
        }
        (Stage::Writing, _) => {
            let why = format!("it has been {shows} for {waited}{off}");
            let remedy = "look at its console, where a package mirror is often awaited; run again to go on waiting, or \
                          with --retry --force to install it afresh";
            return ChangeOutcome::unknown(why, remedy);
        }
        (_, Some((file, percent))) => (
            format!("its download of {file} stood at {percent} %"),
            "that usually means a bad link, an MTU that differs along the way, or too little memory",
        ),
        (Stage::Armed, _) => (
            "it did not ask for its boot script".into(),
            "that usually means no DHCP answer: see that the DHCP server has its MAC, that the boot port is cabled and \
             on the right VLAN, and that the BIOS boots from that port first",
        ),
        (Stage::Leased, _) => (
            "it had its address from DHCP, and did not ask for its boot script".into(),
            "that usually means that Secure Boot refused the loader, or that TFTP or HTTP is blocked",
        ),
        (Stage::Offered, _) if arming.download.is_none() => (
            "it had its boot script, and fetched no kernel".into(),
            "that usually means an image for another architecture",
        ),
        (Stage::Offered, _) => (
            format!("it {shows}, and the installer did not report"),
            "that usually means that the installer's kernel did not start, or has no driver for the boot port",
        ),
        _ => (
            "the installer did not get as far as the disk".into(),
            "its console should say why",
        ),
    };
    ChangeOutcome::failed(
        format!("{place} for {waited}{off}. {UNTOUCHED}, and it is disarmed"),
        format!("{means}; then run again with --force"),
    )
}

pub fn interrupted(arming: &Arming) -> ChangeOutcome {
    match arming.stage {
        Stage::Writing | Stage::Installed => ChangeOutcome::unknown(
            "bringup was stopped, and the install goes on without it",
            "run the command again, to follow it",
        ),
        _ => ChangeOutcome::unknown(
            "bringup was stopped, and the node is disarmed",
            "run the command again, with --force if it has no OS",
        ),
    }
}

/// The checks that a wrong image fails. The first node of an image must pass them before any other is erased.
pub const OF_THE_IMAGE: &[CheckId] = &[
    check_ids::SOFTWARE_OS,
    check_ids::SOFTWARE_KERNEL,
    check_ids::SOFTWARE_CMDLINE,
    check_ids::SOFTWARE_DRIVER,
    check_ids::SOFTWARE_DRIVER_INSTALL,
    check_ids::SOFTWARE_FABRIC_MANAGER,
    check_ids::GPU_RESPONDS,
];

/// `is_trusted` is false for a host whose key has yet to be accepted.
pub fn first_login(arming: &Arming, host: &HostFacts, is_trusted: bool) -> Progress {
    let answer = host
        .commands
        .get(QUESTION.0)
        .and_then(|(_, ending)| ending.as_ref().ok());
    let Some(said) = answer.map(|answer| pairs(&answer.stdout, '=')) else {
        return Progress::Idle("it does not say how its boot is going".into());
    };
    let serial = host
        .serial
        .as_ref()
        .ok()
        .and_then(Option::as_ref)
        .filter(|_| !arming.serials.is_empty());
    let is_its = serial.map(|serial| {
        arming
            .serials
            .iter()
            .any(|known| known.eq_ignore_ascii_case(serial))
    });
    let failed = |why: String, remedy: &str| Progress::Stopped(ChangeOutcome::failed(why, remedy));
    if let (Some(serial), Some(false)) = (serial, is_its) {
        let why = format!(
            "its SSH address leads to another machine, with the serial {serial}; that key was not accepted"
        );
        return failed(
            why,
            "look for crossed management cables, or an address that is used twice; then run again",
        );
    }
    if said.get("install") != Some(&arming.change.as_str()) {
        let why = "it was installed, and has booted another OS; that key was not accepted";
        return failed(
            why.into(),
            "put the new disk first in the boot order, or wipe the old one, and reboot it; then run again",
        );
    }
    match (
        said.get("system").copied(),
        said.contains_key("configured"),
        is_its,
    ) {
        (Some("initializing" | "starting"), ..) => Progress::Idle("its first boot goes on".into()),
        (_, false, _) => failed(
            "it was installed, and its first boot did not finish".into(),
            "see `cloud-init status --long` on it, and mend the image's `services` or the templates; then run again with --retry",
        ),
        (.., Some(_)) => Progress::DONE,
        _ if is_trusted => Progress::Done(Some(
            "its serial could not be compared with the BMC's".into(),
        )),
        _ => Progress::Stopped(ChangeOutcome::unknown(
            "it was installed, but its serial cannot be compared with the BMC's, so its new key was not accepted",
            "run `bringup preflight DEVICE`, compare the key with its console, use `bringup trust accept DEVICE`, and run again",
        )),
    }
}
