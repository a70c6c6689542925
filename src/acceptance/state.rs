//! A run's stages in order: who is still in, and what has been found so far.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::figure::{median, of};
use super::tally::{TallyInput, tally};
use super::{Cohort, Node, Outcome, StageRecord, counters, method, nccl, ready, reboot, watch};
use crate::acceptance::test_ids;
use crate::checks::{self, Observed};
use crate::config::playbook::{Playbook, Stage, Test};
use crate::config::stage::{OnFailure, Scope};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::ReportNote;
use crate::model::finding::{Finding, Metric, Report, SharedFinding, StageReport, Status};
use crate::model::name::{Name, Role};
use crate::model::text::list;
use crate::model::trial::{Boot, BootEnd};
use crate::model::units::Seconds;
use crate::run::{Acceptance, Run};

/// From this message size on, one node's bus bandwidth hardly changes.
const FLAT_FROM: u64 = 8 << 30;
const READY: &str = "ready";

pub struct AcceptanceState<'a> {
    run: &'a Run,
    acceptance: &'a Acceptance,
    pub playbook: &'a Playbook,
    nodes: Vec<Node>,
    /// The devices that have dropped out, each with the check that it failed.
    out: HashMap<Name, CheckId>,
    stopped_by: Option<CheckId>,
    own: HashMap<Name, Vec<Finding>>,
    shared: Vec<SharedFinding>,
    stages: Vec<StageReport>,
    notes: IndexSet<ReportNote>,
    first_preflight: Option<Vec<Observed>>,
    /// Each node after its last boot in a reboot stage, where its counters began again.
    rebooted: HashMap<Name, Observed>,
    serials: HashMap<Name, String>,
    /// What one node alone gets, by platform and message size.
    single_node: HashMap<(Option<&'static str>, Option<u64>), f64>,
    simulated: bool,
}

impl<'a> AcceptanceState<'a> {
    /// `surveyed` pairs with the run's devices, and is None for a dry run.
    pub fn new(run: &'a Run, acceptance: &'a Acceptance, surveyed: Option<&[Observed]>) -> Self {
        let look = |index: usize| surveyed.and_then(|all| all.get(index));
        let computes = || {
            run.devices
                .iter()
                .enumerate()
                .filter(|(_, device)| device.role == Role::Compute)
        };
        let (out, own, shared, stages, notes, single_node) = Default::default();
        let nodes = computes()
            .map(|(index, device)| Node::new(run, device, look(index)))
            .collect();
        let simulated = surveyed
            .into_iter()
            .flatten()
            .any(|observed| observed.simulated);
        let playbook = &acceptance.playbook;
        let mut ledger = Self {
            run,
            acceptance,
            playbook,
            nodes,
            out,
            stopped_by: None,
            own,
            shared,
            stages,
            notes,
            first_preflight: None,
            rebooted: HashMap::new(),
            serials: serials(run, surveyed.unwrap_or_default()).collect(),
            single_node,
            simulated,
        };
        if playbook.tests_nodes() {
            let needs = ready::needs(
                playbook
                    .stages
                    .iter()
                    .flat_map(|stage| ledger.cohorts(stage)),
            );
            let mut ready = Outcome::default();
            for ((index, device), node) in computes().zip(&ledger.nodes) {
                ready.give(
                    &device.name,
                    look(index).into_iter().flat_map(|observed| {
                        ready::judge(run, playbook, device, node, observed, &needs)
                    }),
                );
            }
            for (name, finding) in ready
                .own
                .iter()
                .filter(|(_, finding)| finding.status > Status::Warn)
            {
                ledger.out.entry(name.clone()).or_insert(finding.check);
            }
            ledger.enter(READY, None, ready, &[]);
        }
        ledger
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes
            .iter()
            .filter(|node| !self.out.contains_key(&node.name))
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped_by.is_some()
    }

