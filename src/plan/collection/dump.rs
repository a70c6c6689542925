//! Plans a BMC's dumps, guards their writes, and finds those that have been sent already.

use jiff::{SignedDuration, Timestamp};

use super::item::{CollectionItem, Method, Offer};
use super::machine::KnownMachine;
use crate::facts::bmc::controls::{DumpAction, DumpSource, FoundDump, TaskState};
use crate::model::text::format_time;
use crate::plan::journal::{ChangeCommand, JournalEntry, JournalEvent, Reception};
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::snapshot::DeviceSnapshot;
use crate::plan::step::Write;

/// For how long a dump whose result was not seen is looked for in place of a new one. After that
/// it would no longer show the machine as it is.
const RESUMABLE_FOR: SignedDuration = SignedDuration::from_hours(2);

/// What a look at a BMC gives for the plan.
pub struct DumpPlan {
    pub offer: Offer,
    /// The machine's serial, which the journal records.
    pub serial: Option<String>,
}

/// A request for a dump that has been journalled.
#[derive(Clone)]
pub struct SentDump {
    /// The id under which it is in the journal.
    pub change: String,
    pub at: Timestamp,
    /// The fingerprints of the dumps that were there before. None if they could not be read.
    pub earlier_dumps: Option<Vec<String>>,
    /// None if bringup died before the BMC answered.
    pub reception: Option<Reception>,
}

impl SentDump {
    /// The latest request of `action` to the machine with this serial, if it may have made a dump
    /// that has not been fetched.
    pub fn unsettled(
        journal: &[JournalEntry],
        action: &DumpAction,
        serial: Option<&str>,
        now: Timestamp,
    ) -> Option<Self> {
        let wanted_request = Write::of_dump(action).to_string();
        let mut begun = None;
        let mut latest: Option<Self> = None;
        for entry in journal {
            let is_of_latest = latest.as_ref().is_some_and(|it| it.change == entry.change);
            match &entry.event {
                JournalEvent::Began {
                    command: ChangeCommand::BmcDump,
                    serial: its_serial,
                    ..
                } if its_serial.as_deref() == serial => begun = Some(&entry.change),
                JournalEvent::Sending {
                    request,
                    pre_write_state,
                    ..
                } if begun == Some(&entry.change) && *request == wanted_request => {
                    latest = Some(Self {
                        change: entry.change.clone(),
                        at: entry.at,
                        earlier_dumps: pre_write_state.dumps.clone(),
                        reception: None,
                    });
                }
                JournalEvent::Answered { reception, .. } if is_of_latest => {
                    latest = latest.map(|sent| Self {
                        reception: Some(reception.clone()),
                        ..sent
                    });
                }
                JournalEvent::Ended(outcome)
                    if is_of_latest && outcome.status != ChangeStatus::Unknown =>
                {
                    latest = None;
                }
                _ => {}
            }
        }
        let latest = latest.filter(|sent| !matches!(sent.reception, Some(Reception::Rejected(_))));
        latest.filter(|sent| now.duration_since(sent.at) < RESUMABLE_FOR)
    }

    /// The path of the task that the BMC named in its answer.
    pub fn task(&self) -> Option<&str> {
        match &self.reception {
            Some(Reception::Accepted { task }) => task.as_deref(),
            _ => None,
        }
    }

    /// What a plan says of a dump that is not to be asked for again.
    pub fn note(&self) -> String {
        format!(
            "this was sent at {}, and its dump was not fetched; bringup looks for that dump and \
             sends nothing, unless you add --retry",
            format_time(self.at)
        )
    }
}

impl Write {
    /// The write that makes a dump.
    pub fn of_dump(action: &DumpAction) -> Self {
        Self::Post {
            path: action.target.clone(),
            body: action.body.clone(),
        }
    }
}

/// Plans every dump that the BMC offers.
pub fn plan_dumps(
    snapshot: &DeviceSnapshot<'_>,
    machine: &KnownMachine,
) -> Result<DumpPlan, ChangeOutcome> {
    let controls = snapshot.controls()?;
    let found = controls.dumps();
    let serial = controls.labels()?.into_iter().next();
    if found.is_empty() {
        let offer = Offer::absent(
            CollectionItem::any_dump(),
            "the BMC offers none that bringup knows of",
            "download one from the BMC's web interface, or describe it under `dumps` in a dialect",
        );
        return Ok(DumpPlan { offer, serial });
    }
    let notes = check_dump_guards(snapshot, machine)?;
    let items = found.into_iter().map(|dump| plan_dump(dump, &notes));
    Ok(DumpPlan {
        offer: Offer::Items(items.collect()),
        serial,
    })
}

fn plan_dump(dump: FoundDump, guard_notes: &[String]) -> CollectionItem {
    let FoundDump { recipe, source } = dump;
    let mut item = CollectionItem::new(recipe.name.as_str(), &recipe.description);
    match source {
        Err(unread) => return item.ended(unread.into()),
        Ok(DumpSource::Ready(link)) => {
            item.request = Some(format!("GET {link}"));
            item.method = Method::Download(link);
        }
        Ok(DumpSource::Made(action)) => {
            item.request = Some(Write::of_dump(&action).to_string());
            if action.may_overwrite {
                let note = "the BMC may drop an older dump to make room for this one";
                item.notes.push(note.into());
            }
            let advice = recipe.advice.clone();
            let action = Box::new(action);
            item.method = Method::Dump { action, advice };
        }
    }
    item.notes.extend(recipe.advice);
    item.notes.extend_from_slice(guard_notes);
    item
}

/// Refuses a dump from another machine, or from a BMC that is writing firmware: both take much of
/// its memory. Returns a note for each guard that could not tell.
pub fn check_dump_guards(
    snapshot: &DeviceSnapshot<'_>,
    machine: &KnownMachine,
) -> Result<Vec<String>, ChangeOutcome> {
    let tasks = snapshot.controls()?.survey_tasks();
    let mut notes = Vec::from_iter(machine.check_bmc(snapshot)?);
    let unread = match tasks {
        Ok(survey) => {
            let mut begun = survey.updates.iter().filter(|task| !task.is_pending);
            if let Some(task) = begun.find(|task| matches!(task.state, TaskState::Running { .. })) {
                return Err(ChangeOutcome::refused(
                    format!("the BMC is running a firmware update ({})", task.path),
                    "wait for it to end, and run the command again",
                ));
            }
            survey.list_gap
        }
        // A BMC in trouble is the very one whose dump is wanted.
        Err(unread) => Some(unread),
    };
    if let Some(unread) = unread {
        let why = unread.why;
        notes.push(format!(
            "it is not checked for a running firmware update: {why}"
        ));
    }
    Ok(notes)
}
