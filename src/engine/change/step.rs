//! One step: look, journal, send, and look until the device shows the result.

use std::time::Duration;

use jiff::Timestamp;

use super::line::{BmcSession, may_pass};
use super::{Changer, Turn, Wait};
use crate::model::evidence::FailureKind;
use crate::model::reading::Reading;
use crate::model::units::Seconds;
use crate::plan::journal::{Event, PreWriteState, Reception, Sent};
use crate::plan::{self, ChangeOutcome, DeviceSnapshot, Goal, Moment, Progress, Step};

/// With a remark, if the result is not quite as asked.
type Reached = Result<Option<String>, ChangeOutcome>;

enum Watched {
    Ended(Reached),
    /// The device can be read, and has shown nothing but this for long enough.
    Silent(String, Seconds),
}

enum Ready {
    To(PreWriteState),
    Not(Progress),
}

impl Changer<'_> {
    pub(super) async fn reach(&self, line: &mut BmcSession<'_>, turn: &mut Turn<'_>) -> Reached {
        let step = turn.work.steps[turn.work.next].clone();
        if step.write.is_none() || turn.work.sent.is_some() {
            self.tell(
                line.device,
                format!(
                    "{}{}",
                    if step.write.is_some() { "settle: " } else { "" },
                    step.what
                ),
                true,
            );
            let may_resend =
                step.write.is_some() && (step.goal.is_repeatable() || self.order.leave.retry);
            match self.watch(line, turn, &step).await {
                Watched::Silent(..) if may_resend => turn.work.sent = None,
                watched => return self.conclude(watched, turn, &step),
            }
        }
        if let Some(reached) = self.send_when_ready(line, turn, &step).await? {
            return Ok(reached);
        }
        let watched = self.watch(line, turn, &step).await;
        self.conclude(watched, turn, &step)
    }

    fn conclude(&self, watched: Watched, turn: &Turn<'_>, step: &Step) -> Reached {
        match watched {
            Watched::Ended(reached) => reached,
            Watched::Silent(shows, waited) => plan::silence(
                step,
                turn.work.sent.as_ref(),
                &shows,
                waited,
                self.order.leave.force,
            )
            .map(|()| None),
        }
    }

    /// Some if there turned out to be nothing to send.
    async fn send_when_ready(
        &self,
        line: &mut BmcSession<'_>,
        turn: &mut Turn<'_>,
        step: &Step,
    ) -> Result<Option<Option<String>>, ChangeOutcome> {
        let (goal, serial, mut wait) =
            (&step.goal, turn.work.serial.clone(), Wait::new(self.engine));
        // After an earlier step of ours, the host may still be starting. A resumed change was not checked anew.
        let is_first = turn.work.resumes.is_none()
            && turn.work.steps[..turn.work.next]
                .iter()
                .all(|it| !it.goal.disturbs_the_host() && !it.goal.applies_power());
        let planned = Some(turn.work.notes.clone())
            .filter(|_| is_first && !self.order.leave.even_if_busy && !self.order.is_forced_off());
        let readiness = |sight: &DeviceSnapshot<'_>| match plan::progress(goal, None, sight)? {
            Progress::Idle(_) => {
                let notes = plan::guard(goal, sight, serial.as_deref())?;
                planned
                    .iter()
                    .try_for_each(|planned| plan::still_checked(planned, &notes))?;
                Ok::<_, ChangeOutcome>(Ready::To(plan::witness(goal, sight)?))
            }
            other => Ok(Ready::Not(other)),
        };
        loop {
            if goal.disturbs_the_host() {
                self.may_take_down(line.device).await?;
            }
            let is_inrush = matches!(goal, Goal::On | Goal::AcCycle(_));
            let breaker = if is_inrush {
                Some(self.racks[&line.device.rack].breaker.lock().await)
            } else {
                None
            };
            let shows = match line.look(Moment::Before(goal), readiness).await?? {
                Ready::To(witness) => {
                    self.send_entered(line, turn, step, witness).await?;
                    if breaker.is_some() {
                        _ = wait.pause_for(self.stagger).await;
                    }
                    return Ok(None);
                }
                Ready::Not(Progress::Done(remark)) => return Ok(Some(remark)),
                Ready::Not(Progress::Stopped(outcome)) => return Err(outcome),
                Ready::Not(
                    Progress::Idle(shows) | Progress::Underway(shows) | Progress::Begun(shows),
                ) => shows,
            };
            drop(breaker);
            if wait.elapsed() > self.limits(goal).1 {
                return Err(ChangeOutcome::refused(
                    format!("{shows}, and has been for too long"),
                    "run the command again later",
                ));
            }
            self.tell(line.device, format!("waiting, since {shows}"), false);
            wait.pause().await?;
        }
    }

    async fn send_entered(
        &self,
        line: &mut BmcSession<'_>,
        turn: &mut Turn<'_>,
        step: &Step,
        witness: PreWriteState,
    ) -> Result<(), ChangeOutcome> {
        let Some(write) = &step.write else {
            return Ok(());
        };
        self.enter_sending(turn, witness)?;
        self.tell(line.device, step.what.clone(), true);
        let reception = self.send(line, write).await;
        self.enter_answer(turn, reception)
    }

    pub(super) fn enter_sending(
        &self,
        turn: &mut Turn<'_>,
        witness: PreWriteState,
    ) -> Result<(), ChangeOutcome> {
        let (index, step) = (turn.work.next, &turn.work.steps[turn.work.next]);
        let (what, request) = (
            step.what.clone(),
            step.write.iter().map(ToString::to_string).collect(),
        );
        self.enter(
            turn,
            Event::Sending {
                step: index,
                what,
                request,
                witness: witness.clone(),
            },
        )?;
        turn.work.last_write = Some(Timestamp::now());
        turn.work.sent = Some(Sent {
            at: Timestamp::now(),
            witness,
            reception: None,
            has_begun: false,
        });
        Ok(())
    }

    pub(super) fn enter_answer(
        &self,
        turn: &mut Turn<'_>,
        reception: Reception,
    ) -> Result<(), ChangeOutcome> {
        turn.work
            .sent
            .iter_mut()
            .for_each(|sent| sent.reception = Some(reception.clone()));
        self.enter(
            turn,
            Event::Answered {
                step: turn.work.next,
                reception,
            },
        )
    }

    fn limits(&self, goal: &Goal) -> (Duration, Duration) {
        goal.patience(self.engine.patience, self.order.leave.force)
    }

    async fn watch(&self, line: &mut BmcSession<'_>, turn: &mut Turn<'_>, step: &Step) -> Watched {
        let (goal, mut wait) = (&step.goal, Wait::new(self.engine));
        let is_rejected = turn
            .work
            .sent
            .as_ref()
            .is_some_and(|sent| matches!(sent.reception, Some(Reception::Rejected(_))));
        let (most_idle, most) = if is_rejected {
            (Duration::ZERO, Duration::ZERO)
        } else {
            self.limits(goal)
        };
        // An earlier run's write has had this long already.
        let age = turn
            .work
            .sent
            .as_ref()
            .and_then(|sent| Timestamp::now().duration_since(sent.at).try_into().ok());
        let (mut credit, mut idle_since) = (age.unwrap_or(Duration::ZERO), Duration::ZERO);
        loop {
            // A write that was turned down, as one for the present state may be, is as if never sent.
            let sent = turn.work.sent.as_ref().filter(|_| !is_rejected);
            let seen: Reading<Progress> = match line
                .look(Moment::After(goal), |sight| {
                    plan::progress(goal, sent, sight)
                })
                .await
            {
                Err(failure) if !may_pass(&failure) => return Watched::Ended(Err(failure.into())),
                Err(failure)
                    if goal.takes_the_bmc_away() && failure.trouble != FailureKind::Busy =>
                {
                    Ok(Progress::Begun("the BMC is away".into()))
                }
                Err(failure) => Err(crate::model::reading::Unread::new(format!(
                    "the BMC does not answer ({})",
                    failure.detail
                ))),
                Ok(seen) => seen,
            };
            let waited = Seconds((wait.elapsed() + credit).as_secs_f64());
            let shows = match &seen {
                Ok(Progress::Done(remark)) => return Watched::Ended(Ok(remark.clone())),
                Ok(Progress::Stopped(outcome)) => return Watched::Ended(Err(outcome.clone())),
                Ok(Progress::Idle(shows) | Progress::Underway(shows) | Progress::Begun(shows)) => {
                    shows
                }
                Err(unread) => &unread.why,
            };
            let is_idle = matches!(seen, Ok(Progress::Idle(_)));
            if is_rejected || (is_idle && wait.elapsed() - idle_since + credit >= most_idle) {
                return Watched::Silent(shows.clone(), waited);
            }
            if !is_idle && wait.elapsed() >= most {
                let remedy = seen
                    .as_ref()
                    .err()
                    .and_then(|unread| unread.remedy.as_deref())
                    .unwrap_or("run the command again, to go on looking");
                return Watched::Ended(Err(ChangeOutcome::unknown(
                    format!("{}: after {}, {shows}", step.what, waited.in_words()),
                    remedy,
                )));
            }
            if seen.is_ok() && !is_idle {
                (credit, idle_since) = (Duration::ZERO, wait.elapsed());
            }
            self.tell(line.device, shows.clone(), false);
            let is_news =
                |sent: &&mut Sent| !sent.has_begun && matches!(seen, Ok(Progress::Begun(_)));
            let begun = turn
                .work
                .sent
                .as_mut()
                .filter(is_news)
                .map(|sent| sent.has_begun = true);
            let entered = begun.map_or(Ok(()), |()| {
                self.enter(
                    turn,
                    Event::Begun {
                        step: turn.work.next,
                    },
                )
            });
            if let Err(outcome) = entered.and(wait.pause().await.map_err(ChangeOutcome::from)) {
                return Watched::Ended(Err(outcome));
            }
        }
    }
}
