//! The host's software against its pins.

use super::pins::{NOT_PINNED, compare, each_pin, pinned, summed_up};
use super::{Judged, Target, one};
use crate::config::baseline::Command;
use crate::facts::host::HostFacts;
use crate::facts::host::Probe;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::Role;
use crate::model::reading::Unread;
use crate::model::text::{excerpt, glob, list};

const REIMAGE: &str = "reimage the host, or change the baseline if this one is approved";
const INSTALL: &str = "install the pinned version";

pub fn os(target: &Target<'_>) -> Judged {
    let os = pinned(
        &target.baseline.software.os,
        target.host()?.os.clone().map(Some),
        "the OS",
        REIMAGE,
    );
    // One baseline may serve a whole rack, but then the rack has a switch tray for this pin.
    let nvos = &target.baseline.software.nvos;
    let is_stray = nvos.is_some() && target.rack_slots(Role::NvlinkSwitch).next().is_none();
    let stray = is_stray.then(|| {
        pinned(
            nvos,
            Ok(None::<String>),
            "NVOS",
            "move the pin to a switch tray's baseline",
        )
    });
    Ok([os].into_iter().chain(stray).collect())
}

pub fn dgx_os(target: &Target<'_>) -> Judged {
    one(pinned(
        &target.baseline.software.dgx_os,
        target.host()?.dgx_os.clone(),
        "DGX OS",
        REIMAGE,
    ))
}

pub fn kernel(target: &Target<'_>) -> Judged {
    let remedy = "boot the pinned kernel, and hold its package";
    one(pinned(
        &target.baseline.software.kernel,
        target.host()?.kernel.clone().map(Some),
        "the kernel",
        remedy,
    ))
}

pub fn driver(target: &Target<'_>) -> Judged {
    let remedy = "install the pinned driver, with its fabric manager or IMEX, and reboot";
    one(pinned(
        &target.baseline.software.driver,
        Ok(Some(&target.smi()?.driver)),
        "the driver",
        remedy,
    ))
}

pub fn fabric_manager(target: &Target<'_>) -> Judged {
    let (pin, version) = (
        &target.baseline.software.fabric_manager,
        target.host()?.fabric_manager.clone(),
    );
    one(pinned(
        pin,
        version,
        "the fabric manager",
        "install the pinned version, and restart nvidia-fabricmanager",
    ))
}

pub fn cuda(target: &Target<'_>) -> Judged {
    one(pinned(
        &target.baseline.software.cuda,
        target.host()?.cuda.clone(),
        "the CUDA toolkit",
        INSTALL,
    ))
}

pub fn container_toolkit(target: &Target<'_>) -> Judged {
    let version = target.host()?.container_toolkit.clone();
    one(pinned(
        &target.baseline.software.container_toolkit,
        version,
        "the container toolkit",
        INSTALL,
    ))
}

pub fn ofed(target: &Target<'_>) -> Judged {
    one(pinned(
        &target.baseline.software.ofed,
        target.host()?.ofed.clone(),
        "OFED",
        INSTALL,
    ))
}

pub fn cmdline(target: &Target<'_>) -> Judged {
    let (host, rules) = (target.host()?, &target.baseline.software.cmdline);
    if rules.is_empty() {
        return one(Finding::skipped(NOT_PINNED));
    }
    let words: Vec<&str> = host.cmdline.as_ref()?.split_whitespace().collect();
    let key = |word: &'_ str| word.split('=').next().map(str::to_owned);
    let remedy = "change the boot loader's kernel parameters, and reboot";
    each_pin(rules.iter().map(|rule| {
        let (pattern, wanted) = rule
            .strip_prefix('!')
            .map_or((rule.as_str(), true), |pattern| (pattern, false));
        let related = list(
            words
                .iter()
                .filter(|word| glob(pattern, word) || key(word) == key(pattern)),
        );
        let finding = match (words.iter().any(|word| glob(pattern, word)), wanted) {
            (true, true) | (false, false) => Finding::pass("the command line is as pinned"),
            (false, true) => Finding::fail("the kernel's command line lacks a pinned word", remedy),
            (true, false) => {
                Finding::fail("the kernel's command line has a forbidden word", remedy)
            }
        };
        finding.expected(rule).observed(if related.is_empty() {
            "absent"
        } else {
            &related
        })
    }))
}

pub fn driver_install(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let finding = match (host.loaded_driver.as_ref()?, host.installed_driver.as_ref()) {
        (None, _) if target.has_no_gpus() => {
            Finding::skipped("the baseline says that there are no GPUs")
        }
        (None, _) => Finding::fail(
            "the driver's kernel module is not loaded",
            "run `modprobe nvidia`, and read the kernel log",
        ),
        (Some(_), Err(unread)) => return Err(unread.clone()),
        (Some(loaded), Ok(Some(installed))) if loaded.version == installed.version => {
            Finding::pass("the loaded driver is the installed one").observed(&loaded.version)
        }
        (Some(loaded), Ok(Some(installed))) => Finding::fail(
            "another driver is installed than is loaded",
            "reboot, and run preflight again",
        )
        .expected(format!("{} (installed)", installed.version))
        .observed(format!("{} (loaded)", loaded.version)),
        (Some(loaded), Ok(None)) => {
            let remedy = "install it for this kernel, unless a driver container provides it";
            Finding::warn(
                "the loaded driver is not installed, and will be gone after a reboot",
                remedy,
            )
            .observed(&loaded.version)
        }
    };
    one(finding.explained_by(check_ids::GPU_RESPONDS))
}

