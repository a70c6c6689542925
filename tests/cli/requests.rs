//! The exact writes that each vendor's BMC is sent. wiremock serves the real captures' trees.

use std::collections::HashMap;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use wiremock::matchers::any;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::captures::folder;
use crate::mock_bmc::{Bmc, SESSIONS, ok, session, status};
use crate::snapshot;
use crate::support::tls::terminate_tls;
use crate::support::{assert_contains, fields, items, outcomes, replace_pattern, text};

/// The firmware file. The space in its name has to survive the upload.
const IMAGE: &str = "bmc image.bin";
/// A baseline that asks for the version in [`IMAGE`].
const NEWER_BMC_PINS: &str = "schema: 1\nfirmware: {bmc: '999.1'}";
/// A baseline with fewer NTP servers than some captures list.
const SERVER_PINS: &str = "schema: 1\nbmc: {ntp: time.example, syslog: logs.example}";
const UPDATE: &str = "firmware update --catalogue catalogue.yaml";
/// The capture is asked after a test's own replies (5), and before the mock's usual ones (8).
const CAPTURE_PRIORITY: u8 = 6;

/// A captured Redfish tree, by [`key`], that changes in the simplest way when it is written to.
#[derive(Clone)]
struct Tree(Arc<Mutex<HashMap<String, Value>>>);

/// A path in the form that the tree stores: lower case, with no slash at the end.
fn key(path: &str) -> String {
    path.trim_end_matches('/').to_lowercase()
}

/// Lays `changes` over `base`, as a PATCH does.
fn merge(base: &mut Value, changes: &Value) {
    let Some(members) = changes.as_object() else {
        *base = changes.clone();
        return;
    };
    for (name, value) in members {
        merge(&mut base[name], value);
    }
}

impl Tree {
    /// Reads the capture of this name.
    fn load(capture: &str) -> Self {
        let bytes = std::fs::read(folder().join(format!("{capture}.json"))).unwrap();
        let bodies: HashMap<String, Value> = serde_json::from_slice(&bytes).unwrap();
        let by_key = bodies.into_iter().map(|(path, body)| (key(&path), body));
        Self(Arc::new(Mutex::new(by_key.collect())))
    }

    /// Changes one resource, or adds it.
    fn set(&self, path: &str, changes: Value) {
        let mut bodies = self.0.lock().unwrap();
        merge(bodies.entry(key(path)).or_default(), &changes);
    }

    /// Changes every resource whose `@odata.type` begins with `type_prefix`.
    fn set_all(&self, type_prefix: &str, changes: Value) {
        for body in self.0.lock().unwrap().values_mut() {
            if text(&body["@odata.type"]).starts_with(type_prefix) {
                merge(body, &changes);
            }
        }
    }

    /// Clears the leak that one capture has, which would refuse every power-on.
    fn clear_leaks(&self) {
        let dry = json!({"DetectorState": "OK", "Status": {"State": "Enabled", "Health": "OK"}});
        self.set_all("#LeakDetector.", dry);
    }

    /// Makes the BMC report the version in [`IMAGE`].
    fn finish_flash(&self) {
        self.set_all("#Manager.", json!({"FirmwareVersion": "999.1"}));
    }

    /// Answers any request.
    fn answer(&self, request: &Request) -> ResponseTemplate {
        let body = request.body_json::<Value>().unwrap_or_default();
        match request.method.as_str() {
            "GET" => self.get(&request.url),
            "PATCH" => self.patch(request.url.path(), body),
            "POST" => self.post(request.url.path(), &body),
            _ => status(204),
        }
    }

    /// A capture holds each page of a collection under its query. `$expand` is ignored.
    fn get(&self, url: &url::Url) -> ResponseTemplate {
        let wanted = match url.query() {
            Some(query) if !query.contains("expand") => format!("{}?{query}", key(url.path())),
            _ => key(url.path()),
        };
        match self.0.lock().unwrap().get(&wanted) {
            Some(body) => ok(body.clone()),
            None => status(404),
        }
    }

    /// Settings with an apply time start a job, as they do on a Dell. An iLO uses its new servers.
    fn patch(&self, path: &str, body: Value) -> ResponseTemplate {
        let starts_job = body.get("@Redfish.SettingsApplyTime").is_some();
        if let Some(servers) = body.get("StaticNTPServers") {
            self.set(path, json!({"NTPServers": servers}));
        }
        self.set(path, body);
        if !starts_job {
            return status(204);
        }
        let job = "/redfish/v1/Managers/iDRAC.Embedded.1/Oem/Dell/Jobs/JID_229700026199";
        self.set(job, json!({"JobState": "Scheduled"}));
        status(202).insert_header("Location", job)
    }

