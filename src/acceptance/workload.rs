//! What a test must provide: a [`TestDefinition`], and a settings type that is a [`Workload`].

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::cohort::Cohort;
use super::figures::StageCharts;
use super::launch::Launcher;
use super::measurement::Measurement;
use super::needs::Need;
use super::obstacle::Obstacle;
use super::program::{Program, Requirement};
use super::record::{StageFindings, StageRecord};
use super::sent_file::SentFile;
use super::settings::{Scope, Validity};
use crate::config::stage::{StageSettings, ValueError};
use crate::model::check::CheckId;
use crate::model::name::Name;
use crate::model::trial::{Attempt, Trial};
use crate::model::units::Seconds;

/// A test with its settings, which plans trials and judges them.
///
/// The type that implements this is read from a stage's keys, and its fields are the keys that the
/// test accepts. Its limits, if it has any, are the fields of a struct in a field named `limits`.
/// Both structs should deny unknown fields, and their doc comments go into the JSON Schema.
pub trait Workload: Send + Sync {
    /// Checks what the types of the settings cannot, such as ranges.
    fn validate(&self) -> Validity;

    /// The programs that every node of the cohort needs, other than a launcher.
    fn requirements(&self) -> Vec<Requirement>;

    /// Why the test does not apply to a node, going by the kernel modules that its baseline pins.
    fn reason_to_skip(&self, _pinned_modules: &[String]) -> Option<&'static str> {
        None
    }

    /// What else it needs of every node of the cohort. A node that lacks any is kept out of it.
    fn needs(&self, _cohort: &Cohort<'_>) -> Vec<Need> {
        Vec::new()
    }

    /// The folder in which it writes on each node, which the survey must look at.
    fn folder(&self) -> Option<&str> {
        None
    }

    /// Why it will end unknown on some of the cohort, as far as that can be told before it runs.
    fn obstacles(&self, _cohort: &Cohort<'_>) -> Vec<Obstacle> {
        Vec::new()
    }

    /// How long the test takes when nothing is wrong.
    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds;

    /// The trials to run now, which may all run at once. There are none when the test is done.
    ///
    /// `attempts` are those made so far on the cohort's nodes.
    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> Vec<Trial>;

    /// The nodes whose trials are still to come, which may be in a later round if they take turns.
    fn waiting_nodes(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _record: &StageRecord,
    ) -> Vec<Name> {
        let finished = attempts.iter().filter(|attempt| !attempt.was_interrupted());
        let tested: HashSet<&Name> = finished.flat_map(|attempt| &attempt.trial.nodes).collect();
        let names = cohort.nodes.iter().map(|node| &node.name);
        names
            .filter(|name| !tested.contains(name))
            .cloned()
            .collect()
    }

    /// Judges the attempts. A node that gets no finding is reported as not run.
    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings;

    /// Which nodes are measured together.
    fn scope(&self) -> Scope {
        Scope::Node
    }

    /// What tells its stages apart, where two with the same scope need not test the same thing.
    fn variant(&self) -> &str {
        ""
    }

    /// Whether it starts one program across several nodes, and so needs a launcher.
    fn needs_launcher(&self) -> bool {
        false
    }

    /// The limits that apply to this cohort, if they are not those under the stage's `limits`.
    fn limits_in_place_of_own(&self, _cohort: &Cohort<'_>) -> Option<PlannedLimits> {
        None
    }

    /// Notes figures for later stages, or adds to the findings what earlier stages noted.
    fn relate_to_other_stages(
        &self,
        _cohort: &Cohort<'_>,
        _findings: &mut StageFindings,
        _references: &mut ReferenceFigures,
    ) {
    }

    /// Adds what one attempt measured to the charts of the HTML report.
    fn chart(&self, _attempt: &Attempt, _charts: &mut StageCharts) {}
}

/// A cohort's limits, as a plan shows them.
pub struct PlannedLimits {
    /// Such as "bandwidth >= 380 Gb/s, latency <= 5 us".
    pub text: String,
    pub source: Option<String>,
    pub is_provisional: bool,
}

/// Figures that earlier stages measured, for later stages to be compared with.
pub type ReferenceFigures = HashMap<ReferenceKey, f64>;

/// The conditions under which a reference figure was measured.
#[derive(PartialEq, Eq, Hash)]
pub struct ReferenceKey {
    pub check: CheckId,
    pub platform: Option<String>,
    /// The message size, where the figure depends on it.
    pub bytes: Option<u64>,
    /// Whatever else it depends on, such as the collective.
    pub conditions: String,
}

