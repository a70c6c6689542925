//! Combines the reports of several runs into one, for a record that holds them all.
//!
//! A pass never hides a failure, unless it comes from a later run that repeated the whole rack's
//! tests. Otherwise a device keeps the findings of every run, and the worst decides.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::checklist::{merge_entries, put_in_report};
use crate::config::device::Device;
use crate::model::check_ids;
use crate::model::finding::{
    DeviceReport, Finding, Paperwork, RackReport, Report, ReportNote, RunInRecord, Status, Verdict,
};
use crate::model::name::Name;
use crate::model::order::Order;
use crate::model::text::list;
use crate::run::Run;

/// One run of a record, with its report after waivers.
pub struct ReportedRun {
    pub run: Run,
    pub report: Report,
}

/// For each rack of a run that was repeated, the id of the run that repeated it.
type Repeats = HashMap<Name, String>;

/// Why these runs cannot be in one record, if that is so.
pub fn mismatch(runs: &[&Report]) -> Option<String> {
    let first = runs.first()?;
    for (index, other) in runs.iter().enumerate() {
        let both = format!("runs {} and {}", first.run, other.run);
        if runs[..index].iter().any(|earlier| earlier.run == other.run) {
            return Some(format!("run {} is named twice", other.run));
        }
        if other.simulated != first.simulated {
            return Some(format!("one of {both} is simulated, and the other is not"));
        }
        if other.command != first.command {
            let (one, other) = (first.command, other.command);
            return Some(format!("{both} are of two kinds, {one} and {other}"));
        }
    }
    None
}

/// The report of all of `runs`, which are oldest first. That of one run is its own.
pub fn combine(mut runs: Vec<ReportedRun>) -> Option<Report> {
    if runs.len() < 2 {
        return runs.pop().map(|only| only.report);
    }
    let repeats: Vec<Repeats> = runs.iter().map(|each| repeats_of(each, &runs)).collect();
    let mut whole = outline(&runs, &repeats);
    // To repeat a rack's tests settles nothing on its checklist.
    let checklist = merge_entries(runs.iter().flat_map(|it| &it.report.paperwork.checklist));

    let mut devices: IndexMap<Name, DeviceReport> = IndexMap::new();
    let mut racks: IndexMap<Name, RackReport> = IndexMap::new();
    for (ReportedRun { report, .. }, repeats) in runs.into_iter().zip(&repeats) {
        for device in report.devices {
            let mut its_racks = report.racks.iter().filter(|it| device.counts_for(&it.name));
            if !its_racks.all(|rack| repeats.contains_key(&rack.name)) {
                add_device(&mut devices, device);
            }
        }
        for rack in report.racks {
            if !repeats.contains_key(&rack.name) {
                add_rack(&mut racks, rack);
            }
        }
        let shared = report.findings.into_iter();
        let standing = shared.filter(|shared| !were_repeated_together(&shared.racks, repeats));
        whole.findings.extend(standing);
    }
    whole.devices = devices.into_values().collect();
    whole.racks = racks.into_values().collect();
    whole.racks.sort_by(|one, other| one.name.cmp(&other.name));
    put_in_report(checklist, &mut whole);
    add_up(&mut whole);
    Some(whole)
}

/// The racks of `earlier` that another of `runs` has tested again, each with the first that did.
fn repeats_of(earlier: &ReportedRun, runs: &[ReportedRun]) -> Repeats {
    let mut repeats = Repeats::new();
    for later in runs.iter().filter(|later| can_repeat(later, earlier)) {
        let targets: HashSet<&Name> = later.run.devices.iter().map(|it| &it.name).collect();
        let devices = earlier.run.devices.iter();
        let left_out = devices.filter(|device| !targets.contains(&device.name));
        let not_repeated: HashSet<&Name> = left_out.flat_map(Device::racks).collect();
        for rack in &earlier.report.racks {
            if !not_repeated.contains(&rack.name) {
                let repeat = repeats.entry(rack.name.clone());
                repeat.or_insert_with(|| later.run.id.clone());
            }
        }
    }
    repeats
}

/// Whether `later` made all the tests of `earlier` on its own devices, and made them afterwards.
fn can_repeat(later: &ReportedRun, earlier: &ReportedRun) -> bool {
    let [playbook, earlier_playbook] = [later, earlier].map(|each| {
        let acceptance = each.run.acceptance.as_ref();
        acceptance.map(|acceptance| &acceptance.playbook.source.text)
    });
    // A rerun keeps passes from the run that it repeats, which can be older than `earlier`.
    let kept_from = later.run.acceptance.as_ref();
    let kept_from = kept_from.and_then(|acceptance| acceptance.repeats.as_ref());
    let began_afterwards = earlier
        .run
        .finished
        .is_some_and(|finished| finished <= later.run.started);
    later.run.id > earlier.run.id
        && began_afterwards
        && later.run.finished.is_some()
        && !later.report.partial
        && playbook == earlier_playbook
        && kept_from.is_none_or(|run| *run == earlier.run.id)
}