    /// A POST is a login, a reset of the system, a reset of the BMC, or else a flash.
    fn post(&self, path: &str, body: &Value) -> ResponseTemplate {
        if key(path).ends_with("sessions") {
            return session(&format!("{SESSIONS}/7"));
        }
        if path.contains("ComputerSystem.Reset") {
            let power = if body["ResetType"] == "On" {
                "On"
            } else {
                "Off"
            };
            self.set_all("#ComputerSystem.", json!({"PowerState": power}));
        } else if body.get("ResetType").is_some() {
            self.set_all(
                "#Manager.",
                json!({"LastResetTime": "2031-01-01T00:00:00Z"}),
            );
        } else {
            self.finish_flash();
        }
        status(204)
    }
}

/// Serves a capture as the device `n1`, with a catalogue that offers it [`IMAGE`].
async fn replay(capture: &str, role: &str) -> (Bmc, Tree) {
    let bmc = Bmc::start().await;
    let tree = Tree::load(capture);
    let served = tree.clone();
    Mock::given(any())
        .respond_with(move |request: &Request| served.answer(request))
        .with_priority(CAPTURE_PRIORITY)
        .mount(&bmc.server)
        .await;

    let site = &bmc.site;
    site.edit(
        "inventory.yaml",
        "name: n1,",
        &format!("name: n1, role: {role},"),
    );
    site.write(IMAGE, "IMAGE");
    let package = json!({
        "name": "new",
        "file": IMAGE,
        "sha256": site.sha256(IMAGE),
        "models": ["*"],
        "versions": {"bmc": "999.1"},
        "activation": "none",
        "url": "http://192.0.2.9/bmc.bin",
    });
    let catalogue = json!({"schema": 1, "packages": [package]});
    site.write("catalogue.yaml", catalogue.to_string());
    (bmc, tree)
}

/// Runs a change on `n1`. Returns a transcript of how it ended, and of every write that it sent.
async fn writes(bmc: &Bmc, line: &str) -> String {
    let earlier_requests = bmc.requests().await.len();
    let full_line = format!("{line} n1 --yes --timeout 10s --format json");
    let report = bmc.site.run(&full_line).json();
    let device = &report["devices"][0];

    let mut transcript = format!("$ {line}\n{}\n", fields(device, &["status", "message"]));
    for note in items(&device["notes"]).map(text) {
        if note.contains("registry") {
            transcript += &format!("{note}\n");
        }
    }
    let requests = bmc.server.received_requests().await.unwrap();
    for request in &requests[earlier_requests..] {
        let is_login_or_logout = key(request.url.path()).contains("/sessions");
        if request.method != "GET" && !is_login_or_logout {
            transcript += &describe_write(request);
        }
    }
    let random_boundary = "[0-9a-f]{16}(-[0-9a-f]{16}){3}";
    let transcript = replace_pattern(&transcript, random_boundary, "SHA256");
    transcript.replace(&bmc.site.sha256(IMAGE), "SHA256")
}

/// A write's method, path, unusual headers and body. Every write must state its length.
fn describe_write(request: &Request) -> String {
    assert_eq!(
        request.headers["content-length"],
        request.body.len().to_string()
    );
    let mut description = format!("  {} {}\n", request.method, request.url.path());
    for name in ["if-match", "content-type"] {
        if let Some(value) = request.headers.get(name)
            && value != "application/json"
        {
            description += &format!("  {name}: {value:?}\n");
        }
    }
    for line in String::from_utf8_lossy(&request.body).lines() {
        description += &format!("    {line}\n");
    }
    description
}

/// Tries every kind of change on a capture, and compares the writes with the capture's snapshot.
///
/// `bios apply` is run once for each of `bios_pins`.
async fn exercise(capture: &str, role: &str, bios_pins: &[&str]) {
    let (bmc, tree) = replay(capture, role).await;
    let mut transcript = String::new();
    for pins in bios_pins {
        bmc.site
            .write("pins.yaml", format!("schema: 1\nbios: {{{pins}}}"));
        let applied = writes(&bmc, "bios apply").await;
        transcript += &applied.replacen("apply", &format!("apply # {pins}"), 1);
    }

    // The captures' clocks stand still, and `bmc apply` would wait for them.
    tree.set_all("#Manager.", json!({"DateTime": null}));
    bmc.site.write("pins.yaml", SERVER_PINS);
    transcript += &writes(&bmc, "bmc apply").await;

    bmc.site.write("pins.yaml", NEWER_BMC_PINS);
    for line in ["power boot pxe", "bmc locator on", "power off", "power on"] {
        transcript += &writes(&bmc, line).await;
    }

    tree.clear_leaks();
    for line in [
        "power cycle --force",
        "power cycle --ac",
        "bmc reset",
        UPDATE,
    ] {
        // A reset of the BMC is seen by this time moving on, so it is put back before each change.
        tree.set_all(
            "#Manager.",
            json!({"LastResetTime": "2030-01-01T00:00:00Z"}),
        );
        transcript += &writes(&bmc, line).await;
    }
    snapshot!(capture, transcript);
}

