//! Grants, revokes and lists waivers, and adds notes to findings. The policy is in
//! `history::waivers`.

use jiff::Timestamp;

use super::annotations::{basis_digest, lapse_of};
use super::error::{AppError, Result};
use super::judge::JudgedRun;
use super::site::Site;
use super::summaries::underlying_by_stage;
use crate::history::Note;
use crate::history::summaries::Summary;
use crate::history::waivers::{self, Lapse, WaiverRefusal};
use crate::model::check::{CheckId, Unwaivable};
use crate::model::finding::{Action, Approval, ExceptionTerms, Finding, Report, Status};
use crate::model::name::Name;
use crate::model::text::did_you_mean;
use crate::run::{Purpose, Run, Waiver};
use crate::store::RunFolder;

/// How many of a device's runs are searched for one that judged the check.
const MOST_RUNS: usize = 30;

/// Names the findings of one check on one device or rack.
pub struct FindingQuery {
    pub place: Name,
    pub check: String,
    /// The run that shows them. None is the last run that judged the check.
    pub run: Option<String>,
    /// Only the finding on this part.
    pub subject: Option<String>,
}

/// What [`waive`] did.
pub struct GrantedWaivers {
    pub waivers: Vec<Waiver>,
    pub simulated: bool,
    /// The checks whose findings followed from the waived ones, and now show by themselves.
    pub consequences: Vec<CheckId>,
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

/// What [`add_note`] saved.
pub struct SavedNote {
    pub note: Note,
    pub simulated: bool,
}

/// Waives the open findings that `query` names.
pub fn waive(site: &Site, query: &FindingQuery, approval: &Approval) -> Result<GrantedWaivers> {
    let judged = query.find_run(site)?;
    let JudgedRun {
        run,
        report,
        folder,
        annotations,
    } = &judged;
    let mut findings: Vec<Finding> = query
        .findings_in(report)
        .into_iter()
        .filter(|finding| finding.status.is_problem() && query.matches_subject(&finding.subject))
        .cloned()
        .collect();
    let is_excepted = |finding: &Finding| finding.exception().is_some();
    if !findings.is_empty() && findings.iter().all(is_excepted) {
        return Err(AppError::Usage(format!(
            "an exception in its baseline already covers {} on {}, so it needs no waiver",
            query.check, query.place
        )));
    }
    findings.retain(|finding| !is_excepted(finding));
    let granted = waivers::grant(run, report, &query.place, &findings, approval)
        .map_err(|refusal| explain(refusal, query, run))?;

    let store = site.store(run.simulated);
    if lapse_of(&store, &granted[0].0, annotations.at)?.is_some() {
        return Err(AppError::Refused(format!(
            "a part of {} has been replaced since run {}; test it again first",
            query.place, run.id
        )));
    }
    let mut saved = Vec::new();
    for (mut waiver, finding) in granted {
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
        store.add_waiver(&waiver)?;
        saved.push(waiver);
    }
    Ok(GrantedWaivers {
        waivers: saved,
        simulated: run.simulated,
        consequences: waivers::consequences(report, &query.place, &query.check),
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

fn explain(refusal: WaiverRefusal, query: &FindingQuery, run: &Run) -> AppError {
    let FindingQuery { place, check, .. } = query;
    match refusal {
        WaiverRefusal::Forbidden { reason, remedy } => {
            let what = match reason {
                Unwaivable::Leak => "a leak, or a leak detector that cannot be read,",
                Unwaivable::ReplacedPart => "a change of parts",
            };
            let remedy = remedy.as_deref().unwrap_or("fix it");
            AppError::Refused(format!("{what} cannot be waived; {remedy}"))
        }
        WaiverRefusal::FollowsFrom(cause) => AppError::Usage(format!(
            "{check} on {place} follows from {cause}; fix or waive that first"
        )),
        WaiverRefusal::NoFinding => AppError::Usage(format!(
            "{check} on {place} has no finding on that part; `bringup report {}` shows them",
            run.id
        )),
        WaiverRefusal::NoSerial => AppError::Usage(format!(
            "a waiver is bound to a serial number, and none is known for {place}; give it in the \
             inventory"
        )),
    }
}

/// Revokes the waivers that `query` names on one side of the state folder, and returns how many.
pub fn revoke(site: &Site, query: &FindingQuery, simulated: bool) -> Result<usize> {
    let mut files = site.store(simulated).waiver_files()?;
    files.retain(|file| file.waiver.revoked.is_none() && query.matches_waiver(&file.waiver));
    if files.is_empty() {
        return Err(AppError::usage(
            "there is no such waiver; `bringup waivers` lists them",
        ));
    }
    let count = files.len();
    for file in files {
        file.revoke(Timestamp::now())?;
    }
    Ok(count)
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

/// Gives the open findings that `query` names an owner, or records what was done about them.
pub fn add_note(
    site: &Site,
    query: FindingQuery,
    owner: Option<String>,
    action: Option<Action>,
) -> Result<SavedNote> {
    let simulated = query.find_run(site)?.run.simulated;
    let note = Note {
        check: Some(query.check),
        owner,
        action,
        ..Note::new(query.place)
    };
    site.store(simulated).add_note(&note)?;
    Ok(SavedNote { note, simulated })
}

impl FindingQuery {
    /// The newest run that judged the check at the place. It is an error if the check passed there.
    fn find_run(&self, site: &Site) -> Result<JudgedRun> {
        let Self { place, check, .. } = self;
        let runs = site.runs_to_search(self.run.as_deref())?.into_iter();
        let candidates =
            runs.filter(|folder| folder.run().is_ok_and(|run| self.is_judged_by(&run)));

        let mut hint = String::new();
        for folder in candidates.take(MOST_RUNS) {
            let judged = JudgedRun::load(site, folder)?;
            let findings = self.findings_in(&judged.report);
            if findings.iter().any(|finding| finding.status.is_problem()) {
                return Ok(judged);
            }
            if !findings.is_empty() {
                return Err(AppError::Usage(format!(
                    "{place} passed {check} in run {}; name another with --run",
                    judged.run.id
                )));
            }
            if hint.is_empty() {
                hint = self.hint(&judged.report);
            }
        }
        Err(AppError::Usage(format!(
            "no run has judged `{check}` on {place}{hint}"
        )))
    }

    fn is_judged_by(&self, run: &Run) -> bool {
        let mut devices = run.devices.iter();
        run.purpose != Purpose::Facts
            && devices.any(|device| device.name == self.place || device.rack == self.place)
    }

    /// The findings of the check at the place, except those that were skipped.
    fn findings_in<'a>(&self, report: &'a Report) -> Vec<&'a Finding> {
        let is_wanted = |finding: &&Finding| {
            finding.check.as_str() == self.check && finding.status != Status::Skipped
        };
        report.findings_at(&self.place).filter(is_wanted).collect()
    }

    /// Guesses what the user meant, in words that continue an error message.
    fn hint(&self, report: &Report) -> String {
        if report
            .findings
            .iter()
            .any(|shared| shared.finding.check.as_str() == self.check)
        {
            return "; that check is of a whole rack, so name the rack".into();
        }
        let mut findings = report.findings_at(&self.place);
        if findings.any(|finding| finding.check.as_str() == self.check) {
            return "; it was skipped, so there is nothing to waive".into();
        }
        let findings = report.findings_at(&self.place);
        did_you_mean(&self.check, findings.map(|finding| finding.check.as_str()))
    }

    fn matches_subject(&self, subject: &Option<String>) -> bool {
        self.subject.is_none() || *subject == self.subject
    }

    fn matches_waiver(&self, waiver: &Waiver) -> bool {
        waiver.place == self.place
            && waiver.check == self.check
            && self.matches_subject(&waiver.subject)
    }
}
