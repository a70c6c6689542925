//! A roll-out of two simulated racks by two Unix users, from first contact to a countersigned
//! record. Every `next` command that `status` prints on the way is run as it was printed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::accounts::{self, Account, TEAM};
use super::sh;
use super::support::{Ran, Site, assert_contains, column, items, named, text};

const INVENTORY: &str = "\
schema: 1
simulator:
  faults: [a-n2:old-nic-firmware, b-n1:psu-failed, b-n2:slow-gpu]
state: ../team
handover: {requires: pilot}
order: {number: PO-7, supplier: Supplier Example, customer: Customer Example}
defaults: {baseline: dgx-h100}
racks:
  rack-a:
    devices:
      - name: a-n[1-2]
        serial: SA[1-2]
        unit: [1, 11]
        bmc: {address: '192.0.2.[1-2]'}
        ssh: {address: '198.51.100.[1-2]'}
  rack-b:
    devices:
      - name: b-n[1-2]
        serial: SB[1-2]
        unit: [1, 11]
        bmc: {address: '192.0.2.[3-4]'}
        ssh: {address: '198.51.100.[3-4]'}
";

/// The site's own pilot, which is short enough for a test and asks more than `smoke`.
const PILOT: &str = "\
schema: 1
stages:
  - {name: preflight, test: preflight}
  - {name: dcgm, test: dcgm, level: 2}
  - {name: nccl-node, test: nccl, scope: node, size: 16GiB, limits: {busbw: '>= 460 GB/s'}}
";

/// Runs bringup from the user's own home, which is not the site's folder.
fn bringup(user: &Account<'_>, words: &str) -> Ran {
    user.run(&format!("bringup -i ../site/inventory.yaml {words}"))
}

/// Asserts each device's stage, with a `+` if it is ready, and that `export` agrees on which are.
#[track_caller]
fn status(user: &Account<'_>, expected: &str) -> Value {
    let status = bringup(user, "status --format json").expect(0).json();
    let summary = items(&status["devices"]).map(|device| {
        let mark = if device["ready"] == true { "+" } else { "" };
        format!("{}{mark}", text(&device["stage"]))
    });
    assert_eq!(Vec::from_iter(summary).join(" "), expected, "{status:#}");

    // `export` refuses devices that no whole preflight has measured.
    if expected
        .split(' ')
        .any(|stage| !["unseen", "bmc-checked"].contains(&stage))
    {
        let export = bringup(user, "export slurm --format json").expect(0).json();
        for device in items(&export["devices"]) {
            let in_status = named(&status["devices"], text(&device["name"]));
            assert_eq!(device["ready"], in_status["ready"], "{device}");
        }
    }
    status
}

/// Runs every `next` of the racks and the devices. A command may find faults, but must not be
/// refused or fail to work.
#[track_caller]
fn follow(user: &Account<'_>, status: &Value) {
    let places = items(&status["racks"]).chain(items(&status["devices"]));
    let commands: BTreeSet<&str> = places.filter_map(|place| place["next"].as_str()).collect();
    assert!(!commands.is_empty());
    for command in commands {
        let ran = user.run_and_agree(command);
        assert!([0, 1].contains(&ran.code), "{command}\n{}", ran.stdout);
    }
}

fn first_finding<'a>(status: &'a Value, device: &str) -> &'a Value {
    &named(&status["devices"], device)["findings"][0]
}

