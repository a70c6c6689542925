//! The exact writes that each vendor's BMC is sent. wiremock serves the real captures' trees.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use wiremock::matchers::any;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::captures::folder;
use crate::mock_bmc::{Bmc, SESSIONS, ok, session};
use crate::support::tls::terminate_tls;
use crate::support::{items, text};

/// A capture that changes as it is written to, in the plainest way.
#[derive(Clone)]
struct Tree(Arc<Mutex<HashMap<String, Value>>>);

fn key(path: &str) -> String {
    path.trim_end_matches('/').to_lowercase()
}

fn merge(base: &mut Value, over: &Value) {
    match over.as_object() {
        Some(members) => members
            .iter()
            .for_each(|(name, value)| merge(&mut base[name], value)),
        None => *base = over.clone(),
    }
}

impl Tree {
    fn set(&self, path: &str, over: Value) {
        merge(self.0.lock().unwrap().entry(key(path)).or_default(), &over);
    }

    fn each(&self, kind: &str, over: Value) {
        let mut tree = self.0.lock().unwrap();
        tree.values_mut()
            .filter(|body| text(&body["@odata.type"]).starts_with(kind))
            .for_each(|body| merge(body, &over));
    }

    fn answer(&self, request: &Request) -> ResponseTemplate {
        let (path, body) = (
            request.url.path(),
            request.body_json::<Value>().unwrap_or_default(),
        );
        let paged = request
            .url
            .query()
            .filter(|query| !query.contains("expand"))
            .map(|query| format!("?{query}"));
        match request.method.as_str() {
            "GET" => {
                return self
                    .0
                    .lock()
                    .unwrap()
                    .get(&(key(path) + &paged.unwrap_or_default()))
                    .cloned()
                    .map_or(ResponseTemplate::new(404), ok);
            }
            "POST" if key(path).ends_with("sessions") => return session(&format!("{SESSIONS}/7")),
            "PATCH" if body.get("@Redfish.SettingsApplyTime").is_some() => {
                let job = "/redfish/v1/Managers/iDRAC.Embedded.1/Oem/Dell/Jobs/JID_229700026199";
                self.set(job, json!({"JobState": "Scheduled"}));
                self.set(path, body);
                return ResponseTemplate::new(202).insert_header("Location", job);
            }
            "PATCH" => self.set(path, body),
            "POST" if path.contains("ComputerSystem.Reset") => {
                self.each(
                    "#ComputerSystem.",
                    json!({"PowerState": if body["ResetType"] == "On" { "On" } else { "Off" }}),
                );
            }
            "POST" if body.get("ResetType").is_some() => self.each(
                "#Manager.",
                json!({"LastResetTime": "2031-01-01T00:00:00Z"}),
            ),
            "POST" => self.each("#Manager.", json!({"FirmwareVersion": "999.1"})),
            _ => {}
        }
        ResponseTemplate::new(204)
    }
}

async fn replay(capture: &str, role: &str) -> (Bmc, Tree) {
    let (bmc, bytes) = (
        Bmc::start().await,
        std::fs::read(folder().join(format!("{capture}.json"))).unwrap(),
    );
    let bodies: HashMap<String, Value> = serde_json::from_slice(&bytes).unwrap();
    let tree = Tree(Arc::new(Mutex::new(
        bodies
            .into_iter()
            .map(|(path, body)| (key(&path), body))
            .collect(),
    )));
    let serving = tree.clone();
    Mock::given(any())
        .respond_with(move |request: &Request| serving.answer(request))
        .with_priority(6)
        .mount(&bmc.server)
        .await;
    bmc.site.write(
        "inventory.yaml",
        bmc.site
            .read("inventory.yaml")
            .replace("name: n1,", &format!("name: n1, role: {role},")),
    );
    let sha256 = bmc
        .site
        .write("bmc image.bin", "IMAGE")
        .sha256("bmc image.bin");
    let package = json!({
        "name": "new", "file": "bmc image.bin", "sha256": sha256, "models": ["*"], "versions": {"bmc": "999.1"},
        "activation": "none", "url": "http://192.0.2.9/bmc.bin",
    });
    bmc.site.write(
        "catalogue.yaml",
        json!({"schema": 1, "packages": [package]}).to_string(),
    );
    (bmc, tree)
}

