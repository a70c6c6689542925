//! Packages that are installed by a command on the host, which outlives our connection.

use super::Flash;
use super::parts::{self, Part};
use crate::config::catalogue::{Image, Package};
use crate::facts::host::pairs;
use crate::model::reading::{Reading, Unread};
use crate::model::shell::{join, quote};
use crate::model::text::excerpt;
use crate::plan::journal::Sent;
use crate::plan::{ChangeOutcome, DeviceSnapshot, Progress, Write};

/// A named command that finds NVIDIA's flint, or the open one.
pub const FLINT: (&str, &str) = ("flint", "command -v flint || command -v mstflint");
const STATE: &str = "flash";

/// On disk, since the result must outlast a reboot. It is the user's own, unlike `/var/tmp`.
fn folder(flash: &Flash) -> String {
    format!(
        ".bringup-flash/{}",
        flash.sha256.chars().take(16).collect::<String>()
    )
}

/// Takes the file on its input.
pub fn copy_command(folder: &str, image: &Image) -> String {
    format!(
        "cd && mkdir -p {folder} && cd {folder} && rm -f status boot pid log && cat >./{}",
        image.name
    )
}

/// Checks the copy, and leaves `command` running with no tie to our connection.
pub fn start_command(folder: &str, command: &str, image: &Image) -> String {
    let (name, sha256) = (&image.name, &image.sha256);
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

pub fn state_command(flash: &Flash) -> (&'static str, String) {
    let script = format!(
        r#"cd && cd {} 2>/dev/null || {{ echo state=none; exit; }}
if [ -s status ]; then echo "state=ended $(cat status)"
elif [ "$(cat boot 2>/dev/null)" = "$(cat /proc/sys/kernel/random/boot_id)" ] && [ -d "/proc/$(cat pid)" ]; then echo state=running
else echo state=none; fi
echo "said=$(tail -c 400 log 2>/dev/null | tr '\r\n' '  ')""#,
        folder(flash)
    );
    (STATE, script)
}

pub(super) fn write(
    package: &Package,
    image: &Image,
    flash: &Flash,
    sight: &DeviceSnapshot<'_>,
) -> Result<Write, ChangeOutcome> {
    let remedy = "give it an ssh address in the inventory, or make the package a manual step";
    sight.device.ssh.as_ref().ok_or_else(|| {
        ChangeOutcome::refused(format!("{} is installed over SSH", package.name), remedy)
    })?;
    let command = match &*package.run {
        Some(run) => run
            .replace("{file}", &format!("\"$PWD\"/{}", image.name))
            .replace("{name}", &image.name),
        None => flint(package, image, flash, sight)?,
    };
    Ok(Write::Shell {
        folder: folder(flash),
        command,
        image: image.clone(),
    })
}

/// Burns each adapter once, though it has several ports.
fn flint(
    package: &Package,
    image: &Image,
    flash: &Flash,
    sight: &DeviceSnapshot<'_>,
) -> Result<String, ChangeOutcome> {
    if let Ok(host) = sight.host()
        && host
            .commands
            .get(FLINT.0)
            .is_some_and(|(_, ending)| ending.as_ref().is_ok_and(|ending| ending.status != 0))
    {
        return Err(ChangeOutcome::refused(
            format!("{} needs flint, which the host lacks", package.name),
            "install MFT or mstflint",
        ));
    }
    let ports = flash
        .upgrades
        .iter()
        .filter(|upgrade| upgrade.is_on_host && upgrade.is_change());
    let ports: Vec<&str> = ports
        .filter_map(|upgrade| upgrade.part.split(':').next())
        .collect();
    if ports.is_empty() {
        let has_ports = parts::read(sight)?.iter().any(Part::is_port);
        let why = if has_ports {
            "no port of the host needs it, or has one of its `boards`"
        } else {
            "the host's ports cannot be read"
        };
        return Err(ChangeOutcome::refused(
            format!("{} cannot be burnt: {why}", package.name),
            "check its `boards` and `versions`, and SSH",
        ));
    }
    Ok(format!(
        "flint=$({}); for card in $(for port in {}; do basename \"$(readlink -f /sys/class/infiniband/$port/device)\"; done \
         | cut -d. -f1 | sort -u); do $SUDO \"$flint\" -d \"$card.0\" -i ./{} -y burn || exit; done",
        FLINT.1,
        join(ports),
        quote(&image.name),
    ))
}

/// Crossed management cables would flash one machine and cycle another.
pub fn is_the_same_machine(sight: &DeviceSnapshot<'_>) -> Result<Option<String>, ChangeOutcome> {
    let known = sight.panel()?.identity()?.all_serials;
    match sight.host().and_then(|host| host.serial.clone()) {
        Ok(Some(serial)) if known.iter().any(|known| known.eq_ignore_ascii_case(&serial)) => Ok(None),
        Ok(Some(serial)) if !known.is_empty() => Err(ChangeOutcome::refused(
            format!("its SSH address leads to another machine, with the serial {serial}"),
            "look for crossed management cables or addresses",
        )),
        _ => Ok(Some(
            "the host gives no serial, so it is taken on trust that SSH and the BMC lead to one machine".into(),
        )),
    }
}

/// How the package's command stands, and the last that it printed.
pub fn state<'a>(sight: &DeviceSnapshot<'a>) -> Reading<(&'a str, &'a str)> {
    let unsaid = || Unread::new("the host does not say how the flash is going");
    let fields = pairs(
        &sight
            .host()?
            .commands
            .get(STATE)
            .ok_or_else(unsaid)?
            .1
            .as_ref()?
            .stdout,
        '=',
    );
    Ok((
        fields.get("state").ok_or_else(unsaid)?,
        fields.get("said").unwrap_or(&""),
    ))
}

pub(super) fn flashed(
    flash: &Flash,
    sent: Option<&Sent>,
    runs: impl Fn() -> bool,
    sight: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    // An installer may reboot the host.
    if let (Err(unread), Some(_)) = (sight.host(), sent) {
        return Ok(Progress::Underway(unread.why));
    }
    let (state, said) = state(sight)?;
    // A status may be left from an earlier try.
    let is_ours = sent.is_some_and(|sent| {
        sent.was_accepted() || sent.has_begun || sent.witness.update_state.as_deref() != Some(state)
    });
    Ok(match (state, sent) {
        ("running", None) => Progress::Underway("an earlier flash is still running".into()),
        ("running", Some(_)) => Progress::Begun("flashing".into()),
        _ if runs() => Progress::DONE,
        (_, None) => Progress::Idle("it is ready".into()),
        ("ended 0", _) if is_ours => Progress::DONE,
        _ if is_ours && state.starts_with("ended") => {
            let said = excerpt(said);
            let remedy = format!("read ~/{}/log on the host", folder(flash));
            Progress::Stopped(ChangeOutcome::failed(
                format!(
                    "the command for {} {}: {said}",
                    flash.package,
                    state.replace("ended", "exited")
                ),
                remedy,
            ))
        }
        _ => Progress::Idle("the host shows no flash of ours".into()),
    })
}
