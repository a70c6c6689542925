//! What it means when a device can be read, and shows no progress for as long as a goal allows.

use super::goal::Goal;
use super::journal::{Reception, SentWrite};
use super::outcome::{ChangeOutcome, ChangeStatus};
use super::step::Step;
use crate::model::units::Seconds;

/// A step whose device has shown no progress for long enough.
pub struct Silence<'a> {
    pub step: &'a Step,
    /// The step's write. None for a step that only looks.
    pub sent: Option<&'a SentWrite>,
    /// What the device shows, such as "it is still On".
    pub shows: &'a str,
    pub waited: Seconds,
    /// True under `--force`.
    pub is_forced: bool,
}

impl Silence<'_> {
    /// How the device ends, or `Ok` if the change goes on with the next step, perhaps with a remark.
    pub fn conclude(&self) -> Result<Option<String>, ChangeOutcome> {
        let goal = &self.step.goal;
        if *goal == Goal::Clock {
            return Ok(Some(format!(
                "{}; NTP can take minutes, so look again with `bringup preflight DEVICE --only \
                 health.clock`, and if it stays wrong, check that the BMC can reach its servers",
                self.shows
            )));
        }
        let Some(sent) = self.sent else {
            return Err(self.goal_not_reached());
        };
        // A BMC may drop a flash's task when it ends. A later step reads the running versions.
        if goal.flash().is_some() && sent.has_arrived() {
            return Ok(None);
        }
        Err(match &sent.reception {
            None => self.unsettled("bringup ended before it was answered"),
            Some(Reception::Unanswered(why)) => self.unsettled(why),
            Some(Reception::Error(why)) if !goal.is_repeatable() => self.unsettled(why),
            Some(Reception::Error(why)) => ChangeOutcome::failed(
                self.with_last_look(why),
                "see the BMC's log, and run the command again, which looks before it sends",
            ),
            Some(Reception::Rejected(why)) => ChangeOutcome::failed(
                format!("{}: {why}", self.step.what),
                "see the BMC's log, and the account's rights and licence",
            ),
            Some(Reception::Accepted { .. }) => self.goal_not_reached(),
        })
    }

    /// The outcome of a write that may or may not have had its effect.
    fn unsettled(&self, why: &str) -> ChangeOutcome {
        let remedy = if self.step.goal.is_repeatable() {
            "run the command again"
        } else {
            "look again by running the command again, or send it again with --retry"
        };
        ChangeOutcome::unknown(self.with_last_look(why), remedy)
    }

    /// What came of the write, and what the device showed in the end.
    fn with_last_look(&self, why: &str) -> String {
        let what = &self.step.what;
        let waited = self.waited.in_words();
        format!("{what}: {why}, and after {waited} {}", self.shows)
    }

    /// The outcome of a step whose write was accepted, or that has no write.
    fn goal_not_reached(&self) -> ChangeOutcome {
        let what = &self.step.what;
        let shows = self.shows;
        let waited = self.waited.in_words();
        match &self.step.goal {
            Goal::Off | Goal::Restart if !self.is_forced => ChangeOutcome::failed(
                format!("the OS ignored the request to {what}; after {waited} {shows}"),
                "look at its console, or cut the power by running the command again with --force",
            ),
            // The BMC may have restarted between two looks, without leaving a sign.
            Goal::AcCycle(_) | Goal::BmcReset(_) => self.unsettled("it was accepted"),
            Goal::ByHand {
                instructions,
                is_staged,
                ..
            } => waiting_for_a_person(instructions, *is_staged, shows),
            Goal::Running(_) => ChangeOutcome::failed(
                format!("the flash did not take: after {waited}, {shows}"),
                "see the BMC's log, and check the package's `versions` and `activation`",
            ),
            Goal::Healthy(_) => ChangeOutcome::failed(
                format!("it is not as healthy as before: {shows}"),
                "see `bringup preflight DEVICE`; fix the problem and run again, or use \
                 `bringup firmware rollback DEVICE`",
            ),
            Goal::AtBaseline(_) => ChangeOutcome::failed(
                format!("it is not at the baseline: {shows}"),
                "run the command again",
            ),
            Goal::Servers { service, .. } => ChangeOutcome::failed(
                format!(
                    "the {service} servers were accepted, and not kept: after {waited}, {shows}"
                ),
                "see the BMC's log, and whether it has room for that many servers",
            ),
            Goal::ServersInUse => {
                ChangeOutcome::failed(shows, "look at the settings in the BMC's own interface")
            }
            Goal::BiosPending(_) | Goal::BiosApplied(_) => ChangeOutcome::failed(
                format!("the BIOS did not take the change: {shows}"),
                "a profile or another setting may lock it; look in the BIOS's own set-up",
            ),
            _ => ChangeOutcome::failed(
                format!("{what} was accepted, and after {waited} {shows}"),
                "see the BMC's log",
            ),
        }
    }
}

/// The outcome of a `Goal::ByHand` that nobody has carried out yet.
pub fn waiting_for_a_person(instructions: &str, is_staged: bool, shows: &str) -> ChangeOutcome {
    let remedy = format!("{instructions}; then run the command again");
    if is_staged {
        let message = format!("written, but not active: {shows}");
        ChangeOutcome::new(ChangeStatus::Staged, message, remedy)
    } else {
        ChangeOutcome::new(ChangeStatus::Manual, shows, remedy)
    }
}
