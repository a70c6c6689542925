//! Installing a host: which nodes need it, which may not have it, and how an unfinished one is carried on.

mod arming;
pub mod watch;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::arming::{Arming, Parcel, Stage};
use super::journal::{Change, ChangeHistory, PROVISION};
use super::{
    BootSource, ChangeOutcome, ChangePlan, ChangeRequest, ChangeStatus, DevicePlan, DeviceSnapshot,
    Goal,
};
use crate::model::name::Name;

/// After this long, `--again` begins a new round.
const FORGOTTEN: SignedDuration = SignedDuration::from_hours(24);

/// For each target, what to install, or why that cannot be said.
pub type Jobs = HashMap<Name, Result<Job, ChangeOutcome>>;

pub struct Job {
    pub install: Install,
    pub source: BootSource,
    pub parcel: Parcel,
    /// Of every device, newest first.
    pub accepted: Arc<[Accepted]>,
    /// What an earlier run left with the boot server.
    pub arming: Option<Arming>,
}

/// A machine that passed an acceptance run.
pub struct Accepted {
    pub name: Name,
    pub serial: Option<String>,
    pub run: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Install {
    pub image: String,
    /// The rule, in words.
    pub disks: String,
    /// Digests of what it downloads, and of what was rendered for it.
    pub media: String,
    pub files: String,
    /// Those that its BMC gives. Only a host that has one of them is let erase a disk.
    pub serials: Vec<String>,
}

/// What is waited for, once the node is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Boot,
    Install,
    Login,
}

impl Phase {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Boot => "follow its boot from the network",
            Self::Install => "follow the install",
            Self::Login => {
                "log in, check its serial against the BMC's, and accept its new host key"
            }
        }
    }
}

impl Change {
    fn install(&self) -> Option<&Install> {
        self.goals.iter().find_map(Goal::install)
    }
}

fn job<'a>(sight: &DeviceSnapshot<'a>) -> Result<&'a Job, ChangeOutcome> {
    let job = sight.order.jobs.get(&sight.device.name);
    job.ok_or_else(|| {
        ChangeOutcome::refused("nothing was rendered for it", "run the command again")
    })?
    .as_ref()
    .map_err(Clone::clone)
}

pub(super) fn goals(
    work: &mut DevicePlan,
    sight: &DeviceSnapshot<'_>,
    history: &ChangeHistory,
) -> Result<Vec<Goal>, ChangeOutcome> {
    let (job, leave) = (job(sight)?, sight.order.leave);
    let is_harmless = |change: &&Change| {
        !change.has_erased
            && !matches!(
                change.ended,
                None | Some(ChangeStatus::Unknown | ChangeStatus::Done)
            )
    };
    let last = history
        .installs()
        .rfind(|change| !is_harmless(change))
        .filter(|change| change.serial == work.serial);
    let done = last.filter(|change| change.ended == Some(ChangeStatus::Done));
    if let Some((change, was)) = done
        .and_then(|change| Some((change, change.install()?)))
        .filter(|_| !leave.again)
        && (&was.image, &was.media) == (&job.install.image, &job.install.media)
    {
        let differs = "what is rendered for it has changed since, and the host does not have that";
        work.remarks
            .extend((was.files != job.install.files).then(|| differs.into()));
        let why = format!("change {} has installed {} on it", change.id, was.image);
        return Err(ChangeOutcome::new(
            ChangeStatus::Unchanged,
            why,
            "to erase it and install once more, add --again",
        ));
    }
    let is_newer = |at: &Timestamp| {
        history.0.iter().all(|it| {
            it.command != PROVISION || it.ended != Some(ChangeStatus::Done) || it.began < *at
        })
    };
    // A machine is known by its serial, whatever it was called then.
    let serials = sight.panel()?.identity()?.all_serials;
    let is_it = |it: &&Accepted| match it.serial.as_ref().filter(|_| !serials.is_empty()) {
        Some(then) => serials
            .iter()
            .any(|serial| serial.eq_ignore_ascii_case(then)),
        None => it.name == work.name,
    };
    if let Some(Accepted { run, .. }) = job
        .accepted
        .iter()
        .find(is_it)
        .filter(|it| is_newer(&it.at))
    {
        if !leave.even_if_accepted {
            let remedy =
                "leave it out with --exclude, or erase it all the same with --even-if-accepted";
            return Err(ChangeOutcome::refused(
                format!("it was accepted in run {run}, and may be in service"),
                remedy,
            ));
        }
        work.notes.insert(format!(
            "it was accepted in run {run}, which says nothing of the new install"
        ));
    }
    let is_on = !sight.is_off()?;
    if is_on && !leave.force && sight.host().is_err() {
        work.notes.insert(
            "it is on and does not answer over SSH; with no OS to shut down, it needs --force"
                .into(),
        );
    }
    if sight.baseline().security.secure_boot.is_some_and(|on| on.0) {
        work.notes.insert(
            "its baseline has Secure Boot on, which refuses a loader that is not signed".into(),
        );
    }
    let install = Install {
        serials,
        ..job.install.clone()
    };
    // It is armed only once it is off, so that a node which is trying to boot cannot run ahead of the plan.
    let start = [Goal::Arm(install), Goal::Boot(job.source), Goal::On];
    let follow = [Phase::Boot, Phase::Install, Phase::Login].map(Goal::Follow);
    Ok(is_on
        .then_some(Goal::Off)
        .into_iter()
        .chain(start)
        .chain(follow)
        .collect())
}

