//! The Redfish client against BMCs that misbehave.

use std::time::Duration;

use serde_json::json;
use wiremock::{MockServer, ResponseTemplate};

use crate::mock_bmc::{Bmc, PASSWORD, SESSIONS, SYSTEM, link, ok, session, system};
use crate::support::{all_problems, finding, is_problem, items, text, wait_until};

const ALWAYS: u64 = u64::MAX;
const NEVER_IN_TIME: Duration = Duration::from_secs(600);

fn status(code: u16) -> ResponseTemplate {
    ResponseTemplate::new(code)
}

#[tokio::test(flavor = "multi_thread")]
async fn one_session_is_opened_and_closed_and_the_run_is_real() {
    let bmc = Bmc::start().await;
    assert_eq!(bmc.check_bios(0)["simulated"], false);
    let writes: Vec<String> = bmc
        .requests()
        .await
        .into_iter()
        .filter(|request| !request.starts_with("GET"))
        .collect();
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
    bmc.answer(
        "POST",
        SESSIONS,
        ALWAYS,
        status(405).insert_header("Connection", "close"),
    )
    .await;
    bmc.check_bios(0);
    let requests = bmc.server.received_requests().await.unwrap();
    for request in &requests {
        assert_eq!(request.headers["host"], format!("127.0.0.1:{}", bmc.port));
        assert_eq!(
            [
                &request.headers["accept"],
                &request.headers["odata-version"]
            ],
            ["application/json", "4.0"]
        );
        assert!(!request.headers.contains_key("transfer-encoding"));
    }
    let login = &requests[1];
    assert_eq!(login.headers["content-type"], "application/json");
    assert_eq!(
        login.headers["content-length"],
        login.body.len().to_string()
    );
    assert!(
        requests[2..]
            .iter()
            .all(|request| request.headers["authorization"] == "Basic b3BzOmNvcnJlY3QgaG9yc2U=")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_logout_is_sent_again_after_two_silences() {
    let (bmc, silence) = (Bmc::start().await, status(204).set_delay(NEVER_IN_TIME));
    let root = json!({"Systems": link("/redfish/v1/Systems"), "Chassis": {}, "Links": {"Sessions": link(SESSIONS)}});
    bmc.answer("GET", "/redfish/v1/", 1, ok(root)).await;
    bmc.answer("GET", "/redfish/v1/", 1, silence.clone()).await;
    bmc.answer("DELETE", &format!("{SESSIONS}/7"), 1, silence)
        .await;
    bmc.site
        .run("preflight all --only firmware.bios --timeout 2s")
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
    for reply in [
        status(200).set_body_string("<html>"),
        status(401),
        ok(json!({"up": true})),
    ] {
        let bmc = Bmc::start().await;
        bmc.answer("GET", "/redfish/v1/", ALWAYS, reply).await;
        bmc.check_bios(3);
        assert_eq!(bmc.requests().await.len(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_trouble_is_survived() {
    let troubles = [
        (status(401), 1, 1),
        (status(401), 2, 2),
        (status(503).insert_header("Retry-After", "1"), 2, 1),
    ];
    for (reply, times, logins) in troubles {
        let bmc = Bmc::start().await;
        bmc.answer("GET", SYSTEM, times, reply).await;
        bmc.check_bios(0);
        assert_eq!(
            (bmc.count("POST").await, bmc.count("DELETE").await),
            (logins, logins)
        );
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
    let (bmc, path) = (Bmc::start().await, format!("{SYSTEM}/Bios"));
    let mut with_settings = system();
    with_settings["Bios"] = link(&path);
    bmc.answer("GET", SYSTEM, ALWAYS, ok(with_settings)).await;
    bmc.site
        .write("pins.yaml", "schema: 1\nbios: {Turbo: Enabled}\n");
    for (first, last, passes) in [
        (r#""Off""#, r#""Enabled""#, true),
        (r#""Enabled""#, r#""Off""#, false),
        (r#""Enabled""#, "null", false),
    ] {
        let body =
            format!(r#"{{"Attributes": {{"Turbo": {first}, "Other": 1, "Turbo": {last}}}}}"#);
        bmc.answer(
            "GET",
            &path,
            1,
            status(200).set_body_raw(body, "application/json"),
        )
        .await;
        bmc.site
            .run("preflight all --only bios.settings")
            .expect(i32::from(!passes));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn links_and_redirects_never_lead_off_the_bmc() {
    let (bmc, other) = (Bmc::start().await, MockServer::start().await);
    let elsewhere = format!("{}{SYSTEM}", other.uri());
    bmc.answer(
        "GET",
        SYSTEM,
        1,
        status(302).insert_header("Location", elsewhere.as_str()),
    )
    .await;
    bmc.check_bios(3);
    bmc.answer(
        "GET",
        "/redfish/v1/Systems",
        1,
        ok(json!({"Members": [link(&elsewhere)]})),
    )
    .await;
    assert!(
        text(&finding(&bmc.check_bios(3), "n1", "reach.bmc")["message"])
            .contains("not on this BMC")
    );
    assert_eq!(other.received_requests().await.unwrap().len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn logging_out_deletes_nothing_but_a_session() {
    let bmc = Bmc::start().await;
    bmc.answer(
        "POST",
        SESSIONS,
        1,
        session(&format!("{SESSIONS}/../../AccountService/Accounts/2")),
    )
    .await;
    bmc.check_bios(0);
    assert_eq!(bmc.count("DELETE").await, 0);
    bmc.answer(
        "POST",
        SESSIONS,
        1,
        session(&format!("https://bmc.example{SESSIONS}/9")),
    )
    .await;
    let onward = status(302).insert_header("Location", "/redfish/v1/AccountService/Accounts/2");
    wiremock::Mock::given(wiremock::matchers::method("DELETE"))
        .respond_with(onward)
        .with_priority(1)
        .mount(&bmc.server)
        .await;
    bmc.check_bios(0);
    assert_eq!(
        (
            bmc.count(&format!("DELETE {SESSIONS}/9")).await,
            bmc.count("DELETE").await
        ),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn four_requests_run_at_once_and_a_signal_logs_out() {
    for signal in ["INT", "TERM"] {
        let bmc = Bmc::start().await;
        let paths: Vec<String> = (1..=9)
            .map(|n| format!("/redfish/v1/Systems/slow{n}"))
            .collect();
        let members: Vec<_> = paths.iter().map(|path| link(path)).collect();
        bmc.answer(
            "GET",
            "/redfish/v1/Systems",
            ALWAYS,
            ok(json!({"Members": members})),
        )
        .await;
        for path in &paths {
            bmc.answer("GET", path, ALWAYS, ok(system()).set_delay(NEVER_IN_TIME))
                .await;
        }
        let running = bmc.site.spawn("preflight all --timeout 5m");
        let stuck = || futures::executor::block_on(bmc.count("GET /redfish/v1/Systems/slow"));
        wait_until("four requests", || stuck() >= 4);
        assert!(
            running
                .stop(signal)
                .expect(130)
                .stdout
                .contains("INCOMPLETE")
        );
        assert_eq!((stuck(), bmc.count("DELETE").await), (4, 1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signal_during_a_renewal_closes_the_new_session() {
    let bmc = Bmc::start().await;
    bmc.answer("GET", SYSTEM, 2, status(401)).await;
    bmc.answer("POST", SESSIONS, 1, session(&format!("{SESSIONS}/1")))
        .await;
    bmc.answer(
        "POST",
        SESSIONS,
        1,
        session(&format!("{SESSIONS}/2")).set_delay(Duration::from_secs(4)),
    )
    .await;
    let running = bmc.site.spawn("preflight all");
    wait_until("the second login", || {
        futures::executor::block_on(bmc.count("POST")) == 2
    });
    running.stop("INT");
    assert_eq!(bmc.count(&format!("DELETE {SESSIONS}/2")).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_inventory_can_say_which_certificate_to_trust() {
    let (bmc, stranger) = (Bmc::start().await, Bmc::start().await);
    bmc.site.write("other.pem", stranger.site.read("ca.pem"));
    for refused in ["{ca: other.pem}", "{sha256: 00ff}", "known"] {
        bmc.inventory("n1", &format!("certificate: {refused}"));
        bmc.check_bios(3);
    }
    assert_eq!(bmc.requests().await.len(), 0);
    let accepted = bmc.site.json("trust accept n1", 0);
    let pin = format!(
        "{{sha256: '{}'}}",
        text(&accepted["accepted"][0]["fingerprint"])[7..].to_uppercase()
    );
    for allowed in ["known", "{ca: ca.pem}", "insecure", &pin] {
        bmc.inventory("n1", &format!("certificate: {allowed}"));
        bmc.check_bios(0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_device_says_stays_text() {
    let bmc = Bmc::start().await;
    let mut hostile = system();
    hostile["BiosVersion"] = format!("1\u{1b}[2J\n]]><a>\u{ffff}: #{PASSWORD}").into();
    hostile["Model"] = "<none> \"x\"\u{85}: [".into();
    bmc.answer("GET", SYSTEM, ALWAYS, ok(hostile)).await;
    let forced = |line: &str| {
        crate::support::Ran::of(bmc.site.command(line).env("CLICOLOR_FORCE", "1")).stdout
    };
    for shown in [forced("preflight all"), forced("facts all")] {
        assert!(
            shown.contains("1\\u{1b}[2J ]]>") && !shown.contains("\u{1b}[2J"),
            "{shown}"
        );
    }
    roxmltree::Document::parse(
        &bmc.site
            .run("preflight all --format junit")
            .expect(1)
            .stdout,
    )
    .unwrap();
    bmc.site
        .run("baseline capture n1 -o drafted.yaml")
        .expect(0);
    bmc.site
        .run("report last --baseline drafted.yaml")
        .expect(3);
    assert!(!bmc.site.state().contains(PASSWORD));
}
