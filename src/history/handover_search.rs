//! The hand-over rule: whether a device is ready, given its runs from the newest to the oldest.
//!
//! A device is ready if it passes its latest whole preflight, any partial one since, and its latest
//! acceptance run if it has had one. An older failure stands until a later run has tried the same
//! thing again: the same playbook for a test, and the same neighbours for a check that needs them.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexSet;

use super::handover::{Handover, Measured};
use crate::checks::CHECKS;
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::finding::{DeviceReport, Finding, Report, SkipReason, Status, Verdict};
use crate::model::text::{list, printable};
use crate::plan::journal::ChangeHistory;
use crate::run::{Purpose, Run};

/// How many checks the reason for draining a device names.
const MOST_NAMED_CHECKS: usize = 3;

/// One device's [`Handover`] in the making, with what the newer runs have already settled.
pub struct HandoverSearch<'a> {
    handover: Handover<'a>,
    /// Whether a newer run held a whole preflight.
    has_preflight: bool,
    /// The labels of the playbooks that newer runs have run.
    playbooks: HashSet<String>,
    /// The checks that no newer run could make, because it lacked the device's neighbours.
    unmade_checks: Vec<CheckId>,
}

impl<'a> HandoverSearch<'a> {
    /// Starts with nothing known of `device`.
    pub fn new(device: &'a Device) -> Self {
        let handover = Handover {
            device,
            reason: None,
            verdict: Verdict::Pass,
            problems: Vec::new(),
            run: None,
            checked: None,
            is_accepted: false,
            measured: Measured::default(),
        };
        Self {
            handover,
            has_preflight: false,
            playbooks: HashSet::new(),
            unmade_checks: Vec::new(),
        }
    }

    /// The device that the search is about.
    pub fn device(&self) -> &'a Device {
        self.handover.device
    }

    /// Whether `run`, which is older than those added so far, could still change the result.
    pub fn needs(&self, run: &Run) -> bool {
        let lacks_checks = !self.has_preflight || !self.unmade_checks.is_empty();
        if run.acceptance.is_some() {
            lacks_checks || self.has_new_playbook(run)
        } else {
            lacks_checks && run.purpose == Purpose::Preflight
        }
    }

    /// Takes in the next older run. `position` is the device's index in the run and in its report,
    /// and `measured` is None if the run held no preflight.
    pub fn add_run(
        &mut self,
        run: &Run,
        report: &Report,
        position: usize,
        measured: Option<Measured>,
    ) {
        let own = &report.devices[position];
        let whole_preflight = if report.partial { None } else { measured };
        let is_other_machine = serials_differ(&run.devices[position], self.device());
        let mut problems = problems_against(report, own);

        if self.is_latest_of_its_kind(run) {
            let is_acceptance = run.acceptance.is_some();
            // Of a partial preflight, only the problems count.
            let counts_in_full = is_acceptance || whole_preflight.is_some();
            let verdict = if counts_in_full {
                own.verdict
            } else {
                Verdict::Pass
            };
            self.record(run, verdict, &problems, is_other_machine);
            if is_acceptance && verdict == Verdict::Pass && !is_other_machine {
                self.handover.is_accepted = true;
            }
        } else if !is_other_machine {
            problems.retain(|finding| self.still_fails(run, finding));
            self.record(run, Verdict::Pass, &problems, false);
        }

        if let Some(measured) = whole_preflight {
            self.add_whole_preflight(run, report, own, measured);
        }
        if let Some(acceptance) = &run.acceptance {
            // An older run that was cut short has not tried everything again.
            if self.playbooks.is_empty() || own.verdict != Verdict::Incomplete {
                self.playbooks
                    .insert(acceptance.playbook.source.label.clone());
            }
        }
    }

    /// Ends the search. A device with no problem is still not ready if it has had no whole
    /// preflight, or none since a change in its journal.
    pub fn finish(self, changes: &ChangeHistory) -> Handover<'a> {
        let mut handover = self.handover;
        if handover.reason.is_some() {
            return handover;
        }
        let unchecked_change = changes.0.iter().rfind(|change| {
            change.needs_new_preflight() && Some(change.touched) > handover.checked
        });
        let reason = match (&handover.run, unchecked_change) {
            (None, _) => "it has had no whole preflight".to_owned(),
            (_, Some(change)) => format!(
                "it has had no preflight since {} {}",
                change.command, change.id
            ),
            (_, None) => return handover,
        };
        handover.reason = Some(reason);
        handover.verdict = Verdict::Incomplete;
        handover
    }

    /// Whether `run` is of a playbook that no newer run has run.
    fn has_new_playbook(&self, run: &Run) -> bool {
        let acceptance = run.acceptance.as_ref();
        acceptance
            .is_some_and(|acceptance| !self.playbooks.contains(&acceptance.playbook.source.label))
    }

    fn is_latest_of_its_kind(&self, run: &Run) -> bool {
        if run.acceptance.is_some() {
            self.playbooks.is_empty()
        } else {
            !self.has_preflight
        }
    }

    /// Whether no newer run has made this preflight check.
    fn is_unmade(&self, check: CheckId) -> bool {
        !self.has_preflight || self.unmade_checks.contains(&check)
    }

    /// Whether a finding of an older run is a failure that no newer run has tried again.
    fn still_fails(&self, run: &Run, finding: &Finding) -> bool {
        let is_untried = if finding.check.is_preflight() {
            self.is_unmade(finding.check)
        } else {
            self.has_new_playbook(run)
        };
        is_untried && finding.status == Status::Fail
    }

    fn add_whole_preflight(
        &mut self,
        run: &Run,
        report: &Report,
        own: &DeviceReport,
        measured: Measured,
    ) {
        if !self.has_preflight {
            self.handover.run = Some(run.id.clone());
            self.handover.checked = Some(run.started);
            self.handover.measured = measured;
        }
        let mut unmade = checks_that_lacked_neighbours(report, own);
        unmade.retain(|check| self.is_unmade(*check));
        self.unmade_checks = unmade;
        self.has_preflight = true;
    }

    /// Counts one run's result against the device. The worst run gives the reason for draining it.
    fn record(
        &mut self,
        run: &Run,
        verdict: Verdict,
        problems: &[&Finding],
        is_other_machine: bool,
    ) {
        let mut statuses: Vec<Status> = problems.iter().map(|finding| finding.status).collect();
        statuses.push(verdict.into());
        if is_other_machine {
            statuses.push(Status::Unknown);
        }
        let verdict = Verdict::of(statuses);
        if verdict == Verdict::Pass {
            return;
        }

        let handover = &mut self.handover;
        if verdict > handover.verdict {
            let detail = describe(problems, is_other_machine);
            handover.verdict = verdict;
            handover.reason = Some(format!("{verdict} in run {} ({detail})", run.id));
        }
        for finding in problems {
            let problem = (finding.check, finding.status);
            if !handover.problems.contains(&problem) {
                handover.problems.push(problem);
            }
        }
    }
}