/// What the command wrote, or why it did not.
async fn writes(bmc: &Bmc, line: &str) -> String {
    let before = bmc.server.received_requests().await.unwrap().len();
    let report = bmc
        .site
        .run(&format!("{line} n1 --yes --timeout 3s --format json"))
        .json();
    let device = &report["devices"][0];
    let mut said = format!(
        "$ {line}\n{} {}\n",
        text(&device["status"]),
        text(&device["message"])
    );
    said.extend(
        items(&device["notes"])
            .filter(|note| text(note).contains("registry"))
            .map(|note| format!("{}\n", text(note))),
    );
    let requests = bmc.server.received_requests().await.unwrap();
    for request in requests[before..]
        .iter()
        .filter(|it| it.method != "GET" && !key(it.url.path()).contains("/sessions"))
    {
        said += &format!("  {} {}\n", request.method, request.url.path());
        assert_eq!(
            request.headers["content-length"],
            request.body.len().to_string()
        );
        let header = |name| {
            request
                .headers
                .get(name)
                .filter(|value| *value != "application/json")
                .map(|value| format!("  {name}: {value:?}\n"))
        };
        said.extend(["if-match", "content-type"].into_iter().filter_map(header));
        said.extend(
            String::from_utf8_lossy(&request.body)
                .lines()
                .map(|line| format!("    {line}\n")),
        );
    }
    let random_boundary = regex::Regex::new("[0-9a-f]{16}(-[0-9a-f]{16}){3}").unwrap();
    let said = random_boundary.replace_all(&said, "SHA256");
    said.replace(&bmc.site.sha256("bmc image.bin"), "SHA256")
}

async fn exercise(capture: &str, role: &str, settings: &[&str]) {
    let ((bmc, tree), mut said) = (replay(capture, role).await, String::new());
    for pins in settings {
        bmc.site
            .write("pins.yaml", format!("schema: 1\nbios: {{{pins}}}"));
        said += &writes(&bmc, "bios apply")
            .await
            .replacen("apply", &format!("apply # {pins}"), 1);
    }
    bmc.site
        .write("pins.yaml", "schema: 1\nfirmware: {bmc: '999.1'}");
    for line in ["power boot pxe", "bmc locator on", "power off", "power on"] {
        said += &writes(&bmc, line).await;
    }
    tree.each(
        "#LeakDetector.",
        json!({"DetectorState": "OK", "Status": {"State": "Enabled", "Health": "OK"}}),
    );
    for line in [
        "power cycle --force",
        "power cycle --ac",
        "bmc reset",
        "firmware update --catalogue catalogue.yaml",
    ] {
        tree.each(
            "#Manager.",
            json!({"LastResetTime": "2030-01-01T00:00:00Z"}),
        );
        said += &writes(&bmc, line).await;
    }
    crate::snapshot!(capture, said);
}

macro_rules! captures {
    ($($test:ident: $capture:literal, $role:literal, $settings:expr;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs BRINGUP_CORPUS"]
        async fn $test() {
            exercise($capture, $role, &$settings).await;
        }
    )*};
}