    /// Why a stage does not apply to a node, if it does not.
    fn exemption(&self, stage: &Stage, node: &Node) -> Option<&'static str> {
        let settings = |stage: &Stage| stage.settings(node.platform.map(|platform| platform.name));
        let has_scope = |stage: &Stage, scope| {
            stage.test == Test::Nccl
                && settings(stage).scope() == scope
                && !settings(stage).is_skipped()
        };
        let is_one_rack = self.nodes.iter().all(|other| other.rack == node.rack);
        if settings(stage).is_skipped() {
            Some("the playbook skips it on this platform")
        } else if is_one_rack
            && has_scope(stage, Scope::All)
            && self
                .playbook
                .stages
                .iter()
                .any(|other| has_scope(other, Scope::Rack))
        {
            Some("with one rack, it would repeat the rack's stage")
        } else {
            None
        }
    }

    /// The nodes that take part in a stage, by platform.
    pub fn cohorts<'s>(&'s self, stage: &'s Stage) -> Vec<Cohort<'s>> {
        let mut by_platform: IndexMap<Option<&str>, Vec<&Node>> = IndexMap::new();
        for node in self
            .nodes()
            .filter(|node| !self.is_stopped() && self.exemption(stage, node).is_none())
        {
            by_platform
                .entry(node.platform.map(|platform| platform.name))
                .or_default()
                .push(node);
        }
        let cohort = |(platform, nodes)| Cohort {
            run: &self.run.id,
            playbook: self.playbook,
            stage,
            settings: stage.settings(platform),
            nodes,
        };
        by_platform.into_iter().map(cohort).collect()
    }

    /// How long a stage takes when nothing is wrong.
    pub fn takes(&self, stage: &Stage) -> Seconds {
        let cohorts = self.cohorts(stage);
        let is_read = stage.test == Test::Preflight && !stage.settings(None).is_skipped();
        Seconds(
            cohorts
                .iter()
                .map(|cohort| cohort.takes().0)
                .fold(if is_read { 60.0 } else { 0.0 }, f64::max),
        )
    }

    /// Judges a stage, and returns the attempts that passed.
    pub fn add(&mut self, stage: &Stage, mut record: StageRecord) -> Vec<usize> {
        let dropped_out: Vec<Name> = self.out.keys().cloned().collect();
        let mut outcome = match method(stage.test) {
            None if self.is_stopped()
                || record.observed.is_empty()
                || stage.settings(None).is_skipped() =>
            {
                Outcome::default()
            }
            None => self.preflight(std::mem::take(&mut record.observed)),
            Some(_) => self.tested(stage, &record),
        };
        self.fill_in(stage, &mut outcome);
        let is_a_failure =
            |finding: &Finding| finding.status == Status::Fail && finding.cause.is_none();
        let failed = outcome
            .own
            .iter()
            .filter(|(name, finding)| is_a_failure(finding) && !self.is_waived(name, finding));
        let failed: Vec<_> = failed.collect();
        for (name, finding) in &failed {
            self.out.entry(name.clone()).or_insert(finding.check);
        }
        // No more load goes on a rack that may be leaking.
        for (name, leak) in outcome
            .own
            .iter()
            .filter(|(_, finding)| watch::forbids_load(finding))
        {
            let rack = self.run.rack_of(name);
            for node in self.nodes.iter().filter(|node| Some(&node.rack) == rack) {
                self.out.entry(node.name.clone()).or_insert(leak.check);
            }
        }
        let stops = |platform| stage.settings(platform).on_failure == Some(OnFailure::Stop);
        if stops(None)
            || self
                .nodes
                .iter()
                .any(|node| stops(node.platform.map(|platform| platform.name)))
        {
            let shared = outcome
                .shared
                .iter()
                .map(|shared| &shared.finding)
                .filter(|finding| is_a_failure(finding));
            let mut failures = failed.iter().map(|(_, finding)| finding).chain(shared);
            self.stopped_by = self
                .stopped_by
                .or(failures.next().map(|finding| finding.check));
        }
        let good = std::mem::take(&mut outcome.good);
        self.enter(stage.name.as_str(), Some(stage.test), outcome, &dropped_out);
        good
    }

    fn is_waived(&self, device: &Name, finding: &Finding) -> bool {
        let serial = self.serials.get(device).map(String::as_str);
        self.acceptance
            .waivers
            .iter()
            .any(|waiver| waiver.covers(self.run, device, serial, finding))
    }

    fn preflight(&mut self, observed: Vec<Observed>) -> Outcome {
        self.serials.extend(serials(self.run, &observed));
        let report = checks::judge(self.run, &observed);
        self.simulated |= report.simulated;
        self.notes.extend(report.notes);
        let mut outcome = Outcome {
            shared: report.findings,
            ..Outcome::default()
        };
        for device in report.devices {
            // A later preflight does not repeat what a device has dropped out for.
            if self.first_preflight.is_none() || !self.out.contains_key(&device.name) {
                outcome.give(&device.name, device.findings.into_owned());
            }
        }
        let still_in: HashSet<&Name> = self.nodes().map(|node| &node.name).collect();
        for (index, (device, after)) in self.run.devices.iter().zip(&observed).enumerate() {
            let before = self
                .first_preflight
                .as_ref()
                .and_then(|first| first.get(index));
            let before = before.map(|first| self.rebooted.get(&device.name).unwrap_or(first));
            if let Some(before) = before.filter(|_| still_in.contains(&device.name)) {
                outcome.give(
                    &device.name,
                    counters::grown(
                        check_ids::HEALTH_COUNTERS,
                        before.host(),
                        after.host(),
                        None,
                    ),
                );
            }
        }
        self.first_preflight.get_or_insert(observed);
        outcome
    }

    fn tested(&mut self, stage: &Stage, record: &StageRecord) -> Outcome {
        let (mut all, mut single_node, mut is_provisional) =
            (Outcome::default(), Vec::new(), false);
        for (cohort, method) in self
            .cohorts(stage)
            .into_iter()
            .filter_map(|cohort| Some((cohort, method(stage.test)?)))
        {
            let mut outcome = (method.judge)(&cohort, &cohort.own(&record.attempts), record);
            for device in self
                .run
                .devices
                .iter()
                .filter(|device| cohort.node(&device.name).is_some())
            {
                let boots = record.boots.get(&device.name).into_iter();
                outcome.give(
                    &device.name,
                    boots.flat_map(|boots| reboot::judge(self.run, device, &cohort, boots)),
                );
            }
            let size = cohort
                .settings
                .size
                .map(nccl::bytes)
                .filter(|bytes| *bytes < FLAT_FROM);
            let key = (cohort.nodes[0].platform.map(|platform| platform.name), size);
            let findings = outcome
                .own
                .iter_mut()
                .map(|(_, finding)| finding)
                .chain(outcome.shared.iter_mut().map(|shared| &mut shared.finding));
            let measured = findings.filter_map(|finding| {
                Some((
                    finding
                        .metrics
                        .first()
                        .filter(|_| finding.check == nccl::BUSBW)?
                        .value,
                    finding,
                ))
            });
            if cohort.settings.scope() == Scope::Node {
                single_node
                    .extend(median(measured.map(|(value, _)| value)).map(|usual| (key, usual)));
            } else if let Some(alone) = self.single_node.get(&key).filter(|alone| **alone > 0.0) {
                measured.for_each(|(value, finding)| {
                    finding.metrics.push(Metric {
                        name: "scaling",
                        value: (100.0 * value / alone).round(),
                        unit: "%",
                    })
                });
            }
            is_provisional |= cohort.settings.is_provisional();
            all.own.extend(outcome.own);
            all.shared.extend(outcome.shared);
            all.good.extend(outcome.good);
        }
        for device in &self.run.devices {
            all.give(
                &device.name,
                record
                    .watches
                    .get(&device.name)
                    .into_iter()
                    .flat_map(|watch| watch::judge(self.run, device, watch)),
            );
        }
        self.single_node.extend(single_node);
        for device in &self.run.devices {
            let last = record
                .boots
                .get(&device.name)
                .and_then(|boots| boots.last());
            if let Some(Boot {
                end: BootEnd::Ready { recount, .. },
                ..
            }) = last.filter(|boot| boot.started >= self.run.started)
            {
                self.rebooted.insert(
                    device.name.clone(),
                    Observed::new(self.run.subject(device), None, Some(recount)),
                );
            }
        }
        if stage.test == Test::ThermalSoak {
            let nodes: Vec<&Node> = self
                .cohorts(stage)
                .into_iter()
                .flat_map(|cohort| cohort.nodes)
                .collect();
            self.notes
                .extend(watch::blind_spot(self.run, &nodes).map(ReportNote::from));
        }
        if is_provisional {
            self.notes.insert(ReportNote::from(                "Some limits are provisional: none is published, so they are our own. The full report (-v) gives their sources."
                    .to_owned()));
        }
        all
    }

    /// Gives a finding to every node that has none from this stage, so that none passes it by silence.
    fn fill_in(&self, stage: &Stage, outcome: &mut Outcome) {
        let check = method(stage.test).map_or(check_ids::HEALTH_COUNTERS, |method| method.check);
        let of_the_test = outcome
            .own
            .iter()
            .filter(|(_, finding)| ![watch::LEAKS, test_ids::SOAK_BMC].contains(&finding.check));
        let judged: HashSet<Name> = of_the_test.map(|(name, _)| name.clone()).collect();
        for node in &self.nodes {
            let unknown = |why: &str, remedy: &str, cause| Finding {
                cause,
                ..Finding::unknown(why, remedy)
            };
            let finding = match (
                self.exemption(stage, node),
                self.out.get(&node.name).copied(),
                self.stopped_by,
            ) {
                _ if judged.contains(&node.name) => continue,
                (Some(why), ..) => Finding::skipped(why),
                (_, cause @ Some(_), _) => unknown(
                    "not run, because the node had dropped out",
                    "mend it, and use `bringup runs rerun`",
                    cause,
                ),
                (.., cause @ Some(_)) => unknown(
                    "not run, because an earlier stage stopped the run",
                    "mend that, and run again",
                    cause,
                ),
                _ => unknown(
                    "the run ended before this stage did",
                    "carry on with `bringup runs resume`",
                    None,
                ),
            };
            outcome.give(&node.name, [of(check, finding)]);
        }
        // What a rack cannot show without a node that is out folds under the reason that it is out.
        for shared in outcome
            .shared
            .iter_mut()
            .filter(|shared| shared.finding.status == Status::Unknown)
        {
            let is_for_want_of_nodes =
                shared.finding.check == nccl::RANKS || shared.finding.cause == Some(nccl::RANKS);
            let absent = self
                .nodes
                .iter()
                .filter(|node| shared.racks.contains(&node.rack))
                .find_map(|node| self.out.get(&node.name));
            shared.finding.cause = absent
                .copied()
                .filter(|_| is_for_want_of_nodes)
                .or(shared.finding.cause);
        }
    }

    fn enter(
        &mut self,
        stage: &str,
        test: Option<Test>,
        mut outcome: Outcome,
        dropped_out: &[Name],
    ) {
        let findings = outcome
            .own
            .iter_mut()
            .map(|(_, finding)| finding)
            .chain(outcome.shared.iter_mut().map(|shared| &mut shared.finding));
        let (mut worst, mut ranges) =
            (Status::Skipped, IndexMap::<(&str, &str), (f64, f64)>::new());
        for finding in findings {
            finding.stage = Some(stage.into());
            worst = worst.max(finding.status);
            for metric in finding
                .metrics
                .iter()
                .filter(|_| test != Some(Test::Preflight))
            {
                let range = ranges
                    .entry((metric.name, metric.unit))
                    .or_insert((metric.value, metric.value));
                *range = (range.0.min(metric.value), range.1.max(metric.value));
            }
        }
        let figures = ranges.into_iter().map(|((name, unit), (low, high))| {
            let [low, high] = [low, high].map(|value| {
                if value.abs() < 100.0 {
                    (value * 10.0).round() / 10.0 + 0.0
                } else {
                    value.round()
                }
            });
            if low == high {
                format!("{name} {low} {unit}")
            } else {
                format!("{name} {low}..{high} {unit}")
            }
            .trim_end()
            .to_owned()
        });
        let input = TallyInput {
            nodes: self.nodes.iter().map(|node| &node.name).collect(),
            dropped_out,
            own: &outcome.own,
            shared: &outcome.shared,
        };
        let tally = tally(&input, |device, finding| self.is_waived(device, finding));
        self.stages.push(StageReport {
            tally,
            name: stage.into(),
            test: test.map(|test| test.to_string()),
            status: worst,
            figures: list(figures),
        });
        for (name, mut finding) in outcome.own {
            // The same trouble in a later stage is said once.
            let earlier = self.own.entry(name).or_default();
            let is_same = |old: &Finding| {
                old.stage != finding.stage
                    && (old.check, old.status, &old.subject, &old.message)
                        == (
                            finding.check,
                            finding.status,
                            &finding.subject,
                            &finding.message,
                        )
            };
            if finding.status.is_problem() && earlier.iter().any(is_same) {
                finding.cause = finding.cause.or(Some(finding.check));
            }
            earlier.push(finding);
        }
        self.shared.extend(outcome.shared);
    }

    pub fn latest(&self) -> Option<&StageReport> {
        self.stages.last()
    }

    /// The verdict on the stages that have been added.
    pub fn report(&self) -> Report {
        let (mut own, mut shared) = (self.own.clone(), self.shared.clone());
        for earlier in &self.acceptance.earlier {
            let check = checks::CHECKS
                .iter()
                .map(|check| check.id)
                .chain(super::CHECKS.iter().map(|check| check.0))
                .find(|id| id.as_str() == earlier.check);
            let warning = Finding::warn(
                format!("in run {}, {}", earlier.run, earlier.message),
                "record what was done about it",
            );
            let (stage, subject, observed) = (
                earlier.stage.clone(),
                earlier.subject.clone(),
                earlier.observed.clone(),
            );
            let finding = Finding {
                check: check.unwrap_or(check_ids::REACH_FREE),
                stage,
                subject,
                observed,
                ..warning
            };
            match &earlier.device {
                Some(device) => own.entry(device.clone()).or_default().push(finding),
                None => shared.push(SharedFinding {
                    finding,
                    devices: Vec::new(),
                    racks: earlier.racks.clone(),
                }),
            }
        }
        let mut report = checks::assemble(self.run, own, shared);
        report
            .devices
            .iter_mut()
            .for_each(|device| device.serial = self.serials.get(&device.name).cloned());
        report.simulated |= self.simulated;
        report.notes = self
            .notes
            .iter()
            .cloned()
            .chain(report.notes)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        report.stages = self.stages.clone();
        report
    }
}

fn serials<'a>(run: &'a Run, observed: &'a [Observed]) -> impl Iterator<Item = (Name, String)> {
    run.devices
        .iter()
        .zip(observed)
        .filter_map(|(device, observed)| Some((device.name.clone(), observed.serial()?)))
}