/// What is true of a test whatever its settings. `workloads::TESTS` lists them all.
pub struct TestDefinition {
    /// The value of `test` in a playbook.
    pub name: &'static str,
    /// The check that reports a node on which the test did not run.
    pub main_check: CheckId,
    /// The checks that it makes, each with when it passes, for `bringup checks`.
    pub checks: &'static [(CheckId, &'static str)],
    /// Every program that it may run. The survey looks for these, and `tools` may give their paths.
    pub programs: &'static [Program],
    /// Whether a node must be seen to have idle GPUs before the run may start.
    pub uses_gpus: bool,
    /// Whether it may read or write a file system other than the root's.
    pub may_use_storage: bool,
    /// Whether it prints too much to hold for every node at once. Its workload is then given only
    /// the outlines of attempts, and reads each one's output with [`StageRecord::whole`].
    pub prints_much: bool,
    /// The check that is unknown when some of a rack's nodes did not take part.
    pub whole_rack_check: Option<CheckId>,
    /// How `inspect` recognises its output, if it does.
    pub recogniser: Option<Recogniser>,
    /// Reads its settings from a stage, and validates them.
    pub read: fn(&StageSettings) -> Result<Box<dyn Workload>, ValueError>,
    /// The JSON Schema of its settings, which also tells the loader the names of its keys.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

/// How `inspect` recognises and judges a test's output.
pub struct Recogniser {
    /// What to send, such as "fio with JSON", for a user whose file is not recognised.
    pub output: &'static str,
    /// Judges the file, or returns None if it is not this test's output.
    pub judge: fn(&SentFile<'_>) -> Option<Measurement>,
}

impl TestDefinition {
    /// A test on GPUs with the settings `W`. Set the other fields with struct update syntax.
    pub const fn new<W>(name: &'static str, main_check: CheckId) -> Self
    where
        W: Workload + DeserializeOwned + JsonSchema + 'static,
    {
        Self {
            name,
            main_check,
            checks: &[],
            programs: &[],
            uses_gpus: true,
            may_use_storage: false,
            prints_much: false,
            whole_rack_check: None,
            recogniser: None,
            read: read_workload::<W>,
            schema: W::json_schema,
        }
    }
}

fn read_workload<W>(settings: &StageSettings) -> Result<Box<dyn Workload>, ValueError>
where
    W: Workload + DeserializeOwned + 'static,
{
    let workload: W = settings.read()?;
    workload.validate().map_err(|remedy| ValueError {
        message: remedy.into(),
        location: None,
    })?;
    Ok(Box::new(workload))
}

/// A stage's test on one cohort: the nodes, and the workload with their platform's settings.
pub struct CohortTest<'a> {
    pub cohort: Cohort<'a>,
    pub(super) definition: &'static TestDefinition,
    pub(super) workload: Box<dyn Workload>,
}

impl CohortTest<'_> {
    /// The trials to run now, given the stage's record so far. None are left when it is done.
    pub fn next_trials(&self, record: &StageRecord) -> Vec<Trial> {
        let attempts = self.cohort.own_attempts(record.attempts);
        self.workload.next_trials(&self.cohort, &attempts, record)
    }

    /// The nodes that may get load in what remains of it, given the stage's record so far.
    pub fn nodes_to_load(&self, record: &StageRecord) -> Vec<Name> {
        let trials = self.next_trials(record);
        // In a later round, a test of several nodes may take any other as a partner.
        if trials.iter().any(|trial| trial.nodes.len() > 1) {
            let nodes = self.cohort.nodes.iter();
            return nodes.map(|node| node.name.clone()).collect();
        }
        let mut nodes: IndexSet<Name> = trials.into_iter().flat_map(|trial| trial.nodes).collect();
        if !nodes.is_empty() {
            let attempts = self.cohort.own_attempts(record.attempts);
            nodes.extend(self.workload.waiting_nodes(&self.cohort, &attempts, record));
        }
        nodes.into_iter().collect()
    }

    /// How long it takes when nothing is wrong.
    pub fn estimate(&self) -> Seconds {
        self.workload.estimate(&self.cohort)
    }

    /// Whether the nodes must be able to log in to each other.
    pub fn needs_peer_logins(&self) -> bool {
        self.cohort.nodes.len() > 1 && self.launcher().is_some_and(Launcher::needs_peer_logins)
    }

    /// The limits in force, and where they come from.
    pub fn limits(&self) -> PlannedLimits {
        if let Some(limits) = self.workload.limits_in_place_of_own(&self.cohort) {
            return limits;
        }
        let mut limits = Vec::new();
        for name in self.definition.key_names().limits {
            if let Some(limit) = self.cohort.settings.limit_text(&name) {
                limits.push(format!("{name} {limit}"));
            }
        }
        PlannedLimits {
            text: limits.join(", "),
            source: self.cohort.settings.source.clone(),
            is_provisional: self.cohort.settings.is_provisional,
        }
    }

    /// The programs that every node needs, including the launcher.
    pub(super) fn requirements(&self) -> Vec<Requirement> {
        let mut requirements = self.workload.requirements();
        if let Some(launcher) = self.launcher() {
            requirements.push(launcher.requirement());
        }
        requirements
    }

    pub(super) fn judge(&self, record: &StageRecord) -> StageFindings {
        let attempts = self.cohort.own_attempts(record.attempts);
        self.workload.judge(&self.cohort, &attempts, record)
    }

    fn launcher(&self) -> Option<Launcher> {
        self.workload
            .needs_launcher()
            .then(|| Launcher::choose(&self.cohort))
    }
}