#[test]
#[ignore = "needs root"]
fn two_users_take_two_racks_to_a_countersigned_record() {
    let site = Site::new();
    let [lead, fitter, customer] = accounts::create(&site);
    site.write("site/inventory.yaml", INVENTORY);
    site.write("site/playbooks/pilot.yaml", PILOT);
    sh(
        &site,
        &format!(
            "mkdir team; chown -R 61001:{TEAM} site team; chmod -R ug+rwX,o= site team
             install -d -m 1777 post"
        ),
    );

    // First contact, and then whatever `status` says.
    let unseen = status(&lead, "unseen unseen unseen unseen");
    bringup(&fitter, "preflight rack-a --via bmc").expect(0);
    let first_contact = status(&lead, "bmc-checked bmc-checked unseen unseen");
    follow(&lead, &unseen);
    follow(&lead, &first_contact);
    let checked = status(&fitter, "checked bmc-checked unseen checked");
    assert_eq!(first_finding(&checked, "a-n2")["check"], "network.firmware");

    // The work is shared out, and the fitter's list says where to go.
    let supply = text(&first_finding(&checked, "b-n1")["check"]);
    bringup(&lead, &format!("note b-n1 {supply} --owner fitter")).expect(0);
    bringup(&fitter, "note rack-b --action 'waiting for a spare'").expect(0);
    let owned = status(&lead, "checked bmc-checked unseen checked");
    assert_eq!(first_finding(&owned, "b-n1")["owner"], "fitter");
    bringup(&lead, "status").expect_stdout("fitter");
    bringup(&lead, "notes").expect_stdout("waiting for a spare");
    bringup(&fitter, "worklist --owner fitter")
        .expect(0)
        .expect_stdout("U1");

    // A waiver clears rack-a for its tests. A smoke run is not the pilot that the site requires.
    let terms = "--reason 'Comes with the next image' --approver Lead --expires 30d";
    bringup(&lead, &format!("waive rack-a network.firmware {terms}")).expect(0);
    bringup(&fitter, "accept rack-a --playbook smoke --yes").expect(0);
    follow(&fitter, &status(&fitter, "checked checked unseen checked"));
    let tested = status(&lead, "accepted+ accepted+ unseen checked");
    assert_eq!(first_finding(&tested, "b-n2")["check"], "nccl.busbw");

    // The fitter swaps the chassis with the failed supply, and mends the slow GPU.
    site.edit(
        "site/inventory.yaml",
        ", b-n1:psu-failed, b-n2:slow-gpu",
        "",
    );
    bringup(&fitter, "sim plant b-n1:spare-machine").expect(0);
    bringup(&fitter, "swap b-n1 --reason 'Supply burnt' --yes").expect(0);
    assert!(!site.read("site/inventory.yaml").contains("SB[1-2]"));
    let swapped = status(&lead, "accepted+ accepted+ checked checked");
    let findings = &named(&swapped["devices"], "b-n1")["findings"];
    assert_eq!(column(findings, "check"), ["identity.replaced"]);

    // The lead signs rack-a, while rack-b is tested again. Then the fitter signs rack-b.
    follow(&lead, &swapped);
    follow(
        &fitter,
        &status(&fitter, "signed+ signed+ accepted+ accepted+"),
    );
    let signed = status(&lead, "signed+ signed+ signed+ signed+");
    assert!(items(&signed["devices"]).all(|device| device["next"].is_null()));

    let journal = bringup(&lead, "journal b-n1").expect(0).stdout;
    for part in ["SB1", "Supply burnt", "fitter@"] {
        assert_contains(&journal, part);
    }
    let runs = bringup(&lead, "runs list --format json").expect(0).json();
    let user_of = |run: &Value| text(&run["operator"]).split('@').next().map(String::from);
    let users: BTreeSet<_> = items(&runs["runs"]).filter_map(user_of).collect();
    assert_eq!(Vec::from_iter(users), [fitter.name, lead.name]);

    // Both racks go into one record, which the customer countersigns with no access to the site.
    let accepted_in = |device: &str| {
        let holds_device = |run: &&Value| items(&run["devices"]).any(|name| name == device);
        let passes = items(&runs["runs"]).filter(|run| run["command"] == "accept");
        text(&passes.into_iter().find(holds_device).unwrap()["run"])
    };
    let both = format!("{} {}", accepted_in("a-n1"), accepted_in("b-n1"));
    bringup(&lead, &format!("sign {both} -o ../post/order.tar")).expect(0);
    lead.run("chmod 644 ../post/order.tar").expect(0);
    customer.run("ls ../team").expect(2);
    let countersign = "bringup countersign ../post/order.tar --signers ../lead.pub -o both.tar";
    customer.run_and_agree(countersign).expect(0);
    let verify = "bringup verify both.tar --signers ../lead.pub --signers ../customer.pub \
                  --require-countersignature --require-pass --page page.html";
    customer
        .run(verify)
        .expect(0)
        .expect_stdout("lead@site.example")
        .expect_stdout("customer@site.example");
    let page = site.read("customer/page.html");
    for part in [
        "PO-7",
        "Customer Example",
        "Comes with the next image",
        "Supply burnt",
    ] {
        assert_contains(&page, part);
    }

    // Pruning leaves every verdict as it was, and a later failure takes a signed node back.
    bringup(&fitter, "runs prune --older-than 1s --yes").expect(0);
    status(&lead, "signed+ signed+ signed+ signed+");
    bringup(&fitter, "preflight a-n1 --fault a-n1:xid-79").expect(1);
    follow(&lead, &status(&lead, "bmc-checked signed+ signed+ signed+"));
    status(&fitter, "signed+ signed+ signed+ signed+");
}
