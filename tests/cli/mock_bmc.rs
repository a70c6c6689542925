//! A small BMC that owes nothing to the simulator: wiremock, behind TLS.

use serde_json::{Value, json};
use wiremock::matchers::{any, header, method, path};
use wiremock::{Mock, MockServer, Respond, ResponseTemplate};

use crate::support::Site;
use crate::support::tls::terminate_tls;

pub const PASSWORD: &str = "correct horse";
pub const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
pub const SYSTEM: &str = "/redfish/v1/Systems/1";

pub struct Bmc {
    pub server: MockServer,
    pub site: Site,
    pub port: u16,
}

pub fn link(path: &str) -> Value {
    json!({"@odata.id": path})
}

pub fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

pub fn system() -> Value {
    json!({"SerialNumber": "S1", "PowerState": "On", "BiosVersion": "1.10", "Status": {"Health": "OK"}})
}

pub fn session(location: &str) -> ResponseTemplate {
    ResponseTemplate::new(201)
        .insert_header("X-Auth-Token", "token-0123")
        .insert_header("Location", location)
}

impl Bmc {
    pub async fn start() -> Self {
        let (server, site) = (MockServer::builder().start().await, Site::new());
        let bmc = Self {
            port: terminate_tls(*server.address(), &site).await,
            server,
            site,
        };
        let root = json!({
            "Systems": link("/redfish/v1/Systems"),
            "Chassis": link("/redfish/v1/Chassis"),
            "Links": {"Sessions": link(SESSIONS)},
        });
        let usual = [
            ("GET", "/redfish/v1/", ok(root)),
            (
                "GET",
                "/redfish/v1/Systems",
                ok(json!({"Members": [link(SYSTEM)]})),
            ),
            ("GET", SYSTEM, ok(system())),
            ("POST", SESSIONS, session(&format!("{SESSIONS}/7"))),
        ];
        for (verb, at, reply) in usual {
            Mock::given(method(verb))
                .and(path(at))
                .respond_with(reply)
                .with_priority(8)
                .mount(&bmc.server)
                .await;
        }
        let logout = Mock::given(method("DELETE")).and(header("X-Auth-Token", "token-0123"));
        logout
            .respond_with(ResponseTemplate::new(204))
            .with_priority(8)
            .mount(&bmc.server)
            .await;
        Mock::given(any())
            .respond_with(ResponseTemplate::new(404))
            .with_priority(9)
            .mount(&bmc.server)
            .await;
        bmc.site
            .write("password", format!("{PASSWORD}\r\n"))
            .write("pins.yaml", "schema: 1\nfirmware: {bios: 1.10}\n");
        bmc.inventory("n1", "");
        bmc
    }

    /// `more` is added to the `bmc` defaults.
    pub fn inventory(&self, names: &str, more: &str) {
        let devices = names.split(' ').map(|name| {
            format!(
                "{{name: {name}, bmc: {{address: '127.0.0.1:{}'}}}}",
                self.port
            )
        });
        let defaults = format!(
            "{{baseline: ./pins.yaml, bmc: {{user: ops, password: {{file: password}}, {more}}}}}"
        );
        let devices = devices.collect::<Vec<_>>().join(", ");
        self.site.write(
            "inventory.yaml",
            format!("schema: 1\ndefaults: {defaults}\nracks: {{r: {{devices: [{devices}]}}}}\n"),
        );
    }

    /// Answers so, in place of the usual, this many times.
    pub async fn answer(&self, verb: &str, at: &str, times: u64, reply: impl Respond + 'static) {
        Mock::given(method(verb))
            .and(path(at))
            .respond_with(reply)
            .up_to_n_times(times)
            .mount(&self.server)
            .await;
    }

    #[track_caller]
    pub fn check_bios(&self, code: i32) -> Value {
        self.site.json("preflight all --only firmware.bios", code)
    }

    /// Each request as "METHOD PATH".
    pub async fn requests(&self) -> Vec<String> {
        let requests = self.server.received_requests().await.unwrap();
        requests
            .iter()
            .map(|request| format!("{} {}", request.method, request.url.path()))
            .collect()
    }

    pub async fn count(&self, start: &str) -> usize {
        self.requests()
            .await
            .iter()
            .filter(|request| request.starts_with(start))
            .count()
    }
}
