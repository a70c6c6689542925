//! A simulated BMC: Redfish over TLS.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use super::listen::Port;
use super::machine::Machine;
use super::values::Values;

const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

/// An HTTP status with a message id from the Base registry.
type Refusal = (u16, &'static str);

pub fn serve(port: Port, machine: Arc<Machine>, tls: TlsAcceptor) -> impl Future<Output = Option<()>> {
    let service = TowerToHyperService::new(Router::new().fallback(handle).with_state(machine.clone()));
    let converse = move |socket| {
        let (handshake, service) = (tls.accept(socket), service.clone());
        async move {
            if let Ok(stream) = handshake.await {
                _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            }
        }
    };
    port.serve(machine.values.subscribe(), |values| values.is("bmc.answers", true), converse)
}

async fn handle(
    State(machine): State<Arc<Machine>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if !machine.latency.is_zero() {
        tokio::time::sleep(machine.latency).await;
    }
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (path, query) = (decoded(uri.path().trim_end_matches('/')), uri.query().map(decoded));
    let body = serde_json::from_slice(&body).unwrap_or(Value::Null);
    let call = Call { machine: &machine, method, path: &path, query: query.as_deref(), headers, body };
    let mut response = call.answer().unwrap_or_else(|(status, id)| {
        let info = json!([{"MessageId": format!("Base.1.16.{id}"), "Message": id}]);
        reply(status, &json!({"error": {"code": "Base.1.16.GeneralError", "@Message.ExtendedInfo": info}}))
    });
    response.headers_mut().insert("x-bringup-simulated", HeaderValue::from_static("true"));
    response
}

fn reply(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [("content-type", "application/json"), ("odata-version", "4.0")], body.to_string()).into_response()
}

struct Call<'a> {
    machine: &'a Machine,
    method: Method,
    path: &'a str,
    query: Option<&'a str>,
    headers: HeaderMap,
    body: Value,
}

