//! The fuzzer's entry point into every parser, and into the code that uses each parser's result.
//!
//! `fuzz/run.sh` drives it. The first line of an input names its kind, such as `inventory` or
//! `bmc`, and the rest is the data. No input may cause a panic, a hang or runaway memory use, and
//! nothing that a device said may reach a terminal as a control character. Errors are expected, so
//! results are discarded.

use std::sync::LazyLock;

use indexmap::IndexMap;
use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use crate::acceptance::inspect::{self, LimitSources};
use crate::acceptance::load_playbook;
use crate::checks::{self, Observed, lint};
use crate::config::access::{BmcAccess, ReadingsAccess, SshAccess, SshConfig};
use crate::config::baseline::BaselineFile;
use crate::config::cabling::CablingPlan;
use crate::config::catalogue::{Catalogue, CatalogueLocation};
use crate::config::definitions;
use crate::config::device::Device;
use crate::config::import::leases::Leases;
use crate::config::import::merge::{History, LastImport, MergeRules, SiteFiles, merge};
use crate::config::import::{Import, write};
use crate::config::inventory::{Inventory, records};
use crate::config::pin::Pin;
use crate::config::provision::image::ImageDefinition;
use crate::config::sheet::InputFile;
use crate::config::source::{Source, decode, decode_characters};
use crate::model::evidence::{
    BmcEvidence, CommandEnd, CommandOutput, Exchange, HostEvidence, READINGS_RECORD, Reply,
};
use crate::model::mac::Mac;
use crate::model::name::Role;
use crate::model::range;
use crate::model::units::{Limit, Watts};
use crate::run::{InventorySlot, Purpose, Run};
use crate::store::record::Record;
use crate::store::signature;
use crate::{drift, facts, report};

/// The time of every run and record here, so that an input always behaves the same.
const FIXED_TIME: Timestamp = Timestamp::UNIX_EPOCH;

/// The file name under which the data is parsed.
const LABEL: &str = "fuzzed";

/// The character that separates the probes in a `host` input.
const FORM_FEED: char = '\x0c';

/// Runs one input. Returns `None` if its first line does not name a kind.
pub fn one(input: &[u8]) -> Option<()> {
    let newline = input.iter().position(|byte| *byte == b'\n')?;
    let (first_line, bytes) = input.split_at(newline + 1);
    let kind = str::from_utf8(first_line).ok()?.trim_end();

    // Each parser takes the data in one of these forms.
    let text = decode(bytes);
    let source = Source::from_text(LABEL, &text);
    let file = InputFile {
        label: LABEL.into(),
        bytes: bytes.into(),
    };
    match kind {
        "inventory" => fuzz_inventory(&source),
        "baseline" => format_any_error(BaselineFile::parse(
            source,
            &definitions::built_in().names(),
        )),
        "playbook" => format_any_error(load_playbook(source, None)),
        "catalogue" => format_any_error(Catalogue::parse(
            source,
            &CatalogueLocation::BuiltIn(LABEL.into()),
        )),
        "image" => format_any_error(ImageDefinition::parse(&source)),
        "import" => fuzz_import(&file),
        "plan" => fuzz_cabling_plan(&file),
        "leases" => _ = Leases::parse(&source),
        "words" => fuzz_small_parsers(&text),
        "tool" => fuzz_tool_output(&decode_characters(bytes)),
        "host" => fuzz_host_evidence(&text),
        "bmc" => fuzz_bmc_evidence(&text),
        "readings" => fuzz_readings(&text),
        "record" => fuzz_signed_record(bytes),
        _ => return None,
    }
    Some(())
}

/// Formats a parser's error, because the code that words an error must not panic either.
fn format_any_error<T>(result: Result<T, impl ToString>) {
    if let Err(error) = result {
        _ = error.to_string();
    }
}

