//! A BMC's own settings on the simulator: the pins, `bmc apply`, `status` and drift.

use serde_json::json;

use crate::snapshot;
use crate::support::{
    Site, all_problems, assert_contains, assert_no_problems, finding, named, outcomes, text,
};

const PINS: &str = "bmc: {ntp: time.example, syslog: 'logs.example:601', accounts: [admin], \
                    protocols: {ipmi: false}}";

/// Each device's name, and the pins that make the simulator choose its BMC.
const MACHINES: [(&str, &str); 6] = [
    ("dell", "hardware: {model: PowerEdge XE9680}"),
    ("hpe", "hardware: {model: ProLiant Compute XD685}"),
    ("lenovo", "hardware: {model: ThinkSystem SR680a V3}"),
    ("supermicro", "hardware: {model: SYS-821GE-TNHR}"),
    ("dgx", "platform: dgx-h100"),
    ("tray", "platform: gb200-nvl72"),
];

/// One device with each kind of BMC, in a rack of its own. Their baselines have these pins.
fn site(pins: &str) -> Site {
    let site = Site::new();
    let mut inventory = String::from("schema: 1\nsimulator: {}\nracks:\n");
    for ((name, model), number) in MACHINES.into_iter().zip(1..) {
        let baseline = format!("schema: 1\n{model}\n{pins}\n");
        site.write(&format!("baselines/{name}.yaml"), baseline);
        let bmc = format!("bmc: {{address: 192.0.2.{number}, user: admin}}");
        let device = format!("name: {name}, baseline: {name}, serial: S-{name}, {bmc}");
        inventory += &format!("  r{number}: {{devices: [{{{device}}}]}}\n");
    }
    site.write("inventory.yaml", inventory);
    site
}

#[test]
fn every_vendors_bmc_takes_its_servers() {
    let site = site(PINS);
    site.run(
        "sim plant all:wrong-ntp all:bmc-clock dell:wrong-syslog hpe:wrong-syslog \
         supermicro:wrong-syslog tray:wrong-syslog tray:stray-account dell:ipmi-switched",
    )
    .expect(0);
    let plan = site.run("bmc apply all --dry-run -v").expect(0).stdout;
    snapshot!("plan", plan);

    let result = site.json("bmc apply all --yes", 3);
    assert_eq!(
        outcomes(&result),
        "dell done, hpe pending, lenovo manual, supermicro done, dgx manual, tray done"
    );
    let remarks = |name: &str| named(&result["devices"], name)["remarks"].to_string();
    assert_contains(&remarks("dgx"), "its clock is right");
    assert_contains(&remarks("hpe"), "its clock is still 365 days behind");
    assert_contains(&remarks("tray"), "never changes accounts");

    let writes = site.writes();
    assert!(!writes.to_string().contains("Restart"));
    assert_eq!(
        outcomes(&site.json("bmc apply dell hpe dgx --yes", 3)),
        "dell unchanged, hpe pending, dgx manual"
    );
    assert_eq!(site.writes(), writes);

    assert!(!site.run("status").stdout.contains("INTERRUPTED"));

    site.run("bmc reset hpe --yes").expect(0);
    let report = site.json("preflight all --only bmc,health.clock", 1);
    assert_eq!(
        all_problems(&report),
        [
            "dell fail bmc.protocols",
            "lenovo unknown bmc.syslog",
            "dgx unknown bmc.syslog",
            "tray fail bmc.accounts",
        ]
    );
}

#[test]
fn what_a_bmc_cannot_take_is_never_called_done() {
    let site = site("bmc: {ntp: [a.example, b.example]}");
    site.edit("baselines/supermicro.yaml", "b.example", "b.example, c");
    let result = site.json(
        "bmc apply all --yes --timeout 2s --fault hpe:ntp-from-dhcp --fault dgx:wrong-ntp \
         --fault dgx:bmc-ignores-settings --fault tray:wrong-ntp --fault tray:wrong-serial \
         --fault lenovo:wrong-ntp --fault lenovo:ntp-unreachable",
        1,
    );
    assert_eq!(
        outcomes(&result),
        "dell unchanged, hpe refused, lenovo done, supermicro refused, dgx failed, tray refused"
    );
    for (name, key, words) in [
        ("hpe", "message", "from DHCP"),
        ("supermicro", "message", "room for 2 NTP servers"),
        ("dgx", "message", "not kept"),
        ("lenovo", "remarks", "its clock is still 60 minutes behind"),
    ] {
        assert_contains(&named(&result["devices"], name)[key].to_string(), words);
    }
    let writes = site.writes();
    for name in ["dell", "hpe", "supermicro", "tray"] {
        assert!(!writes[name].to_string().contains("PATCH"), "{name}");
    }
}

