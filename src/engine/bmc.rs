//! One visit to a BMC: fetch what the parsers want, until they want nothing more.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Engine, Turn};
use crate::config::access::{BmcAccess, Password};
use crate::config::device::Device;
use crate::facts::bmc::{Planner, ROOT, Subject};
use crate::model::evidence::{BmcEvidence, Failure, FailureKind, Hop, Via};
use crate::model::timeouts::Timeouts;
use crate::redfish::{self, Client, Credentials, Http, REQUESTS_AT_ONCE};
use crate::ssh::Tunnel;

/// Without `$expand`, a GB200 tray takes about 300.
const MOST_REQUESTS: usize = 5000;

/// The logins that one BMC has rejected in this run.
pub type Rejections = HashMap<(Option<String>, Option<Password>), Failure>;

pub async fn visit(
    engine: &Engine,
    mut turn: Option<&mut Turn>,
    device: &Device,
    access: &BmcAccess,
    subject: Subject<'_>,
) -> BmcEvidence {
    let shared = &engine.bmcs[&access.socket()];
    let mut rejections = match &mut turn {
        Some(turn) => turn.lock(shared).await,
        None => shared.lock().await,
    };
    let login = (access.user.clone(), access.password.clone());
    let mut evidence = BmcEvidence::new(Timestamp::now());
    evidence.failure = match rejections.get(&login) {
        Some(rejection) => Some(rejection.clone()),
        None => connect_and_read(engine, turn, device, access, subject, &mut evidence)
            .await
            .err(),
    };
    let rejection = evidence
        .failure
        .clone()
        .filter(|failure| failure.trouble == FailureKind::LoginRejected);
    rejections.extend(rejection.map(|rejection| (login, rejection)));
    evidence
}

/// The tunnel, if there is one, must outlive the client.
pub async fn dial(
    engine: &Engine,
    device: &Device,
    access: &BmcAccess,
) -> Result<(Option<Tunnel>, Http), Failure> {
    let tunnel = engine
        .unless_stopped(
            Via::Bmc,
            engine.dialler.tunnel(access.socket(), &device.route),
        )
        .await?;
    let http = Http::new(
        access,
        &engine.keyring,
        tunnel.as_ref().map(|tunnel| tunnel.socket.as_path()),
        engine.patience,
    )?;
    Ok((tunnel, http))
}

pub fn check_count(requests: usize) -> Result<(), Failure> {
    let too_many = || {
        Failure::new(
            Hop::Bmc,
            FailureKind::Lost,
            format!("reading it would take more than {MOST_REQUESTS} requests"),
        )
    };
    if requests > MOST_REQUESTS {
        Err(too_many())
    } else {
        Ok(())
    }
}

async fn connect_and_read(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &BmcAccess,
    subject: Subject<'_>,
    evidence: &mut BmcEvidence,
) -> Result<(), Failure> {
    let (_tunnel, http) = dial(engine, device, access).await?;
    let greeting = engine
        .knock(
            turn,
            Via::Bmc,
            redfish::greet(&http),
            sleep(Timeouts::FIRST_WORD),
        )
        .await;
    evidence.simulated = http.is_simulated();
    let greeting = greeting?;
    let root = greeting.body();

    let password = engine.passwords.get(access.password.as_ref());
    let credentials = access
        .user
        .as_deref()
        .zip(password)
        .map(|(user, password)| Credentials { user, password });
    // A login is never abandoned half-way: that would leave a session that we cannot close.
    let client = Client::log_in(&http, root, credentials).await?;
    // A BMC that keeps its links from strangers is asked for its root again.
    if root["Chassis"].is_object() {
        evidence.records.insert(ROOT.into(), greeting);
    }
    let outcome = engine
        .unless_stopped(Via::Bmc, read(engine, &client, subject, evidence))
        .await;
    client.close().await;
    outcome
}

async fn read(
    engine: &Engine,
    client: &Client<'_>,
    subject: Subject<'_>,
    evidence: &mut BmcEvidence,
) -> Result<(), Failure> {
    let allowed = engine.patience.visit();
    let deadline = Instant::now() + allowed;
    let gave_up = |detail: String| Failure::new(Hop::Bmc, FailureKind::Lost, detail);
    let mut planner = Planner::default();
    loop {
        let requests = planner.next_requests(evidence, subject);
        if requests.is_empty() {
            return Ok(());
        }
        check_count(evidence.records.len() + requests.len())?;
        let fetch = async |request| {
            client
                .get(&request, true)
                .await
                .map(|exchange| (request.path, exchange))
        };
        let mut replies = stream::iter(requests)
            .map(fetch)
            .buffer_unordered(REQUESTS_AT_ONCE);
        let too_slow = |_| {
            gave_up(format!(
                "it was not read in {} s; raise --timeout",
                allowed.as_secs()
            ))
        };
        while let Some(reply) = tokio::time::timeout_at(deadline, replies.next())
            .await
            .map_err(too_slow)?
        {
            evidence.records.extend([reply?]);
        }
    }
}
