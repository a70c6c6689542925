//! Firmware versions against their pins, and against each other.

use indexmap::IndexMap;

use super::pins::{compare, disagreement, each_pin, pinned, reported, summed_up};
use super::{Judged, Target, one, or_pass};
use crate::config::pin::Pin;
use crate::facts::bmc::{BmcFacts, Firmware};
use crate::facts::host::Version;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{count, did_you_mean, glob};
use crate::model::version;
use crate::platform::vendor::ALIKE;

const UPDATE: &str =
    "run `bringup firmware update DEVICE`, or change the baseline if this one is approved";

fn running(bmc: &BmcFacts) -> impl Iterator<Item = &Firmware> {
    bmc.firmware
        .items
        .iter()
        .filter(|firmware| firmware.running)
}

impl Target<'_> {
    /// The system's `BiosVersion`, or the inventory entries that stand in for it.
    pub fn bios_version(&self) -> Reading<Option<Version>> {
        let bmc = self.bmc()?;
        if let Some(version) = &bmc.bios_version {
            return Ok(Some(version.into()));
        }
        bmc.firmware.whole()?;
        let entries = self
            .platform
            .bios_firmware
            .iter()
            .filter_map(|id| running(bmc).find(|entry| entry.id == *id));
        let versions: Reading<Vec<_>> = entries.map(|entry| entry.version.clone()).collect();
        let mut versions = versions?.into_iter().flatten();
        match versions.next() {
            None if bmc.host_off => Err(Unread::host_off()),
            first => reported(
                first.map(|shown| Version {
                    shown,
                    aliases: versions.collect(),
                }),
                "a BIOS version",
            ),
        }
    }
}

pub fn bios(target: &Target<'_>) -> Judged {
    target.bmc()?;
    one(pinned(
        &target.baseline.firmware.bios,
        target.bios_version(),
        "the BIOS version",
        UPDATE,
    ))
}

pub fn bmc(target: &Target<'_>) -> Judged {
    let controller = target.bmc()?.controller.as_ref().map_err(Unread::from);
    let version =
        controller.and_then(|controller| reported(controller.version.as_ref(), "a BMC version"));
    one(pinned(
        &target.baseline.firmware.bmc,
        version,
        "the BMC version",
        UPDATE,
    ))
}

pub fn components(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    each_pin(
        target
            .baseline
            .firmware
            .components
            .iter()
            .flat_map(|(pattern, pin)| component(bmc, pattern, pin)),
    )
}

fn component(bmc: &BmcFacts, pattern: &str, pin: &Pin) -> Vec<Finding> {
    let judged = running(bmc)
        .filter(|entry| entry.matches(pattern))
        .map(|entry| {
            let finding = match entry
                .version
                .clone()
                .and_then(|version| reported(version, "its version"))
            {
                Ok(version) => pinned(&Some(pin.clone()), Ok(version), "the firmware", UPDATE),
                Err(unread) => Finding::from(unread).expected(pin),
            };
            finding.subject(entry.label()).evidence(&entry.path)
        });
    let mut findings: Vec<Finding> = judged.collect();
    // An entry that could not be read has no name to match, and may be one of these.
    let nameless = running(bmc).filter(|entry| entry.has_numeric_id() && entry.name.is_none());
    let hidden = nameless
        .filter_map(|entry| entry.version.as_ref().err())
        .chain(&bmc.firmware.gaps);
    findings.extend(hidden.take(1).map(|gap| Finding::from(gap.clone())));
    if findings.is_empty() {
        let finding = match &bmc.baseboard {
            _ if bmc.host_off => Unread::host_off().into(),
            Some(Err(dark)) => dark.clone().into(),
            _ => {
                let hint = did_you_mean(pattern, running(bmc).map(|entry| entry.id.as_str()));
                let remedy =
                    format!("check that the part is fitted; `bringup facts` lists the ids{hint}");
                Finding::fail("the pin matches no component", remedy).observed("none")
            }
        };
        return vec![finding.subject(pattern).expected(pin)];
    }
    summed_up(findings, Some(pattern))
}

