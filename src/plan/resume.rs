//! Carrying on a change that an earlier run left unfinished.

use jiff::SignedDuration;

use super::journal::{Change, ChangeHistory};
use super::{
    ChangeOutcome, ChangePlan, ChangeRequest, ChangeStatus, DevicePlan, DeviceSnapshot, Goal,
    Intent, firmware, provision,
};

/// After this long, someone who asks for a restart wants a new one, and not the end of an old one.
const FORGOTTEN: SignedDuration = SignedDuration::from_hours(1);

/// The change that running this command again carries on.
pub fn unfinished<'h>(order: &ChangeRequest<'_>, history: &'h ChangeHistory) -> Option<&'h Change> {
    let is_open = |change: &&Change| {
        let is_recent = order.run.started.duration_since(change.touched) < FORGOTTEN;
        is_recent
            && matches!(
                change.ended,
                None | Some(ChangeStatus::Unknown | ChangeStatus::Skipped)
            )
    };
    let change = match order.intent {
        Intent::Update | Intent::Rollback => history
            .last_firmware()
            .filter(|change| change.is_open_firmware()),
        Intent::Password => None,
        // An install goes on by itself, for however long bringup is away.
        Intent::Provision => provision::unfinished(history),
        _ => history
            .0
            .last()
            .filter(is_open)
            .filter(|_| !order.is_forced_off()),
    };
    change.filter(|change| change.command == order.command())
}

impl DevicePlan {
    /// The goals of the change that this carries on, if it carries one on.
    pub(super) fn resume(
        &mut self,
        sight: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
    ) -> Option<Vec<Goal>> {
        let order = sight.order;
        let change = unfinished(order, history).filter(|change| change.serial == self.serial)?;
        let (goals, next) = (&change.goals, change.next.min(change.goals.len()));
        let stands = match order.intent {
            Intent::Update | Intent::Rollback => firmware::still_stands(change, sight),
            Intent::Provision => provision::still_stands(change, sight),
            _ => next > 0 || change.sent.is_some(),
        };
        if !stands {
            return None;
        }
        // The device may have been switched since. An AC cycle needs it off, and the end is always looked at.
        let looks_again =
            next.checked_sub(1)
                .filter(|before| match (&goals[*before], goals.get(next)) {
                    (Goal::Off, Some(Goal::AcCycle(_))) => change.sent.is_none(),
                    (last, ahead) => ahead.is_none() && last.is_repeatable(),
                });
        (self.resumes, self.next, self.sent) = (
            Some(change.id.clone()),
            looks_again.unwrap_or(next),
            change.sent.clone(),
        );
        self.set = firmware::set_of(goals, order);
        self.notes
            .insert(format!("carries on the unfinished change {}", change.id));
        Some(goals.clone())
    }
}

impl ChangePlan {
    /// No device shows that it has had its restart already, so the journal says which have.
    pub fn spare_the_finished(&mut self, order: &ChangeRequest<'_>, histories: &[ChangeHistory]) {
        if order.intent == Intent::Provision {
            return self.spare_the_installed(order, histories);
        }
        let open = histories
            .iter()
            .filter_map(|history| unfinished(order, history))
            .max_by_key(|change| change.touched);
        let Some(Change { id, .. }) = open.filter(|_| order.intent.leaves_no_mark()) else {
            return;
        };
        let remedy = "to do it once more, leave out the devices that are unfinished";
        let spared = ChangeOutcome::new(
            ChangeStatus::Unchanged,
            format!("the unfinished change {id} has done it already"),
            remedy,
        );
        for (work, history) in self
            .devices
            .iter_mut()
            .zip(histories)
            .filter(|(work, _)| work.is_planned())
        {
            if history
                .0
                .last()
                .is_some_and(|last| last.id == *id && last.ended == Some(ChangeStatus::Done))
            {
                work.outcome = spared.clone();
            }
        }
        self.change = id.clone();
    }
}

/// The BMC may show no task for a flash that a killed bringup left going.
pub(super) fn unsettled_flash(
    goal: &Goal,
    order: &ChangeRequest<'_>,
    history: &ChangeHistory,
) -> Result<Option<String>, ChangeOutcome> {
    let is_out = |change: &&Change| {
        let age = change
            .sent
            .as_ref()
            .map(|sent| order.run.started.duration_since(sent.at).as_secs_f64());
        let is_recent = age
            .zip(change.next_goal().and_then(Goal::flash))
            .is_some_and(|(age, flash)| age < flash.seconds as f64);
        is_recent
            && change.command != order.command()
            && (goal.disturbs_the_host() || matches!(goal, Goal::BmcReset(_)))
    };
    let Some(change) = history.last_firmware().filter(is_out) else {
        return Ok(None);
    };
    let why = format!("change {} may still be flashing it", change.id);
    match order.is_forced_off() {
        true => Ok(Some(format!("{why}; forced all the same"))),
        false => Err(ChangeOutcome::refused(
            why,
            format!("see that through with `bringup {} DEVICE`", change.command),
        )),
    }
}
