//! The line to one BMC for as long as a device is worked on. It logs in again after the BMC has been away.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::Value;

use super::super::{Engine, bmc, host};
use super::Changer;
use crate::config::access::BmcAccess;
use crate::config::device::Device;
use crate::facts::bmc::ROOT;
use crate::facts::bmc::controls::{BmcControls, consult};
use crate::model::evidence::{BmcEvidence, Exchange, Failure, FailureKind, Hop, Reply, Via};
use crate::model::reading::Reading;
use crate::plan::{ChangeOutcome, ChangeRequest, DeviceSnapshot, Host, Moment, Questions};
use crate::redfish::{self, Client, Credentials, Http, REQUESTS_AT_ONCE};

pub struct BmcSession<'a> {
    engine: &'a Engine,
    order: &'a ChangeRequest<'a>,
    pub device: &'a Device,
    access: &'a BmcAccess,
    pub http: &'a Http,
    credentials: Option<Credentials<'a>>,
    /// With the service root.
    client: Option<(Client<'a>, Exchange)>,
}

impl Changer<'_> {
    /// `password` takes the place of the inventory's.
    pub(super) async fn on_line<T>(
        &self,
        device: &Device,
        password: Option<&SecretString>,
        work: impl AsyncFnOnce(&mut BmcSession<'_>) -> Result<T, ChangeOutcome>,
    ) -> Result<T, ChangeOutcome> {
        let (engine, order) = (self.engine, self.order);
        let access = device.bmc.as_ref().ok_or_else(|| {
            ChangeOutcome::refused("the inventory gives no bmc address", "add it")
        })?;
        let (_tunnel, http) = bmc::dial(engine, device, access).await?;
        let password = password.or(engine.passwords.get(access.password.as_ref()));
        let credentials = access
            .user
            .as_deref()
            .zip(password)
            .map(|(user, password)| Credentials { user, password });
        let mut line = BmcSession {
            engine,
            order,
            device,
            access,
            http: &http,
            credentials,
            client: None,
        };
        let outcome = work(&mut line).await;
        line.hang_up().await;
        outcome
    }
}

impl<'a> BmcSession<'a> {
    pub async fn client(&mut self) -> Result<&(Client<'a>, Exchange), Failure> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.log_in().await?,
        };
        Ok(self.client.insert(client))
    }

    /// Hosts that share a BMC share its rejection of a login, too.
    async fn log_in(&self) -> Result<(Client<'a>, Exchange), Failure> {
        let greeting = self
            .engine
            .unless_stopped(Via::Bmc, redfish::greet(self.http))
            .await?;
        let mut rejections = self.engine.bmcs[&self.access.socket()].lock().await;
        let login = (self.access.user.clone(), self.access.password.clone());
        let is_shared = self.order.intent != crate::plan::Intent::Password;
        rejections.get(&login).cloned().map_or(Ok(()), Err)?;
        let client = Client::log_in(self.http, greeting.body(), self.credentials)
            .await
            .inspect_err(|failure| {
                rejections.extend(
                    (is_shared && failure.trouble == FailureKind::LoginRejected)
                        .then(|| (login, failure.clone())),
                );
            })?;
        Ok((client, greeting))
    }

    /// Logs in even if the BMC wants its password changed, and allows nothing else.
    pub async fn log_in_to_change_password(
        &mut self,
    ) -> Result<(&Client<'a>, &Value, &str), Failure> {
        self.hang_up().await;
        let greeting = redfish::greet(self.http).await?;
        let client =
            Client::log_in_despite_expiry(self.http, greeting.body(), self.credentials).await?;
        let (client, root) = self.client.insert((client, greeting));
        Ok((
            client,
            root.body(),
            self.access.user.as_deref().unwrap_or(""),
        ))
    }

    pub async fn hang_up(&mut self) {
        if let Some((client, _)) = self.client.take() {
            client.close().await;
        }
    }

    /// Answers `question` from what the device shows now. The BMC is read last, so that its word is the freshest.
    pub async fn look<T>(
        &mut self,
        moment: Moment<'_>,
        question: impl Fn(&DeviceSnapshot<'_>) -> T,
    ) -> Result<T, Failure> {
        let host = ask_host(
            self.engine,
            self.device,
            &Questions::at(moment, self.order, self.device),
        )
        .await;
        let (engine, order, device) = (self.engine, self.order, self.device);
        let is_patient = !matches!(moment, Moment::After(_));
        self.http.begin_visit();
        let (client, root) = self.client().await?;
        let mut evidence = BmcEvidence::new(Timestamp::now());
        evidence.records.extend(
            root.body()["Chassis"]
                .is_object()
                .then(|| (ROOT.into(), root.clone())),
        );
        let reading = async {
            loop {
                let sight = |bmc: Reading<&BmcControls<'_>>| {
                    question(&DeviceSnapshot {
                        order,
                        device,
                        bmc,
                        host: host.as_ref(),
                    })
                };
                let (answer, wanted) = consult(&evidence, order.run.subject(device), sight);
                if wanted.is_empty() {
                    return Ok(answer);
                }
                bmc::check_count(evidence.records.len() + wanted.len())?;
                let fetch = async |request| {
                    client
                        .get(&request, is_patient)
                        .await
                        .map(|exchange| (request.path, exchange))
                };
                let replies: Vec<_> = stream::iter(wanted)
                    .map(fetch)
                    .buffer_unordered(REQUESTS_AT_ONCE)
                    .try_collect()
                    .await?;
                evidence.records.extend(replies);
            }
        };
        let too_slow = |_| {
            Err(Failure::new(
                Hop::Bmc,
                FailureKind::Lost,
                "it was not read in time; raise --timeout",
            ))
        };
        let reading = async {
            tokio::time::timeout(engine.patience.visit(), reading)
                .await
                .unwrap_or_else(too_slow)
        };
        let answer = engine.unless_stopped(Via::Bmc, reading).await;
        let is_logged_out = evidence
            .records
            .values()
            .any(|it| matches!(it.reply, Reply::Http { status: 401, .. }));
        if answer.is_err() || is_logged_out {
            self.hang_up().await;
        }
        answer
    }
}

pub async fn ask_host(engine: &Engine, device: &Device, questions: &Questions) -> Option<Host> {
    let access = device.ssh.as_ref().filter(|_| !questions.is_empty())?;
    Some(
        host::visit(
            engine,
            None,
            device,
            access,
            host::lanes(&questions.probes, &questions.commands),
        )
        .await
        .into(),
    )
}

/// Whether waiting may cure it. A password is never sent again after it was rejected.
pub fn may_pass(failure: &Failure) -> bool {
    matches!(
        failure.trouble,
        FailureKind::Unreachable | FailureKind::Handshake | FailureKind::Busy | FailureKind::Lost
    )
}