pub fn alike(target: &Target<'_>) -> Judged {
    let bmc = target.bmc()?;
    let mut groups: IndexMap<(&str, bool), Vec<&Firmware>> = IndexMap::new();
    for entry in running(bmc) {
        let key = if entry.has_numeric_id() {
            entry.name.as_deref().unwrap_or("")
        } else {
            &entry.id
        };
        if let Some(rule) = ALIKE.iter().find(|rule| glob(rule.pattern, key)) {
            groups
                .entry((
                    if entry.has_numeric_id() {
                        key
                    } else {
                        rule.pattern
                    },
                    rule.may_mix,
                ))
                .or_default()
                .push(entry);
        }
    }
    groups.retain(|_, members| members.len() > 1);

    let mut problems: Vec<Finding> = bmc
        .firmware
        .gaps
        .iter()
        .cloned()
        .map(Finding::from)
        .collect();
    for ((pattern, may_mix), members) in &groups {
        let gpus = target
            .gpu_count()
            .filter(|gpus| *pattern == "HGX_FW_GPU_*" && members.len() < *gpus);
        problems.extend(gpus.map(|gpus| {
            let finding = Finding::from(Unread::new("the firmware inventory leaves out a GPU"));
            finding
                .expected(gpus)
                .observed(members.len())
                .explained_by(check_ids::HEALTH_GPUS)
        }));
        let unread = members
            .iter()
            .find_map(|entry| entry.version.as_ref().err());
        problems.extend(unread.cloned().map(Finding::from));
        let (silent, telling): (Vec<&&Firmware>, Vec<_>) =
            members.iter().partition(|entry| entry.version == Ok(None));
        if !may_mix && !silent.is_empty() && !telling.is_empty() {
            let unread = Unread::new("a part gives no firmware version, and its like do");
            problems.push(
                Finding::from(unread).subject(fold(silent.iter().map(|entry| entry.label()))),
            );
        }
        let versions = members
            .iter()
            .filter_map(|entry| Some((entry.label(), entry.version.clone().ok()??)));
        problems.extend(disagreement(versions).map(|(odd, versions)| {
            let status = if *may_mix { Status::Warn } else { Status::Fail };
            let finding = Finding::problem(
                status,
                "like parts run different firmware",
                "bring them to one version",
            );
            let finding = finding
                .subject(fold(odd))
                .expected("one version")
                .observed(versions);
            if members.iter().any(|entry| breaks_a_pin(target, entry)) {
                finding.explained_by(check_ids::FIRMWARE_COMPONENTS)
            } else {
                finding
            }
        }));
    }
    let pass = match groups.len() {
        0 => Finding::skipped("the firmware inventory lists no like parts"),
        sets => Finding::pass("like parts agree").observed(count(sets, "set")),
    };
    or_pass(problems, pass)
}

fn breaks_a_pin(target: &Target<'_>, entry: &Firmware) -> bool {
    let Ok(Some(version)) = &entry.version else {
        return false;
    };
    let mut pins = target.baseline.firmware.components.iter();
    pins.any(|(pattern, pin)| entry.matches(pattern) && pin.allows(version) == Some(false))
}

pub fn host_bios(target: &Target<'_>) -> Judged {
    let (pins, dmi) = (
        &target.baseline.firmware,
        target.host()?.dmi.as_ref().map_err(Unread::from),
    );
    let field = |pick: fn(&crate::facts::host::dmi::Dmi) -> &Option<String>, what: &str| {
        dmi.clone()
            .and_then(|dmi| reported(pick(dmi).clone(), what))
    };
    let version = field(|dmi| &dmi.bios_version, "a BIOS version");
    let mut findings = vec![
        match (&*pins.host_bios, &*pins.bios, &version) {
            (None, Some(pin), Ok(Some(version))) => {
                let remedy =
                    "reboot into the pinned BIOS; if the host only spells it otherwise, pin `firmware.host_bios`";
                compare(pin, &with_bmc_spelling(target, version), "the BIOS version", remedy)
                    .explained_by(check_ids::FIRMWARE_BIOS)
            }
            (None, pin, _) => pinned(pin, version, "the BIOS version", UPDATE),
            (own, ..) => pinned(own, version, "the BIOS version", UPDATE),
        }
        .subject("version"),
    ];
    let others = [
        (
            &pins.bios_date,
            field(|dmi| &dmi.bios_date, "a BIOS date"),
            "date",
        ),
        (
            &pins.bios_vendor,
            field(|dmi| &dmi.bios_vendor, "a BIOS vendor"),
            "vendor",
        ),
    ];
    for (pin, value, name) in others.into_iter().filter(|(pin, ..)| pin.is_some()) {
        findings.push(pinned(pin, value, &format!("the BIOS {name}"), UPDATE).subject(name));
    }
    Ok(findings)
}

/// A host may say `01.01.03` for the BMC's `1.1.3`, or `-[U8E122J-1.51]-` for its `U8E122J`.
fn with_bmc_spelling(target: &Target<'_>, host: &str) -> Version {
    let holds =
        |outer: &str, inner: &str| outer.split([' ', '-', '[', ']']).any(|word| word == inner);
    let is_same = |bmc: &String| version::same(host, bmc) || holds(host, bmc) || holds(bmc, host);
    let of_bmc = target
        .bios_version()
        .ok()
        .flatten()
        .map(|bmc| [vec![bmc.shown], bmc.aliases].concat());
    let mut aliases = of_bmc
        .filter(|spellings| spellings.iter().any(is_same))
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    let pins = target.baseline.firmware.bios.iter().flat_map(Pin::choices);
    aliases.extend(
        pins.filter(|choice| !choice.contains(['*', '?', '<', '>']) && padded_alike(host, choice))
            .cloned(),
    );
    Version {
        shown: host.into(),
        aliases,
    }
}

/// Equal but for leading zeros, with as many fields: `1.10` is still not `1.1`.
fn padded_alike(a: &str, b: &str) -> bool {
    a.split('.').count() == b.split('.').count() && version::same(a, b)
}
