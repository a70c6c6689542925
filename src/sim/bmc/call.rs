//! Decides what a request asks for, and whether its login allows that.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::request::{RedfishRequest, SESSIONS};
use super::response::{ACCOUNT, Refusal, json_response};
use super::tree::ROOT;
use super::{dumps, reads, writes};
use crate::sim::firmware;
use crate::sim::machine::Machine;
use crate::sim::options::{PASSWORD, USER};

/// Counts the request, and answers it.
pub fn answer(machine: &Machine, request: &RedfishRequest) -> Result<Response, Refusal> {
    let number = machine.count_request();
    let is_get = request.method == Method::GET;
    // A write counts even if it is refused, since a test must learn of every one that was sent.
    let is_login = is_login(machine, request);
    if !is_get && !is_login && request.below_sessions().is_none() {
        machine.count_write(describe_write(machine, request));
    }
    if request
        .header("odata-version")
        .is_some_and(|version| version != "4.0")
    {
        return Err(Refusal(412, "HeaderInvalid"));
    }

    // These three need no login.
    if is_get && request.path == "/redfish" {
        return Ok(json_response(200, &json!({"v1": "/redfish/v1/"})));
    }
    if is_get && request.path == ROOT {
        return reads::get(machine, request);
    }
    if is_login {
        return log_in(machine, &request.body);
    }

    authorise(machine, request)?;
    if request.method == Method::DELETE
        && let Some(id) = request.below_sessions()
        && !id.is_empty()
    {
        return log_out(machine, id);
    }
    refuse_for_a_fault(machine, request, number)?;
    match request.method {
        Method::GET => match get_sessions(machine, request) {
            Some(body) => Ok(json_response(200, &body)),
            None => dumps::get(machine, request).map_or_else(|| reads::get(machine, request), Ok),
        },
        Method::PATCH if !reads::is_patchable(&machine.values(), &request.path) => {
            Err(Refusal::NOT_ALLOWED)
        }
        Method::POST | Method::PATCH if !machine.is_replayed() => {
            dumps::post(machine, request).unwrap_or_else(|| writes::write(machine, request))
        }
        _ => Err(Refusal::NOT_ALLOWED),
    }
}

/// A captured BMC may keep its sessions in another place than the simulator does.
fn is_login(machine: &Machine, request: &RedfishRequest) -> bool {
    let is_usual_place = matches!(request.below_sessions(), Some("" | "Members"));
    let is_own_place =
        || machine.is_replayed() && request.path.to_lowercase().ends_with("/sessions");
    request.method == Method::POST && (is_usual_place || is_own_place())
}

/// Describes a write for `sim writes`. The description holds no password.
fn describe_write(machine: &Machine, request: &RedfishRequest) -> String {
    if let Some(Ok(sha256)) = &request.uploaded
        && let Some(package) = firmware::by_hash(machine, sha256)
    {
        return format!("flash {}", package.name);
    }
    if let Some(file) = request.image_name() {
        return format!("flash {file}");
    }
    match request.body["ResetType"].as_str() {
        Some(kind) if request.path.contains("/Managers/") => format!("BMC {kind}"),
        Some(kind) => kind.into(),
        None => format!("{} {}", request.method, request.path),
    }
}

/// Refuses the request if one of the BMC's faults says so. `number` counts the BMC's requests.
fn refuse_for_a_fault(
    machine: &Machine,
    request: &RedfishRequest,
    number: usize,
) -> Result<(), Refusal> {
    let values = machine.values();
    if values.is("bmc.password_expired", true) && request.path != ACCOUNT {
        return Err(Refusal::PASSWORD_EXPIRED);
    }
    let is_unlucky = number % 17 == 5;
    if is_unlucky && values.is("bmc.stray_401", true) {
        return Err(Refusal::NO_SESSION);
    }
    if is_unlucky && values.is("bmc.stray_503", true) && request.method == Method::GET {
        return Err(Refusal::UNAVAILABLE);
    }
    Ok(())
}

/// Accepts a session's token, or else a user and password in a Basic header.
fn authorise(machine: &Machine, request: &RedfishRequest) -> Result<(), Refusal> {
    if request
        .header("x-auth-token")
        .is_some_and(|token| machine.sessions().knows(token))
    {
        return Ok(());
    }
    let credentials = basic_credentials(request).ok_or(Refusal::NO_SESSION)?;
    let (user, password) = credentials.split_once(':').ok_or(Refusal::NO_SESSION)?;
    check_password(machine, user, password)
}

fn basic_credentials(request: &RedfishRequest) -> Option<String> {
    let encoded = request.header("authorization")?.strip_prefix("Basic ")?;
    let bytes = data_encoding::BASE64.decode(encoded.as_bytes()).ok()?;
    String::from_utf8(bytes).ok()
}

fn check_password(machine: &Machine, user: &str, password: &str) -> Result<(), Refusal> {
    let values = machine.values();
    let takes_public_password = values.is("bmc.password", "") || machine.is_built_in;
    let is_right_password = (takes_public_password && password == PASSWORD)
        || values.is("bmc.password", writes::password_hash(&values, password));
    let is_right = values.is("bmc.accepts_password", true) && user == USER && is_right_password;
    if machine.sessions().admit(is_right) {
        Ok(())
    } else {
        Err(Refusal::NO_SESSION)
    }
}

fn log_in(machine: &Machine, body: &Value) -> Result<Response, Refusal> {
    let user = body["UserName"].as_str().ok_or(Refusal::NO_SESSION)?;
    let password = body["Password"].as_str().ok_or(Refusal::NO_SESSION)?;
    check_password(machine, user, password)?;

    let most_sessions = machine
        .values()
        .get("bmc.free_sessions")
        .as_u64()
        .unwrap_or(0);
    let session = machine.sessions().open(most_sessions as usize);
    let (id, token) = session.ok_or(Refusal(503, "SessionLimitExceeded"))?;
    let headers = [
        ("location", format!("{SESSIONS}/{id}")),
        ("x-auth-token", token),
    ];
    Ok((headers, json_response(201, &session_body(id))).into_response())
}

fn log_out(machine: &Machine, id: &str) -> Result<Response, Refusal> {
    let id = id.parse().map_err(|_| Refusal::NOT_FOUND)?;
    if !machine.sessions().close(id) {
        return Err(Refusal::NOT_FOUND);
    }
    machine.end_visit();
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// The collection of sessions, or one open session, if that is what the request asks for.
fn get_sessions(machine: &Machine, request: &RedfishRequest) -> Option<Value> {
    let wanted = request.below_sessions()?;
    let open: Vec<usize> = machine.sessions().ids().collect();
    if wanted.is_empty() {
        let members = open
            .iter()
            .map(|id| json!({"@odata.id": format!("{SESSIONS}/{id}")}));
        return Some(json!({
            "@odata.id": SESSIONS,
            "Members@odata.count": open.len(),
            "Members": Value::from_iter(members),
        }));
    }
    let id = wanted.parse().ok()?;
    open.contains(&id).then(|| session_body(id))
}

fn session_body(id: usize) -> Value {
    json!({
        "@odata.id": format!("{SESSIONS}/{id}"),
        "@odata.type": "#Session.v1_7_0.Session",
        "Id": id.to_string(),
        "Name": "Session",
        "UserName": USER,
    })
}
