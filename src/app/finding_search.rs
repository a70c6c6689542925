//! Finds, for each of many devices and racks, the newest run that judged one check there.
//!
//! Each run is judged at most once, and only one is in memory at a time.

use indexmap::{IndexMap, IndexSet};

use super::error::Result;
use super::judge::JudgedRun;
use super::places::Place;
use super::site::Site;
use crate::checks::CHECKS;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::did_you_mean;
use crate::run::{Purpose, Run};
use crate::{acceptance, drift};

/// How many of a place's runs are searched for one that judged the check.
const MOST_RUNS: usize = 30;

/// Names the findings of one check on some devices and racks.
pub struct FindingQuery {
    /// Devices, ranges, racks and groups, as the user wrote them.
    pub targets: Vec<String>,
    pub check: String,
    /// The run that shows them. None is the last run that judged the check.
    pub run: Option<String>,
    /// Only the finding on this part.
    pub subject: Option<String>,
    /// A rack stands for its devices, even if the check also judges the rack as a whole.
    pub of_devices: bool,
}

/// What the runs show of the check at one place.
pub(super) enum Lookup<T> {
    /// It has a finding that did not pass, of which the caller has made this.
    Open(T),
    Passed {
        run: String,
    },
    /// `hint` guesses what the user meant, in words that continue an error.
    NotJudged {
        hint: String,
    },
}

/// The result of a search.
pub(super) struct Lookups<T> {
    /// Each device or rack that the targets stand for.
    pub by_place: IndexMap<Name, Lookup<T>>,
    /// The devices with an open finding that are left out, because their rack stands for itself.
    pub left_out: Vec<Name>,
}

/// The id of every check that bringup has.
pub(super) fn check_ids() -> impl Iterator<Item = CheckId> {
    let of_preflight = CHECKS.iter().map(|check| check.id);
    let others = acceptance::CHECKS.iter().chain(drift::CHECKS);
    of_preflight.chain(others.map(|(id, _)| *id))
}

impl FindingQuery {
    /// Looks the check up at `places`, and calls `take` for each one that has an open finding.
    ///
    /// A rack stands for itself if the check has judged it as a whole, which is all that its name
    /// meant in release 1. Otherwise it stands for its devices.
    pub(super) fn search<T>(
        &self,
        site: &Site,
        places: &[Place],
        take: impl Fn(&JudgedRun, &Name) -> T,
    ) -> Result<Lookups<T>> {
        let mut found = self.look_up_all(site, places, take)?;
        let mut chosen = IndexSet::new();
        let mut left_out = Vec::new();
        for place in places {
            let is_judged = !matches!(found[place.name()], Lookup::NotJudged { .. });
            if place.members().is_empty() || (is_judged && !self.of_devices) {
                chosen.insert(place.name());
                let is_open = |name: &&Name| matches!(found[*name], Lookup::Open(_));
                left_out.extend(place.members().iter().filter(is_open).cloned());
            } else {
                chosen.extend(place.members());
            }
        }
        left_out.retain(|name| !chosen.contains(name));
        found.retain(|name, _| chosen.contains(name));
        Ok(Lookups {
            by_place: found,
            left_out,
        })
    }

    /// Looks the check up at every place, and at every device of a rack among them.
    fn look_up_all<T>(
        &self,
        site: &Site,
        places: &[Place],
        take: impl Fn(&JudgedRun, &Name) -> T,
    ) -> Result<IndexMap<Name, Lookup<T>>> {
        let mut found = IndexMap::new();
        // For each place that is still looked for, how many of its runs have been searched.
        let mut pending: IndexMap<&Name, usize> = IndexMap::new();
        for place in places {
            for name in [place.name()].into_iter().chain(place.members()) {
                let hint = String::new();
                found.insert(name.clone(), Lookup::NotJudged { hint });
                pending.insert(name, 0);
            }
        }

        for folder in site.runs_to_search(self.run.as_deref())? {
            pending.retain(|_, searched| *searched < MOST_RUNS);
            if pending.is_empty() {
                break;
            }
            let Some(run) = folder.run_unless_damaged()? else {
                continue;
            };
            let mut covered = IndexSet::new();
            for device in &run.devices {
                for name in [&device.name, &device.rack] {
                    covered.extend(pending.get_key_value(name).map(|(name, _)| *name));
                }
            }
            if covered.is_empty() || !self.may_be_judged_by(&run) {
                continue;
            }

            let judged = JudgedRun::judge(site, run, folder)?;
            let settles_all = self.is_judged_wherever_it_applies(&judged.report);
            for name in covered {
                pending[name] += 1;
                let findings = self.findings_in(&judged.report, name);
                if findings.iter().any(|finding| finding.status.is_problem()) {
                    found[name] = Lookup::Open(take(&judged, name));
                } else if !findings.is_empty() {
                    let run = judged.run.id.clone();
                    found[name] = Lookup::Passed { run };
                } else {
                    if let Lookup::NotJudged { hint } = &mut found[name]
                        && hint.is_empty()
                    {
                        *hint = self.hint(&judged.report, name);
                    }
                    if !settles_all || self.was_skipped(&judged.report, name) {
                        continue;
                    }
                }
                pending.swap_remove(name);
            }
        }
        Ok(found)
    }