pub fn module_signing(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    if !target
        .baseline
        .security
        .signed_modules
        .is_some_and(|wanted| wanted.0)
    {
        return one(Finding::skipped(NOT_PINNED));
    }
    let (Some(loaded), Some(installed)) = (
        host.loaded_driver.as_ref()?,
        host.installed_driver.as_ref()?,
    ) else {
        return one(
            Finding::from(Unread::new("the driver is not both installed and loaded"))
                .explained_by(check_ids::SOFTWARE_DRIVER_INSTALL),
        );
    };
    let remedy = "install a signed driver, or sign it and enrol the key";
    let finding = match &installed.signer {
        None => Finding::fail("the driver is not signed", remedy).observed("no signature"),
        Some(signer) if loaded.unsigned => {
            Finding::fail("the kernel does not trust the driver's signer", remedy).observed(signer)
        }
        Some(signer) => Finding::pass("the driver is signed").observed(signer),
    };
    one(finding.expected("signed"))
}

pub fn modules(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    each_pin(target.baseline.software.modules.iter().map(|module| {
        let finding = match &host.modules {
            Ok(loaded) if loaded.contains(&module.replace('-', "_")) => {
                Finding::pass("the module is loaded")
            }
            Ok(_) => Finding::fail(
                "a kernel module is not loaded",
                "load it with modprobe; after an OFED update, rebuild it",
            ),
            Err(unread) => unread.clone().into(),
        };
        finding.subject(module)
    }))
}

pub fn packages(target: &Target<'_>) -> Judged {
    let (host, pins) = (target.host()?, &target.baseline.software.packages);
    if pins.is_empty() {
        return one(Finding::skipped(NOT_PINNED));
    }
    let installed = host.packages.as_ref()?;
    each_pin(pins.iter().flat_map(|(pattern, pin)| {
        let matching = installed.iter().filter(|(name, _)| glob(pattern, name));
        let mut findings: Vec<Finding> = matching
            .map(|(name, version)| {
                compare(pin, &version.into(), "the package", INSTALL).subject(name)
            })
            .collect();
        if findings.is_empty() {
            findings.push(
                Finding::fail("a pinned package is not installed", INSTALL)
                    .subject(pattern)
                    .expected(pin)
                    .observed("none"),
            );
        }
        summed_up(findings, Some(pattern))
    }))
}

pub fn commands(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    each_pin(target.baseline.commands.iter().map(|(name, wanted)| {
        let evidence = format!("{}{name}", crate::facts::host::COMMAND_PREFIX);
        command(host, name.as_str(), wanted)
            .unwrap_or_else(Finding::from)
            .subject(name)
            .evidence(evidence)
    }))
}

fn command(host: &HostFacts, name: &str, wanted: &Command) -> Result<Finding, Unread> {
    let (_, ending) = (host
        .commands
        .get(name)
        .filter(|(ran, _)| *ran == wanted.run))
    .ok_or_else(|| {
        Unread::new("this command was not part of the run")
            .remedy("run preflight with this baseline")
    })?;
    let finished = ending.as_ref()?;
    let remedy = wanted
        .remedy
        .as_deref()
        .unwrap_or("run the command on the host to see why");
    let said = format!(
        "exit {}: {}",
        finished.status,
        excerpt(&format!("{} {}", finished.stdout, finished.stderr))
    );
    Ok(match (finished.status, &*wanted.expect) {
        (126 | 127, _) => {
            Finding::unknown("the command could not be run", "install what it needs").observed(said)
        }
        (0, Some(pin)) => compare(
            pin,
            &finished.stdout.trim().into(),
            "the command's output",
            remedy,
        )
        .observed(excerpt(&finished.stdout)),
        (0, None) => Finding::pass("the command succeeded"),
        _ => Finding::fail("the command failed", remedy)
            .expected("exit 0")
            .observed(said),
    })
}

/// Debian, Ubuntu and DGX OS keep these files. Other systems have none, and pass.
pub static REBOOT: Probe = Probe::new(
    check_ids::SOFTWARE_REBOOT.as_str(),
    "if [ -e /run/reboot-required ]; then echo asked; cat /run/reboot-required.pkgs; true; else echo no; fi",
);

pub fn reboot(target: &Target<'_>) -> Judged {
    one(target
        .host()?
        .own()
        .parsed(&REBOOT, |text| match text.split_once('\n')? {
            ("no", "") => Some(Finding::pass("no package has asked for a reboot")),
            ("asked", packages) => {
                let finding = Finding::warn(
                    "an update is waiting for a reboot",
                    "reboot the host, and run preflight again",
                );
                Some(finding.observed(excerpt(packages)))
            }
            _ => None,
        })?)
}
