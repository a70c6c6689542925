//! Runs the checks over a run's facts. Those of a large run do not fit in memory, so each rack is looked at alone,
//! and the few checks that need other devices come last, on what was kept.

use std::collections::HashMap;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::cabling::Wire;
use super::causes::{fold_repeats, fold_under_causes};
use super::{CHECKS, Check, Fleet, Judged, Member, Observed, Rack, Scope, Target, assemble};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::finding::SkipReason;
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::findings::{Findings, Pool};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::units::Celsius;
use crate::run::Run;

pub struct Judge<'a> {
    fleet: Fleet<'a>,
    pool: Pool,
    racks: Vec<SeenRack<'a>>,
}

pub struct SeenRack<'a> {
    devices: Vec<SeenDevice<'a>>,
    shared: Vec<SharedFinding>,
}

struct SeenDevice<'a> {
    member: Member<'a>,
    wires: Vec<Wire>,
    role: Role,
    serial: Option<String>,
    is_simulated: bool,
    /// Pairs with [`NOTES`].
    notes: [bool; NOTES.len()],
    /// Of the checks that need no other device, not yet folded.
    findings: Findings,
}

impl<'a> Judge<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            fleet: Fleet::new(run),
            pool: Pool::default(),
            racks: Vec::new(),
        }
    }

    /// All that needs one rack's facts. Several racks may be looked at at once.
    pub fn look<'o>(
        &self,
        members: impl Iterator<Item = (&'a Device, &'o Observed)>,
    ) -> SeenRack<'a> {
        let (run, members) = (self.fleet.run, Vec::from_iter(members));
        let wires: Vec<_> = members
            .iter()
            .map(|(device, seen)| self.fleet.wiring.trace(run, device, seen))
            .collect();
        let targets: Vec<_> = (members.iter().zip(&wires))
            .map(|((device, seen), wires)| Target {
                wires,
                slots: self.fleet.slots(&device.rack),
                ..Target::new(device, seen, run)
            })
            .collect();
        let see =
            |(&(device, observed), target): (&(&'a Device, &Observed), &Target<'_>)| SeenDevice {
                member: Member::new(device, observed),
                wires: Vec::new(),
                role: target.role,
                serial: observed.serial(),
                is_simulated: observed.simulated,
                notes: NOTES.map(|(_, applies)| applies(target)),
                findings: own_findings(target).into(),
            };
        let mut devices: Vec<_> = members.par_iter().zip(&targets).map(see).collect();
        let shared = shared_findings(
            run,
            &Rack {
                targets: targets.iter().collect(),
            },
        );
        devices
            .iter_mut()
            .zip(wires)
            .for_each(|(device, wires)| device.wires = wires);
        SeenRack { devices, shared }
    }

    pub fn add(&mut self, mut rack: SeenRack<'a>) {
        for device in &mut rack.devices {
            self.fleet
                .add(&device.member, std::mem::take(&mut device.wires));
            device.findings = self.pool.share(std::mem::take(&mut device.findings));
        }
        self.racks.push(rack);
    }

    pub fn report(mut self) -> Report {
        let (mut seen, mut shared) = (IndexMap::<&Name, SeenDevice<'_>>::new(), Vec::new());
        for mut rack in self.racks {
            for device in &mut rack.devices {
                device.findings = self.pool.share(all_findings(device, &self.fleet).into());
            }
            let own = || rack.devices.iter().flat_map(|device| &device.findings);
            let is_found =
                |cause: &CheckId| own().any(|it| it.check == *cause && it.status.is_problem());
            rack.shared
                .iter_mut()
                .for_each(|it| it.finding.cause = it.finding.cause.filter(is_found));
            shared.extend(rack.shared);
            seen.extend(
                rack.devices
                    .into_iter()
                    .map(|device| (&device.member.device.name, device)),
            );
        }
        let own = seen
            .iter_mut()
            .map(|(name, device)| ((*name).clone(), std::mem::take(&mut device.findings)));
        let mut report = assemble(self.fleet.run, HashMap::from_iter(own), shared);
        for device in &mut report.devices {
            seen.get(&device.name)
                .inspect(|seen| (device.role, device.serial) = (seen.role, seen.serial.clone()));
        }
        report.simulated |= seen.values().any(|device| device.is_simulated);
        for (index, (text, _)) in NOTES.iter().enumerate() {
            let names = fold(
                seen.iter()
                    .filter(|(_, device)| device.notes[index])
                    .map(|(name, _)| *name),
            );
            report
                .notes
                .extend((!names.is_empty()).then(|| format!("{text}: {names}.").into()));
        }
        report
    }
}

/// For facts that are in memory. `observed` pairs with `run.devices`.
pub fn judge(run: &Run, observed: &[Observed]) -> Report {
    let (mut judge, mut racks) = (Judge::new(run), IndexMap::<&Name, Vec<_>>::new());
    for (device, observed) in run.devices.iter().zip(observed) {
        racks
            .entry(&device.rack)
            .or_default()
            .push((device, observed));
    }
    racks
        .into_values()
        .for_each(|members| judge.add(judge.look(members.into_iter())));
    judge.report()
}

/// Some checks on one device. One that needs other devices is unknown.
pub fn judge_alone(
    run: &Run,
    device: &Device,
    observed: &Observed,
    ids: &[CheckId],
) -> Vec<Finding> {
    let target = Target::new(device, observed, run);
    let checks = CHECKS.iter().filter(|check| ids.contains(&check.id));
    let mut findings: Vec<Finding> = checks.flat_map(|check| run_check(check, &target)).collect();
    fold_under_causes(&mut findings);
    findings
}

