//! Dumps from mock BMCs, and from the trees of real ones. No capture holds a dump being made, so
//! the answers to the writes follow the vendors' own clients.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::flashing::server::{Server, collection, corpus_file};
use crate::mock_bmc::{ALWAYS, link, ok, status};
use crate::snapshot;
use crate::support::{Bundle, assert_contains, corpus_folder, items, text};

const LOG: &str = "/redfish/v1/Managers/1/LogServices/Dump";
const ACTION: &str = "/redfish/v1/Managers/1/LogServices/Dump/Collect";
const TASK: &str = "/redfish/v1/TaskService/Tasks/9";

fn file(contents: &str) -> ResponseTemplate {
    status(200).set_body_raw(contents, "application/octet-stream")
}

fn accepted(task: &str) -> ResponseTemplate {
    status(202).insert_header("Location", task)
}

/// Makes the run that a bundle needs.
fn read_once(server: &Server) {
    server.bmc.site.run("preflight n1 --only firmware.bios");
}

async fn captured(name: &str) -> Server {
    let server = Server::serve(&corpus_file(name)).await;
    read_once(&server);
    server
}

/// A BMC of no known maker, with an old dump, and a debug token's service listed first.
async fn standard_bmc() -> Server {
    let server = Server::start("Unheard-of").await;
    let logs = "Managers/1/LogServices";
    let token = "Managers/1/LogServices/DebugTokenService";
    let offering = |target| json!({"#LogService.CollectDiagnosticData": {"target": target}});
    let logs_link = link(&format!("/redfish/v1/{logs}"));
    server.set("Managers/1", json!({"LogServices": logs_link}));
    server.set(logs, collection(&[token, "Managers/1/LogServices/Dump"]));
    server.set(token, json!({"Actions": offering("/redfish/v1/Token")}));
    let entries = link(&format!("{LOG}/Entries"));
    server.set(
        LOG,
        json!({"Actions": offering(ACTION), "Entries": entries}),
    );
    list_dumps(&server, &["/files/old"]);
    read_once(&server);
    server
}

fn list_dumps(server: &Server, files: &[&str]) {
    let entry = |(number, uri)| json!({"@odata.id": format!("{LOG}/Entries/{number}"), "AdditionalDataURI": uri});
    let members = Value::from_iter(files.iter().enumerate().map(entry));
    server.set(&format!("{LOG}/Entries"), json!({"Members": members}));
}

/// Asks for the dumps, and returns the result of the first, and the bundle.
#[track_caller]
fn dump(server: &Server, flags: &str, code: i32) -> (Value, Bundle) {
    let site = &server.bmc.site;
    _ = std::fs::remove_file(site.path("b.tgz"));
    let line = format!("bundle n1 --bmc-dump --yes --timeout 6s -o b.tgz {flags}");
    let result = site.json(&line, code);
    (result["collected"][0].clone(), Bundle::open(site, "b.tgz"))
}

