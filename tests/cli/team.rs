//! One site for several people: the inventory's `state`, and a folder that a group shares. The lab
//! plays the same with real accounts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::support::booting::lone_node;
use crate::support::{Ran, Site, assert_contains, items, text};

const ONE_NODE: &str = "\
schema: 1
simulator: {}
state: ../team
defaults: {baseline: dgx-h100}
racks:
  r1:
    devices:
      - {name: n1, serial: S1, bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1}}
";
const QUICK: &str = "preflight n1 --via bmc --only identity";

fn run_count(site: &Site, state: &str) -> usize {
    let runs = fs::read_dir(site.path(state).join("sim/runs"));
    runs.map_or(0, Iterator::count)
}

/// Every file and folder under `folder`, with its permissions.
fn modes_under(folder: &Path) -> Vec<(PathBuf, u32)> {
    let mut modes = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            modes.extend(modes_under(&path));
        }
        let mode = path.metadata().unwrap().permissions().mode();
        modes.push((path, mode & 0o7777));
    }
    modes
}

#[test]
fn the_inventory_names_the_state_folder_wherever_it_is_used_from() {
    let site = Site::new();
    site.write("site/inventory.yaml", ONE_NODE);
    site.write("elsewhere/deep/empty", "");
    symlink(
        "../../site/inventory.yaml",
        site.path("elsewhere/deep/inventory.yaml"),
    )
    .unwrap();

    site.run(&format!("-i site/inventory.yaml {QUICK}"))
        .expect(0);
    for folder in ["cd site", "cd elsewhere/deep"] {
        let ran = Ran::of(&mut site.under(folder, QUICK)).expect(0);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    }
    assert_eq!(run_count(&site, "team"), 3);
    assert!(!site.path(".bringup").exists());

    // The option and the variable win, and the user is told what that leaves out.
    let warning = "the locks, failures and acceptances in site/../team do not count";
    site.run(&format!("-i site/inventory.yaml --state mine {QUICK}"))
        .expect(0)
        .expect_stderr(warning);
    let mut command = site.command(&format!("-i site/inventory.yaml {QUICK}"));
    Ran::of(command.env("BRINGUP_STATE", "mine")).expect(0);
    assert_eq!([run_count(&site, "team"), run_count(&site, "mine")], [3, 2]);

    // Runs can be listed, and so stopped, while the inventory has a mistake.
    site.write("site/inventory.yaml", format!("{ONE_NODE}  [broken"));
    let listed = site.json("-i site/inventory.yaml runs list", 0);
    assert_eq!(items(&listed["runs"]).count(), 3);
}

#[test]
fn a_state_key_is_never_passed_over() {
    let site = Site::new();
    for (written, folder) in [
        ("\"state\": quoted", "quoted"),
        ("state:\n  below # here", "below"),
    ] {
        site.write(
            "inventory.yaml",
            ONE_NODE.replace("state: ../team", written),
        );
        site.run(QUICK).expect(0);
        assert_eq!(run_count(&site, folder), 1);
    }
    for blank in ["state:", "state: ''"] {
        site.write("inventory.yaml", ONE_NODE.replace("state: ../team", blank));
        site.run(QUICK).expect(2).expect_stderr("inventory.yaml:3");
    }
    site.write("inventory.yaml", ONE_NODE);
    let pipe = "mkfifo pipe; cat inventory.yaml >pipe & true";
    Ran::of(&mut site.under(pipe, &format!("-i pipe {QUICK}")))
        .expect(2)
        .expect_stderr("give that folder with --state");
    assert!(!site.path(".bringup").exists());
}

#[test]
fn an_import_names_the_state_folder_that_is_in_use() {
    let site = Site::new();
    site.write("sheet.csv", "name,rack,bmc ip\nn1,r1,192.0.2.1\n");
    let state_of = |inventory: &str, options: &str| {
        site.write(&format!("{inventory}/inventory.yaml"), "");
        let import = format!("inventory import sheet.csv -o {inventory}/inventory.yaml {options}");
        site.run(&import).expect(0);
        let written = site.read(&format!("{inventory}/inventory.yaml"));
        let key = written
            .lines()
            .find_map(|line| line.strip_prefix("state: "));
        key.unwrap().trim_matches('"').to_owned()
    };
    assert_eq!(state_of("a", ""), ".bringup");
    assert_eq!(state_of("b", "--state b/team"), "team");

    fs::create_dir(site.path(".bringup")).unwrap();
    let in_use = site.path(".bringup").canonicalize().unwrap();
    assert_eq!(Path::new(&state_of("c", "")), in_use);
}

#[test]
fn only_a_folder_that_the_group_may_write_is_shared_and_never_a_password() {
    for (folder_mode, umask, is_shared) in [
        (0o770, "077", true),
        (0o755, "000", false),
        (0o1777, "000", false),
    ] {
        let site = Site::new();
        site.write("inventory.yaml", ONE_NODE.replace("../team", "team"));
        fs::create_dir(site.path("team")).unwrap();
        fs::set_permissions(site.path("team"), Permissions::from_mode(folder_mode)).unwrap();
        for line in [
            QUICK,
            "runs tag last first",
            "bmc password n1 --to folder:secrets --yes",
        ] {
            Ran::of(&mut site.under(&format!("umask {umask}"), line)).expect(0);
        }

        let modes = modes_under(&site.path("team"));
        let is_password = |path: &Path| path.ends_with("passwords/n1");
        assert!(modes.iter().any(|(path, _)| is_password(path)));
        for (path, mode) in modes {
            let expected = match (path.is_dir(), is_shared && !is_password(&path)) {
                (true, true) => 0o2770,
                (true, false) => 0o700,
                (false, true) => 0o660,
                (false, false) => 0o600,
            };
            assert_eq!(mode, expected, "{}: {mode:o}", path.display());
        }
    }
}

#[test]
fn runs_and_the_journal_name_whoever_ran_sudo() {
    let site = Site::new();
    site.write("inventory.yaml", ONE_NODE.replace("../team", "team"));
    for line in [QUICK, "bmc locator on n1 --yes"] {
        Ran::of(site.command(line).env("SUDO_USER", "lead")).expect(0);
    }
    assert!(site.who().starts_with("lead@"), "{}", site.who());
    assert_eq!(
        text(&site.json("runs show last", 0)["operator"]),
        site.who()
    );
    assert_contains(&site.run("runs show last").stdout, &site.who());
}

#[test]
fn a_plan_to_install_names_a_system_that_the_state_folder_does_not_know() {
    let site = lone_node("");
    let plan = |options: &str| {
        site.run(&format!("provision n1 --dry-run {options}"))
            .expect(0)
    };
    plan("").expect_stdout("an OS that this state folder has no record of");
    plan("--fault n1:ssh-login").expect_stdout("an OS whose host key or login");

    site.run("provision n1 --yes --only identity").expect(0);
    assert!(!plan("--again").stdout.contains("no record"));
}
