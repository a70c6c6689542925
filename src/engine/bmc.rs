//! One visit to a BMC: log in, fetch what the parsers ask for until they want no more, and log out.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::debug;

use super::shared::Engine;
use super::turns::Turn;
use super::walk::walk_tree;
use crate::capture::TreeWalk;
use crate::config::access::BmcAccess;
use crate::config::device::Device;
use crate::facts::bmc::{BmcSubject, ROOT, RequestPlanner};
use crate::model::evidence::{BmcEvidence, Failure, FailureKind, Hop, Via};
use crate::model::timeouts::Timeouts;
use crate::redfish::{self, Client, Credentials, Http, REQUESTS_AT_ONCE};
use crate::ssh::Tunnel;

/// Ends a visit to a BMC whose links never end. Without `$expand`, a GB200 tray takes about 300.
const MOST_REQUESTS: usize = 5000;

/// Reads what `subject` asks for. Whatever ends the visit early is recorded in the evidence.
///
/// `turn` is the visit's turn, if it has one, which it lends out while it only waits.
pub async fn visit(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &BmcAccess,
    subject: BmcSubject<'_>,
) -> BmcEvidence {
    visit_once(engine, turn, device, access, subject, None).await
}

/// As [`visit`], and then walks the rest of the BMC's tree in the same session.
pub async fn visit_and_walk(
    engine: &Engine,
    device: &Device,
    access: &BmcAccess,
    subject: BmcSubject<'_>,
    walk: &mut TreeWalk,
) -> BmcEvidence {
    visit_once(engine, None, device, access, subject, Some(walk)).await
}

async fn visit_once(
    engine: &Engine,
    mut turn: Option<&mut Turn>,
    device: &Device,
    access: &BmcAccess,
    subject: BmcSubject<'_>,
    walk: Option<&mut TreeWalk>,
) -> BmcEvidence {
    let bmc_lock = &engine.bmcs[&access.socket()];
    let mut rejections = match &mut turn {
        Some(turn) => turn.lock(bmc_lock).await,
        None => bmc_lock.lock().await,
    };
    let login = (access.user.clone(), access.password.clone());
    let mut evidence = BmcEvidence::new(Timestamp::now());
    if let Some(rejection) = rejections.get(&login) {
        debug!("this BMC has rejected the login already, so it is not tried again");
        evidence.failure = Some(rejection.clone());
        return evidence;
    }
    if let Err(failure) =
        connect_and_read(engine, turn, device, access, subject, &mut evidence, walk).await
    {
        if failure.kind == FailureKind::LoginRejected {
            rejections.insert(login, failure.clone());
        }
        evidence.failure = Some(failure);
    }
    evidence
}

/// Makes the HTTP client for a BMC, and the tunnel to it if it is behind a jump host.
///
/// The tunnel must be kept for as long as the client is used.
pub async fn dial(
    engine: &Engine,
    device: &Device,
    access: &BmcAccess,
) -> Result<(Option<Tunnel>, Http), Failure> {
    let opening = engine.dialler.tunnel(access.socket(), &device.route);
    let tunnel = engine.unless_stopped(Via::Bmc, opening).await?;
    let socket = tunnel.as_ref().map(|tunnel| tunnel.socket.as_path());
    let http = Http::new(access, &engine.keyring, socket, engine.timeouts)?;
    if device.role.is_facility_equipment() {
        return Ok((tunnel, http.read_only()));
    }
    Ok((tunnel, http))
}

/// Fails if one reading of a BMC would take this many requests in all.
pub fn check_request_count(requests: usize) -> Result<(), Failure> {
    if requests > MOST_REQUESTS {
        let detail = format!("reading it would take more than {MOST_REQUESTS} requests");
        return Err(Failure::new(Hop::Bmc, FailureKind::Lost, detail));
    }
    Ok(())
}

async fn connect_and_read(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    access: &BmcAccess,
    subject: BmcSubject<'_>,
    evidence: &mut BmcEvidence,
    walk: Option<&mut TreeWalk>,
) -> Result<(), Failure> {
    let (_tunnel, http) = dial(engine, device, access).await?;
    let http = http.knowing(subject.registry);
    let silence = sleep(Timeouts::FIRST_RESPONSE);
    let greeting = engine
        .first_contact(turn, Via::Bmc, redfish::read_service_root(&http), silence)
        .await;
    evidence.simulated = http.is_simulated();
    let greeting = greeting?;
    let root = greeting.body();

    let password = engine.passwords.get(access.password.as_ref());
    let credentials = match (&access.user, password) {
        (Some(user), Some(password)) => Some(Credentials { user, password }),
        _ => None,
    };
    // A login is never abandoned half-way, since that would leave a session that we cannot close.
    let client = Client::log_in(&http, root, credentials).await?;
    // Some BMCs show the root's links only after a login. If this root has none, it is left out of
    // the evidence, so that the planner asks for it again.
    if root["Chassis"].is_object() {
        evidence.records.insert(ROOT.into(), greeting);
    }
    let reading = read(engine, &client, subject, evidence);
    let result = engine.unless_stopped(Via::Bmc, reading).await;
    if let (Ok(()), Some(walk)) = (&result, walk) {
        walk.start_from(evidence);
        // Boxed, so that the visits of a preflight are no larger for it.
        Box::pin(walk_tree(engine, &client, device, walk)).await;
    }
    client.close().await;
    result
}

/// Fetches in rounds. Each round's replies lead the planner to the next round's requests.
async fn read(
    engine: &Engine,
    client: &Client<'_>,
    subject: BmcSubject<'_>,
    evidence: &mut BmcEvidence,
) -> Result<(), Failure> {
    let allowed = engine.timeouts.visit();
    let deadline = Instant::now() + allowed;
    let mut planner = RequestPlanner::default();
    loop {
        let requests = planner.next_requests(evidence, subject);
        if requests.is_empty() {
            return Ok(());
        }
        check_request_count(evidence.records.len() + requests.len())?;
        debug!(requests = requests.len(), "fetching the next round");
        let fetches = stream::iter(requests).map(async |request| {
            let exchange = client.get(&request, true).await;
            (request.path, exchange)
        });
        let mut replies = fetches.buffer_unordered(REQUESTS_AT_ONCE);
        loop {
            let Ok(reply) = timeout_at(deadline, replies.next()).await else {
                let detail = format!(
                    "it was not read in {} s; raise --timeout",
                    allowed.as_secs()
                );
                return Err(Failure::new(Hop::Bmc, FailureKind::Lost, detail));
            };
            let Some((path, exchange)) = reply else { break };
            evidence.records.insert(path, exchange?);
        }
    }
}