fn fuzz_inventory(source: &Source) {
    let inventory = Inventory::load(source);
    if let Ok((records, _)) = records(source) {
        lint::lint_records(&records, &|_| 1);
        if let Ok(inventory) = &inventory {
            lint::lint_racks(inventory, &records);
        }
    }
    format_any_error(inventory);
}

/// Imports another system's list of devices, lints it, and writes it as an inventory.
fn fuzz_import(file: &InputFile) {
    let Ok(import) = Import::read(file, &Default::default()) else {
        return;
    };
    let password_files = write::PasswordFiles {
        bmc: "bmc".into(),
        ssh: "ssh".into(),
    };
    lint::lint_records(&import.records, &|_| 1);
    let new_site = SiteFiles {
        inventory: write::preamble(&import.records, LABEL, None, ".bringup"),
        bmc_passwords: String::new(),
        ssh_passwords: String::new(),
    };
    let rules = MergeRules {
        last_import: LastImport::of(&[], String::new()),
        history: History::Unknown,
        prefer: None,
        reset: Default::default(),
    };
    merge(&import, &new_site, &password_files, &rules);
}

fn fuzz_cabling_plan(file: &InputFile) {
    if let Ok(Some(plan)) = CablingPlan::read(file) {
        lint::lint_plan(&plan);
    }
}

/// Gives the first line to each parser of a single value, and the whole text to the sample parser.
fn fuzz_small_parsers(text: &str) {
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    if let Ok(names) = range::expand(first_line) {
        range::fold(names);
    }
    if let Ok(pin) = Pin::new(vec![first_line.into()]) {
        pin.allows(rest);
    }
    _ = SshAccess::parse(first_line, SshConfig::None);
    _ = first_line.parse::<Limit<Watts>>();
    _ = first_line.parse::<Mac>();
    facts::tools::samples::parse(text);
}

/// Judges the text as `bringup inspect` judges a file.
///
/// The parsers that only `inspect` uses also get the whole text, so that the fuzzer need not find
/// a way through the splitter first.
fn fuzz_tool_output(text: &str) {
    facts::sent::ibstat::parse(text).as_probe_output();
    facts::tools::gemm_table::parse(text);
    facts::tools::megatron::parse(text);
    facts::tools::pytorch::parse(text);
    facts::sent::smi_table::parse(text);
    facts::sent::smi_text::parse(text);
    facts::tools::mlxlink::Transcript::parse(text);
    facts::tools::perftest_cuda::parse(text);
    facts::tools::topology::parse(text);
    let sections = facts::tools::host_stress::Sections::parse(text);
    sections.host_size();
    sections.ecc_counts("ecc-after");
    facts::tools::gdsio::parse(text);
    facts::tools::hpl::parse(text);
    facts::tools::pulses::parse(text);
    facts::tools::stream::parse(text);
    facts::tools::stress_ng::parse(text);
    facts::tools::stressapptest::parse(text);
    facts::tools::nvbandwidth::parse(text);

    let name = "file".parse().unwrap();
    let run = Run::new(Purpose::Inspect, FIXED_TIME);
    let limits = LimitSources {
        registry: run.registry(),
        baseline: None,
        playbook: None,
        stage: None,
    };
    inspect::judge(text, &name, &run, &limits);
}

fn fuzz_signed_record(bytes: &[u8]) {
    _ = Record::open(bytes, &std::env::temp_dir());
    _ = signature::verify(bytes, b"");
}

/// Judges a host. Each probe in the text is its id on one line, its output, and a form feed.
fn fuzz_host_evidence(text: &str) {
    let mut evidence = HostEvidence::new(FIXED_TIME);
    for probe in text.split(FORM_FEED) {
        let Some((id, stdout)) = probe.split_once('\n') else {
            continue;
        };
        let output = CommandOutput {
            command: String::new(),
            at: FIXED_TIME,
            millis: 0,
            end: CommandEnd::Exited(0),
            stdout: stdout.into(),
            stderr: String::new(),
        };
        evidence.records.insert(id.into(), output);
    }
    judge_and_report(None, Some(&evidence));
}

