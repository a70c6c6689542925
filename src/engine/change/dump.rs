//! Gets a BMC's diagnostic dumps: journals and sends each request, follows it to its file, and
//! downloads that.
//!
//! Each dump is a change of its own in the journal, with one step. Its request is sent once. If no
//! result is seen, a later command looks for that dump again in place of asking for another.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::changer::Changer;
use super::session::BmcSession;
use super::wait::PollTimer;
use crate::config::device::Device;
use crate::facts::bmc::controls::{DumpAction, DumpLink, DumpTask};
use crate::model::SCHEMA;
use crate::model::evidence::Failure;
use crate::model::text::{excerpt, size_in_words};
use crate::plan::collection::{
    CollectedFile, CollectionItem, KnownMachine, Method, Offer, SentDump, check_dump_guards,
    plan_dumps,
};
use crate::plan::journal::{ChangeCommand, JournalEntry, JournalEvent, PreWriteState, Reception};
use crate::plan::{ChangeOutcome, ChangeStatus, DeviceSnapshot, LookPurpose, is_transient};
use crate::platform::dumps::DumpFile;
use crate::store::{Claim, StoreError};

/// How long a BMC may work on a dump, and how long a download may take, in multiples of
/// `--timeout`. Dell's own script allows 30 minutes.
const WORK_TIMEOUTS: u32 = 120;
/// How long to look for a dump whose task cannot be seen, likewise.
const UNSEEN_TIMEOUTS: u32 = 20;
/// How long to look for one after its task has finished, or after an error, likewise.
const AFTERMATH_TIMEOUTS: u32 = 4;

const LOOK_AGAIN: &str = "run the command again with another -o, which looks for the same dump; \
                          add --retry to ask for a new one";

/// Collects the dumps of one device.
pub struct Dumper<'a> {
    changer: &'a Changer<'a>,
    device: &'a Device,
    /// The machine that the bundle is about.
    machine: &'a KnownMachine,
    /// How long the BMC may work on one dump.
    wait: Duration,
    /// The serial that the BMC gave for the plan.
    serial: Option<String>,
    /// The device's journal, once it has been locked.
    journal: Vec<JournalEntry>,
    lock: Option<Claim>,
}

impl<'a> Dumper<'a> {
    /// With no `wait`, the limit follows from `--timeout`.
    pub fn new(
        changer: &'a Changer<'a>,
        device: &'a Device,
        machine: &'a KnownMachine,
        wait: Option<Duration>,
    ) -> Self {
        Self {
            changer,
            device,
            machine,
            wait: wait.unwrap_or(changer.timeouts().0 * WORK_TIMEOUTS),
            serial: None,
            journal: Vec::new(),
            lock: None,
        }
    }