pub fn room_temperature(run: &Run, device: &Device, observed: &Observed) -> Option<Celsius> {
    Some(
        super::facility::ambient(&Target::new(device, observed, run))
            .ok()??
            .1,
    )
}

fn checks_of(run: &Run, role: Role) -> impl Iterator<Item = &'static Check> {
    run.checks()
        .filter(move |check| !check.is_per_rack() && check.roles.contains(&role))
}

/// Whatever was asked for, the reader needs to know which hop failed, so reach is always judged.
fn own_findings(target: &Target<'_>) -> Vec<Finding> {
    let is_wanted = |check: &&Check| {
        matches!(check.scope, Scope::Device(_))
            && (target.run.selection.includes(check) || check.id.is_reach())
    };
    checks_of(target.run, target.role)
        .filter(is_wanted)
        .flat_map(|check| run_check(check, target))
        .collect()
}

fn all_findings(seen: &SeenDevice<'_>, fleet: &Fleet<'_>) -> Vec<Finding> {
    let (run, mut own) = (fleet.run, seen.findings.iter().peekable());
    let results = checks_of(run, seen.role).map(|check| {
        let is_asked = run.selection.includes(check);
        let findings = match check.scope {
            Scope::Fleet(judge) if is_asked => {
                labelled(check, seen.member.device, || judge(&seen.member, fleet))
            }
            _ => std::iter::from_fn(|| own.next_if(|it| it.check == check.id).cloned()).collect(),
        };
        (check.id, is_asked, findings)
    });
    let results: Vec<_> = results.collect();
    let asked = results
        .iter()
        .filter(|(_, is_asked, _)| *is_asked)
        .flat_map(|(.., findings)| findings);
    let causes: Vec<CheckId> = asked.filter_map(|finding| finding.cause).collect();
    let shown = |(check, is_asked, findings): (_, _, Vec<_>)| match is_asked
        || (causes.contains(&check) && !findings.is_empty())
    {
        true => findings,
        false => vec![Finding {
            check,
            ..Finding::skipped_for(SkipReason::LeftOut)
        }],
    };
    let mut findings: Vec<Finding> = results.into_iter().flat_map(shown).collect();
    fold_repeats(&mut findings);
    fold_under_causes(&mut findings);
    findings
}

fn run_check(check: &Check, target: &Target<'_>) -> Vec<Finding> {
    let about_gpus = check
        .probes
        .iter()
        .any(|probe| probe.id == crate::facts::host::nvidia_smi::PROBE.id);
    labelled(check, target.device, || match check.scope {
        _ if about_gpus && target.has_no_gpus() && check.id != check_ids::PCIE_GPUS => {
            Ok(vec![Finding::skipped(
                "the baseline says that there are no GPUs",
            )])
        }
        Scope::Device(judge) => judge(target),
        Scope::Fleet(_) | Scope::Rack(_) => Ok(Vec::new()),
    })
}

/// Never empty.
fn labelled(check: &Check, device: &Device, judge: impl FnOnce() -> Judged) -> Vec<Finding> {
    let mut findings = match device.has(check.via)
        || matches!(check.id, check_ids::REACH_BMC | check_ids::REACH_SSH)
    {
        true => judge().unwrap_or_else(|unread| vec![unread.into()]),
        false => vec![Finding::skipped(format!(
            "the inventory gives no {} address",
            check.via
        ))],
    };
    if findings.is_empty() {
        findings.push(Finding::unknown(
            "there was nothing to judge",
            "read the run's saved evidence",
        ));
    }
    // One cause can leave dozens of members unread.
    findings.dedup();
    for finding in &mut findings {
        finding.check = check.id;
        if check.via == Via::Ssh && finding.status != Status::Skipped && finding.evidence.is_empty()
        {
            finding.evidence = check.probes.iter().map(|probe| probe.id.into()).collect();
        }
    }
    findings
}

fn shared_findings(run: &Run, rack: &Rack<'_>) -> Vec<SharedFinding> {
    let judged = run.checks().filter_map(|check| {
        let Scope::Rack(judge) = check.scope else {
            return None;
        };
        let (name, (finding, devices)) = (&rack.targets.first()?.device.rack, judge(rack)?);
        let (finding, devices) = if run.selection.includes(check) {
            (finding, devices)
        } else {
            (Finding::skipped_for(SkipReason::LeftOut), Vec::new())
        };
        Some(SharedFinding {
            finding: Finding {
                check: check.id,
                ..finding
            },
            devices,
            racks: vec![name.clone()],
        })
    });
    judged.collect()
}

type Note = (&'static str, fn(&Target<'_>) -> bool);

/// What a reader must know of some devices to weigh their verdict.
const NOTES: [Note; 5] = [
    ("No baseline, so only health was checked", |it| {
        it.device.baseline.is_none()
    }),
    ("Judged against an example baseline", |it| {
        !it.run.simulated && it.baseline.example.is_some_and(|is| is.0)
    }),
    (
        "The baseline's pins for compute devices do not apply to",
        |it| it.role != Role::Compute && !it.baseline.compute_only().is_empty(),
    ),
    (
        "No BMC address, so nothing was checked over Redfish",
        |it| it.device.bmc.is_none(),
    ),
    ("No SSH address, so nothing was checked on the host", |it| {
        it.device.ssh.is_none() && it.role != Role::PowerShelf
    }),
];
