//! The parts of a device that run firmware, each with its version and its pins.

use super::Upgrade;
use crate::config::catalogue::Package;
use crate::config::pin::Pin;
use crate::facts::bmc::Firmware;
use crate::facts::bmc::controls::BmcControls;
use crate::model::name::Role;
use crate::model::range::fold;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{self, glob};
use crate::model::version;
use crate::plan::journal::ChangeHistory;
use crate::plan::{ChangeOutcome, ChangeStatus, DeviceSnapshot, Progress};

#[derive(Clone, Debug)]
pub struct Part {
    /// `bmc`, `bios`, `nvos`, a network port, or an entry of the BMC's inventory. It outlasts an update.
    pub name: String,
    /// What else a glob may match. The first three have nothing, and no glob matches them.
    known_as: Vec<String>,
    /// The first is shown. There are none where the part gives no version.
    pub spellings: Reading<Vec<String>>,
    pub pins: Vec<Pin>,
    pub is_on_host: bool,
    board: Option<String>,
}

pub fn is_same(a: &str, b: &str) -> bool {
    a.trim() == b.trim() || version::same(a, b)
}

impl Part {
    fn new(name: &str, spellings: Reading<Vec<String>>, pin: Option<&Pin>) -> Self {
        let (known_as, is_on_host, board) = Default::default();
        Self {
            name: name.into(),
            known_as,
            spellings,
            pins: pin.into_iter().cloned().collect(),
            is_on_host,
            board,
        }
    }

    pub fn version(&self) -> Option<&String> {
        self.spellings.as_ref().ok()?.first()
    }

    pub fn allows(&self, version: &str) -> bool {
        self.pins
            .iter()
            .all(|pin| pin.allows(version) == Some(true))
    }

    /// None where its version is not known.
    pub fn is_right(&self) -> Option<bool> {
        let spellings = self
            .spellings
            .as_ref()
            .ok()
            .filter(|spellings| !spellings.is_empty())?;
        Some(spellings.iter().any(|version| self.allows(version)))
    }

    pub fn is_unread(&self) -> bool {
        !self.pins.is_empty() && self.is_right().is_none()
    }

    /// The version that `package` gives it, if it carries this part.
    pub fn version_in<'p>(&self, package: &'p Package) -> Option<&'p String> {
        let is_its_board = self
            .board
            .as_ref()
            .is_none_or(|board| package.boards.is_empty() || package.boards.contains(board));
        let names_it = |pattern: &str| {
            pattern == self.name || self.known_as.iter().any(|name| glob(pattern, name))
        };
        package
            .versions
            .iter()
            .find(|(pattern, _)| is_its_board && names_it(pattern))
            .map(|(_, version)| version)
    }

    pub fn is_port(&self) -> bool {
        self.board.is_some()
    }
}

/// A part as `firmware list` shows it.
#[derive(serde::Serialize)]
pub struct Listed {
    pub name: String,
    pub version: Option<String>,
    pub pinned: Option<String>,
    pub as_pinned: Option<bool>,
    /// Written by bringup, and not yet seen to run.
    pub staged: Option<String>,
}

impl Listed {
    pub fn note_staged(&mut self, history: &ChangeHistory) {
        let upgrades = history
            .last_firmware()
            .into_iter()
            .flat_map(|change| change.staged())
            .flat_map(|flash| &flash.upgrades);
        let waits = |upgrade: &&Upgrade| {
            upgrade.part == self.name
                && !self
                    .version
                    .as_ref()
                    .is_some_and(|now| is_same(now, &upgrade.to))
        };
        self.staged = upgrades
            .into_iter()
            .find(waits)
            .map(|upgrade| upgrade.to.clone());
    }
}

pub fn list(sight: &DeviceSnapshot<'_>) -> Reading<Vec<Listed>> {
    let listed = |part: Part| {
        let pins: indexmap::IndexSet<String> = part.pins.iter().map(ToString::to_string).collect();
        let pinned = (!pins.is_empty()).then(|| text::list(pins));
        Listed {
            version: part.version().cloned(),
            as_pinned: pinned.as_ref().and(part.is_right()),
            pinned,
            staged: None,
            name: part.name,
        }
    };
    Ok(read(sight)?.into_iter().map(listed).collect())
}

