//! A BMC's password: stored, then set, then proven. Each password is tried at most once in a look,
//! since three wrong ones lock an account.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::{Changer, Turn, Wait};
use crate::config::device::Device;
use crate::model::evidence::{Failure, FailureKind};
use crate::plan::journal::{ChangeHistory, PreWriteState, Reception};
use crate::plan::{self, ChangeOutcome, ChangeStatus, DevicePlan, Goal, Moment};
use crate::store::create_password;

pub enum NewPassword {
    Known(SecretString),
    /// It is yet to be made, and goes in this file.
    ToMake(PathBuf),
}

impl Changer<'_> {
    pub(super) async fn plan_password(
        &self,
        device: &Device,
        history: &ChangeHistory,
    ) -> DevicePlan {
        let old = self
            .engine
            .passwords
            .get(device.bmc.as_ref().and_then(|bmc| bmc.password.as_ref()));
        let new = match self.new_passwords.get(&device.name) {
            Some(NewPassword::Known(new))
                if old.is_some_and(|old| old.expose_secret() == new.expose_secret()) =>
            {
                return DevicePlan::ended(
                    device,
                    ChangeOutcome::refused(
                        "the new password is the old one",
                        "check --from and --to",
                    ),
                );
            }
            Some(NewPassword::Known(new)) => Some(new),
            _ => None,
        };
        let has_new = async || match new {
            Some(new) => Some(self.try_password(device, Some(new), history).await),
            None => None,
        };
        let is_done = |work: DevicePlan| DevicePlan {
            is_simulated: work.is_simulated,
            ..DevicePlan::ended(
                device,
                ChangeOutcome::saying(ChangeStatus::Unchanged, "it has the new password already"),
            )
        };
        let was_sent = history
            .0
            .iter()
            .rfind(|change| change.goals == [Goal::Password])
            .is_some_and(|change| change.next > 0 || change.sent.is_some());
        if was_sent && let Some(Ok(work)) = has_new().await {
            return is_done(work);
        }
        match self.try_password(device, None, history).await {
            Ok(work) => work,
            Err(Ok(failure)) if failure.trouble == FailureKind::PasswordExpired => {
                DevicePlan::locked_out(device)
            }
            Err(Ok(failure)) if failure.trouble == FailureKind::LoginRejected && !was_sent => {
                match has_new().await {
                    Some(Ok(work)) => is_done(work),
                    _ => DevicePlan::ended(device, failure.into()),
                }
            }
            Err(failure) => DevicePlan::ended(
                device,
                failure.map_or_else(|outcome| outcome, ChangeOutcome::from),
            ),
        }
    }

    async fn try_password(
        &self,
        device: &Device,
        password: Option<&SecretString>,
        history: &ChangeHistory,
    ) -> Result<DevicePlan, Result<Failure, ChangeOutcome>> {
        let tried = self.on_line(device, password, async |line| {
            let planned = line
                .look(Moment::Planning, |sight| {
                    sight
                        .panel()
                        .map(|_| DevicePlan::plan(sight, history, None))
                })
                .await;
            let is_simulated = line.http.is_simulated();
            planned.map_or_else(
                |failure| Ok(Err(failure)),
                |work| {
                    Ok(Ok(DevicePlan {
                        is_simulated,
                        ..work?
                    }))
                },
            )
        });
        tried.await.map_err(Err)?.map_err(Ok)
    }

    pub(super) async fn change_password(
        &self,
        device: &Device,
        turn: &mut Turn<'_>,
    ) -> Result<(), ChangeOutcome> {
        let new = match self.new_passwords.get(&device.name) {
            Some(NewPassword::Known(new)) => new.clone(),
            Some(NewPassword::ToMake(path)) => match create_password(path) {
                Ok(new) => new,
                Err(error) => return self.cannot_record(error),
            },
            None => {
                return Err(ChangeOutcome::refused(
                    "it has no new password",
                    "give --to",
                ));
            }
        };
        let serial = turn.work.serial.clone();
        let set = self.on_line(device, None, async |line| {
            match line
                .look(Moment::Before(&Goal::Password), |sight| {
                    plan::guard(&Goal::Password, sight, serial.as_deref())
                })
                .await
            {
                Err(failure) if failure.trouble == FailureKind::PasswordExpired => {}
                guarded => _ = guarded??,
            }
            let (client, root, user) = line.log_in_to_change_password().await?;
            let account = client
                .own_account(root, user)
                .await
                .map_err(|why| ChangeOutcome::failed(why, "change it in the BMC's web page"))?;
            self.enter_sending(turn, PreWriteState::default())?;
            self.tell(device, "set the new password".into(), true);
            let reception = client.set_password(&account, &new).await;
            self.enter_answer(turn, reception.clone())
                .and(Ok(reception))
        });
        if let Reception::Rejected(why) = set.await? {
            return Err(ChangeOutcome::failed(
                format!("the BMC keeps its old password: {why}"),
                "see its rules for passwords",
            ));
        }
        // Some BMCs take a moment to tell their login service.
        _ = Wait::new(self.engine)
            .pause_for(self.engine.patience.0 / 10)
            .await;
        let proven = self.on_line(device, Some(&new), async |line| {
            Ok(line
                .look(Moment::Glance, |sight| {
                    sight
                        .panel()
                        .map(|_| plan::guard(&Goal::Password, sight, serial.as_deref()))
                })
                .await??)
        });
        let identity = proven.await.map_err(|outcome| {
            let why = format!(
                "the new password was sent, and is not proven: {}",
                outcome.message.into_iter().collect::<String>()
            );
            ChangeOutcome::unknown(
                why,
                "keep both passwords, and run the command again, which tries each once",
            )
        })?;
        self.reached(turn)?;
        identity.map(drop).map_err(|refusal| ChangeOutcome {
            status: ChangeStatus::Failed,
            message: refusal
                .message
                .map(|why| format!("the password is changed, but {why}")),
            ..refusal
        })
    }
}