fn serials_differ(then: &Device, now: &Device) -> bool {
    match (&then.serial, &now.serial) {
        (Some(then), Some(now)) => !then.eq_ignore_ascii_case(now),
        _ => false,
    }
}

/// The failures and unknowns that count against a device, the worst first. A finding of its rack
/// that blames no device counts against every device in the rack.
fn problems_against<'a>(report: &'a Report, own: &'a DeviceReport) -> Vec<&'a Finding> {
    let mut problems: Vec<&Finding> = own.findings.iter().collect();
    for shared in &report.findings {
        let is_against_rack = shared.devices.is_empty() && shared.racks.contains(&own.rack);
        if is_against_rack || shared.devices.contains(&own.name) {
            problems.push(&shared.finding);
        }
    }
    problems.retain(|finding| finding.status >= Status::Unknown && finding.cause.is_none());
    problems.sort_by_key(|finding| Reverse(finding.status));
    problems
}

/// The checks that a run could not make in full, because it left out the device's neighbours.
fn checks_that_lacked_neighbours(report: &Report, own: &DeviceReport) -> Vec<CheckId> {
    let mut checks = Vec::new();
    for finding in &own.findings {
        if finding.skip_reason == Some(SkipReason::NoPeers) {
            checks.push(finding.check);
        }
    }
    let is_part_of_rack = report
        .racks
        .iter()
        .any(|rack| rack.name == own.rack && rack.devices_checked < rack.devices_in_rack);
    if is_part_of_rack {
        let per_rack = CHECKS.iter().filter(|check| check.is_per_rack());
        checks.extend(per_rack.map(|check| check.id));
    }
    checks
}

fn describe(problems: &[&Finding], is_other_machine: bool) -> String {
    if is_other_machine {
        return "it was of another machine".into();
    }
    let Some(worst) = problems.first() else {
        return "it was not judged".into();
    };
    let checks: IndexSet<CheckId> = problems.iter().map(|finding| finding.check).collect();
    let named = list(checks.iter().take(MOST_NAMED_CHECKS));
    format!("{named}: {}", printable(&worst.message))
}
