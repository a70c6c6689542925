//! Gathers a report's problems so that each is said once.

use indexmap::{IndexMap, IndexSet};

use crate::model::check::CheckId;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;
use crate::model::range::fold;

/// Findings that differ only in where they are, and in what was observed.
pub struct Problem<'a> {
    pub finding: &'a Finding,
    pub devices: IndexSet<&'a Name>,
    /// By device and observed value, the parts concerned.
    parts: IndexMap<(&'a Name, Option<&'a str>), Vec<&'a str>>,
    /// The checks whose findings fold under this one.
    pub hides: IndexSet<CheckId>,
    /// The later stages that it kept from being judged.
    pub stops: IndexSet<&'a str>,
}

/// Devices that show the same thing on the same parts.
pub struct Sighting<'a> {
    pub devices: String,
    pub parts: String,
    pub observed: Option<&'a str>,
}

impl<'a> Problem<'a> {
    /// As rows: the devices, what changed, from what, to what, and the message.
    pub fn changes(&self) -> Vec<[String; 5]> {
        let (was, why) = (
            self.finding.was.as_deref().unwrap_or(""),
            &self.finding.message,
        );
        let row = |it: Sighting<'_>| {
            [
                it.devices,
                it.parts,
                was.into(),
                it.observed.unwrap_or("").into(),
                why.clone(),
            ]
        };
        self.sightings().into_iter().map(row).collect()
    }

    pub fn sightings(&self) -> Vec<Sighting<'a>> {
        let mut alike: IndexMap<(String, Option<&str>), Vec<&Name>> = IndexMap::new();
        for ((device, observed), parts) in &self.parts {
            alike
                .entry((fold(parts), *observed))
                .or_default()
                .push(device);
        }
        alike
            .into_iter()
            .map(|((parts, observed), devices)| Sighting {
                devices: fold(devices),
                parts,
                observed,
            })
            .collect()
    }
}

/// The most serious first, and otherwise in the order of the checks.
pub fn problems(report: &Report) -> Vec<Problem<'_>> {
    gather(report, |finding| finding.status.is_problem())
}

/// In drift, what changed because someone meant it to.
pub fn meant(report: &Report) -> Vec<Problem<'_>> {
    gather(report, |finding| {
        finding.status == Status::Pass && finding.was.is_some()
    })
}

fn gather(report: &Report, is_wanted: fn(&Finding) -> bool) -> Vec<Problem<'_>> {
    let (causes, effects): (Vec<_>, Vec<_>) = report
        .placed()
        .filter(|(_, finding)| is_wanted(finding))
        .partition(|(_, finding)| finding.cause.is_none());

    let mut problems: IndexMap<_, Problem<'_>> = IndexMap::new();
    let mut positions: IndexMap<(&Name, CheckId), usize> = IndexMap::new();
    for (place, finding) in causes {
        let entry = problems.entry((
            finding.status,
            finding.check,
            // One waiver covers its finding in every preflight.
            if finding.waiver.is_some() {
                finding.test_stage()
            } else {
                finding.stage.as_ref()
            },
            &finding.message,
            &finding.expected,
            &finding.remedy,
            (
                &finding.was,
                &finding.waiver,
                &finding.owner,
                &finding.actions,
            ),
        ));
        positions
            .entry((place, finding.check))
            .or_insert(entry.index());
        let (devices, parts, hides, stops) = Default::default();
        let problem = entry.or_insert(Problem {
            finding,
            devices,
            parts,
            hides,
            stops,
        });
        problem.devices.insert(place);
        problem
            .parts
            .entry((place, finding.observed.as_deref()))
            .or_default()
            .extend(finding.subject.as_deref());
    }
    for (place, effect) in effects {
        let Some(cause) = effect.cause else { continue };
        // A rack's finding folds under that of any of its devices.
        let anywhere = || {
            positions
                .iter()
                .find(|((_, check), _)| *check == cause)
                .map(|(_, position)| position)
        };
        if let Some(position) = positions.get(&(place, cause)).or_else(anywhere) {
            let problem = &mut problems[*position];
            match effect
                .stage
                .as_deref()
                .filter(|_| effect.stage != problem.finding.stage)
            {
                Some(stage) => problem
                    .stops
                    .extend((effect.status == Status::Unknown).then_some(stage)),
                None => problem
                    .hides
                    .extend(Some(effect.check).filter(|check| *check != cause)),
            }
        }
    }
    let mut problems: Vec<Problem<'_>> = problems.into_values().collect();
    let order = |check| {
        crate::checks::CHECKS
            .iter()
            .position(|listed| listed.id == check)
    };
    problems.sort_by_cached_key(|problem| {
        (
            std::cmp::Reverse::<Status>(problem.finding.status),
            order(problem.finding.check),
        )
    });
    problems
}
