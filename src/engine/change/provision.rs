//! The steps of an install that are not the BMC's: arming the node, and following it to its first login.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::line::{BmcSession, ask_host};
use super::{Changer, Turn, Wait};
use crate::checks::{CHECKS, Check, Observed, judge_alone};
use crate::config::access::{SshAccess, Trust};
use crate::config::device::Device;
use crate::engine::host;
use crate::facts::host::{dmi, read};
use crate::model::check::CheckId;
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::finding::Status;
use crate::model::units::Seconds;
use crate::plan::journal::{Event, PreWriteState, Reception};
use crate::plan::provision::{Arming, Install, Phase, Stage, watch};
use crate::plan::{ChangeOutcome, ChangeStatus, DevicePlan, Moment, Progress, Questions};
use crate::run::Selection;
use crate::store::StoreError;

/// However fast the simulator's clock runs, its nodes need real time to fetch.
const LEAST_STALL: Duration = Duration::from_secs(8);

impl Changer<'_> {
    pub(super) fn arm(&self, turn: &mut Turn<'_>, install: &Install) -> Result<(), ChangeOutcome> {
        let Some(Ok(job)) = self.order.jobs.get(&turn.work.name) else {
            return Err(not_armed());
        };
        let (device, change) = (
            turn.work.name.clone(),
            turn.work.resumes.as_deref().unwrap_or(turn.change).into(),
        );
        let arming = Arming::new(
            device,
            change,
            install.serials.clone(),
            job.parcel.clone(),
            Timestamp::now(),
        );
        self.enter_sending(turn, PreWriteState::default())?;
        self.kept(self.engine.store.armings().put(&arming))?;
        self.enter_answer(turn, Reception::Accepted { task: None })
    }

    /// A node is armed only for as long as someone follows it.
    pub(super) fn disarm(&self, work: &DevicePlan) {
        let armings = self.engine.store.armings();
        _ = self.kept(match work.outcome.status {
            ChangeStatus::Done => armings.remove(&work.name),
            _ => armings
                .update(&work.name, |arming| arming.is_withdrawn = true)
                .map(drop),
        });
    }

    pub(super) async fn follow(
        &self,
        line: &mut BmcSession<'_>,
        turn: &mut Turn<'_>,
        phase: Phase,
    ) -> Result<Option<String>, ChangeOutcome> {
        let (device, armings) = (line.device, self.engine.store.armings());
        let (mut wait, mut since, mut last) = (Wait::new(self.engine), Instant::now(), None);
        let mut has_erased = false;
        line.hang_up().await;
        loop {
            let arming = self
                .kept(armings.get(&device.name))?
                .ok_or_else(not_armed)?;
            if arming.disks.is_some()
                && phase == Phase::Install
                && !std::mem::replace(&mut has_erased, true)
            {
                self.enter(
                    turn,
                    Event::Begun {
                        step: turn.work.next,
                    },
                )?;
            }
            let progress = match watch::progress(phase, &arming) {
                // It may have erased before it stopped, which the next phase puts in the journal.
                Progress::Stopped(_) if phase == Phase::Boot && arming.disks.is_some() => {
                    Progress::DONE
                }
                // The installer's last word is lost if no server ran just then.
                Progress::Idle(shows)
                    if arming.stage == Stage::Writing && turn.work.resumes.is_some() =>
                {
                    let is_up =
                        matches!(self.log_in_first(device, &arming).await?, Progress::Done(_));
                    Progress::done_if(is_up, shows)
                }
                Progress::Done(_) if phase == Phase::Login => {
                    self.log_in_first(device, &arming).await?
                }
                progress => progress,
            };
            let shows = match progress {
                Progress::Done(remark) => {
                    if let (Phase::Install, Some(disks)) = (phase, &arming.disks) {
                        turn.work.steps[turn.work.next].what = format!("installed on {disks}");
                        self.kept(
                            armings.update(&device.name, |arming| arming.stage = Stage::Installed),
                        )?;
                    }
                    return Ok(remark);
                }
                Progress::Stopped(outcome) => return Err(outcome),
                Progress::Idle(shows) | Progress::Underway(shows) | Progress::Begun(shows) => shows,
            };
            let now = Some((arming.stage, arming.download.clone()));
            let is_new_stage = last
                .as_ref()
                .is_none_or(|(stage, _)| *stage != arming.stage);
            self.tell(device, shows.clone(), is_new_stage);
            if now != last {
                (wait, since, last) = (Wait::new(self.engine), Instant::now(), now);
            }
            let limit = watch::patience(&arming, self.engine.patience);
            if wait.elapsed() > limit && since.elapsed() > limit.min(LEAST_STALL) {
                // It may move until the very moment that it is disarmed.
                let withdraw = |now: &mut Arming| {
                    now.is_withdrawn |= now.stage == arming.stage;
                    now.is_withdrawn
                };
                if self.kept(armings.update(&device.name, withdraw))? != Some(false) {
                    let is_off = line
                        .look(Moment::Glance, |sight| sight.is_off() == Ok(true))
                        .await;
                    let arming = self.kept(armings.get(&device.name))?.unwrap_or(arming);
                    return Err(watch::stalled(
                        &arming,
                        &shows,
                        Seconds(limit.as_secs_f64()),
                        is_off.unwrap_or(false),
                    ));
                }
            }
            wait.pause_for(self.engine.patience.0 / 6)
                .await
                .map_err(|_| watch::interrupted(&arming))?;
        }
    }

    /// No key is recorded, and no password is sent to a key that is not, until the host has shown what it is.
    async fn log_in_first(
        &self,
        device: &Device,
        arming: &Arming,
    ) -> Result<Progress, ChangeOutcome> {
        let access = device.ssh.clone().ok_or_else(|| {
            ChangeOutcome::refused("the inventory gives no ssh address", "add it")
        })?;
        let ask = async |access: &SshAccess| {
            let question = [(watch::QUESTION.0, watch::QUESTION.1.to_owned())];
            host::visit(
                self.engine,
                None,
                device,
                access,
                host::lanes(&[&dmi::SERIAL], &question),
            )
            .await
        };
        let host_key = if access.host_key == Trust::FirstUse {
            Trust::Known
        } else {
            access.host_key.clone()
        };
        let mut evidence = ask(&SshAccess {
            host_key,
            ..access.clone()
        })
        .await;
        let is_own = |failure: &&Failure| failure.hop == Hop::Host;
        let offered = evidence
            .failure
            .as_ref()
            .filter(is_own)
            .and_then(|failure| failure.offered.clone());
        if let Some(key) = &offered {
            let host_key = Trust::Fingerprint(key.fingerprint.clone());
            evidence = ask(&SshAccess {
                host_key,
                password: None,
                ..access.clone()
            })
            .await;
        }
        let sent_a_password = offered.is_none() && access.password.is_some();
        let progress = match (&evidence.failure, read(&evidence)) {
            (Some(failure), _)
                if failure.trouble == FailureKind::LoginRejected && sent_a_password =>
            {
                return Err(failure.clone().into());
            }
            (Some(failure), _) if failure.trouble == FailureKind::KeyRefused => {
                Progress::Stopped(ChangeOutcome::unknown(
                    format!("it was installed, and {}", failure.detail),
                    "compare the new key with its console, put it in the inventory, and run again",
                ))
            }
            (Some(failure), _) => Progress::Idle(format!("no login yet: {}", failure.detail)),
            (None, Err(unread)) => Progress::Idle(unread.why),
            (None, Ok(host)) => watch::first_login(arming, &host, offered.is_none()),
        };
        if let (Progress::Done(_), Some(key)) = (&progress, offered) {
            self.kept(self.engine.keyring.accept(&key))?;
            self.tell(
                device,
                format!("accepted its new host key, {}", key.fingerprint),
                true,
            );
        }
        Ok(progress)
    }

    /// The preflight at the end reports the same. This is so that a wrong image costs one node.
    pub(super) async fn try_the_image(&self, device: &Device, work: &mut DevicePlan) {
        let (run, is_asked) = (self.order.run, |check: &&Check| {
            self.order.run.selection.includes(check)
        });
        let ids: Vec<CheckId> = CHECKS
            .iter()
            .filter(is_asked)
            .map(|check| check.id)
            .filter(|id| watch::OF_THE_IMAGE.contains(id))
            .collect();
        let questions = Questions {
            probes: Selection::over_ssh(watch::OF_THE_IMAGE).probes(device.role),
            commands: Vec::new(),
        };
        let host = if ids.is_empty() {
            None
        } else {
            ask_host(self.engine, device, &questions).await
        };
        let observed = Observed::new(
            run.subject(device),
            None,
            host.as_ref().map(|host| &host.evidence),
        );
        let failed = judge_alone(run, device, &observed, &ids)
            .into_iter()
            .find(|finding| finding.status == Status::Fail);
        work.is_doubted = failed.is_some();
        work.remarks.extend(failed.map(|it| {
            format!(
                "it fails {}, so the image is in doubt: {}",
                it.check, it.message
            )
        }));
    }

    fn kept<T>(&self, result: Result<T, StoreError>) -> Result<T, ChangeOutcome> {
        result.map_err(|error| self.cannot_record(error).err().unwrap_or_else(not_armed))
    }
}

fn not_armed() -> ChangeOutcome {
    ChangeOutcome::failed(
        "it is no longer armed, since its record is gone from the state folder",
        "run the command again",
    )
}
