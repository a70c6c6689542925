//! Which nodes take part in each stage, and why the others do not.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::cohort::Cohort;
use super::node::Node;
use super::record::StageFindings;
use super::registry;
use super::settings::Scope;
use super::watch::LOAD_LEAKS;
use super::workload::CohortTest;
use super::workloads::soak::watch;
use crate::config::playbook::Playbook;
use crate::config::stage::Stage;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::{Name, Role};
use crate::run::Run;

/// The nodes of a run, and which of them are still in.
pub struct Roster<'a> {
    run: &'a Run,
    playbook: &'a Playbook,
    nodes: Vec<Node>,
    /// The devices that have dropped out, each with the check that it failed.
    dropped_out: HashMap<Name, CheckId>,
    /// By the name of each stage, the nodes that are kept out of it while they stay in the run.
    kept_out: HashMap<Name, HashMap<Name, Exclusion>>,
    /// The check whose failure stopped the whole run, if one has.
    stopped_by: Option<CheckId>,
}

/// Why a node is kept out of one stage.
pub struct Exclusion {
    /// The check that found what the node lacks.
    pub check: CheckId,
    pub why: String,
}

impl Exclusion {
    pub fn because_of(finding: &Finding) -> Self {
        let why = match &finding.subject {
            Some(subject) => format!("{} ({subject})", finding.message),
            None => finding.message.clone(),
        };
        Self {
            check: finding.check,
            why,
        }
    }
}

/// Why a stage does not apply to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exemption {
    /// The playbook says `skip` for the node's platform.
    SkippedByPlaybook,
    /// The stage is for all nodes at once, they are all in one rack, and another stage has the
    /// same test for each rack.
    RepeatsRackStage,
    /// The test itself gives this reason, for this node.
    DoesNotApply(&'static str),
}

/// Why a node has no result in a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NotRun {
    Exempt(Exemption),
    /// The stage is only for rack-scale platforms. The node looks like one, but is not recognised.
    UnknownPlatform,
    /// The node had dropped out, for failing this check.
    DroppedOut(CheckId),
    /// This check had found that the node lacks something which the stage needs.
    KeptOut(CheckId),
    /// A failure of this check had stopped the whole run.
    RunStopped(CheckId),
    /// This bringup cannot read the stage's settings in the playbook that the run saved.
    UnreadableStage,
    /// The run ended before the stage did.
    Unfinished,
}

impl NotRun {
    fn finding(self) -> Finding {
        match self {
            Self::Exempt(Exemption::SkippedByPlaybook) => {
                Finding::skipped("the playbook skips it on this platform")
            }
            Self::Exempt(Exemption::RepeatsRackStage) => {
                Finding::skipped("with one rack, it would repeat the rack's stage")
            }
            Self::Exempt(Exemption::DoesNotApply(why)) => Finding::skipped(why),
            Self::UnknownPlatform => Finding::unknown(
                "not run, because the stage is for named platforms, and this is not one of them",
                "name the platform in its baseline and under the stage's `platforms`",
            ),
            Self::DroppedOut(cause) => Finding::unknown(
                "not run, because the node had dropped out",
                "fix what it failed, and use `bringup runs rerun`",
            )
            .with_cause(Some(cause)),
            Self::KeptOut(cause) => Finding::unknown(
                "not run, because the node lacks something that the stage needs",
                "supply what it lacks, and use `bringup runs rerun`",
            )
            .with_cause(Some(cause)),
            Self::RunStopped(cause) => Finding::unknown(
                "not run, because an earlier stage stopped the run",
                "fix what failed in that stage, and run again",
            )
            .with_cause(Some(cause)),
            Self::UnreadableStage => Finding::unknown(
                "this bringup cannot read the stage in the run's playbook",
                "use the version of bringup that made the run",
            ),
            Self::Unfinished => Finding::unknown(
                "the run ended before this stage did",
                "carry on with `bringup runs resume RUN`",
            ),
        }
    }
}

impl<'a> Roster<'a> {
    pub fn new(run: &'a Run, playbook: &'a Playbook, nodes: Vec<Node>) -> Self {
        Self {
            run,
            playbook,
            nodes,
            dropped_out: HashMap::new(),
            kept_out: HashMap::new(),
            stopped_by: None,
        }
    }

    /// Tells a node where some of its rails lead.
    pub fn note_far_ends(&mut self, name: &Name, far_ends: HashMap<u16, String>) {
        if let Some(node) = self.nodes.iter_mut().find(|node| node.name == *name) {
            node.far_ends.extend(far_ends);
        }
    }

