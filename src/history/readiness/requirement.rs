//! Whether an acceptance run asks as much as the playbook that the site requires for hand-over.
//!
//! Names count for nothing. Each of the playbook's stages must be repeated by one of the run's, by
//! the same rule that clears a failure.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::outline::RunOutline;
use super::terms::{Likeness, StageTerms};
use crate::config::playbook::Playbook;
use crate::history::blocker::{Blocker, Retest};
use crate::history::checklist::items_of_run;
use crate::model::checklist::ChecklistItem;
use crate::model::finding::Report;
use crate::model::name::Name;
use crate::run::{Acceptance, Purpose, Run};

/// The playbook that `handover.requires` names.
pub struct RequiredPlaybook {
    /// Its name or path, as the inventory gives it.
    pub name: String,
    /// What to give `accept --playbook` in order to run it.
    pub argument: String,
    pub playbook: Arc<Playbook>,
}

/// Notes in a run's report whether it meets the requirement that it saved, on all of its nodes.
pub fn judge_saved_requirement(run: &Run, report: &mut Report) {
    let is_met = meets_saved_requirement(run);
    for playbook in &mut report.paperwork.playbooks {
        if let Some(required) = &mut playbook.required {
            required.is_met = is_met;
        }
    }
}

/// The items that a run asks a person to confirm on each of its racks.
pub fn checklist_of(run: &Run) -> Vec<ChecklistItem> {
    items_of_run(run, || meets_saved_requirement(run))
}

fn meets_saved_requirement(run: &Run) -> bool {
    let Some(saved) = &run.required_playbook else {
        return false;
    };
    let required = RequiredPlaybook {
        name: saved.name.clone(),
        argument: saved.name.clone(),
        playbook: saved.playbook.clone(),
    };
    Requirement::new(&required).is_met_by(run, None)
}

/// A run's id, and the platform of a device in it.
type RunOnPlatform = (String, Option<String>);

/// What a [`RequiredPlaybook`] asks of a run.
pub struct Requirement<'a> {
    required: &'a RequiredPlaybook,
    stages: Vec<Arc<StageTerms>>,
    /// The answers so far. Thousands of nodes ask the same question of each run.
    answers: RefCell<HashMap<RunOnPlatform, bool>>,
}

impl<'a> Requirement<'a> {
    pub fn new(required: &'a RequiredPlaybook) -> Self {
        let mut run = Run::new(Purpose::Accept, Timestamp::UNIX_EPOCH);
        run.acceptance = Some(Acceptance::new(required.playbook.clone()));
        Self {
            required,
            stages: StageTerms::all_of(&run),
            answers: RefCell::default(),
        }
    }

    /// The playbook itself.
    pub(super) fn playbook(&self) -> &Playbook {
        &self.required.playbook
    }

    /// Whether a run asks enough on a platform. With no platform, it must do so on every one.
    pub fn is_met_by(&self, run: &Run, platform: Option<&str>) -> bool {
        run.acceptance.is_some() && self.is_met_by_stages(&StageTerms::all_of(run), platform)
    }

    /// The same, for a saved run's outline.
    pub(super) fn is_met_in(&self, run: &RunOutline, platform: Option<&str>) -> bool {
        let question = (run.id.clone(), platform.map(String::from));
        let work_out = || run.is_acceptance() && self.is_met_by_stages(&run.stages, platform);
        let mut answers = self.answers.borrow_mut();
        *answers.entry(question).or_insert_with(work_out)
    }

    fn is_met_by_stages(&self, stages: &[Arc<StageTerms>], platform: Option<&str>) -> bool {
        self.stages.iter().all(|required| {
            let repeats = |own: &Arc<StageTerms>| own.repeats(required, platform, Likeness::Exact);
            required.is_skipped(platform) || stages.iter().any(repeats)
        })
    }

    /// What stands against a node in `rack` that has no pass of the playbook.
    pub(super) fn blocker(&self, rack: &Name, is_reinstalled: bool) -> Blocker {
        let mut message = format!("it has not passed the playbook {}", self.required.name);
        if is_reinstalled {
            message += " since it was reinstalled";
        }
        Blocker {
            retest: Retest::Accept {
                targets: rack.to_string(),
                playbook: self.required.argument.clone(),
            },
            ..Blocker::needs_preflight(message)
        }
    }
}
