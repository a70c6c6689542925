//! Packages that are installed by a command on the host.
//!
//! The command must outlive the SSH connection, and may even reboot the host. So it runs detached,
//! in a folder of its own, and leaves files there that a later look reads:
//!
//! | File | Holds |
//! | --- | --- |
//! | `boot`, `pid` | The boot id and the process id, which show whether it still runs |
//! | `log` | What it printed |
//! | `status` | Its exit status, once it has ended |

use super::parts::{self, FirmwarePart};
use super::versions::are_running;
use crate::config::catalogue::{FirmwareFile, Package};
use crate::facts::host::pairs;
use crate::model::reading::{Reading, Unread};
use crate::model::shell::{join, quote};
use crate::model::text::excerpt;
use crate::plan::goal::Flash;
use crate::plan::journal::SentWrite;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::progress::Progress;
use crate::plan::snapshot::DeviceSnapshot;
use crate::plan::step::Write;

/// The command that finds NVIDIA's flint, or else the open-source mstflint.
pub const FIND_FLINT: &str = "command -v flint || command -v mstflint";
/// The name that the output of [`FIND_FLINT`] is filed under.
pub const FIND_FLINT_NAME: &str = "flint";
/// The name that the output of [`state_command`] is filed under.
pub const STATE_COMMAND_NAME: &str = "flash";

/// How many digits of a package's sha256 name its folder.
const FOLDER_DIGITS: usize = 16;

/// The package's folder, relative to the user's home.
///
/// It is on disk, because the result must outlast a reboot. Unlike `/var/tmp`, it is the user's
/// own.
fn folder(flash: &Flash) -> String {
    let digest: String = flash.sha256.chars().take(FOLDER_DIGITS).collect();
    format!(".bringup-flash/{digest}")
}

/// The command that clears `folder` of any earlier result, and saves its input as the package.
pub fn copy_command(folder: &str, image: &FirmwareFile) -> String {
    format!(
        "cd && mkdir -p {folder} && cd {folder} && rm -f status boot pid log && cat >./{}",
        image.name
    )
}

/// The command that checks the copy, and starts `command` with no tie to the SSH connection.
pub fn start_command(folder: &str, command: &str, image: &FirmwareFile) -> String {
    let FirmwareFile { name, sha256, .. } = image;
    let job = format!(
        "sh -c {} >log 2>&1; echo $? >ended; rm -f ./{name}; mv ended status",
        quote(command)
    );
    format!(
        r#"cd && cd {folder} || exit
echo '{sha256}  ./{name}' | sha256sum -c - >&2 || exit
cat /proc/sys/kernel/random/boot_id >boot
setsid sh -c {} </dev/null >/dev/null 2>&1 &
echo $! >pid"#,
        quote(&job)
    )
}

/// The command that prints the state of the package's command, and the end of its log.
pub fn state_command(flash: &Flash) -> String {
    format!(
        "cd && cd {} 2>/dev/null || {{ echo state=none; exit; }}\n\
         if [ -s status ]; then echo \"state=ended $(cat status)\"\n\
         elif [ \"$(cat boot 2>/dev/null)\" = \"$(cat /proc/sys/kernel/random/boot_id)\" ] && \
         [ -d \"/proc/$(cat pid)\" ]; then echo state=running\n\
         else echo state=none; fi\n\
         echo \"said=$(tail -c 400 log 2>/dev/null | tr '\\r\\n' '  ')\"",
        folder(flash)
    )
}

/// The write that installs a package over SSH, with its own `run` command or else with flint.
pub(super) fn shell_write(
    package: &Package,
    image: &FirmwareFile,
    flash: &Flash,
    snapshot: &DeviceSnapshot<'_>,
) -> Result<Write, ChangeOutcome> {
    if snapshot.device.ssh.is_none() {
        return Err(ChangeOutcome::refused(
            format!("{} is installed over SSH", package.name),
            "give it an ssh address in the inventory, or make the package a manual step",
        ));
    }
    let command = match &*package.run {
        Some(template) => template
            .replace("{file}", &format!("\"$PWD\"/{}", image.name))
            .replace("{name}", &image.name),
        None => flint_command(image, flash, snapshot)?,
    };
    Ok(Write::Shell {
        folder: folder(flash),
        command,
        image: image.clone(),
    })
}

