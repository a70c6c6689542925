//! The `bmc` checks on every capture. The answers were read from the captures' own resources.

use serde_json::{Value, json};

use super::capture::{Capture, key_of, preflight};
use crate::checks::judge_alone;
use crate::config::baseline::BaselineFile;
use crate::config::source::Source;
use crate::model::check::CheckId;
use crate::model::check_ids::{BMC_ACCOUNTS, BMC_NTP, BMC_PROTOCOLS, BMC_SYSLOG};
use crate::model::finding::{Finding, Status};
use crate::model::json::merged;
use crate::model::name::Role;
use crate::model::text::list;

const CHECKS: [CheckId; 4] = [BMC_NTP, BMC_SYSLOG, BMC_ACCOUNTS, BMC_PROTOCOLS];

const PINS: &str = "ntp: time.example, syslog: logs.example, accounts: root, \
                    protocols: {ipmi: false, snmp: false, ssh: true}";

const NO_SERVER: &str = "fail on, with no server";
const OFF: &str = "fail off";
const UNKNOWN: &str = "unknown";
const ALL_UNKNOWN: [&str; 4] = [UNKNOWN; 4];

/// What each capture gives for each of [`CHECKS`] under [`PINS`].
#[rustfmt::skip]
const ANSWERS: &[(&str, Role, [&str; 4])] = &[
    // `fwupd` is disabled, and the other slots are empty.
    ("redfish/dell-r750-idrac9-fw6", Role::Compute,
        [OFF, OFF, "fail tests_admin", "fail IPMI, fail SNMP"]),
    ("redfish/dell-r750-idrac9-fw7", Role::Compute,
        [OFF, OFF, "fail tests_admin", "fail IPMI, fail SNMP"]),
    ("redfish/gigabyte-h262-z63", Role::Compute,
        ["fail off, though it lists time.nist.gov, pool.ntp.org", UNKNOWN, "fail admin",
         "fail IPMI, fail SNMP, unknown ssh"]),
    ("redfish/hpe-dl380a-gen11", Role::Compute,
        ["fail no server", OFF, "fail Administrator, fail user1", "fail SNMP"]),
    // Its static servers are 0.0.0.0, and its accounts have no `Enabled`.
    ("redfish/hpe-xl675d-gen10plus", Role::Compute,
        ["fail 10.254.1.14, 10.254.1.12, from DHCP", OFF, "fail Administrator",
         "fail IPMI, fail SNMP"]),
    ("redfish/lenovo-sr670-v2", Role::Compute, [OFF, UNKNOWN, "pass", "pass"]),
    ("redfish/liteon-power-shelf", Role::PowerShelf,
        [NO_SERVER, UNKNOWN, "pass", "fail IPMI, fail SNMP"]),
    ("redfish/nvidia-bluefield3-dpu", Role::Compute,
        [NO_SERVER, UNKNOWN, "fail NvBluefieldUefi0, fail NvBluefieldUefi1",
         "fail IPMI, unknown snmp"]),
    ("redfish/nvidia-dgx-h100", Role::Compute,
        ["fail pool.ntp.org, 216.239.35.4", UNKNOWN, "fail admin, fail tests_admin, fail user1",
         "fail IPMI, fail SNMP"]),
    ("redfish/nvidia-gb200-compute-tray", Role::Compute,
        [NO_SERVER, OFF, "fail ipmiuser, fail user1, fail user2", "fail IPMI, unknown snmp"]),
    ("redfish/nvidia-gb200-nvlink-switch-tray", Role::NvlinkSwitch,
        [NO_SERVER, OFF, "fail admin, fail user1", "unknown ipmi, unknown snmp"]),
    // It lists `localhost` and 127.0.0.1.
    ("redfish/supermicro-sys-821ge-tnhr", Role::Compute,
        [OFF, OFF, "fail tests_admin", "fail IPMI"]),
    ("redfish-more/supermicro-gb300-compute-tray", Role::Compute,
        [NO_SERVER, OFF, "pass", "fail IPMI, unknown snmp"]),
    ("redfish-more/dmtf-public-cooling-unit", Role::Cdu,
        [UNKNOWN, UNKNOWN, "fail Administrator, fail Front Panel (PIN)",
         "fail SNMP, unknown ipmi"]),
    ("redfish-more/dmtf-public-pdu", Role::Pdu,
        [UNKNOWN, UNKNOWN, "fail Administrator", "fail IPMI, fail SNMP"]),
    ("redfish-more/dmtf-public-power-shelf", Role::PowerShelf,
        [UNKNOWN, UNKNOWN, "fail Administrator", "fail IPMI, fail SNMP"]),
    // These captures have neither a manager's protocols nor any account.
    ("redfish-more/delta-power-shelf", Role::PowerShelf, ALL_UNKNOWN),
    ("redfish-more/liteon-power-shelf-7rb", Role::PowerShelf, ALL_UNKNOWN),
    ("redfish-more/supermicro-sys-a21ge-b200-fragment", Role::Compute, ALL_UNKNOWN),
    ("redfish-more/raritan-px3-pdu-fragment", Role::Pdu, ALL_UNKNOWN),
    ("redfish-more/enlogic-en6850-pdu-fragment", Role::Pdu, ALL_UNKNOWN),
];

