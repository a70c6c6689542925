//! A small BMC that shares no code with the simulator: wiremock, behind TLS.

use serde_json::{Value, json};
use wiremock::matchers::{any, header, method, path};
use wiremock::{Mock, MockServer, Respond, ResponseTemplate};

use crate::support::Site;
use crate::support::tls::terminate_tls;

/// The password of the BMC's user, `ops`.
pub const PASSWORD: &str = "correct horse";
/// Where a client logs in.
pub const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
/// The BMC's only system.
pub const SYSTEM: &str = "/redfish/v1/Systems/1";
/// For [`Bmc::answer`]: a reply that is never used up.
pub const ALWAYS: u64 = u64::MAX;

const TOKEN: &str = "token-0123";
/// wiremock tries lower numbers first, and a test's own replies have its default of 5.
const USUAL_PRIORITY: u8 = 8;
const NOT_FOUND_PRIORITY: u8 = 9;

/// A mock BMC, and a site whose inventory has it as the device `n1`.
pub struct Bmc {
    pub server: MockServer,
    pub site: Site,
    /// The port that takes TLS.
    pub port: u16,
}

/// A Redfish link.
pub fn link(path: &str) -> Value {
    json!({"@odata.id": path})
}

/// A reply with this status and no body.
pub fn status(code: u16) -> ResponseTemplate {
    ResponseTemplate::new(code)
}

/// A reply of 200 with a JSON body.
pub fn ok(body: Value) -> ResponseTemplate {
    status(200).set_body_json(body)
}

/// A healthy system, whose BIOS version is the one that the site pins.
pub fn system() -> Value {
    json!({
        "SerialNumber": "S1",
        "PowerState": "On",
        "BiosVersion": "1.10",
        "Status": {"Health": "OK"},
    })
}

/// The reply to a login that opens the session at `location`.
pub fn session(location: &str) -> ResponseTemplate {
    status(201)
        .insert_header("X-Auth-Token", TOKEN)
        .insert_header("Location", location)
}

/// Makes a server behave as a sound BMC with one system, and answer 404 to everything else.
async fn mount_usual_replies(server: &MockServer) {
    let root = json!({
        "Systems": link("/redfish/v1/Systems"),
        "Chassis": link("/redfish/v1/Chassis"),
        "Links": {"Sessions": link(SESSIONS)},
    });
    let systems = json!({"Members": [link(SYSTEM)]});
    let request = |verb: &str, at: &str| Mock::given(method(verb)).and(path(at));
    let logout = Mock::given(method("DELETE")).and(header("X-Auth-Token", TOKEN));
    let usual = [
        request("GET", "/redfish/v1/").respond_with(ok(root)),
        request("GET", "/redfish/v1/Systems").respond_with(ok(systems)),
        request("GET", SYSTEM).respond_with(ok(system())),
        request("POST", SESSIONS).respond_with(session(&format!("{SESSIONS}/7"))),
        logout.respond_with(status(204)),
    ];
    for mock in usual {
        mock.with_priority(USUAL_PRIORITY).mount(server).await;
    }
    let not_found = Mock::given(any()).respond_with(status(404));
    not_found
        .with_priority(NOT_FOUND_PRIORITY)
        .mount(server)
        .await;
}

impl Bmc {
    /// Starts a BMC that passes [`Bmc::check_bios`].
    pub async fn start() -> Self {
        let server = MockServer::builder().start().await;
        mount_usual_replies(&server).await;

        let site = Site::new();
        site.write("password", format!("{PASSWORD}\r\n"));
        site.write("pins.yaml", "schema: 1\nfirmware: {bios: 1.10}\n");

        let port = terminate_tls(*server.address(), &site).await;
        let bmc = Self { server, site, port };
        bmc.inventory("n1", "");
        bmc
    }

    /// Writes an inventory whose devices all use this BMC. `names` are separated by spaces, and
    /// `bmc_keys` are added to the `bmc` defaults.
    pub fn inventory(&self, names: &str, bmc_keys: &str) {
        let port = self.port;
        let devices: Vec<String> = names
            .split(' ')
            .map(|name| format!("{{name: {name}, bmc: {{address: '127.0.0.1:{port}'}}}}"))
            .collect();
        let devices = devices.join(", ");
        let inventory = format!(
            "\
schema: 1
defaults: {{baseline: ./pins.yaml, bmc: {{user: ops, password: {{file: password}}, {bmc_keys}}}}}
racks: {{r: {{devices: [{devices}]}}}}
"
        );
        self.site.write("inventory.yaml", inventory);
    }

    /// Gives `reply` in place of the usual one, for the next `times` requests that match.
    pub async fn answer(&self, verb: &str, at: &str, times: u64, reply: impl Respond + 'static) {
        Mock::given(method(verb))
            .and(path(at))
            .respond_with(reply)
            .up_to_n_times(times)
            .mount(&self.server)
            .await;
    }

    /// Runs a preflight of the BIOS version alone, expects this exit code, and returns the report.
    #[track_caller]
    pub fn check_bios(&self, code: i32) -> Value {
        self.site.json("preflight all --only firmware.bios", code)
    }

    /// Each request so far, as "METHOD PATH".
    pub async fn requests(&self) -> Vec<String> {
        let requests = self.server.received_requests().await.unwrap();
        requests
            .iter()
            .map(|request| format!("{} {}", request.method, request.url.path()))
            .collect()
    }

    /// How many of [`Bmc::requests`] begin with `prefix`.
    pub async fn count(&self, prefix: &str) -> usize {
        let requests = self.requests().await;
        requests
            .iter()
            .filter(|request| request.starts_with(prefix))
            .count()
    }
}