/// The command that burns each adapter that needs the package. It burns an adapter with several
/// ports only once, by finding the PCI device that the ports share.
fn flint_command(
    image: &FirmwareFile,
    flash: &Flash,
    snapshot: &DeviceSnapshot<'_>,
) -> Result<String, ChangeOutcome> {
    let name = &flash.package;
    if is_flint_missing(snapshot) {
        return Err(ChangeOutcome::refused(
            format!("{name} needs flint, which the host lacks"),
            "install MFT or mstflint",
        ));
    }
    // A part such as `mlx5_0:2` is a port of the RDMA device `mlx5_0`.
    let rdma_devices: Vec<&str> = flash
        .upgrades
        .iter()
        .filter(|upgrade| upgrade.is_on_host && upgrade.is_change())
        .filter_map(|upgrade| upgrade.part.split(':').next())
        .collect();
    if rdma_devices.is_empty() {
        let why = if parts::read(snapshot)?.iter().any(FirmwarePart::is_port) {
            "no port of the host needs it, or has one of its `boards`"
        } else {
            "the host's ports cannot be read"
        };
        return Err(ChangeOutcome::refused(
            format!("{name} cannot be burnt: {why}"),
            "check its `boards` and `versions`, and SSH",
        ));
    }
    Ok(format!(
        "flint=$({FIND_FLINT}); for card in $(for port in {}; \
         do basename \"$(readlink -f /sys/class/infiniband/$port/device)\"; done \
         | cut -d. -f1 | sort -u); \
         do $SUDO \"$flint\" -d \"$card.0\" -i ./{} -y burn || exit; done",
        join(rdma_devices),
        quote(&image.name),
    ))
}

/// Whether the host was asked for flint, and did not find it.
fn is_flint_missing(snapshot: &DeviceSnapshot<'_>) -> bool {
    let Ok(host) = snapshot.host() else {
        return false;
    };
    matches!(host.commands.get(FIND_FLINT_NAME), Some((_, Ok(ending))) if ending.status != 0)
}

/// What [`state_command`] printed.
pub struct InstallerStatus<'a> {
    /// `none`, `running`, or `ended` and an exit status. The journal stores this text.
    pub state_text: &'a str,
    /// The end of what the package's command printed.
    log_tail: &'a str,
}

/// The state of a package's command on the host.
#[derive(Clone, Copy, PartialEq)]
enum InstallerState<'a> {
    /// No command has been started, or it was lost in a reboot.
    Absent,
    Running,
    Ended {
        exit_status: &'a str,
    },
}

impl InstallerStatus<'_> {
    fn state(&self) -> InstallerState<'_> {
        if self.state_text == "running" {
            return InstallerState::Running;
        }
        match self.state_text.strip_prefix("ended") {
            Some(rest) => InstallerState::Ended {
                exit_status: rest.strip_prefix(' ').unwrap_or(rest),
            },
            None => InstallerState::Absent,
        }
    }
}

/// Reads the output of [`state_command`] from a snapshot.
pub fn read_status<'a>(snapshot: &DeviceSnapshot<'a>) -> Reading<InstallerStatus<'a>> {
    let not_said = || Unread::new("the host does not say how the flash is going");
    let commands = &snapshot.host()?.commands;
    let (_, ending) = commands.get(STATE_COMMAND_NAME).ok_or_else(not_said)?;
    let fields = pairs(&ending.as_ref()?.stdout, '=');
    Ok(InstallerStatus {
        state_text: fields.get("state").ok_or_else(not_said)?,
        log_tail: fields.get("said").unwrap_or(&""),
    })
}

/// How far a flash over SSH has come.
pub(super) fn shell_progress(
    flash: &Flash,
    sent: Option<&SentWrite>,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    // The package's command may reboot the host.
    if sent.is_some()
        && let Err(unread) = snapshot.host()
    {
        return Ok(Progress::Underway(unread.why));
    }
    let status = read_status(snapshot)?;
    if status.state() == InstallerState::Running {
        return Ok(match sent {
            Some(_) => Progress::Begun("flashing".into()),
            None => Progress::Underway("an earlier flash is still running".into()),
        });
    }
    if are_running(&flash.upgrades, snapshot) {
        return Ok(Progress::DONE);
    }
    let Some(sent) = sent else {
        return Ok(Progress::Idle("it is ready".into()));
    };

    // An exit status may be left over from an earlier try.
    let has_changed = sent.pre_write_state.update_state.as_deref() != Some(status.state_text);
    let is_from_this_write = sent.has_arrived() || has_changed;
    Ok(match status.state() {
        InstallerState::Ended { exit_status: "0" } if is_from_this_write => Progress::DONE,
        InstallerState::Ended { exit_status } if is_from_this_write => {
            let package = &flash.package;
            let log_tail = excerpt(status.log_tail);
            Progress::Stopped(ChangeOutcome::failed(
                format!("the command for {package} exited {exit_status}: {log_tail}"),
                format!("read ~/{}/log on the host", folder(flash)),
            ))
        }
        _ => Progress::Idle("the host shows no sign of this flash".into()),
    })
}