#[test]
fn a_wrong_clock_leads_to_bmc_apply_and_drift_follows_the_settings() {
    let site = site("");
    site.run("sim plant tray:bmc-clock").expect(0);
    let report = site.json("preflight tray --only health.clock,bmc", 0);
    let remedy = &finding(&report, "tray", "health.clock")["remedy"];
    assert_contains(text(remedy), "`bmc.ntp`");
    assert_contains(text(remedy), "bringup bmc apply");

    site.edit("baselines/tray.yaml", "\n\n", &format!("\n{PINS}\n"));
    let next = || site.json("status tray", 0)["devices"][0]["next"].take();
    site.run("preflight tray").expect(1);
    assert_eq!(next(), "bringup bmc apply r6");
    site.run("bmc apply r6 --yes").expect(0);
    assert_eq!(next(), "bringup preflight r6");
    assert_no_problems(&site.json("drift tray", 0));

    site.run("sim plant tray:wrong-ntp tray:stray-account")
        .expect(0);
    let drift = site.json("drift tray", 1);
    assert_eq!(all_problems(&drift), ["tray fail drift.bmc"; 2]);
    let servers = finding(&drift, "tray", "drift.bmc");
    assert_eq!(servers["was"], "time.example");
    assert_contains(text(&servers["remedy"]), "bringup bmc apply");

    let facts = site.json("facts tray", 0);
    let settings = &facts["devices"][0]["bmc"]["settings"];
    assert_eq!(settings["syslog"]["in_use"], json!(["logs.example:601"]));
    site.run("capture tray -o tray.json").expect(0);
    for private in ["logs.example", "factory"] {
        assert!(!site.file_contains("tray.json", private), "{private}");
    }
}

/// The write is in the journal with no answer, as after a crash, and the BMC never got it.
#[test]
fn an_unfinished_change_is_carried_on_unless_the_pins_have_changed() {
    let site = site("bmc: {ntp: time.example}");
    let journal = ".bringup/sim/journal/dgx.jsonl";
    let apply = "bmc apply dgx --yes --timeout 1s";
    site.run("sim plant dgx:wrong-ntp").expect(0);
    let first = site.json(apply, 0);
    let begun: String = site.read(journal).split_inclusive('\n').take(2).collect();

    for (server, resumes) in [("time", &first["change"]), ("other", &json!(null))] {
        site.write(journal, &begun);
        site.edit("baselines/dgx.yaml", "time", server);
        site.run("sim plant dgx:wrong-ntp").expect(0);
        let result = site.json(apply, 0);
        assert_eq!(outcomes(&result), "dgx done");
        assert_eq!(result["devices"][0]["resumes"], *resumes);
    }
}

#[test]
fn mistakes_in_the_pins_are_named() {
    let site = site("bmc: {accounts: root}");
    let lint = site.run("inventory lint").stdout;
    assert_contains(&lint, "does not allow admin");

    let mut refusals = String::new();
    for pins in [
        "ntp: [localhost]",
        "ntp: a.example b.example",
        "ntp: 'a.example:123'",
        "ntp:",
        "syslog: ['a.example:514', 'b.example:601']",
        "accounts: []",
        "protocols: ipmi",
        "protocols: {ipmi: maybe}",
        "snmp: false",
    ] {
        site.write("baselines/dgx.yaml", format!("schema: 1\nbmc:\n  {pins}\n"));
        refusals += &site.run("preflight dgx").expect(2).stderr;
    }
    snapshot!("mistakes", refusals);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn no_secret_among_the_settings_is_saved() {
    let site = Site::new();
    let capture = crate::captures::folder().join("dell-r750-idrac9-fw7.json");
    let tree = std::fs::read_to_string(capture).unwrap();
    // This is how a server looks once the password has been taken out of its name.
    let tree = tree.replace(r#"NTP1":"""#, r#"NTP1":"[redacted].example""#);
    site.write("dell.json", tree.replace("\"REDACTED\"", "\"s3cr3t-9f2c\""));
    site.write("pins.yaml", format!("schema: 1\n{PINS}\n"));
    let _simulator = site.serve("--replay dell.json");
    site.run("-i served.yaml preflight all --only bmc --baseline pins.yaml")
        .expect(1)
        .expect_stdout("name holds the BMC's password");
    let state = site.state();
    assert_contains(&state, "Users.2.SHA256Password");
    assert!(!state.contains("s3cr3t"));
}
