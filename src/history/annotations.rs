//! What is known of a run beside its evidence: waivers, the punch list's owners, and parts replaced since.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checks::assemble;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Action, Finding, Report, SharedFinding, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::run::{InventorySlot, Run, Waiver};

/// Who has a finding in hand, or what they did about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub schema: u32,
    pub place: Name,
    pub check: String,
    pub owner: Option<String>,
    pub action: Option<Action>,
}

/// A part's serial, or a firmware version, that a run found changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartChange {
    pub device: Name,
    pub part: String,
    pub is_hardware: bool,
    pub was: String,
    pub now: String,
    pub seen: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotations {
    pub schema: u32,
    /// The time at which waivers expire or do not.
    pub at: Timestamp,
    pub waivers: Vec<Waiver>,
    pub notes: Vec<Note>,
    pub turnovers: Vec<PartChange>,
    /// Where a device has results from an earlier run, when the oldest was measured.
    pub oldest: BTreeMap<Name, Timestamp>,
}

impl Waiver {
    /// Why it no longer holds, if it does not.
    pub fn lapse(
        &self,
        turnovers: &[PartChange],
        slots: &[InventorySlot],
        at: Timestamp,
    ) -> Option<&'static str> {
        let is_its = |device: &Name| self.devices(slots).any(|own| own == device);
        let is_void = turnovers
            .iter()
            .any(|it| it.is_hardware && it.seen > self.seen && is_its(&it.device));
        let reasons = [
            (self.revoked.is_some(), "revoked"),
            (is_void, "void"),
            (self.granted.expires < at, "expired"),
        ];
        reasons
            .into_iter()
            .find_map(|(holds, reason)| holds.then_some(reason))
    }
}

impl Annotations {
    fn lapse(&self, waiver: &Waiver, run: &Run) -> Option<&'static str> {
        waiver.lapse(&self.turnovers, &run.slots, self.at)
    }

    /// What has changed since the device's results in this acceptance run were measured.
    fn turnovers_since<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a PartChange> {
        let is_later = |it: &&PartChange| {
            it.seen > self.oldest.get(&it.device).copied().unwrap_or(run.started)
        };
        self.turnovers
            .iter()
            .filter(|_| run.acceptance.is_some())
            .filter(is_later)
    }

    pub fn replaced(&self, run: &Run) -> Vec<Name> {
        let replaced = self
            .turnovers_since(run)
            .filter(|it| it.is_hardware)
            .map(|it| it.device.clone());
        replaced
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn apply(&self, run: &Run, mut report: Report) -> Report {
        self.void(run, &mut report);
        let (places, mut lapsed) = (self.waivers.iter().map(|waiver| &waiver.place), Vec::new());
        let serials: HashMap<&Name, Option<String>> = places
            .map(|place| (place, report.serial_of(run, place)))
            .collect();
        let own = report.devices.iter_mut().flat_map(|device| {
            let problems = device.findings.edit(|finding| finding.status.is_problem());
            problems.map(|finding| (std::slice::from_ref(&device.name), finding))
        });
        let shared = report
            .findings
            .iter_mut()
            .map(|shared| (&shared.racks[..], &mut shared.finding));
        for (places, finding) in own
            .chain(shared)
            .filter(|(_, finding)| finding.status.is_problem())
        {
            let covers = |waiver: &&Waiver| {
                places.iter().any(|place| {
                    waiver.covers(
                        run,
                        place,
                        serials.get(place).and_then(Option::as_deref),
                        finding,
                    )
                })
            };
            let (held, gone): (Vec<_>, Vec<_>) = self
                .waivers
                .iter()
                .filter(covers)
                .partition(|waiver| self.lapse(waiver, run).is_none());
            match (held.last(), gone.last()) {
                (Some(waiver), _) => {
                    (finding.status, finding.cause, finding.waiver) =
                        (Status::Waived, None, Some(waiver.granted.clone().into()))
                }
                (_, Some(waiver)) => lapsed.extend(self.lapse(waiver, run).map(|why| {
                    format!(
                        "The waiver of {} on {} is {why}.",
                        waiver.check, waiver.place
                    )
                })),
                _ => {}
            }
            for note in self
                .notes
                .iter()
                .filter(|note| note.check == finding.check.as_str() && places.contains(&note.place))
            {
                finding.owner = note.owner.clone().or(finding.owner.take());
                finding.actions.extend(note.action.clone());
            }
        }
        lapsed.dedup();
        report.notes.extend(
            lapsed
                .into_iter()
                .chain(self.firmware_notes(run))
                .map(Into::into),
        );
        unfold_from_the_waived(&mut report);
        add_up_again(run, report)
    }

    /// A new part inherits no pass, and nor do the results that its rack got with the old one.
    fn void(&self, run: &Run, report: &mut Report) {
        let remedy = format!(
            "retest what it took part in, and no more, with `bringup runs rerun {}`",
            run.id
        );
        let void = |finding: &mut Finding| {
            if finding.status != Status::Skipped && finding.check != check_ids::IDENTITY_REPLACED {
                (finding.status, finding.cause) =
                    (Status::Unknown, Some(check_ids::IDENTITY_REPLACED));
            }
        };
        for turnover in self.turnovers_since(run).filter(|it| it.is_hardware) {
            // A switch tray carried the rack's tests, even if it was not their target.
            let counts = |slot: &&InventorySlot| {
                slot.name == turnover.device
                    && (slot.role == Role::NvlinkSwitch || run.rack_of(&slot.name).is_some())
            };
            let Some(slot) = run.slots.iter().find(counts) else {
                continue;
            };
            let finding = Finding::unknown(
                "a part has been replaced since it was tested, so its results and its rack's are void",
                &remedy,
            );
            let finding = Finding {
                check: check_ids::IDENTITY_REPLACED,
                ..finding
                    .subject(&turnover.part)
                    .expected(&turnover.was)
                    .observed(&turnover.now)
            };
            report
                .findings
                .iter_mut()
                .filter(|shared| shared.racks.contains(&slot.rack))
                .for_each(|shared| void(&mut shared.finding));
            match report
                .devices
                .iter_mut()
                .find(|device| device.name == slot.name)
            {
                Some(device) => {
                    device.findings.edit(|_| true).for_each(void);
                    device.findings.push(finding);
                }
                None => {
                    let finding = finding.subject(format!("{} {}", slot.name, turnover.part));
                    report.findings.push(SharedFinding {
                        finding,
                        devices: Vec::new(),
                        racks: vec![slot.rack.clone()],
                    });
                }
            }
        }
    }

    fn firmware_notes(&self, run: &Run) -> Vec<String> {
        let flashed = self.turnovers_since(run).filter(|it| {
            !it.is_hardware && run.devices.iter().any(|device| device.name == it.device)
        });
        let (during, after): (Vec<_>, Vec<_>) =
            flashed.partition(|it| run.finished.is_none_or(|finished| it.seen <= finished));
        let notes = [
            (
                during,
                "Results from before and after a firmware change are mixed on",
            ),
            (after, "Firmware has changed since this run on"),
        ];
        notes
            .into_iter()
            .filter(|(all, _)| !all.is_empty())
            .map(|(all, text)| format!("{text}: {}.", fold(all.iter().map(|it| &it.device))))
            .collect()
    }
}

