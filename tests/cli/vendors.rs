//! Each vendor's write path, on the simulator, and the memory that a large package takes.

use serde_json::{Value, json};

use crate::support::{Site, items, outcomes, text};

const MODELS: [(&str, &str); 4] = [
    ("dell", "PowerEdge XE9680"),
    ("hpe", "ProLiant Compute XD685"),
    ("lenovo", "ThinkSystem SR680a V3"),
    ("supermicro", "SYS-821GE-TNHR"),
];

/// One server of each vendor. The packages are in files named after them.
fn site() -> Site {
    let (site, mut devices) = (Site::new(), String::new());
    for (vendor, model) in MODELS {
        let pins = format!(
            "schema: 1\nplatform: hgx-h100\nhardware: {{model: {model}}}\nfirmware: {{bios: '2.0', bmc: '7.0'}}\nbios: {{Sriov: Enabled}}"
        );
        site.write(&format!("baselines/{vendor}.yaml"), pins);
        devices += &format!(
            "{{name: {vendor}, baseline: {vendor}, serial: S-{vendor}, bmc: {{address: 192.0.2.1}}, ssh: {{address: 192.0.2.2}}}}, "
        );
    }
    site.write(
        "inventory.yaml",
        format!("schema: 1\nsimulator: {{}}\ncatalogue: catalogue.yaml\nracks: {{r: {{devices: [{devices}]}}}}"),
    );
    let packages = [
        ("bios", "2.0", "reboot"),
        ("bios", "1.0", "reboot"),
        ("bmc", "7.0", "none"),
        ("bmc", "6.0", "none"),
    ];
    let entries = packages.map(|(part, version, activation)| {
        let name = format!("{part}-{version}");
        let sha256 = site.write(&name, &name).sha256(&name);
        let order = if part == "bmc" { 1 } else { 2 };
        json!({"name": name, "file": name, "sha256": sha256, "models": ["*"], "versions": {part: version}, "activation": activation, "order": order})
    });
    site.write(
        "catalogue.yaml",
        json!({"schema": 1, "packages": entries}).to_string(),
    );
    site
}

#[test]
fn every_vendors_server_takes_every_change() {
    let site = site();
    site.run("sim plant all:runs=bios-1.0 all:runs=bmc-6.0")
        .expect(0);
    assert!(
        text(&site.json("firmware update hpe --yes", 1)["devices"][0]["remedy"])
            .contains("--serve")
    );
    let plan = site
        .run("firmware update all --yes --serve 127.0.0.1:0")
        .expect(0)
        .stderr;
    assert!(plan.contains("has not been tried on hardware: Dell, HPE, Lenovo, Supermicro."));
    site.run("preflight all").expect(0);
    site.run("sim plant all:bios-setting").expect(0);
    for line in [
        "bios apply",
        "bios apply --reboot",
        "power boot pxe",
        "bmc locator on",
        "power restart --force",
        "power cycle --ac",
        "bmc reset",
    ] {
        site.run(&format!("{line} all --yes")).expect(0);
    }
    site.run("preflight all").expect(0);
    site.run("firmware rollback all --yes --serve 127.0.0.1:0")
        .expect(0);
    crate::snapshot!("writes", format!("{:#}", site.writes()));
}

#[test]
fn a_dgx_takes_its_changes() {
    let site = crate::accept::site("dgx-h100");
    site.run("sim plant a-n01:runs=*-1.2 a-n01:bios-setting")
        .expect(0);
    for line in [
        "firmware update",
        "bios apply --reboot",
        "power boot http",
        "bmc locator on",
        "bmc reset",
        "preflight",
    ] {
        site.run(&format!(
            "{line} a-n01 {}",
            if line == "preflight" { "" } else { "--yes" }
        ))
        .expect(0);
    }
    assert_eq!(
        outcomes(&site.json("power cycle --ac a-n01 --yes", 1)),
        "a-n01 refused"
    );
    assert!(!items(&site.writes()["a-n01"]).any(|write| text(write).starts_with("Force")));
}

#[test]
fn a_package_of_one_gibibyte_uploads_in_under_100_mebibytes() {
    let site = site();
    std::fs::File::create(site.path("bmc-7.0"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let mut catalogue: Value = serde_json::from_str(&site.read("catalogue.yaml")).unwrap();
    catalogue["packages"][2]["sha256"] =
        "49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14".into();
    site.write("catalogue.yaml", catalogue.to_string())
        .run("sim plant dell:runs=bmc-6.0")
        .expect(0);
    let _simulator = site.serve("dell");
    let (running, mut peak) = (site.spawn("-i served.yaml firmware update all --yes"), 0);
    // The high-water mark is gone from the file once the process has ended.
    let status = || std::fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
    while let Some(kilobytes) = status().lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse()
            .ok()
    }) {
        peak = kilobytes;
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    running.wait().expect(0);
    assert_eq!(site.writes()["dell"], json!(["flash bmc-7.0"]));
    println!("peak resident memory: {peak} kB");
    assert!((1..100 << 10).contains(&peak));
}
