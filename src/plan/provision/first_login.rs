//! The first login to a newly installed host.
//!
//! The host has a new SSH key. That key is trusted only once the host has shown that it is the
//! machine whose BMC was read, and that it runs this very install.

use super::arming::Arming;
use crate::facts::host::{HostFacts, pairs};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::progress::Progress;

/// The command that asks the new host how its first boot is going.
///
/// Only the install writes `/etc/bringup-install`, with the id of its change. Only a first boot
/// that has finished leaves `/var/lib/bringup/configured`.
pub const COMMAND: &str = "echo \"install=$(cat /etc/bringup-install)\"; \
                           [ ! -e /var/lib/bringup/configured ] || echo configured=yes; \
                           echo \"system=$(systemctl is-system-running)\"";
/// The name that the output of [`COMMAND`] is filed under.
pub const COMMAND_NAME: &str = "install";

/// The checks that a wrong image fails. The first node of an image must pass them before any other
/// node is erased.
pub const IMAGE_CHECKS: &[CheckId] = &[
    check_ids::SOFTWARE_OS,
    check_ids::SOFTWARE_KERNEL,
    check_ids::SOFTWARE_CMDLINE,
    check_ids::SOFTWARE_DRIVER,
    check_ids::SOFTWARE_DRIVER_INSTALL,
    check_ids::SOFTWARE_FABRIC_MANAGER,
    check_ids::GPU_RESPONDS,
];

/// Judges the host's serial and its answer to [`COMMAND`]. Done means that its key may be trusted.
///
/// `is_key_trusted` is true if the host's key was already known, and false if it is new.
pub fn progress(arming: &Arming, host: &HostFacts, is_key_trusted: bool) -> Progress {
    let Some((_, Ok(output))) = host.commands.get(COMMAND_NAME) else {
        return Progress::Idle("it does not say how its boot is going".into());
    };
    let answers = pairs(&output.stdout, '=');
    let comparable_serial = match &host.serial {
        Ok(Some(serial)) if !arming.serials.is_empty() => Some(serial),
        _ => None,
    };

    if let Some(serial) = comparable_serial
        && !arming.has_serial(serial)
    {
        return Progress::Stopped(ChangeOutcome::failed(
            format!(
                "its SSH address leads to another machine, with the serial {serial}; that key was \
                 not accepted"
            ),
            "look for crossed management cables, or an address that is used twice; then run again",
        ));
    }
    if answers.get("install") != Some(&arming.change.as_str()) {
        return Progress::Stopped(ChangeOutcome::failed(
            "it was installed, and has booted another OS; that key was not accepted",
            "put the new disk first in the boot order, or wipe the old one, and reboot it; then \
             run again",
        ));
    }
    let system_state = answers.get("system").copied();
    if matches!(system_state, Some("initializing" | "starting")) {
        return Progress::Idle("its first boot goes on".into());
    }
    if !answers.contains_key("configured") {
        return Progress::Stopped(ChangeOutcome::failed(
            "it was installed, and its first boot did not finish",
            "see `cloud-init status --long` on it, and fix the image's `services` or the \
             templates; then run again with --retry",
        ));
    }

    if comparable_serial.is_some() {
        return Progress::DONE;
    }
    if is_key_trusted {
        let remark = "its serial could not be compared with the BMC's";
        return Progress::Done(Some(remark.into()));
    }
    Progress::Stopped(ChangeOutcome::unknown(
        "it was installed, but its serial cannot be compared with the BMC's, so its new key was \
         not accepted",
        "run `bringup preflight DEVICE`, compare the key with its console, use \
         `bringup trust accept DEVICE`, and run again",
    ))
}
