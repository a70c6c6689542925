//! The Redfish client against BMCs that misbehave.

use std::time::Duration;

use futures::executor::block_on;
use serde_json::json;
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::mock_bmc::{ALWAYS, Bmc, PASSWORD, SESSIONS, SYSTEM, link, ok, session, status, system};
use crate::support::{
    Ran, all_problems, assert_contains, assert_lacks, finding, is_problem, items, text, wait_until,
};

/// A delay that is longer than any deadline of the client's.
const NEVER_IN_TIME: Duration = Duration::from_secs(600);

#[tokio::test(flavor = "multi_thread")]
async fn one_session_is_opened_and_closed_and_the_run_is_real() {
    let bmc = Bmc::start().await;
    assert_eq!(bmc.check_bios(0)["simulated"], false);
    let mut writes = bmc.requests().await;
    writes.retain(|request| !request.starts_with("GET"));
    assert_eq!(
        writes,
        [format!("POST {SESSIONS}"), format!("DELETE {SESSIONS}/7")]
    );

    bmc.site
        .run("preflight all --sim --only firmware.bios")
        .expect(0);
    assert_eq!(bmc.site.json("report last", 0)["simulated"], false);
    assert_eq!(bmc.site.json("report last --sim", 0)["simulated"], true);
    assert_eq!(bmc.count("POST").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_carry_the_headers_that_strict_bmcs_demand() {
    let bmc = Bmc::start().await;
    let no_sessions = status(405).insert_header("Connection", "close");
    bmc.answer("POST", SESSIONS, ALWAYS, no_sessions).await;
    bmc.check_bios(0);

    let requests = bmc.server.received_requests().await.unwrap();
    for request in &requests {
        assert_eq!(request.headers["host"], format!("127.0.0.1:{}", bmc.port));
        assert_eq!(request.headers["accept"], "application/json");
        assert_eq!(request.headers["odata-version"], "4.0");
        assert!(!request.headers.contains_key("transfer-encoding"));
    }
    let login = &requests[1];
    assert_eq!(login.headers["content-type"], "application/json");
    assert_eq!(
        login.headers["content-length"],
        login.body.len().to_string()
    );

    let after_login = &requests[2..];
    assert!(!after_login.is_empty());
    for request in after_login {
        assert_eq!(
            request.headers["authorization"],
            "Basic b3BzOmNvcnJlY3QgaG9yc2U="
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_logout_is_sent_again_after_two_silences() {
    let bmc = Bmc::start().await;
    let silence = status(204).set_delay(NEVER_IN_TIME);
    // The first silence is a second reading of the root, and the second is the logout.
    let root = json!({
        "Systems": link("/redfish/v1/Systems"),
        "Chassis": {},
        "Links": {"Sessions": link(SESSIONS)},
    });
    bmc.answer("GET", "/redfish/v1/", 1, ok(root)).await;
    bmc.answer("GET", "/redfish/v1/", 1, silence.clone()).await;
    bmc.answer("DELETE", &format!("{SESSIONS}/7"), 1, silence)
        .await;
    bmc.site
        .run("preflight all --only firmware.bios --timeout 5s")
        .expect(0);
    assert_eq!(bmc.count("DELETE").await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rejected_password_is_not_sent_again_even_for_another_device() {
    for code in [400, 401, 403] {
        let bmc = Bmc::start().await;
        bmc.inventory("n1 n2", "");
        let echo = json!({"error": {"message": format!("{PASSWORD} is wrong")}});
        bmc.answer("POST", SESSIONS, ALWAYS, status(code).set_body_json(echo))
            .await;
        assert_eq!(
            all_problems(&bmc.check_bios(3)),
            ["n1 unknown reach.bmc", "n2 unknown reach.bmc"]
        );
        assert_eq!(
            bmc.requests().await,
            ["GET /redfish/v1/".into(), format!("POST {SESSIONS}")]
        );
        assert!(!bmc.site.state().contains(PASSWORD));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_sessions_basic_is_proved_by_one_request() {
    let bmc = Bmc::start().await;
    bmc.answer("POST", SESSIONS, ALWAYS, status(405)).await;
    bmc.answer("GET", "/redfish/v1/Systems", 1, status(401))
        .await;
    bmc.check_bios(3);
    assert_eq!(bmc.requests().await.len(), 3);
    bmc.check_bios(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_not_redfish_is_sent_no_password() {
    let web_page = status(200).set_body_string("<html>");
    let other_json = ok(json!({"up": true}));
    for reply in [web_page, status(401), other_json] {
        let bmc = Bmc::start().await;
        bmc.answer("GET", "/redfish/v1/", ALWAYS, reply).await;
        assert_eq!(all_problems(&bmc.check_bios(3)), ["n1 unknown reach.bmc"]);
        assert_eq!(bmc.requests().await, ["GET /redfish/v1/"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_trouble_is_survived() {
    struct Case {
        reply: ResponseTemplate,
        /// How often the reply is given before the BMC recovers.
        times: u64,
        logins: usize,
    }
    let busy = status(503).insert_header("Retry-After", "1");
    let cases = [
        Case {
            reply: status(401),
            times: 1,
            logins: 1,
        },
        Case {
            reply: status(401),
            times: 2,
            logins: 2,
        },
        Case {
            reply: busy,
            times: 2,
            logins: 1,
        },
    ];
    for case in cases {
        let bmc = Bmc::start().await;
        bmc.answer("GET", SYSTEM, case.times, case.reply).await;
        bmc.check_bios(0);
        assert_eq!(bmc.count("POST").await, case.logins);
        assert_eq!(bmc.count("DELETE").await, case.logins);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lasting_trouble_is_unknown_and_still_logs_out() {
    let deep = format!("{}1{}", "{\"a\":".repeat(126), "}".repeat(126));
    let cut_off = "{\"BiosVersion\": \"1.10\"";
    let wrong_types = json!({"BiosVersion": ["1.10"], "Status": 7, "Links": "none", "Bios": 3});
    // Each reply to the request for the system, and what the report must then say.
    let cases = [
        (status(500), "answered 500"),
        (status(401), "401"),
        (status(200).set_body_string(cut_off), "Redfish JSON"),
        (status(200).set_body_string(deep), "Redfish JSON"),
        (status(200).set_body_bytes(vec![b' '; 17 << 20]), "MiB"),
        (status(307).insert_header("Location", SYSTEM), "redirects"),
        // The system gives no usable BIOS version, which leaves only the firmware inventory.
        (ok(wrong_types), "/redfish/v1/UpdateService answered 404"),
    ];
    for (reply, reason) in cases {
        assert_unknown_and_logged_out(reply, "", reason).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_never_comes_is_unknown_and_still_logs_out() {
    let reply = ok(system()).set_delay(NEVER_IN_TIME);
    assert_unknown_and_logged_out(reply, "--timeout 5s", "no answer in 10 s").await;
}

/// Has the BMC always give `reply` for its system. The run must be incomplete for that `reason`,
/// and not because it never got that far.
async fn assert_unknown_and_logged_out(reply: ResponseTemplate, flags: &str, reason: &str) {
    let bmc = Bmc::start().await;
    bmc.answer("GET", SYSTEM, ALWAYS, reply).await;
    let line = format!("preflight all --only firmware.bios {flags}");
    let report = bmc.site.json(&line, 3);

    let bios = finding(&report, "n1", "firmware.bios");
    assert_eq!(bios["status"], "unknown");
    assert!(bios["observed"].is_null(), "{bios}");
    let findings = items(&report["devices"][0]["findings"]);
    let problems: Vec<_> = findings.filter(|finding| is_problem(finding)).collect();
    let said = json!(problems).to_string();
    assert!(said.contains(reason), "{reason} is not in {said}");

    assert!(bmc.count(&format!("GET {SYSTEM}")).await > 0);
    let logins = bmc.count("POST").await;
    assert!(logins > 0);
    assert_eq!(bmc.count("DELETE").await, logins);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_setting_that_is_given_twice_the_last_counts() {
    let bmc = Bmc::start().await;
    let path = format!("{SYSTEM}/Bios");
    let mut with_settings = system();
    with_settings["Bios"] = link(&path);
    bmc.answer("GET", SYSTEM, ALWAYS, ok(with_settings)).await;
    bmc.site
        .write("pins.yaml", "schema: 1\nbios: {Turbo: Enabled}\n");

    let cases = [
        (r#""Turbo": "Off", "Other": 1, "Turbo": "Enabled""#, 0),
        (r#""Turbo": "Enabled", "Other": 1, "Turbo": "Off""#, 1),
        (r#""Turbo": "Enabled", "Other": 1, "Turbo": null"#, 1),
    ];
    for (attributes, exit_code) in cases {
        let body = format!(r#"{{"Attributes": {{{attributes}}}}}"#);
        let reply = status(200).set_body_raw(body, "application/json");
        bmc.answer("GET", &path, 1, reply).await;
        bmc.site
            .run("preflight all --only bios.settings")
            .expect(exit_code);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn links_and_redirects_never_lead_off_the_bmc() {
    let bmc = Bmc::start().await;
    let other = MockServer::start().await;
    let elsewhere = format!("{}{SYSTEM}", other.uri());

    let redirect = status(302).insert_header("Location", elsewhere.as_str());
    bmc.answer("GET", SYSTEM, 1, redirect).await;
    bmc.check_bios(3);
    assert_eq!(bmc.count(&format!("GET {SYSTEM}")).await, 1);

    let systems = json!({"Members": [link(&elsewhere)]});
    bmc.answer("GET", "/redfish/v1/Systems", 1, ok(systems))
        .await;
    let report = bmc.check_bios(3);
    let message = text(&finding(&report, "n1", "reach.bmc")["message"]);
    assert_contains(message, "not on this BMC");
    assert_eq!(other.received_requests().await.unwrap().len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn logging_out_deletes_nothing_but_a_session() {
    let bmc = Bmc::start().await;
    let an_account = session(&format!("{SESSIONS}/../../AccountService/Accounts/2"));
    bmc.answer("POST", SESSIONS, 1, an_account).await;
    bmc.check_bios(0);
    assert_eq!(bmc.count("DELETE").await, 0);

    // A session under another host name is closed on this BMC, and no redirect is followed.
    let under_another_name = session(&format!("https://bmc.example{SESSIONS}/9"));
    bmc.answer("POST", SESSIONS, 1, under_another_name).await;
    let redirect = status(302).insert_header("Location", "/redfish/v1/AccountService/Accounts/2");
    Mock::given(method("DELETE"))
        .respond_with(redirect)
        .with_priority(1)
        .mount(&bmc.server)
        .await;
    bmc.check_bios(0);
    assert_eq!(bmc.count(&format!("DELETE {SESSIONS}/9")).await, 1);
    assert_eq!(bmc.count("DELETE").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn four_requests_run_at_once_and_a_signal_logs_out() {
    for signal in ["INT", "TERM"] {
        let bmc = Bmc::start().await;
        let mut members = Vec::new();
        for number in 1..=9 {
            let path = format!("/redfish/v1/Systems/slow{number}");
            let reply = ok(system()).set_delay(NEVER_IN_TIME);
            bmc.answer("GET", &path, ALWAYS, reply).await;
            members.push(link(&path));
        }
        let systems = ok(json!({"Members": members}));
        bmc.answer("GET", "/redfish/v1/Systems", ALWAYS, systems)
            .await;

        let running = bmc.site.spawn("preflight all --timeout 5m");
        let stuck_requests = || block_on(bmc.count("GET /redfish/v1/Systems/slow"));
        wait_until("four requests", || stuck_requests() >= 4);
        running.stop(signal).expect(130).expect_stdout("INCOMPLETE");
        assert_eq!(stuck_requests(), 4);
        assert_eq!(bmc.count("DELETE").await, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signal_during_a_renewal_closes_the_new_session() {
    let bmc = Bmc::start().await;
    let first = session(&format!("{SESSIONS}/1"));
    let slow_second = session(&format!("{SESSIONS}/2")).set_delay(Duration::from_secs(4));
    bmc.answer("GET", SYSTEM, 2, status(401)).await;
    bmc.answer("POST", SESSIONS, 1, first).await;
    bmc.answer("POST", SESSIONS, 1, slow_second).await;

    let running = bmc.site.spawn("preflight all");
    wait_until("the second login", || block_on(bmc.count("POST")) == 2);
    running.stop("INT");
    assert_eq!(bmc.count(&format!("DELETE {SESSIONS}/2")).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_inventory_can_say_which_certificate_to_trust() {
    let bmc = Bmc::start().await;
    let stranger = Bmc::start().await;
    bmc.site.write("other.pem", stranger.site.read("ca.pem"));
    for refused in ["{ca: other.pem}", "{sha256: 00ff}", "known"] {
        bmc.inventory("n1", &format!("certificate: {refused}"));
        assert_eq!(all_problems(&bmc.check_bios(3)), ["n1 unknown reach.bmc"]);
    }
    assert_eq!(bmc.requests().await.len(), 0);

    let accepted = bmc.site.json("trust accept n1", 0);
    let fingerprint = text(&accepted["accepted"][0]["fingerprint"]);
    let digits = fingerprint.strip_prefix("sha256:").unwrap();
    let pin = format!("{{sha256: '{}'}}", digits.to_uppercase());
    for allowed in ["known", "{ca: ca.pem}", "insecure", &pin] {
        bmc.inventory("n1", &format!("certificate: {allowed}"));
        bmc.check_bios(0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_device_says_stays_text() {
    let bmc = Bmc::start().await;
    let site = &bmc.site;
    let mut hostile = system();
    hostile["BiosVersion"] = format!("1\u{1b}[2J\n]]><a>\u{ffff}: #{PASSWORD}").into();
    hostile["Model"] = "<none> \"x\"\u{85}: [".into();
    bmc.answer("GET", SYSTEM, ALWAYS, ok(hostile)).await;

    for line in ["preflight all", "facts all"] {
        let in_colour = Ran::of(site.command(line).env("CLICOLOR_FORCE", "1")).stdout;
        assert_contains(&in_colour, "1\\u{1b}[2J ]]>");
        assert_lacks(&in_colour, "\u{1b}[2J");
    }
    let junit = site.run("preflight all --format junit").expect(1).stdout;
    roxmltree::Document::parse(&junit).unwrap();

    site.run("baseline capture n1 -o drafted.yaml").expect(0);
    site.run("report last --baseline drafted.yaml").expect(3);
    assert_lacks(&site.state(), PASSWORD);
}
