//! CPUs, memory, file systems and services, as the operating system sees them.

use super::pins::{NOT_PINNED, compare, each_pin, equal, pinned, reported, summed_up};
use super::{Judged, Target, one, or_pass};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::text::list;
use crate::model::units::Percent;

/// The kernel and the firmware keep a few per cent of the memory for themselves.
const LEAST_MEMORY_SHARE: f64 = 0.95;
const FULL: Percent = Percent(98.0);
const NEARLY_FULL: Percent = Percent(90.0);

pub fn cpu(target: &Target<'_>) -> Judged {
    let (cpu, pins) = (target.host()?.cpu.as_ref()?, &target.baseline.host);
    let threads = equal(
        *pins.threads,
        cpu.threads,
        "the number of CPU threads",
        "check the BIOS's SMT setting, and both sockets",
    );
    let model = pinned(
        &pins.cpu_model,
        reported(cpu.model.as_ref(), "a CPU model"),
        "the CPU model",
        "check the delivery against the order",
    );
    let offline = cpu.offline.iter().map(|offline| {
        Finding::warn(
            "some CPU threads are offline",
            "bring them online, unless that is meant",
        )
        .subject("threads")
        .observed(offline)
    });
    Ok([threads.subject("threads"), model.subject("model")]
        .into_iter()
        .chain(offline)
        .collect())
}

pub fn numa(target: &Target<'_>) -> Judged {
    let nodes = target.host()?.cpu.as_ref()?.numa_nodes;
    one(equal(
        *target.baseline.host.numa_nodes,
        nodes,
        "the number of NUMA nodes",
        "check the BIOS's NUMA and sub-NUMA settings",
    ))
}

pub fn memory(target: &Target<'_>) -> Judged {
    let seen = *target.host()?.memory.as_ref()?;
    let finding = match target
        .baseline
        .host
        .memory
        .or(*target.baseline.hardware.memory)
    {
        None => Finding::skipped(NOT_PINNED),
        Some(wanted) if seen.0 >= wanted.0 * LEAST_MEMORY_SHARE => {
            Finding::pass("the OS sees all the memory").expected(wanted)
        }
        Some(wanted) => Finding::fail(
            "the OS sees too little memory",
            "look for a failed or disabled DIMM in the BMC",
        )
        .expected(wanted)
        .explained_by(check_ids::HEALTH_MEMORY),
    };
    one(finding.measured("memory", seen))
}

pub fn governor(target: &Target<'_>) -> Judged {
    let (governors, pin) = (
        target.host()?.governors.as_ref()?,
        &target.baseline.host.governor,
    );
    let (what, remedy) = ("the CPU governor", "set it with cpupower, and at boot");
    let each = governors
        .iter()
        .map(|governor| pinned(pin, Ok(Some(governor)), what, remedy));
    or_pass(
        summed_up(each.collect(), None),
        pinned(
            pin,
            reported(None::<String>, "a CPU governor"),
            what,
            remedy,
        ),
    )
}

pub fn mounts(target: &Target<'_>) -> Judged {
    let mounts = target.host()?.mounts.as_ref()?;
    each_pin(target.baseline.host.mounts.iter().map(|(path, kind)| {
        // Of mounts on one path, the last hides the others.
        let found = mounts
            .iter()
            .rfind(|mount| mount.path.trim_end_matches('/') == path.trim_end_matches('/'));
        let finding = match found {
            None => Finding::fail(
                "a file system is not mounted",
                "mount it, and check /etc/fstab",
            )
            .expected(kind)
            .observed("none"),
            Some(mount)
                if mount.read_only
                    && kind.choices().iter().any(|choice| choice.ends_with(" ro")) =>
            {
                compare(
                    kind,
                    &format!("{} ro", mount.kind).into(),
                    "the file system's type",
                    "check what is mounted there",
                )
            }
            Some(mount) if mount.read_only => Finding::fail(
                "a file system is read-only",
                "read the kernel log for I/O errors, and remount it",
            )
            .observed("ro"),
            Some(mount) => compare(
                kind,
                &(&mount.kind).into(),
                "the file system's type",
                "check what is mounted there",
            ),
        };
        finding.subject(path)
    }))
}

pub fn space(target: &Target<'_>) -> Judged {
    let space = target.host()?.root_space.as_ref()?;
    let root = target
        .host()?
        .mounts
        .iter()
        .flatten()
        .rfind(|mount| mount.path == "/");
    let finding = match space.used {
        used if used >= FULL => Finding::fail("the root file system is full", "free some space"),
        used if used >= NEARLY_FULL => {
            Finding::warn("the root file system is nearly full", "free some space")
        }
        _ if root.is_some_and(|root| root.read_only) => Finding::warn(
            "the root file system is read-only",
            "read the kernel log for I/O errors",
        ),
        _ => Finding::pass("the root file system has room"),
    };
    one(finding
        .expected(format!("under {NEARLY_FULL} used"))
        .observed(format!("{} used, {} free", space.used, space.free)))
}

pub fn services(target: &Target<'_>) -> Judged {
    let units = target.host()?.units.as_ref()?;
    let unit_of = |name: &String| {
        if units.contains_key(name) {
            name.clone()
        } else {
            format!("{name}.service")
        }
    };
    let wanted: Vec<String> = target.baseline.host.services.iter().map(unit_of).collect();
    let stopped = wanted.iter().filter_map(|unit| {
        let state = units.get(unit).map_or("not loaded", String::as_str);
        let finding = Finding::fail(
            "a pinned service is not running",
            "start and enable it; `journalctl -u` says why it stopped",
        );
        (state != "active").then(|| finding.subject(unit).expected("active").observed(state))
    });
    // These two have checks of their own.
    let is_judged = |unit: &String| {
        wanted.contains(unit)
            || ["nvidia-fabricmanager.service", "nvidia-imex.service"].contains(&unit.as_str())
    };
    let failed = list(
        units
            .iter()
            .filter(|(unit, state)| *state == "failed" && !is_judged(unit))
            .map(|(unit, _)| unit),
    );
    let others = (!failed.is_empty()).then(|| {
        Finding::warn("a service has failed", "see `systemctl --failed`").observed(failed)
    });
    or_pass(
        stopped.chain(others),
        Finding::pass("the pinned services run, and none has failed"),
    )
}

pub fn time_sync(target: &Target<'_>) -> Judged {
    one(match target.host()?.time_synced.clone()? {
        true => Finding::pass("the clock is synchronised"),
        false => Finding::fail(
            "the clock is not synchronised",
            "point chrony or systemd-timesyncd at a server that it can reach",
        ),
    })
}
