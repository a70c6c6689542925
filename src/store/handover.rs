//! Where each device stands after all its runs, for handing it over.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use jiff::Timestamp;

use super::file::Result;
use super::{RunFolder, Store};
use crate::checks::{CHECKS, Observed, Wiring, leaves};
use crate::config::device::Device;
use crate::history::{Handover, Measured};
use crate::model::check::CheckId;
use crate::model::finding::SkipReason;
use crate::model::finding::{DeviceReport, Finding, Report, SharedFinding, Status, Verdict};
use crate::model::name::Name;
use crate::model::text::{list, printable};
use crate::plan::journal::ChangeHistory;
use crate::run::{Purpose, Run};

const MOST_NAMED: usize = 3;

/// What the later runs of a device have settled.
#[derive(Default)]
struct Search {
    has_preflight: bool,
    playbooks: HashSet<String>,
    /// The checks that they could not make, for want of the device's neighbours.
    unseen: Vec<CheckId>,
}

impl Search {
    fn is_open(&self, run: &Run) -> bool {
        let lacks_checks = !self.has_preflight || !self.unseen.is_empty();
        match &run.acceptance {
            Some(acceptance) => {
                lacks_checks || !self.playbooks.contains(&acceptance.playbook.source.label)
            }
            None => lacks_checks && run.purpose == Purpose::Preflight,
        }
    }

    /// Whether no later run of its kind has taken this one's place.
    fn is_latest(&self, run: &Run) -> bool {
        if run.acceptance.is_some() {
            self.playbooks.is_empty()
        } else {
            !self.has_preflight
        }
    }

    /// Whether this finding of an older run is a failure that nothing since has tried again.
    fn still_fails(&self, run: &Run, finding: &Finding) -> bool {
        let is_untried = match finding.check.is_preflight() {
            true => !self.has_preflight || self.unseen.contains(&finding.check),
            false => run
                .acceptance
                .iter()
                .any(|it| !self.playbooks.contains(&it.playbook.source.label)),
        };
        is_untried && finding.status == Status::Fail
    }

    fn take_whole(&mut self, report: &Report, own: &DeviceReport) {
        let is_part = report
            .racks
            .iter()
            .any(|rack| rack.name == own.rack && rack.devices_checked < rack.devices_in_rack);
        let of_the_rack = CHECKS
            .iter()
            .filter(|check| is_part && check.is_per_rack())
            .map(|check| check.id);
        let unseen = own
            .findings
            .iter()
            .filter(|it| it.skip_reason == Some(SkipReason::NoPeers))
            .map(|it| it.check)
            .chain(of_the_rack);
        self.unseen = unseen
            .filter(|check| !self.has_preflight || self.unseen.contains(check))
            .collect();
        self.has_preflight = true;
    }
}

impl Store {
    /// `runs` are newest first. docs/export.md gives the rule.
    pub fn handovers<'a>(
        &self,
        devices: &[&'a Device],
        runs: &[RunFolder],
    ) -> Result<Vec<Handover<'a>>> {
        let mut all: Vec<_> = devices
            .iter()
            .map(|device| (Handover::unchecked(device), Search::default()))
            .collect();
        for folder in runs {
            let run = folder.run()?;
            let positions: HashMap<&Name, usize> =
                run.devices.iter().map(|it| &it.name).zip(0..).collect();
            let open = all.iter_mut().filter(|(it, search)| {
                search.is_open(&run) && positions.contains_key(&it.device.name)
            });
            let open: Vec<_> = open.collect();
            if open.is_empty() {
                continue;
            }
            let report = self
                .remarks(&run, folder, Timestamp::now())?
                .apply(&run, folder.judge(&run)?);
            let (wiring, mut read) = (Wiring::new(&run), Vec::new());
            folder.each_last_observed(&run, |device, observed| {
                read.push(measured(&run, device, observed, &wiring));
            })?;
            for (handover, search) in open {
                let at = positions[&handover.device.name];
                let (own, whole) = (
                    &report.devices[at],
                    read.get_mut(at)
                        .map(std::mem::take)
                        .filter(|_| !report.partial),
                );
                let mut problems = problems(&report, own);
                let has_moved = run.devices[at]
                    .serial
                    .as_ref()
                    .zip(handover.device.serial.as_ref());
                let has_moved =
                    has_moved.is_some_and(|(then, now)| !then.eq_ignore_ascii_case(now));
                if search.is_latest(&run) {
                    // Of a partial preflight, only a problem counts.
                    let verdict = if whole.is_some() || run.acceptance.is_some() {
                        own.verdict
                    } else {
                        Verdict::Pass
                    };
                    handover.take_verdict(&run, verdict, &problems, has_moved);
                    handover.is_accepted |=
                        run.acceptance.is_some() && verdict == Verdict::Pass && !has_moved;
                } else {
                    problems.retain(|finding| search.still_fails(&run, finding) && !has_moved);
                    handover.take_verdict(&run, Verdict::Pass, &problems, false);
                }
                if let Some(measured) = whole {
                    if !search.has_preflight {
                        (handover.run, handover.checked) =
                            (Some(run.id.clone()), Some(run.started));
                        handover.measured = measured;
                    }
                    search.take_whole(&report, own);
                }
                // One that was cut short has not tried everything again.
                let finished = run
                    .acceptance
                    .as_ref()
                    .filter(|_| search.playbooks.is_empty() || own.verdict != Verdict::Incomplete);
                search
                    .playbooks
                    .extend(finished.map(|it| it.playbook.source.label.clone()));
            }
        }
        all.into_iter()
            .map(|(handover, _)| self.settled(handover))
            .collect()
    }

    fn settled<'a>(&self, mut it: Handover<'a>) -> Result<Handover<'a>> {
        let history = ChangeHistory::new(&self.journal(&it.device.name).entries()?);
        let since = history
            .0
            .iter()
            .rfind(|change| change.needs_new_preflight() && Some(change.touched) > it.checked);
        let doubt = match (&it.run, since) {
            (None, _) => Some("it has had no whole preflight".into()),
            (_, Some(change)) => Some(format!(
                "it has had no preflight since {} {}",
                change.command, change.id
            )),
            _ => None,
        };
        if let Some(doubt) = doubt.filter(|_| it.reason.is_none()) {
            (it.reason, it.verdict) = (Some(doubt), Verdict::Incomplete);
        }
        Ok(it)
    }
}

