//! Grants, revokes and lists waivers. The policy is in `history::waivers`.

use std::fmt;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::annotations::{basis_digest, lapse_of};
use super::error::{AppError, Result};
use super::finding_search::{FindingQuery, Lookup, Lookups};
use super::judge::JudgedRun;
use super::places::SiteMap;
use super::site::Site;
use super::summaries::underlying_by_stage;
use crate::history::summaries::Summary;
use crate::history::waivers::{self, Lapse, WaiverRefusal};
use crate::model::check::{CheckId, Unwaivable};
use crate::model::finding::{Approval, ExceptionTerms, Finding};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::run::{Run, Waiver};
use crate::store::{RunFolder, operator_name};

/// What [`waive`] did.
#[derive(Default)]
pub struct GrantedWaivers {
    pub waivers: Vec<Waiver>,
    pub simulated: bool,
    /// The checks whose findings followed from the waived ones, and now show by themselves.
    pub consequences: IndexSet<CheckId>,
    /// The targets that got no waiver.
    pub passed_over: Vec<(Name, NothingToWaive)>,
    /// The devices whose own findings stay open, because only their rack's finding was waived.
    pub left_out: Vec<Name>,
}

/// Why a target got no waiver, where that does not keep the others from getting theirs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum NothingToWaive {
    Passed,
    NotJudged,
    /// An exception in its baseline covers its findings.
    Excepted,
    /// Its findings are only consequences of a finding of this check.
    FollowsFrom(CheckId),
    /// It has no finding on the part that was named, in this run.
    OtherPart {
        run: String,
    },
}

impl fmt::Display for NothingToWaive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed => f.write_str("passed"),
            Self::NotJudged => f.write_str("not judged"),
            Self::Excepted => f.write_str("covered by an exception"),
            Self::FollowsFrom(cause) => write!(f, "follows from {cause}"),
            Self::OtherPart { .. } => f.write_str("no finding on that part"),
        }
    }
}

/// What is to be done at one place that has an open finding.
enum PlaceOutcome {
    Waived {
        waivers: Vec<Waiver>,
        consequences: Vec<CheckId>,
    },
    PassedOver(NothingToWaive),
}

/// What [`revoke`] did.
pub struct RevokedWaivers {
    pub waivers: Vec<Waiver>,
    pub simulated: bool,
    /// The devices that keep their waivers, because only their rack's own were revoked.
    pub left_out: Vec<Name>,
}

/// A waiver on file, with its state today.
pub struct ListedWaiver {
    pub waiver: Waiver,
    /// None if it is in force.
    pub lapse: Option<Lapse>,
    pub simulated: bool,
}

/// An exception in one of the inventory's baselines.
pub struct ListedException {
    /// The label of the baseline.
    pub baseline: String,
    pub terms: ExceptionTerms,
    /// None if it is in force today.
    pub lapse: Option<Lapse>,
}

/// Waives the open findings that `query` names. On any error, it waives none.
pub fn waive(site: &Site, query: &FindingQuery, approval: &Approval) -> Result<GrantedWaivers> {
    let mut map = SiteMap::of_runs(site, query.run.as_deref())?;
    let places = map.resolve(&query.targets)?;
    let prepare = |judged: &JudgedRun, place: &Name| prepare(site, query, approval, judged, place);
    let lookups = query.search(site, &places, prepare)?;
    let mut all_lookups = lookups.by_place.values();
    if !all_lookups.any(|lookup| matches!(lookup, Lookup::Open(_))) {
        return Err(AppError::Usage(lookups.why_none_is_open(query)));
    }

    let Lookups { by_place, left_out } = lookups;
    let mut granted = GrantedWaivers {
        simulated: map.simulated,
        left_out,
        ..GrantedWaivers::default()
    };
    for (place, lookup) in by_place {
        let outcome = match lookup {
            Lookup::Open(outcome) => outcome?,
            Lookup::Passed { .. } => PlaceOutcome::PassedOver(NothingToWaive::Passed),
            Lookup::NotJudged { .. } => PlaceOutcome::PassedOver(NothingToWaive::NotJudged),
        };
        match outcome {
            PlaceOutcome::Waived {
                waivers,
                consequences,
            } => {
                granted.waivers.extend(waivers);
                granted.consequences.extend(consequences);
            }
            PlaceOutcome::PassedOver(why) => granted.passed_over.push((place, why)),
        }
    }
    if granted.waivers.is_empty() {
        return Err(why_none_is_waived(&query.check, &granted.passed_over));
    }
    site.store(map.simulated).add_waivers(&granted.waivers)?;
    Ok(granted)
}