/// A waiver covers no consequence of its finding, and so each of those must show by itself.
fn unfold_from_the_waived(report: &mut Report) {
    let open = |findings: &mut dyn Iterator<Item = &Finding>| -> HashSet<CheckId> {
        findings
            .filter(|finding| finding.status >= Status::Warn && finding.cause.is_none())
            .map(|finding| finding.check)
            .collect()
    };
    let shared = open(&mut report.findings.iter().map(|shared| &shared.finding));
    let anywhere = &open(&mut report.devices.iter().flat_map(|device| &device.findings)) | &shared;
    // The stages that a node missed are one gap, and fold under the first of them.
    let mut heirs: HashMap<CheckId, CheckId> = HashMap::new();
    for device in &mut report.devices {
        let own = open(&mut device.findings.iter());
        let waived = device
            .findings
            .iter()
            .filter(|it| it.status == Status::Waived);
        let waived: HashMap<CheckId, Option<String>> =
            waived.map(|it| (it.check, it.stage.clone())).collect();
        let mut first: HashMap<String, CheckId> = HashMap::new();
        let is_gone = |cause| {
            !anywhere.contains(&cause) || (waived.contains_key(&cause) && !own.contains(&cause))
        };
        for finding in device
            .findings
            .edit(|finding| finding.cause.is_some_and(is_gone))
        {
            let Some(cause) = finding.cause else { continue };
            let is_missed = finding.status == Status::Unknown
                && waived
                    .get(&cause)
                    .is_some_and(|stage| *stage != finding.stage);
            finding.cause = first.get(&finding.message).copied().filter(|_| is_missed);
            if is_missed {
                heirs.entry(cause).or_insert(
                    *first
                        .entry(finding.message.clone())
                        .or_insert(finding.check),
                );
            }
        }
    }
    for shared in &mut report.findings {
        let cause = shared.finding.cause;
        shared.finding.cause = cause.and_then(|cause| {
            if anywhere.contains(&cause) {
                Some(cause)
            } else {
                heirs.get(&cause).copied()
            }
        });
    }
}

fn add_up_again(run: &Run, mut report: Report) -> Report {
    let own: HashMap<_, _> = report
        .devices
        .iter_mut()
        .map(|device| (device.name.clone(), std::mem::take(&mut device.findings)))
        .collect();
    let again = assemble(run, own, std::mem::take(&mut report.findings));
    for (device, judged) in report.devices.iter_mut().zip(again.devices) {
        (device.findings, device.verdict) = (judged.findings, judged.verdict);
    }
    let all = report
        .devices
        .iter()
        .flat_map(|device| &device.findings)
        .chain(again.findings.iter().map(|shared| &shared.finding));
    for stage in &mut report.stages {
        let worst = all
            .clone()
            .filter(|finding| finding.stage.as_ref() == Some(&stage.name))
            .map(|finding| finding.status)
            .max();
        stage.status = worst.unwrap_or(stage.status);
    }
    Report {
        verdict: again.verdict,
        racks: again.racks,
        findings: again.findings,
        ..report
    }
}