    /// Every compute node of the run, in the run's order.
    pub fn all_nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes that have not dropped out.
    pub fn remaining_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes
            .iter()
            .filter(|node| !self.has_dropped_out(&node.name))
    }

    pub fn has_dropped_out(&self, device: &Name) -> bool {
        self.dropped_out.contains_key(device)
    }

    /// The devices that have dropped out so far.
    pub fn dropped_out(&self) -> Vec<Name> {
        self.dropped_out.keys().cloned().collect()
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped_by.is_some()
    }

    /// Leaves a device out of the later stages. The first cause is the one that is kept.
    pub fn drop_out(&mut self, device: &Name, cause: CheckId) {
        self.dropped_out.entry(device.clone()).or_insert(cause);
    }

    /// Leaves a node out of one stage, and of no other. The first reason is the one that is kept.
    pub fn keep_out(&mut self, stage: &Stage, node: &Name, exclusion: Exclusion) {
        let of_stage = self.kept_out.entry(stage.name.clone()).or_default();
        of_stage.entry(node.clone()).or_insert(exclusion);
    }

    /// The nodes that are still in the run but not in this stage, each with the reason.
    pub fn kept_out_of(&self, stage: &Stage) -> impl Iterator<Item = (&Node, &Exclusion)> {
        self.remaining_nodes()
            .filter_map(move |node| Some((node, self.exclusion(stage, node)?)))
    }

    fn exclusion(&self, stage: &Stage, node: &Node) -> Option<&Exclusion> {
        self.kept_out.get(&stage.name)?.get(&node.name)
    }

    /// The check for which a node is missing from a stage, if it is.
    pub(super) fn cause_of_absence(&self, stage: &Stage, node: &Node) -> Option<CheckId> {
        let dropped_out = self.dropped_out.get(&node.name).copied();
        dropped_out.or(self.exclusion(stage, node).map(|exclusion| exclusion.check))
    }

    /// Leaves all of a rack's nodes out of the later stages.
    pub fn drop_rack(&mut self, rack: &Name, cause: CheckId) {
        for node in self.nodes.iter().filter(|node| node.rack == *rack) {
            self.dropped_out.entry(node.name.clone()).or_insert(cause);
        }
    }

    /// Leaves every node out of the later stages. The first cause is the one that is kept.
    pub fn stop(&mut self, cause: CheckId) {
        self.stopped_by.get_or_insert(cause);
    }

    /// The stage's test for each platform that has nodes which take part.
    pub fn tests(&self, stage: &Stage) -> Vec<CohortTest<'_>> {
        let mut tests = Vec::new();
        let Some(definition) = registry::definition(&stage.test) else {
            return tests;
        };
        if self.is_stopped() {
            return tests;
        }
        let mut by_platform: IndexMap<Option<&str>, Vec<&Node>> = IndexMap::new();
        for node in self.remaining_nodes() {
            if self.exclusion(stage, node).is_some() {
                continue;
            }
            by_platform
                .entry(node.platform_name())
                .or_default()
                .push(node);
        }
        let stage_nodes: Vec<&Node> = by_platform.values().flatten().copied().collect();
        for (platform, mut nodes) in by_platform {
            if self.exemption(stage, platform).is_none()
                && let Some(workload) = registry::workload(stage, platform)
            {
                nodes.retain(|node| workload.reason_to_skip(&node.pinned_modules).is_none());
                if nodes.is_empty() {
                    continue;
                }
                let cohort = Cohort {
                    run: self.run,
                    playbook: self.playbook,
                    platform,
                    settings: stage.settings(platform),
                    nodes,
                    stage_nodes: stage_nodes.clone(),
                };
                tests.push(CohortTest {
                    cohort,
                    definition,
                    workload,
                });
            }
        }
        tests
    }

    /// Why a stage does not apply to the nodes of a platform, if it does not.
    fn exemption(&self, stage: &Stage, platform: Option<&str>) -> Option<Exemption> {
        if stage.settings(platform).is_skipped {
            return Some(Exemption::SkippedByPlaybook);
        }
        let own = registry::workload(stage, platform)?;
        let has_scope = |other: &Stage, scope: Scope| {
            other.test == stage.test
                && !other.settings(platform).is_skipped
                && registry::workload(other, platform)
                    .is_some_and(|test| test.scope() == scope && test.variant() == own.variant())
        };
        let repeats_rack_stage = has_scope(stage, Scope::All)
            && self.is_one_rack()
            && self
                .playbook
                .stages
                .iter()
                .any(|other| has_scope(other, Scope::Rack));
        repeats_rack_stage.then_some(Exemption::RepeatsRackStage)
    }

    fn is_one_rack(&self) -> bool {
        self.nodes
            .windows(2)
            .all(|pair| pair[0].rack == pair[1].rack)
    }

    /// Gives a finding to every node that has none from a stage, so that none passes by silence.
    pub fn report_nodes_not_run(&self, stage: &Stage, findings: &mut StageFindings) {
        let check = registry::definition(&stage.test)
            .map_or(check_ids::REACH_TOOLS, |test| test.main_check);
        let mut judged = HashSet::new();
        for (device, finding) in &findings.own {
            // A BMC is watched whether or not its own node takes part.
            if !watch::CHECKS.contains(&finding.check) && finding.check != LOAD_LEAKS {
                judged.insert(device.clone());
            }
        }
        for node in self
            .nodes
            .iter()
            .filter(|node| !judged.contains(&node.name))
        {
            let finding = self.why_not_run(stage, node).finding();
            findings.add(&node.name, [finding.with_check(check)]);
        }
    }

    /// The reasons for which a stage does not apply to some nodes, each once.
    pub fn reasons_to_skip(&self, stage: &Stage) -> Vec<String> {
        let mut reasons = IndexSet::new();
        for node in &self.nodes {
            if let exempt @ NotRun::Exempt(_) = self.why_not_run(stage, node) {
                reasons.insert(exempt.finding().message);
            }
        }
        reasons.into_iter().collect()
    }

    fn why_not_run(&self, stage: &Stage, node: &Node) -> NotRun {
        let workload = registry::workload(stage, node.platform_name());
        if self.is_skipped_for_being_unknown(stage, node) {
            NotRun::UnknownPlatform
        } else if let Some(exemption) = self.exemption(stage, node.platform_name()) {
            NotRun::Exempt(exemption)
        } else if let Some(why) = workload
            .as_ref()
            .and_then(|test| test.reason_to_skip(&node.pinned_modules))
        {
            NotRun::Exempt(Exemption::DoesNotApply(why))
        } else if let Some(cause) = self.dropped_out.get(&node.name) {
            NotRun::DroppedOut(*cause)
        } else if let Some(exclusion) = self.exclusion(stage, node) {
            NotRun::KeptOut(exclusion.check)
        } else if let Some(cause) = self.stopped_by {
            NotRun::RunStopped(cause)
        } else if workload.is_none() {
            NotRun::UnreadableStage
        } else {
            NotRun::Unfinished
        }
    }

    /// Whether a node that shares NVLink with its rack misses a stage for such nodes, only because
    /// its platform is not recognised, or is one that the stage does not know.
    fn is_skipped_for_being_unknown(&self, stage: &Stage, node: &Node) -> bool {
        let runs_on_rack_scale = stage.platforms().any(|name| {
            let platform = self.run.registry().named(name, Role::Compute);
            !stage.settings(Some(name)).is_skipped
                && platform.is_some_and(|platform| platform.has_rack_nvlink())
        });
        !self.run.edition.is_first()
            && node
                .platform_name()
                .and_then(|name| stage.entry_for(name))
                .is_none()
            && node.is_in_nvlink_domain
            && runs_on_rack_scale
            && stage.settings(None).is_skipped
    }

    /// Where a rack's result is unknown because a node was missing, makes the check that the
    /// node failed its cause. The report then shows one problem, and not two.
    pub fn explain_incomplete_racks(&self, stage: &Stage, findings: &mut StageFindings) {
        let Some(whole_rack_check) =
            registry::definition(&stage.test).and_then(|test| test.whole_rack_check)
        else {
            return;
        };
        for shared in &mut findings.shared {
            let finding = &mut shared.finding;
            let lacks_nodes =
                finding.check == whole_rack_check || finding.cause == Some(whole_rack_check);
            if finding.status != Status::Unknown || !lacks_nodes {
                continue;
            }
            let mut rack_nodes = self
                .nodes
                .iter()
                .filter(|node| shared.racks.contains(&node.rack));
            if let Some(cause) = rack_nodes.find_map(|node| self.cause_of_absence(stage, node)) {
                finding.cause = Some(cause);
            }
        }
    }
}
