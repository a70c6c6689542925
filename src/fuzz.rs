//! Takes bytes through each parser of ours, and on through what uses its result. `fuzz/run.sh` drives it.
//!
//! An input's first line names its kind. The rest must cause no panic, hang or runaway memory, and nothing that a
//! device said may reach a terminal as a control character.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::Value;

use crate::acceptance::inspect::{self, Limits};
use crate::checks::{self, Observed, lint};
use crate::config::access::{BmcAccess, SshAccess, SshConfig};
use crate::config::baseline::BaselineFile;
use crate::config::cabling::CablingPlan;
use crate::config::catalogue::{Catalogue, Place};
use crate::config::device::Device;
use crate::config::import::leases::Leases;
use crate::config::import::{Import, write};
use crate::config::inventory::{Inventory, records};
use crate::config::pin::Pin;
use crate::config::playbook::Playbook;
use crate::config::provision::image::Definition;
use crate::config::sheet::File;
use crate::config::source::{Source, decode};
use crate::model::evidence::{
    BmcEvidence, CommandEnd, CommandOutput, Evidence, Exchange, HostEvidence, Reply,
};
use crate::model::range;
use crate::run::{InventorySlot, Purpose, Run};
use crate::store::record::Record;
use crate::store::signature;
use crate::{drift, facts, platform, report};

const LONG_AGO: Timestamp = Timestamp::UNIX_EPOCH;

/// None if there is no such kind.
pub fn one(input: &[u8]) -> Option<()> {
    let (kind, bytes) = input.split_at(input.iter().position(|byte| *byte == b'\n')? + 1);
    let (text, file) = (
        decode(bytes),
        File {
            label: "fuzzed".into(),
            bytes: bytes.into(),
        },
    );
    let source = Source::of("fuzzed", &text);
    match str::from_utf8(kind).ok()?.trim_end() {
        "inventory" => inventory(&source),
        "baseline" => {
            _ = BaselineFile::parse(source, &platform::names()).map_err(|error| error.to_string())
        }
        "playbook" => _ = Playbook::parse(source, None).map_err(|error| error.to_string()),
        "catalogue" => {
            _ = Catalogue::parse(source, &Place::BuiltIn("fuzzed".into()))
                .map_err(|error| error.to_string())
        }
        "image" => _ = Definition::parse(&source).map_err(|error| error.to_string()),
        "import" => import(&file),
        "plan" => {
            _ = CablingPlan::read(&file)
                .ok()
                .flatten()
                .map(|plan| lint::plan(&plan))
        }
        "leases" => _ = Leases::parse(&source),
        "words" => words(&text),
        "tool" => tool(&text),
        "host" => judge(None, Some(&host(&text))),
        "bmc" => serde_json::from_str(&text)
            .into_iter()
            .for_each(|bodies| judge(Some(&bmc(bodies)), None)),
        "record" => _ = (Record::open(bytes), signature::verify(bytes, b"")),
        _ => return None,
    }
    Some(())
}

fn inventory(source: &Source) {
    let loaded = Inventory::load(source, &platform::names()).map_err(|error| error.to_string());
    if let Ok((records, _)) = records(source) {
        lint::records(&records, &|_| 1);
        loaded
            .iter()
            .for_each(|inventory| _ = lint::racks(inventory, &records));
    }
}

fn import(file: &File) {
    if let Ok(import) = Import::read(file, &Default::default()) {
        lint::records(&import.records, &|_| 1);
        write::head(&import.records, "fuzzed", None);
        write::racks(
            &import.records,
            &write::PasswordFiles {
                bmc: "bmc".into(),
                ssh: "ssh".into(),
            },
        );
    }
}

fn words(text: &str) {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    _ = range::expand(first).map(range::fold);
    _ = Pin::new(vec![first.into()]).map(|pin| pin.allows(rest));
    _ = SshAccess::parse(first, SshConfig::None);
    _ = first.parse::<crate::model::units::Limit<crate::model::units::Watts>>();
    _ = first.parse::<crate::model::mac::Mac>();
    facts::tools::samples::parse(text);
}

fn tool(text: &str) {
    let limits = Limits {
        baseline: None,
        playbook: None,
        stage: None,
    };
    inspect::judge(
        text,
        &"file".parse().unwrap(),
        &Run::new(Purpose::Inspect, LONG_AGO),
        &limits,
    );
}

/// Each probe is its id on a line, and then its output, up to a form feed.
fn host(text: &str) -> HostEvidence {
    let output = |(id, stdout): (&str, &str)| {
        let (command, stderr, end) = (String::new(), String::new(), CommandEnd::Exited(0));
        (
            id.into(),
            CommandOutput {
                command,
                at: LONG_AGO,
                millis: 0,
                end,
                stdout: stdout.into(),
                stderr,
            },
        )
    };
    let probes = text
        .split('\x0c')
        .filter_map(|probe| probe.split_once('\n'));
    Evidence {
        records: probes.map(output).collect(),
        ..Evidence::new(LONG_AGO)
    }
}

fn bmc(bodies: IndexMap<String, Value>) -> BmcEvidence {
    let exchange = |(path, body)| {
        (
            path,
            Exchange {
                at: LONG_AGO,
                millis: 0,
                reply: Reply::Http { status: 200, body },
            },
        )
    };
    Evidence {
        records: bodies.into_iter().map(exchange).collect(),
        ..Evidence::new(LONG_AGO)
    }
}

fn judge(bmc: Option<&BmcEvidence>, host: Option<&HostEvidence>) {
    static PINNED: std::sync::LazyLock<Run> = std::sync::LazyLock::new(|| {
        let mut device = Device::bare("n1".parse().unwrap(), "r1".parse().unwrap());
        let ssh = SshAccess::parse("192.0.2.1", SshConfig::None).unwrap();
        let (address, certificate) = (ssh.address.clone(), Default::default());
        device.bmc = Some(BmcAccess {
            address,
            user: None,
            system: None,
            password: None,
            certificate,
        });
        device.ssh = Some(ssh);
        let mut run = Run {
            slots: vec![InventorySlot::from(&device)],
            devices: vec![device],
            ..Run::new(Purpose::Preflight, LONG_AGO)
        };
        let pins = Source::of("pins", include_str!("../tests/fixtures/every-pin.yaml"));
        run.use_baseline(BaselineFile::parse(pins, &[]).unwrap())
            .unwrap();
        run
    });
    let (run, device) = (&*PINNED, &PINNED.devices[0]);
    let observed = [Observed::new(run.subject(device), bmc, host)];
    drift::sources(run, device, &observed[0]);
    report::facts::device(device, &observed[0]);
    report::baseline::draft(device, &observed[0], &[]);
    let shown = report::text::render(&checks::judge(run, &observed), true);
    let ours = regex::Regex::new("\x1b\\[\\d+m|\n").unwrap();
    assert!(
        !ours.replace_all(&shown, "").contains(char::is_control),
        "{shown:?}"
    );
}

#[test]
fn the_kept_inputs_do_no_harm() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fuzz");
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        assert_eq!(
            one(&std::fs::read(&path).unwrap()),
            Some(()),
            "{}",
            path.display()
        );
    }
}