/// What each of [`CHECKS`] gives under these pins, in the form of [`ANSWERS`].
fn answers(capture: &mut Capture, role: Role, pins: &str) -> [String; 4] {
    let mut run = preflight();
    run.devices[0].role = role;
    let source = Source::from_text("pins", format!("schema: 1\nbmc: {{{pins}}}\n"));
    let baseline = BaselineFile::parse(source, &[]).unwrap();
    run.use_baseline(baseline).unwrap();
    capture.serve_as(None);
    let observed = capture.observe(&run);
    CHECKS.map(|check| {
        let findings = judge_alone(&run, &run.devices[0], &observed, &[check]);
        let mut summaries: Vec<String> = findings.iter().map(summary).collect();
        summaries.sort();
        list(summaries)
    })
}

fn summary(finding: &Finding) -> String {
    let observed = finding.observed.as_ref();
    let observed = observed.filter(|_| finding.status.is_problem());
    match finding.subject.as_ref().or(observed) {
        Some(detail) if finding.status != Status::Pass => format!("{} {detail}", finding.status),
        _ => finding.status.to_string(),
    }
}

fn change(capture: &mut Capture, below_root: &str, changes: Value) {
    let key = key_of(&format!("/redfish/v1/{below_root}"));
    let body = capture.bodies.get_mut(&key).unwrap();
    *body = merged(body.take(), &changes);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn every_capture_gives_its_answers() {
    let mut wrong = Vec::new();
    for (name, role, expected) in ANSWERS {
        let found = answers(&mut Capture::load(name), *role, PINS);
        if found != *expected {
            wrong.push((name, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_bmc_passes_with_its_own_settings_pinned() {
    for (name, pins) in [
        (
            "hpe-xl675d-gen10plus",
            "ntp: [10.254.1.12, 10.254.1.14], syslog: [], accounts: [root, Administrator], \
             protocols: {federation: true}",
        ),
        (
            "lenovo-sr670-v2",
            "ntp: [], accounts: 'r*', protocols: {sftp: false, slp: true, SNMP: off}",
        ),
        (
            "nvidia-gb200-nvlink-switch-tray",
            "ntp: [], syslog: [], protocols: [https, ssh]",
        ),
        ("nvidia-dgx-h100", "ntp: [216.239.35.4, POOL.ntp.org.]"),
    ] {
        let mut capture = Capture::load(&format!("redfish/{name}"));
        let found = answers(&mut capture, Role::Compute, pins);
        let passes = found.iter().filter(|it| *it == "pass").count();
        let skips = found.iter().filter(|it| *it == "skipped").count();
        assert!(passes > 0 && passes + skips == 4, "{name}: {found:?}");
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn nothing_is_fetched_that_is_not_pinned() {
    let mut capture = Capture::load("redfish/dell-r750-idrac9-fw7");
    let mut fetched = |pins: &str| {
        answers(&mut capture, Role::Compute, pins);
        capture.evidence.records.len()
    };
    let unpinned = fetched("");
    assert_eq!(fetched("ntp: a, syslog: a") - unpinned, 1);
    assert_eq!(fetched(PINS) - unpinned, 4);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn what_the_captures_do_not_show_is_judged_too() {
    let network = "Managers/BMC_0/NetworkProtocol";
    let mut tray = Capture::load("redfish-more/supermicro-gb300-compute-tray");
    for (ntp, expected) in [
        (json!({"NetworkSuppliedServers": ["time.example"]}), "pass"),
        (
            json!({"NTPServers": ["time.example", null], "NetworkSuppliedServers": ["b"]}),
            "warn time.example; DHCP adds b",
        ),
        (
            json!({"ProtocolEnabled": null, "NetworkSuppliedServers": []}),
            "unknown time.example",
        ),
        (
            json!({"ProtocolEnabled": false}),
            "fail off, though it lists time.example",
        ),
        (json!({"NTPServers": [{"Address": "a"}]}), UNKNOWN),
    ] {
        change(&mut tray, network, json!({"NTP": ntp}));
        assert_eq!(answers(&mut tray, Role::Compute, PINS)[0], expected);
    }

    // A server on port 0 gets nothing, and a lone operator may be shown only its own account.
    let syslog = json!({"Rsyslog": {"State": "Enabled", "Address": "logs.example"}});
    change(&mut tray, network, json!({"Oem": {"Nvidia": syslog}}));
    let operator = json!({"RoleId": "Operator"});
    change(&mut tray, "AccountService/Accounts/root", operator);
    let found = answers(&mut tray, Role::Compute, PINS);
    assert_eq!(found[1..3], ["fail logs.example:0", UNKNOWN]);

    let mut dell = Capture::load("redfish/dell-r750-idrac9-fw6");
    let over_tls = json!({"Attributes": {
        "SysLog.1.securesyslogenable": "Enabled",
        "SysLog.1.secureserver1": "other.example",
    }});
    let attributes = "Managers/iDRAC.Embedded.1/Oem/Dell/DellAttributes/iDRAC.Embedded.1";
    change(&mut dell, attributes, over_tls);
    let unreadable = key_of("/redfish/v1/AccountService/Accounts/9");
    dell.bodies.remove(&unreadable);
    let found = answers(&mut dell, Role::Compute, "syslog: [], accounts: '*'");
    assert_eq!(found[1..3], ["fail other.example:6514", UNKNOWN]);
}