/// Makes the waivers for one place, and does not save them.
fn prepare(
    site: &Site,
    query: &FindingQuery,
    approval: &Approval,
    judged: &JudgedRun,
    place: &Name,
) -> Result<PlaceOutcome> {
    let JudgedRun {
        run,
        report,
        folder,
        annotations,
    } = judged;
    let mut findings: Vec<Finding> = query
        .findings_in(report, place)
        .into_iter()
        .filter(|finding| finding.status.is_problem() && query.matches_subject(&finding.subject))
        .cloned()
        .collect();
    let is_excepted = |finding: &Finding| finding.exception().is_some();
    if !findings.is_empty() && findings.iter().all(is_excepted) {
        return Ok(PlaceOutcome::PassedOver(NothingToWaive::Excepted));
    }
    findings.retain(|finding| !is_excepted(finding));
    let granted = match waivers::grant(run, report, place, &findings, approval) {
        Ok(granted) => granted,
        Err(refusal) => return explain(refusal, place, run).map(PlaceOutcome::PassedOver),
    };
    if lapse_of(&site.store(run.simulated), &granted[0].0, annotations.at)?.is_some() {
        return Err(AppError::Refused(format!(
            "a part of {place} has been replaced since run {}; test it again first",
            run.id
        )));
    }

    let mut prepared = Vec::new();
    for (mut waiver, finding) in granted {
        waiver.operator = Some(operator_name());
        if waiver.observed.is_none() {
            waiver.set_basis(finding, &digest_of(finding, run, folder)?);
        }
        if let Some(summary) = Summary::waived_by(&waiver) {
            let readings = underlying_by_stage(run, folder, &waiver.place, summary)?;
            let own = readings
                .into_iter()
                .find(|(stage, _)| *stage == finding.stage);
            waiver.underlying = own.map(|(_, underlying)| underlying);
        }
        prepared.push(waiver);
    }
    Ok(PlaceOutcome::Waived {
        waivers: prepared,
        consequences: waivers::consequences(report, place, &query.check),
    })
}

/// The digest of the evidence that `finding` was judged from. A run that is still going may have
/// gathered more since, so it gets an empty digest, which matches no evidence.
fn digest_of(finding: &Finding, run: &Run, folder: &RunFolder) -> Result<String> {
    if folder.is_running() {
        return Ok(String::new());
    }
    Ok(basis_digest(run, folder, finding.stage.as_deref())?)
}

/// Why a place has nothing to waive, or else the error that ends the whole command.
fn explain(refusal: WaiverRefusal, place: &Name, run: &Run) -> Result<NothingToWaive> {
    match refusal {
        WaiverRefusal::Forbidden { reason, remedy } => {
            let what = match reason {
                Unwaivable::Leak => "a leak, or a leak detector that cannot be read,",
                Unwaivable::NoFlow => "a loss of coolant flow, or of the sight of it,",
                Unwaivable::ReplacedPart => "a change of parts",
                Unwaivable::Checklist => "an item of the checklist",
            };
            let remedy = remedy.as_deref().unwrap_or("fix it");
            let remedy = remedy.replace("DEVICE", place.as_str());
            Err(AppError::Refused(format!(
                "{place}: {what} cannot be waived; {remedy}"
            )))
        }
        WaiverRefusal::NoSerial => Err(AppError::Usage(format!(
            "a waiver is bound to a serial number, and none is known for {place}; give it in the \
             inventory"
        ))),
        WaiverRefusal::FollowsFrom(cause) => Ok(NothingToWaive::FollowsFrom(cause)),
        WaiverRefusal::NoFinding => Ok(NothingToWaive::OtherPart {
            run: run.id.clone(),
        }),
    }
}