    /// Whether a run is of a kind that makes the check.
    fn may_be_judged_by(&self, run: &Run) -> bool {
        let is_the_check = |(id, _): &(CheckId, &str)| id.as_str() == self.check;
        if CHECKS.iter().any(|check| check.id.as_str() == self.check) {
            run.purpose != Purpose::Facts
        } else if drift::CHECKS.iter().any(is_the_check) {
            run.purpose == Purpose::Drift
        } else if acceptance::CHECKS.iter().any(is_the_check) {
            run.purpose == Purpose::Accept
        } else {
            run.purpose != Purpose::Facts
        }
    }

    /// Whether a place that the report does not mention under the check needs no further search.
    /// A preflight has a finding, if only a skipped one, wherever one of its checks applies.
    fn is_judged_wherever_it_applies(&self, report: &Report) -> bool {
        report.command == Purpose::Preflight
            && CHECKS.iter().any(|check| check.id.as_str() == self.check)
            && report
                .placed()
                .any(|(_, finding)| self.is_of_check(finding))
    }

    /// The findings of the check at a place, except those that were skipped.
    pub(super) fn findings_in<'a>(&self, report: &'a Report, place: &Name) -> Vec<&'a Finding> {
        let is_wanted =
            |finding: &&Finding| self.is_of_check(finding) && finding.status != Status::Skipped;
        report.findings_at(place).filter(is_wanted).collect()
    }

    fn was_skipped(&self, report: &Report, place: &Name) -> bool {
        let mut findings = report.findings_at(place);
        findings.any(|finding| self.is_of_check(finding))
    }

    fn is_of_check(&self, finding: &Finding) -> bool {
        finding.check.as_str() == self.check
    }

    fn hint(&self, report: &Report, place: &Name) -> String {
        let mut shared = report.findings.iter();
        if shared.any(|shared| self.is_of_check(&shared.finding)) {
            return "; that check is of a whole rack, so name the rack".into();
        }
        if self.was_skipped(report, place) {
            return "; it was skipped, so there is nothing to waive".into();
        }
        let findings = report.findings_at(place);
        did_you_mean(&self.check, findings.map(|finding| finding.check.as_str()))
    }

    pub(super) fn matches_subject(&self, subject: &Option<String>) -> bool {
        self.subject.is_none() || *subject == self.subject
    }
}

impl<T> Lookups<T> {
    /// Says why no place has an open finding.
    pub fn why_none_is_open(&self, query: &FindingQuery) -> String {
        let check = &query.check;
        let mut passed = Vec::new();
        let mut runs = IndexSet::new();
        let mut first_hint = "";
        for (place, lookup) in &self.by_place {
            match lookup {
                Lookup::Passed { run } => {
                    passed.push(place);
                    runs.insert(run.as_str());
                }
                Lookup::NotJudged { hint } if first_hint.is_empty() => first_hint = hint,
                _ => {}
            }
        }
        if passed.is_empty() {
            let targets = query.targets.join(" ");
            return format!("no run has judged `{check}` on {targets}{first_hint}");
        }
        let runs = Vec::from_iter(runs).join(", ");
        let remedy = if self.left_out.is_empty() {
            "name another with --run".to_owned()
        } else {
            format!("add --devices for the findings of {}", fold(&self.left_out))
        };
        format!("{} passed {check} in run {runs}; {remedy}", fold(passed))
    }
}