captures! {
    dgx: "nvidia-dgx-h100", "compute", ["VTdSupport: Off", "VTdSuport: Disable", "VTdSupport: Disable, NumaEn: '*'"];
    gb200: "nvidia-gb200-compute-tray", "compute", ["EGM: maybe", "EGM: true, TPM: Disabled"];
    switch_tray: "nvidia-gb200-nvlink-switch-tray", "nvlink-switch", [];
    power_shelf: "liteon-power-shelf", "power-shelf", [];
    dell_6: "dell-r750-idrac9-fw6", "compute", ["SetupPassword: x"];
    dell_7: "dell-r750-idrac9-fw7", "compute", ["AcPwrRcvryUserDelay: 7", "LogicalProc: Disabled", "LogicalProc: Disabled", "NumLock: Off"];
    gigabyte: "gigabyte-h262-z63", "compute", ["TCG001: Disabled"];
    hpe_5: "hpe-xl675d-gen10plus", "compute", ["Sriov: Enabled"];
    hpe_6: "hpe-dl380a-gen11", "compute", ["Sriov: Disabled"];
    lenovo: "lenovo-sr670-v2", "compute", ["SystemRecovery_F1StartControl: Tool Suite", "SystemRecovery_F1StartControl: ToolSuite"];
    supermicro: "supermicro-sys-821ge-tnhr", "compute", ["INT19TrapResponse: 0", "INT19TrapResponse: Postponed"];
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn etags_are_tried_in_turn_and_a_named_settings_object_is_followed() {
    let (bmc, _) = replay("gigabyte-h262-z63", "compute").await;
    let (system, refusal) = ("/redfish/v1/Systems/Self", |status| {
        ResponseTemplate::new(status)
    });
    bmc.answer("PATCH", system, 2, refusal(412)).await;
    let mut said = writes(&bmc, "bmc locator on").await;
    let moved = json!({"error": {"message": "Boot has moved to /redfish/v1/Systems/Self/SD"}});
    bmc.answer("PATCH", system, 1, refusal(400).set_body_json(moved))
        .await;
    bmc.answer("PATCH", &format!("{system}/SD"), 1, refusal(428))
        .await;
    said += &writes(&bmc, "power boot disk").await;
    crate::snapshot!("etags", said);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_write_with_no_effect_is_sent_once_and_is_never_a_success() {
    let (bmc, _) = replay("hpe-dl380a-gen11", "compute").await;
    let (reset, mut said) = (
        "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset",
        String::new(),
    );
    let success = json!({"error": {"@Message.ExtendedInfo": [{"MessageId": "Base.1.4.Success"}]}});
    let late = ResponseTemplate::new(204).set_delay(std::time::Duration::from_secs(60));
    for reply in [
        ok(success),
        ResponseTemplate::new(500),
        ResponseTemplate::new(403),
        late,
    ] {
        bmc.answer("POST", reset, 1, reply).await;
        said += &writes(&bmc, "power off --force").await;
    }
    crate::snapshot!(
        "no_effect",
        regex::Regex::new(r"after \d+ s")
            .unwrap()
            .replace_all(&said, "after N s")
            .into_owned()
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn power_is_not_cut_while_a_flash_runs_or_may() {
    let (bmc, tree) = replay("supermicro-sys-821ge-tnhr", "compute").await;
    let tasks = "/redfish/v1/TaskService/Tasks";
    tree.set(
        tasks,
        json!({"Members": [{"@odata.id": format!("{tasks}/1"), "Name": "BIOS Update", "TaskState": "Running"}]}),
    );
    assert!(
        writes(&bmc, "power cycle --force")
            .await
            .ends_with(&format!("under way ({tasks}/1)\n"))
    );
    bmc.answer("GET", tasks, 99, ResponseTemplate::new(503))
        .await;
    assert!(
        writes(&bmc, "power cycle --force")
            .await
            .ends_with("Tasks answered 503\n")
    );
    assert!(writes(&bmc, "power off --force").await.contains("ForceOff"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_monitor_that_ends_in_an_error_fails_the_flash() {
    let ((bmc, _), monitor) = (
        replay("nvidia-dgx-h100", "compute").await,
        "/redfish/v1/TaskService/TaskMonitors/9",
    );
    bmc.site
        .write("pins.yaml", "schema: 1\nfirmware: {bmc: '999.1'}");
    bmc.answer(
        "POST",
        "/redfish/v1/UpdateService/upload",
        1,
        ResponseTemplate::new(202).insert_header("Location", monitor),
    )
    .await;
    bmc.answer("GET", monitor, 2, ResponseTemplate::new(202))
        .await;
    bmc.answer(
        "GET",
        monitor,
        9,
        ResponseTemplate::new(400).set_body_json(json!({"error": {"message": "Bad image"}})),
    )
    .await;
    assert!(
        writes(&bmc, "firmware update --catalogue catalogue.yaml")
            .await
            .contains("failed new was not flashed")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_bmc_that_fetches_gets_the_checked_file_from_us() {
    let (bmc, tree) = replay("hpe-dl380a-gen11", "compute").await;
    let fetch = move |request: &Request| {
        let url =
            url::Url::parse(text(&request.body_json::<Value>().unwrap()["ImageURI"])).unwrap();
        let get = |path: &str| {
            let mut socket = std::net::TcpStream::connect(url.authority()).unwrap();
            std::io::Write::write_all(
                &mut socket,
                format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes(),
            )
            .unwrap();
            std::io::read_to_string(socket).unwrap()
        };
        let is_right =
            get(url.path()).ends_with("\r\n\r\nIMAGE") && get("/catalogue.yaml").contains(" 404 ");
        if is_right {
            tree.answer(request)
        } else {
            ResponseTemplate::new(400)
        }
    };
    bmc.answer(
        "POST",
        "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate",
        1,
        fetch,
    )
    .await;
    bmc.site
        .write("pins.yaml", "schema: 1\nfirmware: {bmc: '999.1'}");
    bmc.site.write(
        "example.yaml",
        bmc.site
            .read("catalogue.yaml")
            .replacen('{', "{\"example\": true, ", 1),
    );
    assert!(
        writes(&bmc, "firmware update --catalogue example.yaml")
            .await
            .ends_with("its files are not firmware\n")
    );
    assert!(
        writes(
            &bmc,
            "firmware update --catalogue catalogue.yaml --serve 127.0.0.1:0"
        )
        .await
        .contains("\ndone")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn an_upload_goes_on_after_an_early_answer() {
    let (mut bmc, tree) = replay("nvidia-gb200-compute-tray", "compute").await;
    tree.each(
        "#LeakDetector.",
        json!({"DetectorState": "OK", "Status": {"State": "Enabled", "Health": "OK"}}),
    );
    let (listener, behind) = (
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        *bmc.server.address(),
    );
    bmc.port = terminate_tls(listener.local_addr().unwrap(), &bmc.site).await;
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let tree = tree.clone();
            tokio::spawn(async move {
                let mut request = vec![0; 30];
                socket.read_exact(&mut request).await?;
                if request != b"POST /redfish/v1/UpdateService" {
                    let mut server = TcpStream::connect(behind).await?;
                    server.write_all(&request).await?;
                    return tokio::io::copy_bidirectional(&mut socket, &mut server)
                        .await
                        .map(drop);
                }
                socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
                socket.read_to_end(&mut request).await?;
                if request.ends_with(b"--\r\n") {
                    tree.each("#Manager.", json!({"FirmwareVersion": "999.1"}));
                }
                Ok(())
            });
        }
    });
    bmc.inventory("n1", "");
    let (small, name) = (bmc.site.sha256("bmc image.bin"), "bmc image.bin");
    let large = bmc.site.write(name, vec![0; 32 << 20]).sha256(name);
    bmc.site.write(
        "catalogue.yaml",
        bmc.site.read("catalogue.yaml").replace(&small, &large),
    );
    bmc.site
        .write("pins.yaml", "schema: 1\nfirmware: {bmc: '999.1'}");
    bmc.site
        .run("firmware update n1 --catalogue catalogue.yaml --yes --timeout 3s")
        .expect(0);
}
