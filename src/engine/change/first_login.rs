//! Logs in to a newly installed host, accepts its new key, and checks the first host of an image.

use super::changer::Changer;
use super::journal::DeviceChange;
use super::session::ask_host;
use crate::checks::{CHECKS, Observed, judge_alone};
use crate::config::access::{SshAccess, Trust};
use crate::config::device::Device;
use crate::engine::host;
use crate::facts::host::{dmi, read};
use crate::model::check::CheckId;
use crate::model::evidence::{FailureKind, Hop, HostEvidence, ServerKey};
use crate::model::finding::Status;
use crate::plan::provision::{Arming, first_login};
use crate::plan::{ChangeOutcome, HostQuestions, Progress};
use crate::run::Selection;

impl Changer<'_> {
    /// Tries once to log in to a new host. Done means that the host is the right one, and is ready.
    ///
    /// A new host key is recorded only after the host has shown what it is. Until then, no password
    /// is sent to it.
    pub(super) async fn try_first_login(
        &self,
        device: &Device,
        arming: &Arming,
    ) -> Result<Progress, ChangeOutcome> {
        let Some(mut access) = device.ssh.clone() else {
            let why = "the inventory gives no ssh address";
            return Err(ChangeOutcome::refused(why, "add it"));
        };
        // Trust on first use would record the key before the host has been checked.
        if access.host_key == Trust::FirstUse {
            access.host_key = Trust::Known;
        }
        let mut evidence = self.ask_about_first_boot(device, &access).await;
        let new_key = untrusted_host_key(&evidence);
        if let Some(key) = &new_key {
            // The key is trusted for this one connection, which may log in only by public key.
            access.host_key = Trust::Fingerprint(key.fingerprint.clone());
            access.password = None;
            evidence = self.ask_about_first_boot(device, &access).await;
        }

        let progress = match &evidence.failure {
            // A password that was rejected is never sent again.
            Some(failure)
                if failure.kind == FailureKind::LoginRejected && access.password.is_some() =>
            {
                return Err(failure.clone().into());
            }
            Some(failure) if failure.kind == FailureKind::KeyRefused => {
                Progress::Stopped(ChangeOutcome::unknown(
                    format!("it was installed, and {}", failure.detail),
                    "compare the new key with its console, put it in the inventory, and run again",
                ))
            }
            Some(failure) => Progress::Idle(format!("no login yet: {}", failure.detail)),
            None => match read(&evidence) {
                Ok(facts) => first_login::progress(arming, &facts, new_key.is_none()),
                Err(unread) => Progress::Idle(unread.why),
            },
        };

        if matches!(progress, Progress::Done(_))
            && let Some(key) = new_key
        {
            self.check_store(self.engine.keyring.accept(&key))?;
            let text = format!("accepted its new host key, {}", key.fingerprint);
            self.show_milestone(device, text);
        }
        Ok(progress)
    }

    async fn ask_about_first_boot(&self, device: &Device, access: &SshAccess) -> HostEvidence {
        let commands = [(first_login::COMMAND_NAME, first_login::COMMAND.to_owned())];
        let lanes = host::lanes(&[&dmi::SERIAL], &commands);
        host::visit(self.engine, None, device, access, lanes).await
    }

    /// Runs the checks that a wrong image fails on a canary, and marks its plan if one fails.
    ///
    /// The preflight at the end reports the same failures. Checking now means that a wrong image
    /// erases one node, and not a whole rack.
    pub(super) async fn check_image(&self, change: &mut DeviceChange<'_>) {
        let run = self.request.run;
        let device = change.device;
        // `--only` and `--skip` apply here as they do to the preflight.
        let check_ids: Vec<CheckId> = CHECKS
            .iter()
            .filter(|check| run.selection.includes(check))
            .map(|check| check.id)
            .filter(|id| first_login::IMAGE_CHECKS.contains(id))
            .collect();
        if check_ids.is_empty() {
            return;
        }

        let probes = Selection::over_ssh(first_login::IMAGE_CHECKS).probes(device.role);
        let answer = ask_host(self.engine, device, &HostQuestions::from_probes(probes)).await;
        let evidence = answer.as_ref().map(|answer| &answer.evidence);
        let observed = Observed::new(run.bmc_subject(device), None, evidence);
        let findings = judge_alone(run, device, &observed, &check_ids);
        let failure = findings
            .iter()
            .find(|finding| finding.status == Status::Fail);
        if let Some(failure) = failure {
            change.plan.has_doubtful_image = true;
            change.plan.remarks.push(format!(
                "it fails {}, so the image is in doubt: {}",
                failure.check, failure.message
            ));
        }
    }
}

/// The key that the host itself offered and that was not trusted. A jump host's key does not count.
fn untrusted_host_key(evidence: &HostEvidence) -> Option<ServerKey> {
    let failure = evidence.failure.as_ref()?;
    if failure.hop != Hop::Host {
        return None;
    }
    failure.offered.as_deref().cloned()
}