/// The install that may be carried on. A host that was not right at its first login may have been put right since.
pub(super) fn unfinished(history: &ChangeHistory) -> Option<&Change> {
    history.installs().next_back().filter(|change| {
        matches!(change.ended, None | Some(ChangeStatus::Unknown))
            || change.next_goal() == Some(&Goal::Follow(Phase::Login))
    })
}

impl ChangePlan {
    /// With `--again`, nothing on a node shows that it has had its turn, so the journal says which have.
    pub(super) fn spare_the_installed(
        &mut self,
        order: &ChangeRequest<'_>,
        histories: &[ChangeHistory],
    ) {
        let is_open = |change: &&Change| {
            change.ended != Some(ChangeStatus::Done)
                && order.run.started.duration_since(change.touched) < FORGOTTEN
        };
        let open = histories
            .iter()
            .filter_map(|history| history.installs().next_back())
            .filter(is_open)
            .max_by_key(|change| change.touched);
        let Some(Change { id, .. }) = open.filter(|_| order.leave.again) else {
            return;
        };
        let remedy = "to install it once more, leave out the nodes that are unfinished";
        let spared = ChangeOutcome::new(
            ChangeStatus::Unchanged,
            format!("the unfinished change {id} has installed it already"),
            remedy,
        );
        for (work, history) in self
            .devices
            .iter_mut()
            .zip(histories)
            .filter(|(work, _)| work.is_planned())
        {
            let has_had_it = |last: &Change| {
                last.id == *id
                    && last.ended == Some(ChangeStatus::Done)
                    && last.serial == work.serial
            };
            let is_the_same = |last: &Change| {
                last.install().map(|it| &it.media)
                    == work
                        .steps
                        .iter()
                        .find_map(|step| step.goal.install())
                        .map(|it| &it.media)
            };
            if history
                .installs()
                .next_back()
                .is_some_and(|last| has_had_it(last) && is_the_same(last))
            {
                work.outcome = spared.clone();
            }
        }
        self.change = id.clone();
    }
}

/// Whether the node is still on its way through this change. One that is not begins afresh.
pub(super) fn still_stands(change: &Change, sight: &DeviceSnapshot<'_>) -> bool {
    let (Ok(job), Some(was)) = (job(sight), change.install()) else {
        return false;
    };
    let is_the_same = (&was.media, &was.files) == (&job.install.media, &job.install.files);
    let is_going = |arming: &Arming| match arming.stage {
        Stage::Writing | Stage::Installed => true,
        Stage::Stopped => false,
        _ => is_the_same && arming.stands(sight.order.run.started),
    };
    let is_armed = change
        .goals
        .iter()
        .take(change.next)
        .any(|goal| goal.install().is_some());
    is_armed
        && !sight.order.leave.retry
        && job
            .arming
            .as_ref()
            .is_some_and(|arming| arming.change == change.id && is_going(arming))
}