/// A test across racks is repeated only by one run that has them all.
fn were_repeated_together(racks: &[Name], repeats: &Repeats) -> bool {
    let runs: HashSet<Option<&String>> = racks.iter().map(|rack| repeats.get(rack)).collect();
    runs.len() == 1 && !runs.contains(&None)
}

/// The combined report, as yet without its devices, racks and findings.
fn outline(runs: &[ReportedRun], repeats: &[Repeats]) -> Report {
    let first = &runs[0].report;
    let reports = || runs.iter().map(|each| &each.report);
    let mut whole = Report::empty(first.command, first.started);
    whole.run = list(reports().map(|report| &report.run));
    whole.simulated = reports().any(|report| report.simulated);
    whole.rejudged = reports().any(|report| report.rejudged);
    whole.paperwork.order = orders_in_one(runs);

    let mut ends = Vec::new();
    let mut notes = IndexSet::new();
    for (each, repeats) in runs.iter().zip(repeats) {
        let entry = run_in_record(&each.report, repeats);
        notes.extend(repeated_problems(&each.report, repeats));
        if !entry.racks.is_empty() {
            ends.push(each.report.finished);
            notes.extend(each.report.notes.iter().cloned());
            add_circumstances(&mut whole, &each.report);
        }
        whole.paperwork.runs.push(entry);
    }
    if !ends.contains(&None) {
        whole.finished = ends.into_iter().flatten().max();
    }
    notes.extend(differing_inputs(runs));
    whole.notes = notes.into_iter().collect();
    whole
}

fn run_in_record(report: &Report, repeats: &Repeats) -> RunInRecord {
    let names = report.racks.iter().map(|rack| rack.name.clone());
    let (repeated_racks, racks) = names.partition(|rack| repeats.contains_key(rack));
    let playbook = report.paperwork.playbooks.first();
    RunInRecord {
        run: report.run.clone(),
        started: report.started,
        verdict: report.verdict,
        playbook: playbook.map(|playbook| playbook.label.clone()),
        racks,
        repeated_racks,
    }
}

/// A note for each rack that did not pass before it was repeated, so that no retry hides that.
fn repeated_problems(report: &Report, repeats: &Repeats) -> Vec<ReportNote> {
    let mut notes = Vec::new();
    for rack in &report.racks {
        let Some(later) = repeats.get(&rack.name) else {
            continue;
        };
        if rack.verdict == Verdict::Pass {
            continue;
        }
        let devices = report.devices.iter().filter(|it| it.counts_for(&rack.name));
        let places = devices.map(|device| &device.name).chain([&rack.name]);
        let mut problems = IndexSet::new();
        for place in places {
            for finding in report.findings_at(place) {
                if finding.status >= Status::Unknown && finding.cause.is_none() {
                    problems.insert(format!("{} on {place}", finding.check));
                }
            }
        }
        let text = format!(
            "In run {}, the verdict on {} was {} ({}). Run {later} repeated its tests.",
            report.run,
            rack.name,
            rack.verdict,
            list(problems)
        );
        notes.push(text.into());
    }
    notes
}

/// Adds the stages, inputs, swaps and playbook of a run that counts, unless another had the same.
fn add_circumstances(whole: &mut Report, report: &Report) {
    whole.partial |= report.partial;
    for stage in &report.stages {
        if whole.stages.iter().all(|known| known.name != stage.name) {
            whole.stages.push(stage.without_results());
        }
    }
    for input in &report.inputs {
        if !whole.inputs.contains(input) {
            whole.inputs.push(input.clone());
        }
    }
    for swap in &report.swaps {
        if !whole.swaps.contains(swap) {
            whole.swaps.push(swap.clone());
        }
    }
    let Paperwork { playbooks, .. } = &mut whole.paperwork;
    for playbook in &report.paperwork.playbooks {
        if !playbooks.contains(playbook) {
            playbooks.push(playbook.clone());
        }
    }
}