impl Call<'_> {
    fn answer(&self) -> Result<Response, Refusal> {
        let session = self.path.strip_prefix(SESSIONS).map(|rest| rest.trim_start_matches('/'));
        let number = self.machine.count(self.method != Method::GET && session.is_none());
        match (&self.method, self.path) {
            (&Method::GET, "/redfish") => return Ok(reply(200, &json!({"v1": "/redfish/v1/"}))),
            (&Method::GET, "/redfish/v1") => return self.get(),
            (&Method::POST, SESSIONS) => return self.log_in(),
            _ => self.authorise()?,
        }
        let is = |path| self.machine.values().is(path, true);
        match (&self.method, session) {
            (&Method::DELETE, Some(id)) => match id.parse().is_ok_and(|id| self.machine.sessions().close(id)) {
                true => Ok(StatusCode::NO_CONTENT.into_response()),
                false => Err((404, "ResourceNotFound")),
            },
            _ if is("bmc.password_expired") => Err((403, "PasswordChangeRequired")),
            _ if is("bmc.stray_401") && number % 17 == 5 => Err((401, "NoValidSession")),
            _ if is("bmc.stray_503") && number % 17 == 5 => Err((503, "ServiceTemporarilyUnavailable")),
            (&Method::GET, Some("")) => {
                let link = |id| json!({"@odata.id": format!("{SESSIONS}/{id}")});
                let members: Vec<Value> = self.machine.sessions().ids().map(link).collect();
                Ok(reply(
                    200,
                    &json!({"@odata.id": SESSIONS, "Members@odata.count": members.len(), "Members": members}),
                ))
            }
            (&Method::GET, _) => self.get(),
            (&Method::POST, _) if self.path.ends_with("/Actions/ComputerSystem.Reset") => self.reset(),
            _ => Err((405, "OperationNotAllowed")),
        }
    }

    fn check_password(&self, user: Option<&str>, password: Option<&str>) -> Result<(), Refusal> {
        let is_ours = self.machine.values().is("bmc.accepts_password", true);
        match user.zip(password) {
            Some((user, password)) if self.machine.sessions().check_password(user, password, is_ours) => Ok(()),
            _ => Err((401, "NoValidSession")),
        }
    }

    fn log_in(&self) -> Result<Response, Refusal> {
        self.check_password(self.body["UserName"].as_str(), self.body["Password"].as_str())?;
        let room = self.machine.values().get("bmc.free_sessions").as_u64().map_or(0, |room| room as usize);
        let (id, token) = self.machine.sessions().open(room).ok_or((503, "SessionLimitExceeded"))?;
        let location = format!("{SESSIONS}/{id}");
        let body = reply(201, &json!({"@odata.id": location, "Id": id.to_string(), "UserName": self.body["UserName"]}));
        Ok(([("location", location), ("x-auth-token", token)], body).into_response())
    }

    fn authorise(&self) -> Result<(), Refusal> {
        let header = |name: &str| self.headers.get(name)?.to_str().ok();
        if header("x-auth-token").is_some_and(|token| self.machine.sessions().knows(token)) {
            return Ok(());
        }
        let basic = header(header::AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Basic "));
        let pair = basic.and_then(|text| String::from_utf8(data_encoding::BASE64.decode(text.as_bytes()).ok()?).ok());
        let (user, password) = pair.as_ref().and_then(|pair| pair.split_once(':')).unzip();
        self.check_password(user, password)
    }

    fn get(&self) -> Result<Response, Refusal> {
        let tree = match self.machine.tree() {
            Ok(tree) => tree,
            Err(why) => return Ok(reply(500, &json!({"error": {"message": why}}))),
        };
        let is_dark = is_dark(&self.machine.values());
        let answers = |path: &str| !(is_dark && path.contains("/HGX_"));
        if !answers(self.path) {
            return Err((503, "ServiceTemporarilyUnavailable"));
        }
        let expands = self.query.is_some_and(|query| query.starts_with("$expand="));
        let offers = tree.get("/redfish/v1").map(|root| &root["ProtocolFeaturesSupported"]["ExpandQuery"]);
        let can_expand = offers.is_some_and(|offers| offers["NoLinks"] == true || offers["ExpandAll"] == true);
        if expands && (self.machine.no_expand || !can_expand) {
            return Err((501, "QueryNotSupported"));
        }
        let link =
            self.query.filter(|_| !expands).map_or_else(|| self.path.into(), |query| format!("{}?{query}", self.path));
        let mut body = tree.get(&link).ok_or((404, "ResourceNotFound"))?.clone();
        let Some(map) = body.as_object_mut() else { return Ok(reply(200, &body)) };
        // A capture holds no status, so an error's is told from its text.
        if let Some(error) = map.get("error").map(Value::to_string) {
            return Ok(reply(if error.contains("NotFound") || error.contains("Missing") { 404 } else { 500 }, &body));
        }
        let thin = map.remove("@thin").is_some();
        map.retain(|key, _| key != "@unlinked" && !(self.machine.no_expand && key == "ProtocolFeaturesSupported"));
        if expands {
            tree.expand(&mut body, thin, &answers);
        }
        tell_the_time(&mut body);
        Ok(reply(200, &body))
    }

    fn reset(&self) -> Result<Response, Refusal> {
        let own = self.machine.values().text("ids.system").map(|id| format!("/redfish/v1/Systems/{id}/Actions/"));
        own.filter(|own| self.path.starts_with(own)).ok_or((405, "OperationNotAllowed"))?;
        match self.body["ResetType"].as_str() {
            Some("On" | "ForceRestart") => self.machine.switch(true),
            Some("ForceOff" | "GracefulShutdown") => self.machine.switch(false),
            _ => return Err((400, "ActionParameterValueNotInList")),
        }
        Ok(StatusCode::NO_CONTENT.into_response())
    }
}

fn is_dark(values: &Values) -> bool {
    let relays = values.get("bmc.baseboard_answers").as_bool();
    relays.is_some_and(|answers| !answers || !values.is("power", "On"))
}

/// A template gives `DateTime` as seconds from now.
fn tell_the_time(body: &mut Value) {
    if let Some(skew) = body["DateTime"].as_i64() {
        let time = Timestamp::now().checked_add(SignedDuration::from_secs(skew)).unwrap_or(Timestamp::UNIX_EPOCH);
        body["DateTime"] = time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string().into();
    }
    body.get_mut("Members").and_then(Value::as_array_mut).into_iter().flatten().for_each(tell_the_time);
}