    /// Locks the device, unless this is a dry run, and reads which dumps its BMC offers. The lock
    /// is held until this value is dropped.
    pub async fn plan(&mut self, is_dry_run: bool) -> Result<Offer, StoreError> {
        let ended = |outcome| Offer::Items(vec![CollectionItem::any_dump().ended(outcome)]);
        if self.device.role.is_facility_equipment() {
            let why = "a dump is a write, and bringup never writes to a PDU or a CDU";
            let remedy = "fetch it with its maker's tools";
            return Ok(Offer::absent(CollectionItem::any_dump(), why, remedy));
        }
        if self.device.bmc.is_none() {
            let why = "the inventory gives no bmc address";
            return Ok(Offer::absent(CollectionItem::any_dump(), why, "add it"));
        }
        let journal = self.changer.engine.store.journal(&self.device.name);
        if !is_dry_run {
            self.lock = journal.claim()?;
            if self.lock.is_none() {
                let why = "another bringup is changing it";
                let refusal = ChangeOutcome::refused(why, "wait for that command to end");
                return Ok(ended(refusal));
            }
        }
        self.journal = journal.entries()?;

        let look = async |session: &mut BmcSession<'_>| {
            let question = |snapshot: &DeviceSnapshot<'_>| plan_dumps(snapshot, self.machine);
            session.look(LookPurpose::BmcOnly, question).await?
        };
        let mut plan = match self.changer.with_session(self.device, None, look).await {
            Ok(plan) => plan,
            Err(outcome) => return Ok(ended(outcome)),
        };
        self.serial = plan.serial;
        if let Offer::Items(items) = &mut plan.offer {
            for item in items {
                if let Method::Dump { action, .. } = &item.method
                    && let Some(sent) = self.sent_earlier(action, self.changer.request.run.started)
                {
                    item.notes = vec![sent.note()];
                }
            }
        }
        Ok(plan.offer)
    }

    /// Collects one dump into `folder`, and records in `item` how that ended.
    pub async fn collect(&self, item: &mut CollectionItem, folder: &Path) {
        let work = async |session: &mut BmcSession<'_>| match item.method.clone() {
            Method::Download(link) => {
                self.check_guards(session, None).await?;
                let link = DumpLink::to(&link);
                let remedy = "download it from the BMC's web interface";
                self.download(session, &link, item, folder, remedy).await
            }
            Method::Dump { action, advice } => {
                let sent = self.send_once(session, item, &action).await?;
                let result = match self.await_file(session, &action, &sent, advice).await {
                    Ok(link) => {
                        self.download(session, &link, item, folder, LOOK_AGAIN)
                            .await
                    }
                    Err(outcome) => Err(outcome),
                };
                let outcome = result.clone().err().unwrap_or(ChangeStatus::Done.into());
                self.record_afterwards(item, &sent, JournalEvent::Ended(outcome));
                result
            }
            Method::None | Method::BugReport => Ok(()),
        };
        let result = self.changer.with_session(self.device, None, work).await;
        item.outcome = result.err().unwrap_or(ChangeStatus::Done.into());
    }

    /// The request that an earlier command sent, and whose dump is to be looked for.
    fn sent_earlier(&self, action: &DumpAction, now: Timestamp) -> Option<SentDump> {
        if self.changer.request.overrides.retry {
            return None;
        }
        SentDump::unsettled(&self.journal, action, self.serial.as_deref(), now)
    }

    /// Runs the guards. Returns the fingerprints of the dumps that `action` has made before, if
    /// they can be read.
    async fn check_guards(
        &self,
        session: &mut BmcSession<'_>,
        action: Option<&DumpAction>,
    ) -> Result<Option<Vec<String>>, ChangeOutcome> {
        let question = |snapshot: &DeviceSnapshot<'_>| {
            let controls = snapshot.controls()?;
            let listing = action.map(|action| controls.dump_entries(action));
            check_dump_guards(snapshot, self.machine)?;
            // With a gap in the list, an old dump could later be taken for the new one.
            let Some(listing) = listing.filter(|listing| listing.gaps.is_empty()) else {
                return Ok(None);
            };
            let fingerprints = listing.items.into_iter().map(|entry| entry.fingerprint);
            Ok(Some(fingerprints.collect()))
        };
        session.look(LookPurpose::BmcOnly, question).await?
    }

    /// Journals the request and sends it, unless an earlier command has.
    async fn send_once(
        &self,
        session: &mut BmcSession<'_>,
        item: &mut CollectionItem,
        action: &DumpAction,
    ) -> Result<SentDump, ChangeOutcome> {
        let run = self.changer.request.run;
        let earlier_dumps = self.check_guards(session, Some(action)).await?;
        // The plan's own time is used, so that a write that it did not show is never made.
        if let Some(sent) = self.sent_earlier(action, run.started) {
            self.record_afterwards(item, &sent, JournalEvent::Resumed);
            return Ok(sent);
        }

        let is_simulated = run.simulated || session.is_simulated();
        let client = &session.login().await?.client;
        if self.changer.is_stopped() {
            return Err(ChangeOutcome::interrupted());
        }
        let change = format!("{}-{}", run.id, item.name);
        let began = JournalEvent::Began {
            command: ChangeCommand::BmcDump,
            rollout: run.id.clone(),
            serial: self.serial.clone(),
            simulated: is_simulated,
            goals: Vec::new(),
        };
        let sending = JournalEvent::Sending {
            step: 0,
            what: format!("make {}", item.what),
            request: item.request.clone().unwrap_or_default(),
            pre_write_state: PreWriteState {
                dumps: earlier_dumps.clone(),
                ..PreWriteState::default()
            },
        };
        for event in [began, sending] {
            self.record(&change, event).map_err(|error| {
                let why = format!("it was not asked for, since it cannot be journalled: {error}");
                ChangeOutcome::refused(why, "fix that, and run the command again")
            })?;
        }

        let text = format!("asking for {}", item.what);
        self.changer.show_milestone(self.device, text);
        let answer = client.post(&action.target, &action.body, None).await;
        let sent = SentDump {
            change,
            at: Timestamp::now(),
            earlier_dumps,
            reception: Some(answer.reception.clone()),
        };
        item.remarks.extend(answer.message.clone());
        let answered = JournalEvent::Answered {
            step: 0,
            reception: answer.reception,
            message: answer.message,
        };
        self.record_afterwards(item, &sent, answered);
        Ok(sent)
    }

    /// Polls until the BMC shows the dump's file.
    async fn await_file(
        &self,
        session: &mut BmcSession<'_>,
        action: &DumpAction,
        sent: &SentDump,
        advice: Option<String>,
    ) -> Result<DumpLink, ChangeOutcome> {
        let remedy = advice.unwrap_or("try the BMC's web interface, before any reset".into());
        let timeout = self.changer.timeouts().0;
        let mut patience = timeout * UNSEEN_TIMEOUTS;
        let mut doubt = "the BMC took the request".to_owned();
        match &sent.reception {
            Some(Reception::Rejected(why)) => return Err(ChangeOutcome::failed(why, remedy)),
            Some(Reception::Error(why)) => {
                patience = timeout * AFTERMATH_TIMEOUTS;
                doubt = why.clone();
            }
            Some(Reception::Unanswered(why)) => doubt = format!("the answer was lost ({why})"),
            None => doubt = "the answer was lost".into(),
            Some(Reception::Accepted { .. }) => {}
        }

        let mut timer = PollTimer::new(self.changer.engine);
        let mut last_seen_working = Duration::ZERO;
        let mut has_finished = false;
        loop {
            match self.look_for_file(session, action, sent).await {
                Ok(DumpTask::File(link)) => return Ok(link),
                Ok(DumpTask::Failed(why)) => {
                    let why = format!("the BMC could not make it: {why}");
                    return Err(ChangeOutcome::failed(why, remedy));
                }
                Ok(DumpTask::Running(percent)) => {
                    last_seen_working = timer.elapsed();
                    let done = percent.map_or(String::new(), |it| format!(", {it:.0} %"));
                    let text = format!("the BMC is making its dump{done}");
                    self.changer.show_status(self.device, text);
                }
                Ok(DumpTask::Finished | DumpTask::Entry(_)) => {
                    has_finished = true;
                    patience = timeout * AFTERMATH_TIMEOUTS;
                }
                Ok(DumpTask::Unseen) => {}
                Err(failure) if is_transient(&failure) => session.log_out().await,
                Err(failure) => return Err(failure.into()),
            }
            if timer.elapsed() > self.wait || timer.elapsed() > last_seen_working + patience {
                break;
            }
            timer.pause().await?;
        }

        if has_finished {
            let why = "the BMC has made it, but names no file to download";
            let remedy = "download it from the BMC's web interface";
            return Err(ChangeOutcome::new(ChangeStatus::Manual, why, remedy));
        }
        let why = format!("{doubt}, and no finished dump was seen in time");
        Err(ChangeOutcome::unknown(why, LOOK_AGAIN))
    }

    /// One look: at the task, then at the entry that it names, and then for any new entry.
    async fn look_for_file(
        &self,
        session: &mut BmcSession<'_>,
        action: &DumpAction,
        sent: &SentDump,
    ) -> Result<DumpTask, Failure> {
        let mut task = DumpTask::Unseen;
        for path in sent.task().iter().flat_map(|task| action.task_paths(task)) {
            let reply = session.login().await?.client.poll_task(&path).await?;
            match action.read_task(&reply) {
                DumpTask::Unseen => {}
                DumpTask::Finished => {
                    task = DumpTask::Finished;
                    // The standard has the task's monitor name the result.
                    let Some(monitor) = reply.monitor() else {
                        continue;
                    };
                    let reply = session.login().await?.client.poll_task(monitor).await?;
                    match action.read_task(&reply) {
                        file @ DumpTask::File(_) => return Ok(file),
                        entry @ DumpTask::Entry(_) => task = entry,
                        _ => {}
                    }
                }
                entry @ DumpTask::Entry(_) => task = entry,
                settled => return Ok(settled),
            }
        }
        // A DGX makes many entries for one dump, so a new one does not show that it has finished.
        if action.file != DumpFile::Entry {
            return Ok(task);
        }

        let question = |snapshot: &DeviceSnapshot<'_>| {
            let controls = snapshot.controls().ok()?;
            if let DumpTask::Entry(path) = &task {
                return controls.dump_in_entry(path).ok()?;
            }
            let earlier = sent.earlier_dumps.as_ref()?;
            let mut entries = controls.dump_entries(action).items.into_iter();
            let new_entry = entries.rfind(|entry| !earlier.contains(&entry.fingerprint))?;
            Some(new_entry.link)
        };
        let link = session.look(LookPurpose::BmcOnly, question).await?;
        Ok(link.map_or(task, DumpTask::File))
    }

    /// Downloads the dump, and adds it to the item's files. `remedy` is for a failure.
    async fn download(
        &self,
        session: &mut BmcSession<'_>,
        link: &DumpLink,
        item: &mut CollectionItem,
        folder: &Path,
        remedy: &str,
    ) -> Result<(), ChangeOutcome> {
        let unknown = |why: String| ChangeOutcome::unknown(why, remedy);
        let text = format!("downloading {}", item.what);
        self.changer.show_milestone(self.device, text);
        let path = folder.join(format!("dump-{}", item.name));
        let client = &session.login().await?.client;
        let deadline = self.changer.timeouts().0 * WORK_TIMEOUTS;
        let downloading = tokio::time::timeout(deadline, client.download(&link.uri, &path));
        let served_name = match self.changer.unless_interrupted(downloading).await {
            None => return Err(ChangeOutcome::interrupted()),
            Some(Err(_)) => return Err(unknown("its download did not end in time".into())),
            Some(Ok(Err(why))) => return Err(unknown(format!("it cannot be downloaded: {why}"))),
            Some(Ok(Ok(name))) => name,
        };

        let size = path.metadata().map_or(0, |file| file.len());
        if size == 0 {
            return Err(unknown(format!("{} is empty", excerpt(&link.uri))));
        }
        let name = file_name(&item.name, served_name.as_deref(), &link.uri);
        item.files.push(CollectedFile { name, size, path });
        match link.size {
            Some(listed) if size < listed => Err(unknown(format!(
                "the BMC sent {} of the {} that it lists",
                size_in_words(size),
                size_in_words(listed)
            ))),
            _ => Ok(()),
        }
    }

    fn record(&self, change: &str, event: JournalEvent) -> Result<(), StoreError> {
        let entry = JournalEntry {
            schema: SCHEMA,
            at: Timestamp::now(),
            who: self.changer.user.clone(),
            change: change.into(),
            event,
        };
        let store = &self.changer.engine.store;
        store.journal(&self.device.name).append(&entry)
    }

    /// Journals what follows a write. The dump is worth fetching even if that fails.
    fn record_afterwards(&self, item: &mut CollectionItem, sent: &SentDump, event: JournalEvent) {
        if let Err(error) = self.record(&sent.change, event) {
            item.remarks
                .push(format!("the journal is incomplete: {error}"));
        }
    }
}

/// The dump's name in the bundle. Vendors' tools go by the BMC's own name for it, so that is kept,
/// as far as it is a plain one.
fn file_name(item: &str, served_name: Option<&str>, uri: &str) -> String {
    let last_segment = uri.split('?').next().unwrap_or(uri).rsplit('/').next();
    let is_plain = |name: &&str| {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        name.len() <= 100 && name.contains('.') && name.chars().all(is_safe)
    };
    match served_name.into_iter().chain(last_segment).find(is_plain) {
        Some(name) => format!("{item}-{name}"),
        None => format!("{item}-dump.bin"),
    }
}