/// Judges a BMC. The text is a JSON object with the body of the reply for each path.
fn fuzz_bmc_evidence(text: &str) {
    let Ok(bodies) = serde_json::from_str::<IndexMap<String, Value>>(text) else {
        return;
    };
    let mut evidence = BmcEvidence::new(FIXED_TIME);
    for (path, body) in bodies {
        let exchange = Exchange {
            at: FIXED_TIME,
            millis: 0,
            reply: Reply::Http { status: 200, body },
        };
        evidence.records.insert(path, exchange);
    }
    judge_and_report(Some(&evidence), None);
}

/// Judges what a readings command printed, as a PDU's and as a CDU's.
fn fuzz_readings(text: &str) {
    let output = CommandOutput {
        command: String::new(),
        at: FIXED_TIME,
        millis: 0,
        end: CommandEnd::Exited(0),
        stdout: text.into(),
        stderr: text.into(),
    };
    let mut evidence = BmcEvidence::new(FIXED_TIME);
    let record = READINGS_RECORD.into();
    evidence.records.insert(record, output.into());
    for role in [Role::Pdu, Role::Cdu] {
        let mut device = Device::bare("u1".parse().unwrap(), "r1".parse().unwrap());
        device.role = role;
        device.readings = Some(ReadingsAccess {
            address: None,
            command: None,
        });
        let run = Run {
            slots: vec![InventorySlot::from(&device)],
            devices: vec![device],
            ..Run::new(Purpose::Preflight, FIXED_TIME)
        };
        judge_in(&run, Some(&evidence), None);
    }
}

/// Takes one device's evidence through the checks, drift and the reports.
fn judge_and_report(bmc: Option<&BmcEvidence>, host: Option<&HostEvidence>) {
    static RUN: LazyLock<Run> = LazyLock::new(run_with_every_pin);
    judge_in(&RUN, bmc, host);
}

/// The same, for the first device of `run`.
fn judge_in(run: &Run, bmc: Option<&BmcEvidence>, host: Option<&HostEvidence>) {
    let device = &run.devices[0];
    let observed = [Observed::new(run.bmc_subject(device), bmc, host)];
    drift::all_sources(run, device, &observed[0]);
    report::facts::device(device, &observed[0]);
    report::baseline::draft(device, &observed[0], &[]);
    let shown = report::text::render(&checks::judge(run, &observed), true);
    assert_safe_for_terminal(&shown);
}

/// A preflight run of one device whose baseline pins everything, so that every check has work.
fn run_with_every_pin() -> Run {
    let mut device = Device::bare("n1".parse().unwrap(), "r1".parse().unwrap());
    let ssh = SshAccess::parse("192.0.2.1", SshConfig::None).unwrap();
    device.bmc = Some(BmcAccess {
        address: ssh.address.clone(),
        user: None,
        system: None,
        password: None,
        certificate: Default::default(),
    });
    device.ssh = Some(ssh);

    let mut run = Run {
        slots: vec![InventorySlot::from(&device)],
        devices: vec![device],
        ..Run::new(Purpose::Preflight, FIXED_TIME)
    };
    let source = Source::from_text("pins", include_str!("../tests/fixtures/every-pin.yaml"));
    let baseline = BaselineFile::parse(source, &[]).unwrap();
    run.use_baseline(baseline).unwrap();
    run
}

/// Panics if a report has any control character other than its own colours and line breaks.
fn assert_safe_for_terminal(report: &str) {
    let own_formatting = Regex::new("\x1b\\[\\d+m|\n").unwrap();
    let plain = own_formatting.replace_all(report, "");
    assert!(!plain.contains(char::is_control), "{report:?}");
}

#[test]
fn the_kept_inputs_do_no_harm() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fuzz");
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let input = std::fs::read(&path).unwrap();
        assert_eq!(one(&input), Some(()), "{}", path.display());
    }
}