/// A note for the playbooks, and one for the baselines, if the runs do not all have the same.
fn differing_inputs(runs: &[ReportedRun]) -> Vec<ReportNote> {
    let mut notes = Vec::new();
    for kind in ["playbook", "baseline"] {
        let mut runs_by_files: IndexMap<String, Vec<&str>> = IndexMap::new();
        for ReportedRun { report, .. } in runs {
            let files = report.inputs.iter().filter(|input| input.kind == kind);
            let files = files.map(|file| format!("{} ({:.8})", file.label, file.sha256));
            let alike = runs_by_files.entry(list(files)).or_default();
            alike.push(&report.run);
        }
        if runs_by_files.len() > 1 {
            let each = runs_by_files
                .iter()
                .map(|(files, runs)| match files.as_str() {
                    "" => format!("{} had none", list(runs)),
                    files => format!("{} had {files}", list(runs)),
                });
            let each = Vec::from_iter(each).join("; ");
            notes.push(format!("The runs have different {kind}s: {each}.").into());
        }
    }
    notes
}

/// One order, each of whose values lists the different ones that the runs have.
fn orders_in_one(runs: &[ReportedRun]) -> Order {
    let all = |value: fn(&Order) -> &Option<String>| {
        let orders = runs.iter().map(|each| &each.report.paperwork.order);
        let distinct: IndexSet<&String> = orders.filter_map(|it| value(it).as_ref()).collect();
        (!distinct.is_empty()).then(|| list(distinct))
    };
    Order {
        number: all(|order| &order.number),
        supplier: all(|order| &order.supplier),
        customer: all(|order| &order.customer),
    }
}

fn add_device(devices: &mut IndexMap<Name, DeviceReport>, later: DeviceReport) {
    let Some(device) = devices.get_mut(&later.name) else {
        devices.insert(later.name.clone(), later);
        return;
    };
    device.verdict = device.verdict.max(later.verdict);
    // A pass is for one machine, and another in its slot does not inherit it.
    if let (Some(was), Some(now)) = (&device.serial, &later.serial)
        && was != now
    {
        device.verdict = device.verdict.max(Verdict::Incomplete);
        device.findings.push(other_machine(was, now));
    }
    device.serial = later.serial.or(device.serial.take());
    for finding in later.findings.into_owned() {
        device.findings.push(finding);
    }
}

fn other_machine(was: &str, now: &str) -> Finding {
    let finding = Finding::unknown(
        "the record's runs tested two different machines in this slot",
        "accept its rack again, and sign that run",
    );
    let finding = finding.expected(was).observed(now);
    finding.with_check(check_ids::IDENTITY_REPLACED)
}

fn add_rack(racks: &mut IndexMap<Name, RackReport>, later: RackReport) {
    let Some(rack) = racks.get_mut(&later.name) else {
        racks.insert(later.name.clone(), later);
        return;
    };
    rack.verdict = rack.verdict.max(later.verdict);
    rack.devices_checked = rack.devices_checked.max(later.devices_checked);
    rack.devices_in_rack = rack.devices_in_rack.max(later.devices_in_rack);
}

/// Works out the verdicts of the racks, the stages and the whole from what counts.
fn add_up(whole: &mut Report) {
    let mut split_racks = Vec::new();
    for rack in &mut whole.racks {
        let devices = whole.devices.iter().filter(|it| it.counts_for(&rack.name));
        let shared = whole.findings.iter();
        let shared = shared.filter(|shared| shared.racks.contains(&rack.name));
        let verdicts = devices.clone().map(|device| device.verdict.into());
        let statuses = verdicts.chain(shared.map(|shared| shared.finding.status));
        rack.verdict = rack.verdict.max(Verdict::of(statuses));

        let covered = devices.filter(|it| it.rack == rack.name).count();
        if covered > rack.devices_checked {
            split_racks.push(rack.name.clone());
        }
        rack.devices_checked = covered;
        rack.devices_in_rack = rack.devices_in_rack.max(covered);
    }
    whole.paperwork.split_racks = split_racks;

    let mut worst_by_stage: HashMap<String, Status> = HashMap::new();
    let mut worst = Status::Skipped;
    for (_, finding) in whole.placed() {
        worst = worst.max(finding.status);
        if let Some(stage) = &finding.stage {
            let of_stage = worst_by_stage.entry(stage.clone());
            let of_stage = of_stage.or_insert(finding.status);
            *of_stage = finding.status.max(*of_stage);
        }
    }
    for stage in &mut whole.stages {
        let status = worst_by_stage.get(&stage.name);
        stage.status = status.copied().unwrap_or(Status::Skipped);
    }
    let verdicts = whole.racks.iter().map(|rack| rack.verdict.into());
    whole.verdict = Verdict::of(verdicts.chain([worst]));
}