/// The error for targets that have open findings, none of which takes a waiver.
fn why_none_is_waived(check: &str, passed_over: &[(Name, NothingToWaive)]) -> AppError {
    for (_, why) in passed_over {
        let alike = passed_over.iter().filter(|(_, other)| other == why);
        let places = fold(alike.map(|(place, _)| place));
        return AppError::Usage(match why {
            NothingToWaive::Passed | NothingToWaive::NotJudged => continue,
            NothingToWaive::Excepted => format!(
                "an exception in its baseline already covers {check} on {places}, so it needs no \
                 waiver"
            ),
            NothingToWaive::FollowsFrom(cause) => {
                format!("{check} on {places} follows from {cause}; fix or waive that first")
            }
            NothingToWaive::OtherPart { run } => format!(
                "{check} on {places} has no finding on that part; `bringup report {run}` shows them"
            ),
        });
    }
    AppError::usage("there is nothing to waive")
}

/// Revokes the waivers that `query` names. On any error, it revokes none.
///
/// A rack that has ever had a waiver of the check stands for itself, and any other for its devices.
pub fn revoke(site: &Site, query: &FindingQuery) -> Result<RevokedWaivers> {
    let mut map = SiteMap::of_runs(site, None)?;
    let store = site.store(map.simulated);
    let mut files = store.waiver_files()?;
    files.retain(|file| file.value.check == query.check);
    let waived: IndexSet<Name> = files.iter().map(|file| file.value.place.clone()).collect();

    let mut chosen = IndexSet::new();
    let mut beside_their_rack = IndexSet::new();
    for target in &query.targets {
        let places = match map.resolve(std::slice::from_ref(target)) {
            Ok(places) => places,
            Err(error) => {
                // A waiver can outlive every run that knew its device.
                let place = waived.iter().find(|place| place.as_str() == target);
                chosen.insert(place.ok_or(error)?.clone());
                continue;
            }
        };
        for place in places {
            let members = place.members().iter().cloned();
            if members.len() == 0 || (waived.contains(place.name()) && !query.of_devices) {
                chosen.insert(place.name().clone());
                beside_their_rack.extend(members);
            } else {
                chosen.extend(members);
            }
        }
    }

    files.retain(|file| file.value.revoked.is_none() && query.matches_subject(&file.value.subject));
    let (files, others): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| chosen.contains(&file.value.place));
    let others = others.into_iter().map(|file| file.value.place);
    let left_out: IndexSet<Name> = others
        .filter(|place| beside_their_rack.contains(place))
        .collect();
    if files.is_empty() && !left_out.is_empty() {
        return Err(AppError::Usage(format!(
            "the rack itself has no such waiver; add --devices for those of {}",
            fold(&left_out)
        )));
    }
    if files.is_empty() {
        return Err(AppError::usage(
            "there is no such waiver; `bringup waivers` lists them",
        ));
    }
    let now = Timestamp::now();
    let waivers = store.amend(&files, |waiver| {
        waiver.revoked = Some(now);
        waiver.revoked_by = Some(operator_name());
    })?;
    Ok(RevokedWaivers {
        waivers,
        simulated: map.simulated,
        left_out: left_out.into_iter().collect(),
    })
}

/// Every waiver on file: the simulated ones first, and the oldest first.
pub fn list(site: &Site) -> Result<Vec<ListedWaiver>> {
    let mut listed = Vec::new();
    for &simulated in site.sides().iter().rev() {
        let store = site.store(simulated);
        for waiver in store.waivers()? {
            let lapse = lapse_of(&store, &waiver, Timestamp::now())?;
            listed.push(ListedWaiver {
                waiver,
                lapse,
                simulated,
            });
        }
    }
    Ok(listed)
}

/// Every exception in the baselines that the inventory names.
pub fn list_exceptions(site: &Site) -> Result<Vec<ListedException>> {
    let mut listed = Vec::new();
    for (label, file) in &site.inventory()?.baselines {
        for exception in &file.baseline.exceptions {
            let has_expired = exception.has_expired(Timestamp::now());
            listed.push(ListedException {
                baseline: label.clone(),
                terms: exception.terms(),
                lapse: has_expired.then_some(Lapse::Expired),
            });
        }
    }
    Ok(listed)
}