/// Makes a test of [`exercise`] from each `NAME: CAPTURE, ROLE, BIOS_PINS;`.
macro_rules! captures {
    ($($test:ident: $capture:literal, $role:literal, $bios_pins:expr;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs BRINGUP_CORPUS"]
        async fn $test() {
            exercise($capture, $role, &$bios_pins).await;
        }
    )*};
}

captures! {
    dgx: "nvidia-dgx-h100", "compute", [
        "VTdSupport: Off",
        "VTdSuport: Disable",
        "VTdSupport: Disable, NumaEn: '*'",
    ];
    gb200: "nvidia-gb200-compute-tray", "compute", ["EGM: maybe", "EGM: true, TPM: Disabled"];
    switch_tray: "nvidia-gb200-nvlink-switch-tray", "nvlink-switch", [];
    power_shelf: "liteon-power-shelf", "power-shelf", [];
    dell_6: "dell-r750-idrac9-fw6", "compute", ["SetupPassword: x"];
    dell_7: "dell-r750-idrac9-fw7", "compute", [
        "AcPwrRcvryUserDelay: 7",
        "LogicalProc: Disabled",
        "LogicalProc: Disabled",
        "NumLock: Off",
    ];
    gigabyte: "gigabyte-h262-z63", "compute", ["TCG001: Disabled"];
    hpe_5: "hpe-xl675d-gen10plus", "compute", ["Sriov: Enabled"];
    hpe_6: "hpe-dl380a-gen11", "compute", ["Sriov: Disabled"];
    lenovo: "lenovo-sr670-v2", "compute", [
        "SystemRecovery_F1StartControl: Tool Suite",
        "SystemRecovery_F1StartControl: ToolSuite",
    ];
    supermicro: "supermicro-sys-821ge-tnhr", "compute", [
        "INT19TrapResponse: 0",
        "INT19TrapResponse: Postponed",
    ];
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn etags_are_tried_in_turn_and_a_named_settings_object_is_followed() {
    let (bmc, _) = replay("gigabyte-h262-z63", "compute").await;
    let system = "/redfish/v1/Systems/Self";
    bmc.answer("PATCH", system, 2, status(412)).await;
    let mut transcript = writes(&bmc, "bmc locator on").await;

    let moved = json!({"error": {"message": "Boot has moved to /redfish/v1/Systems/Self/SD"}});
    bmc.answer("PATCH", system, 1, status(400).set_body_json(moved))
        .await;
    bmc.answer("PATCH", &format!("{system}/SD"), 1, status(428))
        .await;
    transcript += &writes(&bmc, "power boot disk").await;
    snapshot!("etags", transcript);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_write_with_no_effect_is_sent_once_and_is_never_a_success() {
    let (bmc, _) = replay("hpe-dl380a-gen11", "compute").await;
    let reset = "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset";
    let success = json!({"error": {"@Message.ExtendedInfo": [{"MessageId": "Base.1.4.Success"}]}});
    let late = status(204).set_delay(Duration::from_secs(60));

    let mut transcript = String::new();
    for reply in [ok(success), status(500), status(403), late] {
        bmc.answer("POST", reset, 1, reply).await;
        transcript += &writes(&bmc, "power off --force").await;
    }
    snapshot!(
        "no_effect",
        replace_pattern(&transcript, r"after \d+ s", "after N s")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn power_is_not_cut_while_a_flash_runs_or_may() {
    let (bmc, tree) = replay("supermicro-sys-821ge-tnhr", "compute").await;
    let tasks = "/redfish/v1/TaskService/Tasks";
    let flash = json!({
        "@odata.id": format!("{tasks}/1"),
        "Name": "BIOS Update",
        "TaskState": "Running",
    });
    tree.set(tasks, json!({"Members": [flash]}));

    // A transcript that ends with the refusal lists no write.
    let refused = writes(&bmc, "power cycle --force").await;
    assert!(
        refused.ends_with(&format!("under way ({tasks}/1)\n")),
        "{refused}"
    );

    bmc.answer("GET", tasks, 99, status(503)).await;
    let refused = writes(&bmc, "power cycle --force").await;
    assert!(refused.ends_with("Tasks answered 503\n"), "{refused}");
    assert_contains(&writes(&bmc, "power off --force").await, "ForceOff");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_monitor_that_ends_in_an_error_fails_the_flash() {
    let (bmc, _) = replay("nvidia-dgx-h100", "compute").await;
    bmc.site.write("pins.yaml", NEWER_BMC_PINS);
    let monitor = "/redfish/v1/TaskService/TaskMonitors/9";
    let accepted = status(202).insert_header("Location", monitor);
    let bad_image = status(400).set_body_json(json!({"error": {"message": "Bad image"}}));
    bmc.answer("POST", "/redfish/v1/UpdateService/upload", 1, accepted)
        .await;
    bmc.answer("GET", monitor, 2, status(202)).await;
    bmc.answer("GET", monitor, 9, bad_image).await;
    assert_contains(&writes(&bmc, UPDATE).await, "failed new was not flashed");
}

/// Asks bringup's file server for `path`, as a BMC would. Returns the whole response.
fn fetch(server: &url::Url, path: &str) -> String {
    let mut socket = std::net::TcpStream::connect(server.authority()).unwrap();
    let request = format!("GET {path} HTTP/1.0\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    std::io::read_to_string(socket).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_bmc_that_fetches_gets_the_checked_file_from_us() {
    let (bmc, tree) = replay("hpe-dl380a-gen11", "compute").await;
    let fetch_and_flash = move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let url = url::Url::parse(text(&body["ImageURI"])).unwrap();
        let gets_the_image = fetch(&url, url.path()).ends_with("\r\n\r\nIMAGE");
        let gets_nothing_else = fetch(&url, "/catalogue.yaml").contains(" 404 ");
        if gets_the_image && gets_nothing_else {
            tree.answer(request)
        } else {
            status(400)
        }
    };
    let action = "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate";
    bmc.answer("POST", action, 1, fetch_and_flash).await;
    bmc.site.write("pins.yaml", NEWER_BMC_PINS);

    let mut example = bmc.site.read_json("catalogue.yaml");
    example["example"] = true.into();
    bmc.site.write("example.yaml", example.to_string());
    let refused = writes(&bmc, "firmware update --catalogue example.yaml").await;
    assert!(
        refused.ends_with("its files are not firmware\n"),
        "{refused}"
    );

    let updated = writes(&bmc, &format!("{UPDATE} --serve 127.0.0.1:0")).await;
    assert_contains(&updated, "\ndone");
}

/// Answers an upload before reading its body, and flashes only if the whole body then arrives.
/// Any other connection is relayed to the mock at `behind`.
async fn answer_upload_early(
    mut socket: TcpStream,
    behind: SocketAddr,
    tree: Tree,
) -> std::io::Result<()> {
    let upload = b"POST /redfish/v1/UpdateService";
    let mut request = vec![0; upload.len()];
    socket.read_exact(&mut request).await?;
    if request != upload {
        let mut server = TcpStream::connect(behind).await?;
        server.write_all(&request).await?;
        tokio::io::copy_bidirectional(&mut socket, &mut server).await?;
        return Ok(());
    }
    socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    socket.read_to_end(&mut request).await?;
    let has_closing_boundary = request.ends_with(b"--\r\n");
    if has_closing_boundary {
        tree.finish_flash();
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn an_upload_goes_on_after_an_early_answer() {
    let (mut bmc, tree) = replay("nvidia-gb200-compute-tray", "compute").await;
    tree.clear_leaks();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let behind = *bmc.server.address();
    bmc.port = terminate_tls(listener.local_addr().unwrap(), &bmc.site).await;
    bmc.inventory("n1", "");
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer_upload_early(socket, behind, tree.clone()));
        }
    });

    // The file is too large for the sockets' buffers, so the answer comes in mid-upload.
    let site = &bmc.site;
    let small_hash = site.sha256(IMAGE);
    site.write(IMAGE, vec![0; 32 << 20]);
    site.edit("catalogue.yaml", &small_hash, &site.sha256(IMAGE));
    site.write("pins.yaml", NEWER_BMC_PINS);
    let line = "firmware update n1 --catalogue catalogue.yaml --yes --timeout 10s";
    assert_eq!(outcomes(&site.json(line, 0)), "n1 done");
}