/// Every write apart from logging in and out.
async fn writes(server: &Server) -> Vec<String> {
    let mut requests = server.bmc.requests().await;
    requests.retain(|request| !request.starts_with("GET") && !request.contains("/Sessions"));
    requests
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_is_followed_to_its_entry_and_the_file_keeps_its_name() {
    let server = standard_bmc().await;
    let bmc = &server.bmc;
    let entry = format!("{LOG}/Entries/7");
    bmc.answer("POST", ACTION, 1, accepted(TASK)).await;
    bmc.answer("GET", TASK, 1, ok(json!({"TaskState": "Running"})))
        .await;
    let headers = json!({"HttpHeaders": ["Host: bmc", format!("Location: {entry}")]});
    server.set(TASK, json!({"TaskState": "Completed", "Payload": headers}));
    server.set(&entry, json!({"AdditionalDataURI": "/files/7"}));
    // This is more than any other reply may be.
    let contents = "dump ".repeat(3_500_000);
    let named = file(&contents).insert_header("Content-Disposition", "a; filename=\"d.tar.xz\"");
    bmc.answer("GET", "/files/7", 1, named).await;

    let (_, bundle) = dump(&server, "", 0);
    assert!(bundle.text("collected/bmc-d.tar.xz") == contents);
    assert_eq!(writes(&server).await, [format!("POST {ACTION}")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_whose_result_was_not_seen_is_not_sent_again() {
    let server = standard_bmc().await;
    let bmc = &server.bmc;
    bmc.answer("POST", ACTION, ALWAYS, status(504)).await;
    bmc.answer("GET", "/files/old", ALWAYS, file("OLD")).await;
    let hostile_name = file("NEW").insert_header("Content-Disposition", "a; filename=../../x.gz");
    bmc.answer("GET", "/files/new", ALWAYS, hostile_name).await;

    let (lost, bundle) = dump(&server, "--wait 0.1s", 3);
    assert_contains(text(&lost["message"]), "answered 504");
    assert_contains(&bundle.text("README.md"), "MISSING");
    assert!(bundle.collected().is_empty());
    dump(&server, "--wait 0.1s --retry", 3);
    assert_eq!(writes(&server).await.len(), 2);

    list_dumps(&server, &["/files/old", "/files/new"]);
    let (found, bundle) = dump(&server, "", 0);
    assert_contains(text(&found["notes"][0]), "sends nothing");
    assert_eq!(bundle.text("collected/bmc-dump.bin"), "NEW");
    assert_eq!(writes(&server).await.len(), 2);

    // That one has been fetched, so the next command asks for its own.
    dump(&server, "--wait 0.1s", 3);
    assert_eq!(writes(&server).await.len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dump_that_fails_or_is_not_the_bmcs_own_file_is_reported() {
    let server = standard_bmc().await;
    let bmc = &server.bmc;
    bmc.answer("POST", ACTION, ALWAYS, accepted(TASK)).await;
    let elsewhere = format!("{}/files/plain", bmc.server.uri());
    let redirect = status(302).insert_header("Location", elsewhere.as_str());
    let page = status(200).set_body_raw("<form>", "text/html");
    bmc.answer("GET", "/files/moved", 1, redirect).await;
    bmc.answer("GET", "/files/page", 1, page).await;
    bmc.answer("GET", "/files/short", 1, file("a")).await;
    let cases = [
        (elsewhere.as_str(), "is not on this BMC"),
        ("/files/moved", "is not on this BMC"),
        ("/files/page", "a web page"),
        ("/files/short", "1 byte of the 2 bytes"),
    ];
    for (uri, reason) in cases {
        let entry = json!({"AdditionalDataURI": uri, "AdditionalDataSizeBytes": 2});
        server.set(TASK, entry);
        assert_contains(text(&dump(&server, "", 3).0["message"]), reason);
    }
    assert_eq!(bmc.count("GET /files/plain").await, 0);

    let messages = json!([{"Message": "No space is left."}]);
    let failed = json!({"TaskState": "Exception", "Messages": messages, "AdditionalDataURI": null});
    server.set(TASK, failed);
    assert_contains(
        text(&dump(&server, "", 1).0["message"]),
        "No space is left.",
    );
    assert_eq!(writes(&server).await.len(), 1);

    let path = "/redfish/v1/TaskService/Tasks/1";
    server.add_task(json!({"@odata.id": path, "Name": "Update", "TaskState": "Running"}));
    assert_contains(text(&dump(&server, "", 1).0["message"]), "firmware update");
    assert_eq!(writes(&server).await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn every_captured_bmc_gets_its_own_request() {
    let mut names = Vec::new();
    for folder in ["redfish", "redfish-more"] {
        for entry in std::fs::read_dir(corpus_folder().join(folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".json") && name != "expected.json" {
                names.push(format!("{folder}/{name}"));
            }
        }
    }
    names.sort();

    // A run that read no serial will do for every machine.
    let blank = Server::serve(&json!({})).await;
    read_once(&blank);
    let state = blank.bmc.site.path(".bringup").display().to_string();
    let line = format!("bundle n1 --bmc-dump --dry-run --format json --state {state}");

    let mut plans = String::new();
    for name in names {
        // wiremock blocks while it drops a server, and would wait for ever on a task that has used
        // up its turn.
        tokio::task::yield_now().await;
        let server = Server::serve(&corpus_file(&name)).await;
        plans += &format!("{name}\n");
        for item in items(&server.bmc.site.run(&line).json()["collected"]) {
            let how = item["request"].as_str().or(item["message"].as_str());
            plans += &format!("  {}: {}\n", text(&item["name"]), how.unwrap());
        }
        assert_eq!(writes(&server).await, [""; 0], "{name}");
    }
    snapshot!("captured_dumps", plans);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn a_dell_names_its_file_in_a_header_and_its_terms_are_left_to_the_owner() {
    let server = captured("redfish/dell-r750-idrac9-fw7.json").await;
    let bmc = &server.bmc;
    let dell = "/redfish/v1/Managers/iDRAC.Embedded.1/Oem/Dell";
    let action = format!("{dell}/DellLCService/Actions/DellLCService.SupportAssistCollection");
    let terms = json!({"MessageId": "IDRAC.2.8.SRV085", "Message": "The EULA is not accepted."});
    let refusal = status(400).set_body_json(json!({"error": {"@Message.ExtendedInfo": [terms]}}));
    bmc.answer("POST", &action, 1, refusal).await;
    let (refused, _) = dump(&server, "", 1);
    assert_contains(text(&refused["message"]), "The EULA is not accepted.");
    assert_contains(text(&refused["remedy"]), "bringup never accepts them");

    // The task is gone at once, and only the job is left.
    let task = accepted("/redfish/v1/TaskService/Tasks/JID_9");
    let job = format!("{dell}/Jobs/JID_9");
    let zip = "/redfish/v1/Dell/sacollect.zip";
    let scheduled = ok(json!({"JobState": "Scheduled"}));
    let completed = ok(json!({"JobState": "Completed"})).insert_header("Location", zip);
    bmc.answer("POST", &action, 1, task).await;
    bmc.answer("GET", &job, 1, scheduled).await;
    bmc.answer("GET", &job, 1, completed).await;
    bmc.answer("GET", zip, 1, file("PK")).await;
    let (_, bundle) = dump(&server, "", 0);
    assert_eq!(bundle.text("collected/bmc-sacollect.zip"), "PK");
    assert_eq!(writes(&server).await, vec![format!("POST {action}"); 2]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs BRINGUP_CORPUS"]
async fn an_ilo_needs_no_write_and_a_lenovo_reuses_its_entry() {
    let ilo = captured("redfish/hpe-dl380a-gen11.json").await;
    let service =
        &corpus_file("redfish/hpe-dl380a-gen11.json")["/redfish/v1/Managers/1/ActiveHealthSystem"];
    let week = text(&service["Links"]["RecentWeek"]["extref"]);
    let path = week.strip_suffix("?days=7").unwrap();
    ilo.bmc.answer("GET", path, 1, file("AHS")).await;
    assert!(dump(&ilo, "", 0).1.collected()[0].ends_with(".ahs"));
    assert_eq!(writes(&ilo).await, [""; 0]);

    let lenovo = captured("redfish/lenovo-sr670-v2.json").await;
    let log = "/redfish/v1/Systems/1/LogServices/DiagnosticLog";
    let action = format!("{log}/Actions/LogService.CollectDiagnosticData");
    let answer = status(202).set_body_json(link(TASK));
    lenovo.bmc.answer("POST", &action, 1, answer).await;
    lenovo.set(TASK, json!({"TaskState": "Completed"}));
    let entry = |id: &str, kind: &str| {
        let path = format!("{log}/Entries/{id}");
        let uri = format!("/files/{id}.tzz");
        json!({"@odata.id": path, "DiagnosticDataType": kind, "AdditionalDataURI": uri})
    };
    let before = corpus_file("redfish/lenovo-sr670-v2.json")[format!("{log}/Entries")].clone();
    let entries = format!("{log}/Entries");
    lenovo.bmc.answer("GET", &entries, 1, ok(before)).await;
    let after = json!([entry("FFDC", "Manager"), entry("FailureScreen", "OS")]);
    lenovo.set(&entries, json!({"Members": after}));
    lenovo
        .bmc
        .answer("GET", "/files/FFDC.tzz", 1, file("F"))
        .await;
    assert_eq!(dump(&lenovo, "", 0).1.collected(), ["bmc-FFDC.tzz"]);
}
