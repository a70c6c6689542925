//! The report's chart of each rack's power and temperatures during a soak.

use crate::support::{Site, assert_contains, assert_lacks};

const INVENTORY: &str = "\
schema: 1
simulator: {}
defaults: {facility: {coolant_flow: '>= 100 L/min', coolant_supply: '<= 45 C'}}
racks:
  air:
    devices:
      - {name: d1, baseline: ./dgx.yaml, bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1, sudo: true}}
      - {name: pdu1, role: pdu, feed: A, bmc: {address: 192.0.2.2}}
      - {name: pdu2, role: pdu, feed: B, bmc: {address: 192.0.2.3}}
  liquid:
    devices:
      - {name: t1, baseline: ./tray.yaml, bmc: {address: 192.0.2.4}, ssh: {address: 198.51.100.4, sudo: true}}
  plant:
    devices: [{name: cdu1, role: cdu, serves: [liquid], bmc: {address: 192.0.2.5}}]
";

#[test]
fn each_rack_has_the_lines_of_its_own_equipment_and_its_own_stop() {
    let site = Site::new();
    site.write("inventory.yaml", INVENTORY)
        .write("dgx.yaml", "schema: 1\nplatform: dgx-h100\n")
        .write("tray.yaml", "schema: 1\nplatform: gb200-nvl72\n")
        .write(
            "playbooks/pilot.yaml",
            "schema: 1\nstages: [{name: soak, test: thermal-soak, duration: 1h}]\n",
        );
    let ran = site.run("accept air liquid --yes --fault cdu1:pump-fails-under-load --format html");
    let page = ran.expect(1).stdout;
    let signing_page = page.split("</section>").next().unwrap();
    for words in ["<i>coolant_flow</i>", "≥ 100 L"] {
        assert_contains(signing_page, words);
    }

    let figures = page.split("<figure class=\"timeline\">").skip(1);
    let figures = figures.map(|rest| rest.split("</figure>").next().unwrap());
    let [air, liquid] = Vec::from_iter(figures)[..] else {
        panic!("there should be a figure for each rack with a node");
    };

    for words in ["soak: air", "from the PDUs", "Hottest GPU", "Warmest inlet"] {
        assert_contains(air, words);
    }
    for words in ["Coolant", "The load stopped"] {
        assert_lacks(air, words);
    }
    for words in [
        "Coolant supply",
        "Coolant return",
        "from cdu1",
        "cdu1 lost its flow",
    ] {
        assert_contains(liquid, words);
    }
}