pub fn read(sight: &DeviceSnapshot<'_>) -> Reading<Vec<Part>> {
    let (panel, pins) = (sight.panel()?, &sight.baseline().firmware);
    let inventory = panel.firmware()?;
    let entries: Vec<&Firmware> = inventory
        .items
        .iter()
        .filter(|entry| entry.running)
        .collect();
    let mut parts = vec![Part::new(
        "bmc",
        panel.controller().map(|bmc| Vec::from_iter(bmc.version)),
        pins.bmc.as_ref(),
    )];
    if sight.device.role != Role::PowerShelf {
        parts.push(Part::new("bios", bios(panel, &entries), pins.bios.as_ref()));
    }
    for entry in &entries {
        let mut part = Part::new(
            &entry.lasting_name(),
            entry.version.clone().map(Vec::from_iter),
            None,
        );
        part.known_as = entry.name.iter().chain([&entry.id]).cloned().collect();
        part.pins = pins
            .components
            .iter()
            .filter(|(pattern, _)| entry.matches(pattern))
            .map(|(_, pin)| pin.clone())
            .collect();
        part.pins.extend(
            sight
                .baseline()
                .gpu
                .vbios
                .iter()
                .filter(|_| entry.id.starts_with("HGX_FW_GPU_"))
                .cloned(),
        );
        parts.push(part);
    }
    // A pin that matches nothing, or may match what could not be listed, is not met.
    for (pattern, pin) in &pins.components {
        if !inventory.gaps.is_empty() || !entries.iter().any(|entry| entry.matches(pattern)) {
            let gap = panel.baseboard().err().or(inventory.gaps.first().cloned());
            parts.push(Part::new(
                pattern,
                gap.map_or(Ok(Vec::new()), Err),
                Some(pin),
            ));
        }
    }
    parts.extend(on_host(sight).into_iter().map(|part| Part {
        is_on_host: true,
        ..part
    }));
    Ok(parts)
}

fn bios(panel: &BmcControls<'_>, entries: &[&Firmware]) -> Reading<Vec<String>> {
    let stand_ins = panel
        .platform()
        .bios_firmware
        .iter()
        .filter_map(|id| entries.iter().find(|entry| entry.id == *id));
    match panel.bios_version() {
        Some(version) => Ok(vec![version]),
        None => stand_ins
            .filter_map(|entry| entry.version.clone().transpose())
            .collect(),
    }
}

fn on_host(sight: &DeviceSnapshot<'_>) -> Vec<Part> {
    let (baseline, host) = (sight.baseline(), sight.host());
    if sight.device.role == Role::NvlinkSwitch {
        let version = host
            .and_then(|host| host.nvos_version.clone())
            .map(|nvos| [vec![nvos.shown], nvos.aliases].concat());
        return vec![Part::new("nvos", version, baseline.software.nvos.as_ref())];
    }
    let ports = host.and_then(|host| Ok(&host.network.as_ref()?.ports));
    let pinned = baseline
        .network
        .used()
        .filter_map(|(name, _, spec)| Some((name.trim_end_matches(":1"), spec.firmware.as_ref()?)));
    let pinned: indexmap::IndexMap<&str, &Pin> = pinned.collect();
    let mut parts: Vec<Part> = Vec::new();
    for port in ports.iter().copied().flatten().filter(|port| port.rdma) {
        let part = Part::new(
            &port.name,
            Ok(Vec::from_iter(port.firmware.clone())),
            pinned.get(port.name.as_str()).copied(),
        );
        parts.push(Part {
            known_as: vec![port.name.clone()],
            board: Some(port.board_id.iter().cloned().collect()),
            ..part
        });
    }
    for (name, pin) in pinned {
        if !parts.iter().any(|part| part.name == name) {
            let part = Part::new(name, ports.clone().map(|_| Vec::new()), Some(pin));
            parts.push(Part {
                known_as: vec![name.into()],
                ..part
            });
        }
    }
    parts
}

/// The pinned parts on a host that cannot be asked. Any other that cannot be read stops the device.
pub(super) fn unread(
    parts: &[Part],
    sight: &DeviceSnapshot<'_>,
) -> Result<Vec<String>, ChangeOutcome> {
    let (hidden, others): (Vec<&Part>, Vec<&Part>) = parts
        .iter()
        .filter(|part| part.is_unread())
        .partition(|part| part.is_on_host && sight.host().is_err());
    let Some(first) = others.first() else {
        return Ok(hidden
            .iter()
            .filter(|_| sight.device.ssh.is_some())
            .map(|part| part.name.clone())
            .collect());
    };
    let names = fold(others.iter().map(|part| &part.name));
    Err(match &first.spellings {
        _ if sight.is_off()? => ChangeOutcome::unknown(
            format!("{names} can be read only with the host on"),
            "use `bringup power on DEVICE`",
        ),
        Err(unread) => ChangeOutcome::from(Unread {
            why: format!("{names} cannot be read: {}", unread.why),
            ..unread.clone()
        }),
        Ok(_) => ChangeOutcome::unknown(
            format!("{names} is pinned, and gives no version"),
            "see `bringup firmware list DEVICE -v`",
        ),
    })
}

