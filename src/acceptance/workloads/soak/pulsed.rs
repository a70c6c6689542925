//! The `pulsed-soak` test: a soak whose load goes on and off, on all of a rack's nodes together.
//!
//! It has keys of its own, and is planned and judged as a [`Soak`] that has [`Pulses`].

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;

use super::rack_power::racks;
use super::settings::{self, DCGMPROFTESTER, DURATION, GPU_BURN, Load, Pulses, STEPS, Soak};
use super::{chart, judge, plan};
use crate::acceptance::cohort::Cohort;
use crate::acceptance::figures::StageCharts;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::Validity;
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::trial::{Attempt, Trial};
use crate::model::units::{Celsius, Limit, Percent, Seconds};

const DEFAULT_PERIOD: Seconds = Seconds(30.0);
/// Each half of a period must hold a sample, and those are at least a second apart.
const PERIOD_RANGE: RangeInclusive<Seconds> = Seconds(6.0)..=Seconds(600.0);
/// A sample every second fills what bringup keeps of a job in about two days.
const LONGEST_DURATION: Seconds = Seconds(12.0 * 3600.0);

pub static TEST: TestDefinition = TestDefinition {
    // Its other checks are the thermal soak's.
    checks: &[(
        STEPS,
        "In a pulsed soak, each GPU's draw stepped up and down in time with its rack",
    )],
    programs: &[GPU_BURN, DCGMPROFTESTER],
    prints_much: true,
    ..TestDefinition::new::<PulsedSoak>("pulsed-soak", DURATION)
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PulsedSoak {
    /// How long each node must be seen to pulse.
    duration: Option<Seconds>,
    /// The time from one step up to the next. The load is on for half of it.
    #[schemars(extend("default" = "30s"))]
    period: Option<Seconds>,
    /// The program that loads the GPUs. The default is gpu-burn, where it is installed.
    load: Option<Load>,
    /// The time over which the nodes of a rack join in, so that its steps grow gradually.
    ramp: Option<Seconds>,
    /// The GPU temperature at which a node ends its own load. The default is 91 C.
    #[schemars(extend("default" = "91 C"))]
    cutout: Option<Celsius>,
    /// Added to the load's own arguments.
    arguments: Option<Vec<String>>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// Each GPU's peak temperature.
    temperature: Option<Limit<Celsius>>,
    /// Each GPU's least margin to its own temperature limit. The default is above 0 C.
    #[schemars(extend("default" = "> 0 C"))]
    margin: Option<Limit<Celsius>>,
    /// The share of time that a GPU is slowed for heat or power. The default is at most 0.1 %.
    #[schemars(extend("default" = "<= 0.1 %"))]
    slowdown: Option<Limit<Percent>>,
    /// The step in each GPU's draw, as a share of its power limit. The default is at least 40 %.
    #[schemars(extend("default" = ">= 40 %"))]
    step: Option<Limit<Percent>>,
}

impl PulsedSoak {
    fn period(&self) -> Seconds {
        self.period.unwrap_or(DEFAULT_PERIOD)
    }

    fn pulses(&self) -> Pulses {
        Pulses {
            duration: self.duration.unwrap_or(Seconds(0.0)),
            period: self.period(),
            step: self.limits.step.clone(),
        }
    }

    fn soak(&self) -> Soak {
        Soak {
            duration: self.duration,
            load: self.load,
            ramp: self.ramp,
            cutout: self.cutout,
            arguments: self.arguments.clone(),
            limits: settings::Limits {
                temperature: self.limits.temperature.clone(),
                margin: self.limits.margin.clone(),
                slowdown: self.limits.slowdown.clone(),
                drift: None,
                work: None,
            },
            pulses: Some(self.pulses()),
        }
    }
}

impl Workload for PulsedSoak {
    fn validate(&self) -> Validity {
        self.soak().validate()?;
        let period = self.period();
        if !PERIOD_RANGE.contains(&period) || period.0.fract() != 0.0 {
            return Err("give a `period` of whole seconds, from 6s to 10m");
        }
        if !(period..=LONGEST_DURATION).contains(&self.pulses().duration) {
            return Err("give a `duration` from one `period` to 12h");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        self.soak().requirements()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for rack in racks(cohort) {
            for (node, refusal) in rack.refused() {
                let why = format!("{}; {}", refusal.reason(), refusal.remedy());
                obstacles.push(Obstacle::new(&[node], why));
            }
        }
        obstacles
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let soak = self.soak();
        let pulses = self.pulses();
        let count = pulses.to_run(soak.seconds(), soak.ramp_seconds());
        // A node first waits for its rack's next step up.
        let one_group = (count + 1) as f64 * pulses.period.0;
        let groups = racks(cohort).into_iter().map(|rack| rack.groups().len());
        Seconds(one_group * groups.max().unwrap_or(0) as f64)
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> Vec<Trial> {
        plan::next_trials(&self.soak(), cohort, attempts, record)
    }

    fn waiting_nodes(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> Vec<Name> {
        let owed = plan::seconds_owed(&self.soak(), cohort, attempts, record);
        let nodes = cohort.nodes.iter();
        let waiting = nodes.filter(|node| owed.contains_key(&node.name));
        waiting.map(|node| node.name.clone()).collect()
    }

    fn judge(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        record: &StageRecord,
    ) -> StageFindings {
        let mut findings = judge::judge(&self.soak(), cohort, attempts, record);
        for rack in racks(cohort) {
            for (node, refusal) in rack.refused() {
                if record.attempts_on(&node.name).next().is_none() {
                    let message = format!("not run, because {}", refusal.reason());
                    let finding = Finding::unknown(message, refusal.remedy());
                    findings.add(&node.name, [finding.with_check(STEPS)]);
                }
            }
        }
        findings
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        chart::add(attempt, &self.soak(), charts);
    }
}
