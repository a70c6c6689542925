//! Where each device stands after all its runs, for handing it over.

use std::collections::HashMap;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::file::Result;
use super::{RunFolder, Store};
use crate::checks::{Observed, Purpose, Run, Wiring, leaves};
use crate::config::device::Device;
use crate::model::finding::{Finding, Report, Status, Verdict};
use crate::model::name::Name;
use crate::model::text::{list, printable};
use crate::plan::journal::History;
use crate::report::export::{Handover, Measured};

const MOST_NAMED: usize = 3;

#[derive(Default)]
struct Search {
    /// Its latest acceptance run has been taken in, so no older run matters.
    is_over: bool,
    /// A later run has already said what the same checks say now.
    has_preflight: bool,
}

impl Store {
    /// `runs` are newest first. A device is ready only if it passes its latest whole preflight, any part of one since,
    /// and its latest acceptance run, if it has had one.
    pub fn handovers<'a>(&self, devices: &[&'a Device], runs: &[RunFolder]) -> Result<Vec<Handover<'a>>> {
        let mut all: Vec<_> = devices.iter().map(|device| (Handover::unchecked(device), Search::default())).collect();
        for folder in runs {
            let run = folder.run()?;
            let (is_acceptance, positions) =
                (run.acceptance.is_some(), (0..).zip(&run.devices).map(|(at, it)| (&it.name, at)));
            let positions: HashMap<&Name, usize> = positions.collect();
            let is_open = |search: &Search| {
                !search.is_over && (is_acceptance || (run.purpose == Purpose::Preflight && !search.has_preflight))
            };
            let mut open = all
                .iter_mut()
                .filter(|(it, search)| is_open(search) && positions.contains_key(&it.device.name))
                .peekable();
            if open.peek().is_none() {
                continue;
            }
            let report = self.remarks(&run, folder, Timestamp::now())?.apply(&run, folder.judge(&run)?);
            let observed = folder.last_observed(&run)?;
            let wiring = Wiring::new(&run, &observed);
            for (handover, search) in open {
                let at = positions[&handover.device.name];
                let is_whole = !report.partial && observed.get(at).is_some();
                handover.take_verdict(&run, &report, at, is_whole || is_acceptance);
                if let Some(observed) = observed.get(at).filter(|_| is_whole && handover.run.is_none()) {
                    (handover.run, handover.checked) = (Some(run.id.clone()), Some(run.started));
                    handover.measured = measured(&run, &run.devices[at], observed, &wiring);
                }
                (search.is_over, search.has_preflight) =
                    (is_acceptance && (is_whole || search.has_preflight), search.has_preflight || is_whole);
            }
        }
        all.into_iter().map(|(handover, _)| self.settled(handover)).collect()
    }

    fn settled<'a>(&self, mut it: Handover<'a>) -> Result<Handover<'a>> {
        let history = History::new(&self.journal(&it.device.name).entries()?);
        let alters = |command: &str| ["provision", "firmware", "bios"].iter().any(|kind| command.starts_with(kind));
        let since = history.0.iter().rfind(|change| alters(&change.command) && Some(change.touched) > it.checked);
        let doubt = match (&it.run, since) {
            (None, _) => Some("it has had no whole preflight".into()),
            (_, Some(change)) => Some(format!("it has had no preflight since {} {}", change.command, change.id)),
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
        Self { device, reason, verdict: Verdict::Pass, problems, run, checked, is_accepted, measured }
    }

    /// Of a run that is not `is_whole`, only a problem counts.
    fn take_verdict(&mut self, run: &Run, report: &Report, at: usize, is_whole: bool) {
        let (own, name) = (&report.devices[at], &self.device.name);
        // What fails a rack and blames no device is against all of them.
        let is_against = |devices: &[Name], racks: &[Name]| {
            devices.contains(name) || (devices.is_empty() && racks.contains(&own.rack))
        };
        let shared = report.findings.iter().filter(|it| is_against(&it.devices, &it.racks)).map(|it| &it.finding);
        let mut problems: Vec<&Finding> =
            own.findings.iter().chain(shared).filter(|it| it.status >= Status::Unknown && it.cause.is_none()).collect();
        problems.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        let has_moved = run.devices[at]
            .serial
            .as_ref()
            .zip(self.device.serial.as_ref())
            .is_some_and(|(then, now)| !then.eq_ignore_ascii_case(now));
        let verdict = if is_whole { Status::from(own.verdict) } else { Status::Pass };
        let verdict = Verdict::of(
            problems.iter().map(|it| it.status).chain([verdict]).chain(has_moved.then_some(Status::Unknown)),
        );
        self.is_accepted |= run.acceptance.is_some() && verdict == Verdict::Pass;
        if verdict == Verdict::Pass {
            return;
        }
        let checks: IndexSet<&str> = problems.iter().map(|finding| finding.check).collect();
        let why = match problems.first().filter(|_| !has_moved) {
            Some(first) => format!("{}: {}", list(checks.iter().take(MOST_NAMED)), printable(&first.message)),
            None if has_moved => "it was of another machine".into(),
            None => "it was not judged".into(),
        };
        if Status::from(verdict) > self.verdict.into() {
            (self.verdict, self.reason) = (verdict, Some(format!("{verdict} in run {} ({why})", run.id)));
        }
        let all: IndexSet<_> =
            self.problems.iter().copied().chain(problems.iter().map(|it| (it.check, it.status))).collect();
        self.problems = all.into_iter().collect();
    }
}

fn measured(run: &Run, device: &Device, observed: &Observed, wiring: &Wiring) -> Measured {
    let host = observed.host().ok();
    let (cpu, smi) = (host.and_then(|host| host.cpu.as_ref().ok()), host.and_then(|host| host.smi.as_ref().ok()));
    let model = smi.and_then(|smi| smi.gpus.iter().find_map(|gpu| gpu.model.clone().ok()?));
    Measured {
        platform: run.subject(device).platform.or_else(|| observed.platform()),
        serial: observed.serial(),
        threads: cpu.map(|cpu| cpu.threads),
        layout: cpu.and_then(|cpu| cpu.layout),
        memory: host.and_then(|host| host.memory.clone().ok()),
        gpus: smi.map(|smi| smi.gpus.len()).zip(model),
        driver: smi.map(|smi| smi.driver.clone()),
        leaves: leaves(wiring, device),
    }
}
