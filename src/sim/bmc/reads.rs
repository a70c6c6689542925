//! A simulated BMC's answers to GET.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::request::RedfishRequest;
use super::response::{ACCOUNT, Refusal, json_response};
use super::settings;
use super::tree::{ROOT, ServedTree};
use crate::model::text::sha256;
use crate::sim::machine::Machine;
use crate::sim::replay::RecordedReply;
use crate::sim::values::Values;

/// Answers with a resource of the machine's tree.
pub fn get(machine: &Machine, request: &RedfishRequest) -> Result<Response, Refusal> {
    if let Some(recorded) = &machine.recorded_bmc {
        let query = request.query.as_deref();
        return Ok(recorded_response(recorded.get(
            &request.path,
            query,
            machine.no_expand,
        )));
    }
    let tree = match machine.tree() {
        Ok(tree) => tree,
        Err(why) => return Ok(json_response(500, &json!({"error": {"message": why}}))),
    };
    let values = machine.values();
    if !answers(&values, &request.path) {
        return Err(Refusal::UNAVAILABLE);
    }
    let query = request.query.as_deref();
    let wants_expansion = query.is_some_and(|query| query.starts_with("$expand="));
    if wants_expansion && (machine.no_expand || !offers_expansion(&tree)) {
        return Err(Refusal::QUERY_NOT_SUPPORTED);
    }

    let link = match query {
        Some(query) if !wants_expansion => format!("{}?{query}", request.path),
        _ => request.path.clone(),
    };
    let mut body = match tree.get(&link) {
        Some(body) => body.clone(),
        None if tree.get(&request.path).is_some() => return Err(Refusal::QUERY_NOT_SUPPORTED),
        None => return Err(Refusal::NOT_FOUND),
    };
    let Some(members) = body.as_object_mut() else {
        return Ok(json_response(200, &body));
    };
    if let Some(error) = members.get("error") {
        return Ok(json_response(status_of_captured_error(error), &body));
    }

    // These two keys are a template's instructions to the simulator.
    let is_thin = members.remove("@thin").is_some();
    members.shift_remove("@unlinked");
    if machine.no_expand {
        members.shift_remove("ProtocolFeaturesSupported");
    }
    if wants_expansion {
        tree.expand(&mut body, is_thin, &|path| answers(&values, path));
    }
    fill_in_times(&mut body);
    let headers = etag(machine, &request.path).map(|tag| [("etag", tag)]);
    Ok((headers, json_response(200, &body)).into_response())
}

/// Marks a response that must not be sent, because the recorded BMC gave none.
#[derive(Clone)]
pub struct Unanswered;

fn recorded_response(reply: RecordedReply) -> Response {
    let RecordedReply::Http { status, body } = reply else {
        return (Extension(Unanswered), ()).into_response();
    };
    let mut response = json_response(status, &body);
    if let Value::String(text) = body {
        *response.body_mut() = text.into();
    }
    response
}

/// Whether the resource can be read. The GPU baseboard cannot while the host is off, and a fault
/// can silence it or the leak detectors.
fn answers(values: &Values, path: &str) -> bool {
    if path.contains("/HGX_") && is_baseboard_silent(values) {
        return false;
    }
    !(path.contains("/LeakDetectors/") && values.is("leak.answers", false))
}

fn is_baseboard_silent(values: &Values) -> bool {
    match values.get("bmc.baseboard_answers").as_bool() {
        Some(answers) => !answers || !values.is("power", "On"),
        None => false,
    }
}

fn offers_expansion(tree: &ServedTree) -> bool {
    let Some(root) = tree.get(ROOT) else {
        return false;
    };
    let offered = &root["ProtocolFeaturesSupported"]["ExpandQuery"];
    offered["NoLinks"] == true || offered["ExpandAll"] == true
}

/// A capture holds no HTTP status, so an error's status is told from the BMC's message ids.
fn status_of_captured_error(error: &Value) -> u16 {
    let text = error.to_string();
    if text.contains("NotFound") || text.contains("Missing") {
        404
    } else {
        500
    }
}

/// Whether the resource takes a PATCH: the account, the chassis, the system, its settings, and the
/// BMC's servers.
pub fn is_patchable(values: &Values, path: &str) -> bool {
    let below = |collection: &str, id: &str| {
        path.strip_prefix(&format!("{ROOT}/{collection}/{}", values.text(id)?))
    };
    if settings::holds_servers(values, path) {
        return true;
    }
    if path == ACCOUNT || below("Chassis", "ids.chassis") == Some("") {
        return true;
    }
    below("Systems", "ids.system").is_some_and(|rest| {
        rest.is_empty()
            || values.is("quirks.boot_settings", rest)
            || values.is("quirks.bios_settings", rest)
    })
}

/// The ETag of a resource that takes a PATCH. It changes whenever the resource does.
pub fn etag(machine: &Machine, path: &str) -> Option<String> {
    let values = machine.values();
    if !is_patchable(&values, path) {
        return None;
    }
    let tree = machine.tree().ok()?;
    let hash = sha256(tree.get(path)?.to_string().as_bytes());
    let prefix = if values.is("quirks.etag", "weak") {
        "W/"
    } else {
        ""
    };
    Some(format!("{prefix}\"{}\"", &hash[..12]))
}

/// Turns a template's numbers into times, since a rendered tree is kept while the clock moves on.
/// `DateTime` is given as seconds from now, and `LastResetTime` as the number of resets.
fn fill_in_times(body: &mut Value) {
    const SECONDS_BETWEEN_RESETS: i64 = 600;
    let first_reset = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(55 * 365 * 24);

    if let Some(seconds) = body["DateTime"].as_i64() {
        body["DateTime"] = redfish_time(Timestamp::now(), seconds);
    }
    if let Some(resets) = body["LastResetTime"].as_i64() {
        let seconds = resets.saturating_mul(SECONDS_BETWEEN_RESETS);
        body["LastResetTime"] = redfish_time(first_reset, seconds);
    }
    if let Some(Value::Array(members)) = body.get_mut("Members") {
        for member in members {
            fill_in_times(member);
        }
    }
}

fn redfish_time(start: Timestamp, seconds_later: i64) -> Value {
    let time = start.checked_add(SignedDuration::from_secs(seconds_later));
    let time = time.unwrap_or(Timestamp::UNIX_EPOCH);
    time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string().into()
}
