//! A simulated BMC: Redfish over TLS.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use super::listen::Port;
use super::machine::Machine;
use super::values::Values;
use super::writes::{ACCOUNT, Accepted, Write, password_hash};
use super::{PASSWORD, USER, firmware, upload, wire};
use crate::model::text::sha256;

const ROOT: &str = "/redfish/v1";
const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
const LARGEST_JSON: usize = 1 << 20;

/// An HTTP status with a message id from the Base registry.
pub type Refusal = (u16, &'static str);

pub fn serve(
    port: Port,
    machine: Arc<Machine>,
    tls: TlsAcceptor,
) -> impl Future<Output = Option<()>> {
    let values = machine.values.subscribe();
    let converse = move |socket| {
        let (machine, tls) = (machine.clone(), tls.clone());
        async move {
            let Some(socket) = wire::connection(machine.chaos.as_ref(), "TLS", socket).await else {
                return;
            };
            if let Ok(stream) = tls.accept(socket).await {
                let service =
                    service_fn(|request| exchange(machine.clone(), request.map(Body::new)));
                _ = http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
            }
        }
    };
    port.serve(values, is_up, converse)
}

pub fn is_up(values: &Values) -> bool {
    values.is("bmc.answers", true) && !values.is("life.bmc_away", true)
}

async fn exchange(machine: Arc<Machine>, request: Request) -> std::io::Result<Response> {
    let _in_hand = machine.take_in_hand();
    let mishap = machine.chaos.as_ref().and_then(|chaos| {
        let step = format!("{} {}", request.method(), request.uri());
        if request.uri().path().starts_with(SESSIONS) {
            chaos.at_the_door(&step)
        } else {
            chaos.at(&step)
        }
    });
    match mishap {
        Some(mishap) => wire::exchange(mishap, handle(machine, request)).await,
        None => Ok(handle(machine, request).await),
    }
}

async fn handle(machine: Arc<Machine>, request: Request) -> Response {
    if !machine.latency.is_zero() {
        tokio::time::sleep(machine.latency).await;
    }
    let ((head, body), decoded) = (request.into_parts(), |text: &str| {
        percent_decode_str(text).decode_utf8_lossy().into_owned()
    });
    let (path, query) = (
        decoded(head.uri.path().trim_end_matches('/')),
        head.uri
            .query()
            .map(decoded)
            .filter(|query| query.contains(['$', '='])),
    );
    let takes = |quirk| head.method == Method::POST && machine.values().is(quirk, path.as_str());
    let (body, package) = if takes("quirks.multipart") || takes("quirks.push") {
        let received = upload::receive(&head.headers, body, takes("quirks.multipart")).await;
        (
            received
                .clone()
                .map_or(Value::Null, |(_, parameters)| parameters),
            Some(received.map(|(sha256, _)| sha256)),
        )
    } else {
        let bytes = axum::body::to_bytes(body, LARGEST_JSON).await;
        (
            bytes
                .ok()
                .and_then(|bytes| serde_json::from_slice(&bytes).ok())
                .unwrap_or(Value::Null),
            None,
        )
    };
    machine.advance(Timestamp::now());
    // The server leaves the body out of an answer to HEAD.
    let method = if head.method == Method::HEAD {
        Method::GET
    } else {
        head.method
    };
    let call = Call {
        machine: &machine,
        method,
        path: &path,
        query: query.as_deref(),
        headers: head.headers,
        body,
        package,
    };
    let mut response = call.answer().unwrap_or_else(refuse);
    let allowed = if path == SESSIONS {
        "GET, HEAD, POST"
    } else if call.is_patchable() {
        "GET, HEAD, PATCH"
    } else {
        "GET, HEAD"
    };
    for (name, value) in [
        ("x-bringup-simulated", "true"),
        ("odata-version", "4.0"),
        ("cache-control", "no-store"),
        ("allow", allowed),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refuse((status, id): Refusal) -> Response {
    let arguments = Vec::from_iter((id == "PasswordChangeRequired").then_some(ACCOUNT));
    let info =
        json!([{"MessageId": format!("Base.1.16.{id}"), "Message": id, "MessageArgs": arguments}]);
    let body = reply(
        status,
        &json!({"error": {"code": "Base.1.16.GeneralError", "message": id, "@Message.ExtendedInfo": info}}),
    );
    (
        (status == 401).then_some([("www-authenticate", "Basic realm=\"Redfish\"")]),
        body,
    )
        .into_response()
}

fn reply(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (
        status,
        [("content-type", "application/json; charset=utf-8")],
        body.to_string(),
    )
        .into_response()
}

struct Call<'a> {
    machine: &'a Machine,
    method: Method,
    path: &'a str,
    query: Option<&'a str>,
    headers: HeaderMap,
    body: Value,
    /// The sha256 of an upload.
    package: Option<Result<String, Refusal>>,
}

impl Call<'_> {
    fn answer(&self) -> Result<Response, Refusal> {
        let session = self
            .path
            .strip_prefix(SESSIONS)
            .map(|rest| rest.trim_start_matches('/'));
        let number = self.machine.count_request();
        if self.method != Method::GET && session.is_none() {
            self.machine.count_write(self.in_words());
        }
        match (&self.method, self.path) {
            _ if self
                .header("odata-version")
                .is_some_and(|version| version != "4.0") =>
            {
                return Err((412, "HeaderInvalid"));
            }
            (&Method::GET, "/redfish") => return Ok(reply(200, &json!({"v1": "/redfish/v1/"}))),
            (&Method::GET, ROOT) => return self.get(),
            (&Method::POST, _) if matches!(session, Some("" | "Members")) => return self.log_in(),
            _ => self.authorise()?,
        }
        let is = |path| self.machine.values().is(path, true);
        let open = session
            .and_then(|id| id.parse().ok())
            .filter(|id| self.machine.sessions().ids().any(|open| open == *id));
        match (&self.method, session, open) {
            (&Method::DELETE, _, Some(id)) if self.machine.sessions().close(id) => {
                self.machine.end_visit();
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            (&Method::DELETE, Some(id), _) if !id.is_empty() => Err((404, "ResourceNotFound")),
            _ if is("bmc.password_expired") && self.path != ACCOUNT => {
                Err((403, "PasswordChangeRequired"))
            }
            _ if is("bmc.stray_401") && number % 17 == 5 => Err((401, "NoValidSession")),
            (&Method::GET, ..) if is("bmc.stray_503") && number % 17 == 5 => {
                Err((503, "ServiceTemporarilyUnavailable"))
            }
            (&Method::GET, Some(""), _) => {
                let link = |id| json!({"@odata.id": format!("{SESSIONS}/{id}")});
                let members: Vec<Value> = self.machine.sessions().ids().map(link).collect();
                Ok(reply(
                    200,
                    &json!({"@odata.id": SESSIONS, "Members@odata.count": members.len(), "Members": members}),
                ))
            }
            (&Method::GET, _, Some(id)) => Ok(reply(200, &session_body(id))),
            (&Method::GET, ..) => self.get(),
            (&Method::PATCH, ..) if !self.is_patchable() => Err((405, "OperationNotAllowed")),
            (&Method::POST | &Method::PATCH, ..) if !self.machine.values().get("ids").is_null() => {
                self.write()
            }
            _ => Err((405, "OperationNotAllowed")),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// For the record of writes, which must hold no password.
    fn in_words(&self) -> String {
        let hashed = self
            .package
            .iter()
            .flatten()
            .find_map(|sha256| firmware::by_hash(self.machine, sha256));
        let fetched = self.body["ImageURI"]
            .as_str()
            .and_then(|url| url.rsplit('/').next());
        match (
            hashed.map(|package| package.name.as_str()).or(fetched),
            self.body["ResetType"].as_str(),
        ) {
            (Some(package), _) => format!("flash {package}"),
            (_, Some(kind)) if self.path.contains("/Managers/") => format!("BMC {kind}"),
            (_, Some(kind)) => kind.into(),
            _ => format!("{} {}", self.method, self.path),
        }
    }

    fn check_password(&self, user: Option<&str>, password: Option<&str>) -> Result<(), Refusal> {
        let (user, password) = user.zip(password).ok_or((401, "NoValidSession"))?;
        let is_right = {
            let values = self.machine.values();
            let is_first =
                password == PASSWORD && (values.is("bmc.password", "") || self.machine.is_built_in);
            values.is("bmc.accepts_password", true)
                && user == USER
                && (is_first || values.is("bmc.password", password_hash(&values, password)))
        };
        if self.machine.sessions().admit(is_right) {
            Ok(())
        } else {
            Err((401, "NoValidSession"))
        }
    }

    fn log_in(&self) -> Result<Response, Refusal> {
        self.check_password(
            self.body["UserName"].as_str(),
            self.body["Password"].as_str(),
        )?;
        let room = self
            .machine
            .values()
            .get("bmc.free_sessions")
            .as_u64()
            .map_or(0, |room| room as usize);
        let (id, token) = self
            .machine
            .sessions()
            .open(room)
            .ok_or((503, "SessionLimitExceeded"))?;
        Ok((
            [
                ("location", format!("{SESSIONS}/{id}")),
                ("x-auth-token", token),
            ],
            reply(201, &session_body(id)),
        )
            .into_response())
    }

    fn authorise(&self) -> Result<(), Refusal> {
        if self
            .header("x-auth-token")
            .is_some_and(|token| self.machine.sessions().knows(token))
        {
            return Ok(());
        }
        let basic = self
            .header(header::AUTHORIZATION.as_str())
            .and_then(|value| value.strip_prefix("Basic "));
        let pair = basic.and_then(|text| {
            String::from_utf8(data_encoding::BASE64.decode(text.as_bytes()).ok()?).ok()
        });
        let (user, password) = pair.as_ref().and_then(|pair| pair.split_once(':')).unzip();
        self.check_password(user, password)
    }

    fn get(&self) -> Result<Response, Refusal> {
        let tree = match self.machine.tree() {
            Ok(tree) => tree,
            Err(why) => return Ok(reply(500, &json!({"error": {"message": why}}))),
        };
        let (is_dark, is_blind) = (
            is_dark(&self.machine.values()),
            self.machine.values().is("leak.answers", false),
        );
        let answers = |path: &str| {
            !(is_dark && path.contains("/HGX_") || is_blind && path.contains("/LeakDetectors/"))
        };
        if !answers(self.path) {
            return Err((503, "ServiceTemporarilyUnavailable"));
        }
        let expands = self
            .query
            .is_some_and(|query| query.starts_with("$expand="));
        let offers = tree
            .get(ROOT)
            .map(|root| &root["ProtocolFeaturesSupported"]["ExpandQuery"]);
        let can_expand =
            offers.is_some_and(|offers| offers["NoLinks"] == true || offers["ExpandAll"] == true);
        if expands && (self.machine.no_expand || !can_expand) {
            return Err((501, "QueryNotSupported"));
        }
        let link = self.query.filter(|_| !expands).map_or_else(
            || self.path.into(),
            |query| format!("{}?{query}", self.path),
        );
        let missing = if self.query.is_some() && tree.get(self.path).is_some() {
            (501, "QueryNotSupported")
        } else {
            (404, "ResourceNotFound")
        };
        let mut body = tree.get(&link).ok_or(missing)?.clone();
        let Some(map) = body.as_object_mut() else {
            return Ok(reply(200, &body));
        };
        // A capture holds no status, so an error's is told from its text.
        if let Some(error) = map.get("error").map(Value::to_string) {
            return Ok(reply(
                if error.contains("NotFound") || error.contains("Missing") {
                    404
                } else {
                    500
                },
                &body,
            ));
        }
        let thin = map.remove("@thin").is_some();
        map.retain(|key, _| {
            key != "@unlinked" && !(self.machine.no_expand && key == "ProtocolFeaturesSupported")
        });
        if expands {
            tree.expand(&mut body, thin, &answers);
        }
        tell_the_time(&mut body);
        Ok((self.etag().map(|tag| [("etag", tag)]), reply(200, &body)).into_response())
    }

    fn is_patchable(&self) -> bool {
        let values = self.machine.values();
        let system = values
            .text("ids.system")
            .and_then(|id| self.path.strip_prefix(&format!("{ROOT}/Systems/{id}")));
        let is_settings = |rest: &str| {
            rest.is_empty()
                || values.is("quirks.boot_settings", rest)
                || values.is("quirks.bios_settings", rest)
        };
        let is_chassis = values
            .text("ids.chassis")
            .is_some_and(|id| self.path == format!("{ROOT}/Chassis/{id}"));
        self.path == ACCOUNT || is_chassis || system.is_some_and(is_settings)
    }

    fn etag(&self) -> Option<String> {
        let tree = self.is_patchable().then(|| self.machine.tree().ok())??;
        let hash = sha256(tree.get(self.path)?.to_string().as_bytes());
        let weak = if self.machine.values().is("quirks.etag", "weak") {
            "W/"
        } else {
            ""
        };
        Some(format!("{weak}\"{}\"", &hash[..12]))
    }

    fn write(&self) -> Result<Response, Refusal> {
        let path = self.path.strip_prefix("/redfish/v1/").unwrap_or(self.path);
        let (write, is_patch) = (
            Write {
                machine: self.machine,
                path,
                body: &self.body,
            },
            self.method == Method::PATCH,
        );
        let (own, is_demanded) = (
            self.etag().filter(|_| is_patch),
            self.machine.values().is("quirks.etag", "demanded"),
        );
        match (self.header("if-match"), own) {
            (None, Some(_)) if is_demanded => return Err((428, "PreconditionRequired")),
            (Some(tag), Some(own)) if tag != "*" && tag != own => {
                return Err((412, "PreconditionFailed"));
            }
            _ => {}
        }
        let accepted = self.machine.act(|values| match &self.package {
            Some(sha256) => write.flash(
                values,
                firmware::by_hash(self.machine, sha256.as_ref().map_err(|refusal| *refusal)?),
            ),
            None if is_patch => write.patch(values),
            None => write.post(values),
        })?;
        let values = self.machine.values();
        Ok(match accepted {
            _ if values.is("trouble.writes_answer_500", true) => {
                return Err((500, "InternalError"));
            }
            Accepted::Plainly => StatusCode::NO_CONTENT.into_response(),
            Accepted::WithTask(task) if values.is("quirks.task_in", "body") => {
                reply(202, &json!({"@odata.id": format!("{ROOT}/{task}")}))
            }
            Accepted::WithTask(task) => (
                StatusCode::ACCEPTED,
                [("location", format!("{ROOT}/{task}"))],
            )
                .into_response(),
        })
    }
}

fn session_body(id: usize) -> Value {
    json!({
        "@odata.id": format!("{SESSIONS}/{id}"), "@odata.type": "#Session.v1_7_0.Session",
        "Id": id.to_string(), "Name": "Session", "UserName": USER,
    })
}

fn is_dark(values: &Values) -> bool {
    let relays = values.get("bmc.baseboard_answers").as_bool();
    relays.is_some_and(|answers| !answers || !values.is("power", "On"))
}

/// A template gives `DateTime` as seconds from now, and `LastResetTime` as the number of resets.
fn tell_the_time(body: &mut Value) {
    let long_ago = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(55 * 365 * 24);
    for (key, start, unit) in [
        ("DateTime", Timestamp::now(), 1),
        ("LastResetTime", long_ago, 600),
    ] {
        if let Some(number) = body[key].as_i64() {
            let time = start
                .checked_add(SignedDuration::from_secs(number.saturating_mul(unit)))
                .unwrap_or(Timestamp::UNIX_EPOCH);
            body[key] = time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string().into();
        }
    }
    body.get_mut("Members")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(tell_the_time);
}
