//! One device's findings in a saved run, with today's waivers, found without judging the run again.

use jiff::Timestamp;

use crate::app::annotations::{current_report, prepare_bases};
use crate::app::error::Result;
use crate::app::judge::judge_evidence;
use crate::app::report_data::excerpts;
use crate::app::summaries;
use crate::drift::PartChange;
use crate::history::Annotations;
use crate::history::problem_index::{IndexHeader, IndexedProblem};
use crate::model::finding::Report;
use crate::model::name::Name;
use crate::report::bundle::BundledFinding;
use crate::run::{Run, Waiver};
use crate::store::{RunFolder, Store};

/// What one run found on one device.
pub(super) struct DeviceFindings {
    /// A report that has the device's problems, and little else.
    pub report: Report,
    /// The parts of the device that have been replaced since the run.
    pub replaced_since: Vec<PartChange>,
    problems: Vec<IndexedProblem>,
}

impl DeviceFindings {
    /// A part that was replaced after the run voids nothing here: the bundle goes to the vendor
    /// with the old part, and must say what was wrong with it.
    pub fn load(store: &Store, run: &Run, folder: &RunFolder, name: &Name) -> Result<Self> {
        let saved = choose_problems(name, |is_wanted| {
            folder.saved_problems(run, is_wanted).ok_or(())
        });
        let (header, problems) = match saved {
            Ok(saved) => saved,
            Err(()) => judge_again(run, folder, name)?,
        };
        let report = header.report_with(run, &problems);
        let annotations = annotations_of(store, run, folder, &report)?;

        let mut replaced_since = store.sightings(name)?.part_changes;
        replaced_since.retain(|change| change.is_hardware && is_after(run, change));
        Ok(Self {
            report: annotations.apply(run, report),
            replaced_since,
            problems,
        })
    }

    /// Each open finding of the device, with its evidence and that of a peer which passed.
    pub fn cases(
        &self,
        run: &Run,
        folder: &RunFolder,
        name: &Name,
    ) -> Result<Vec<BundledFinding<'_>>> {
        let mut cases = Vec::new();
        for (place, finding) in self.report.open_findings() {
            if place != name {
                continue;
            }
            let mut case = BundledFinding {
                finding,
                excerpts: excerpts(run, folder, place, finding)?,
                peer: None,
            };
            let mut own = self.problems.iter().filter(|problem| problem.is_of(name));
            if let Some((peer, passing)) = own.find_map(|problem| problem.peer_for(finding)) {
                // A passing check often names no evidence, so the peer is asked for the same
                // records.
                let names_records = if finding.attempts().is_empty() {
                    finding
                } else {
                    passing
                };
                let peer_excerpts = excerpts(run, folder, peer, names_records)?;
                case.peer = Some((peer, passing, peer_excerpts));
            }
            cases.push(case);
        }
        Ok(cases)
    }
}

type Chosen = (IndexHeader, Vec<IndexedProblem>);

/// The device's problems, and those of other places that some of them are folded under. `read`
/// gives the problems that pass a test.
fn choose_problems<E>(
    name: &Name,
    read: impl Fn(&dyn Fn(&IndexedProblem) -> bool) -> std::result::Result<Chosen, E>,
) -> std::result::Result<Chosen, E> {
    let (header, mut problems) = read(&|problem| problem.is_of(name))?;
    let causes = IndexedProblem::causes_elsewhere(&problems);
    if !causes.is_empty() {
        let (_, others) = read(&|problem| problem.is_cause_elsewhere(name, &causes))?;
        problems.extend(others);
    }
    Ok((header, problems))
}

/// The same problems, for a run that has saved none that can be used.
fn judge_again(run: &Run, folder: &RunFolder, name: &Name) -> Result<Chosen> {
    let report = judge_evidence(run, folder)?;
    choose_problems(name, |is_wanted| {
        let wanted = IndexedProblem::all_of(&report).filter(is_wanted);
        Ok((IndexHeader::of(&report), wanted.collect()))
    })
}

/// The waivers that may cover a finding of `report`, with what is needed to tell. Notes are for the
/// site's own people, and are left out.
fn annotations_of(
    store: &Store,
    run: &Run,
    folder: &RunFolder,
    report: &Report,
) -> Result<Annotations> {
    let mut annotations = Annotations::new(Timestamp::now());
    annotations.waivers = store.waivers()?;
    annotations.waivers.retain(|waiver| {
        let mut findings = report.findings_at(&waiver.place);
        findings.any(|finding| finding.check.as_str() == waiver.check)
    });

    let waivers = annotations.waivers.iter();
    let mut devices = Vec::from_iter(waivers.flat_map(|waiver| waiver.devices(&run.slots)));
    devices.sort();
    devices.dedup();
    for device in devices {
        let changes = store.sightings(device)?.part_changes.into_iter();
        let earlier = changes.filter(|change| !is_after(run, change));
        annotations.part_changes.extend(earlier);
    }

    summaries::complete_old_waivers(store, &mut annotations.waivers)?;
    summaries::add_present(&mut annotations, run, folder)?;
    // Matching by basis reads a whole stage's evidence, and is only for a reworded finding.
    let may_be_reworded = |waiver: &Waiver| {
        let serial = report.serial_of(run, &waiver.place);
        let mut findings = report.findings_at(&waiver.place);
        waiver.run == run.id
            && !findings.any(|it| waiver.covers(run, &waiver.place, serial.as_deref(), it))
    };
    if annotations.waivers.iter().any(may_be_reworded) {
        prepare_bases(&mut annotations, run, folder, || {
            current_report(run, folder)
        })?;
    }
    Ok(annotations)
}

fn is_after(run: &Run, change: &PartChange) -> bool {
    change.seen > run.finished.unwrap_or(run.started)
}