pub(super) fn unseen(names: &[String]) -> ChangeOutcome {
    ChangeOutcome::unknown(
        format!(
            "{} cannot be read, since the host cannot be reached",
            fold(names)
        ),
        "run again once it can",
    )
}

pub(super) fn left_out(
    parts: &[Part],
    unread: &[String],
    sight: &DeviceSnapshot<'_>,
) -> Option<String> {
    let names = fold(
        parts
            .iter()
            .filter(|part| part.is_unread())
            .map(|part| &part.name),
    );
    let why = sight
        .host()
        .err()
        .filter(|_| !names.is_empty() || !unread.is_empty())?
        .why;
    Some(format!("{names} is left as it is, because {why}"))
}

/// Puts the versions from before the update `rollout` in the place of the baseline's pins.
pub(super) fn pin_as_recorded(
    parts: &mut Vec<Part>,
    history: &ChangeHistory,
    rollout: Option<&str>,
    serial: Option<&str>,
) -> Result<(), ChangeOutcome> {
    let changes = history.updates().filter(|change| {
        Some(change.rollout.as_str()) == rollout && change.serial.as_deref() == serial
    });
    let recorded: Vec<&Upgrade> = changes
        .flat_map(|change| change.flashed())
        .flat_map(|flash| &flash.upgrades)
        .collect();
    if recorded.is_empty() {
        return Err(ChangeOutcome::saying(
            ChangeStatus::Unchanged,
            "the last update did not touch it",
        ));
    }
    // A part that the update has lost, or renamed, is taken to run what it was given.
    for upgrade in &recorded {
        if parts.iter().all(|part| part.name != upgrade.part) {
            let part = Part::new(&upgrade.part, Ok(vec![upgrade.to.clone()]), None);
            parts.push(Part {
                known_as: vec![upgrade.part.clone()],
                is_on_host: upgrade.is_on_host,
                ..part
            });
        }
    }
    for part in parts {
        let before = recorded
            .iter()
            .find(|upgrade| upgrade.part == part.name)
            .and_then(|upgrade| upgrade.from.clone());
        part.pins = before
            .and_then(|version| Pin::new(vec![version]).ok())
            .into_iter()
            .collect();
    }
    Ok(())
}

pub fn running(upgrades: &[Upgrade], sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let parts = read(sight)?;
    let mut wrong: indexmap::IndexMap<String, Vec<&String>> = indexmap::IndexMap::new();
    for upgrade in upgrades {
        let Some(part) = parts.iter().find(|part| part.name == upgrade.part) else {
            // It is gone only if the list that lacks it is whole.
            if upgrade.is_on_host {
                sight.host()?.network.as_ref()?;
            } else {
                sight
                    .panel()?
                    .baseboard()
                    .and(sight.panel()?.firmware()?.whole())?;
            }
            wrong
                .entry("is no longer listed".into())
                .or_default()
                .push(&upgrade.part);
            continue;
        };
        match &part.spellings.as_ref()?[..] {
            [] => return Err(Unread::new(format!("{} gives no version", upgrade.part))),
            spellings
                if spellings
                    .iter()
                    .any(|version| is_same(version, &upgrade.to)) => {}
            [now, ..] => wrong
                .entry(format!("runs {now}, and not {}", upgrade.to))
                .or_default()
                .push(&upgrade.part),
        }
    }
    let shows = wrong
        .iter()
        .map(|(versions, names)| format!("{} {versions}", fold(names)))
        .collect::<Vec<_>>();
    Ok(Progress::done_if(wrong.is_empty(), shows.join("; ")))
}

pub fn level(unread_before: &[String], sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let parts = read(sight)?;
    let wrong = parts.iter().filter(|part| part.is_right() == Some(false));
    let wrong = text::list(
        wrong.filter_map(|part| Some(format!("{} runs {}", part.name, part.version()?))),
    );
    Ok(match unread(&parts, sight) {
        _ if !wrong.is_empty() => Progress::Idle(wrong),
        Ok(names) if names.is_empty() => Progress::DONE,
        Ok(names) if names == unread_before => Progress::Stopped(unseen(&names)),
        Ok(names) => return Err(Unread::new(format!("{} cannot be read", fold(names)))),
        Err(outcome) => return Err(Unread::new(outcome.message.into_iter().collect::<String>())),
    })
}