impl<'a> Handover<'a> {
    fn unchecked(device: &'a Device) -> Self {
        let (reason, problems, run, checked, is_accepted, measured) = Default::default();
        Self {
            device,
            reason,
            verdict: Verdict::Pass,
            problems,
            run,
            checked,
            is_accepted,
            measured,
        }
    }

    fn take_verdict(
        &mut self,
        run: &Run,
        verdict: Verdict,
        problems: &[&Finding],
        has_moved: bool,
    ) {
        let statuses = problems.iter().map(|it| it.status).chain([verdict.into()]);
        let verdict = Verdict::of(statuses.chain(has_moved.then_some(Status::Unknown)));
        if verdict == Verdict::Pass {
            return;
        }
        let checks: IndexSet<CheckId> = problems.iter().map(|finding| finding.check).collect();
        let why = match problems.first().filter(|_| !has_moved) {
            Some(first) => format!(
                "{}: {}",
                list(checks.iter().take(MOST_NAMED)),
                printable(&first.message)
            ),
            None if has_moved => "it was of another machine".into(),
            None => "it was not judged".into(),
        };
        if Status::from(verdict) > self.verdict.into() {
            (self.verdict, self.reason) = (
                verdict,
                Some(format!("{verdict} in run {} ({why})", run.id)),
            );
        }
        let all: IndexSet<_> = self
            .problems
            .iter()
            .copied()
            .chain(problems.iter().map(|it| (it.check, it.status)))
            .collect();
        self.problems = all.into_iter().collect();
    }
}

/// The worst first. What fails a rack and blames no device is against all of them.
fn problems<'a>(report: &'a Report, own: &'a DeviceReport) -> Vec<&'a Finding> {
    let is_against = |it: &&SharedFinding| {
        it.devices.contains(&own.name) || (it.devices.is_empty() && it.racks.contains(&own.rack))
    };
    let all = own.findings.iter().chain(
        report
            .findings
            .iter()
            .filter(is_against)
            .map(|it| &it.finding),
    );
    let mut problems: Vec<_> = all
        .filter(|it| it.status >= Status::Unknown && it.cause.is_none())
        .collect();
    problems.sort_by_key(|finding| std::cmp::Reverse(finding.status));
    problems
}

fn measured(run: &Run, device: &Device, observed: &Observed, wiring: &Wiring) -> Measured {
    let host = observed.host().ok();
    let (cpu, smi) = (
        host.and_then(|host| host.cpu.as_ref().ok()),
        host.and_then(|host| host.smi.as_ref().ok()),
    );
    let model = smi.and_then(|smi| smi.gpus.iter().find_map(|gpu| gpu.model.clone().ok()?));
    Measured {
        platform: run.subject(device).platform.or_else(|| observed.platform()),
        serial: observed.serial(),
        threads: cpu.map(|cpu| cpu.threads),
        layout: cpu.and_then(|cpu| cpu.layout),
        memory: host.and_then(|host| host.memory.clone().ok()),
        gpus: smi.map(|smi| smi.gpus.len()).zip(model),
        driver: smi.map(|smi| smi.driver.clone()),
        leaves: leaves(&wiring.trace(run, device, observed)),
    }
}
