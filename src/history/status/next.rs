//! Chooses each device's next step in the light of the present, and writes it as a command.
//!
//! The devices of a rack that have the same step get the same command, so that a rack needs as few
//! commands as it can.

use std::collections::HashMap;

use super::activity::{Activity, ActivityKind};
use super::present::Present;
use super::records::SignedRecords;
use super::standing::{DeviceStanding, RackStanding};
use super::step::Step;
use crate::history::progress::RolloutStage;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::shell::quote;

/// A preflight only reads, so it takes the whole rack in place of a longer list of devices.
const LONGEST_PREFLIGHT_TARGETS: usize = 24;

/// The run that a process is working on, for each device that is in one.
pub(super) type LiveRuns<'a> = HashMap<&'a Name, &'a Activity>;

/// The next step of each device of a rack, in order. `stages` are the devices' stages.
pub(super) fn steps(
    rack: &RackStanding,
    stages: &[RolloutStage],
    live: &LiveRuns<'_>,
    records: &SignedRecords<'_>,
    present: &Present<'_>,
) -> Vec<Option<Step>> {
    let mut findings = rack.devices.iter().flat_map(|device| &device.findings);
    let may_leak = findings.any(|finding| finding.leak);
    let is_unaccepted = |device: &DeviceStanding| device.step == Some(Step::Accept);
    let awaits_acceptance = rack.devices.iter().any(is_unaccepted);
    let has_work_left = rack.devices.iter().any(|device| device.step.is_some());

    let mut steps = Vec::new();
    for (device, &stage) in rack.devices.iter().zip(stages) {
        let mut candidates = Vec::from_iter(device.step.clone());
        // A switch tray or a shelf needs no acceptance, but takes part in that of its rack.
        if awaits_acceptance && stage == RolloutStage::Checked {
            candidates.push(Step::Accept);
        }
        if stage == RolloutStage::Accepted {
            candidates.extend(records.step_of(device, &rack.name));
        }
        // A switch tray that is off holds up the nodes, even if it has nothing left to do itself.
        let is_needed = candidates.iter().any(Step::needs_the_host)
            || (has_work_left && device.role == Role::NvlinkSwitch);
        let is_off = device.off_at.is_some() && !present.found_on.contains(&device.name);
        if is_off && is_needed && !may_leak {
            candidates.push(Step::PowerOn);
        }
        candidates.extend(step_of_change(device, may_leak, present));
        candidates.extend(live.get(&device.name).map(|run| match run.kind {
            ActivityKind::Acceptance => Step::Attach(run.id.clone()),
            ActivityKind::Reading | ActivityKind::Change => Step::Wait,
        }));
        steps.push(Step::most_urgent(candidates));
    }
    steps
}

fn step_of_change(device: &DeviceStanding, may_leak: bool, present: &Present<'_>) -> Option<Step> {
    let change = device.open_change.as_ref()?;
    if present.changing.contains(&device.name) {
        return Some(Step::WatchChange);
    }
    let is_advised = change.may_be_advised() && change.can_be_continued(present.now) && !may_leak;
    is_advised.then(|| Step::ContinueChange(change.command.to_string()))
}

/// The command line of each of the `steps` of a rack's devices.
pub(super) fn commands<'s>(
    rack: &RackStanding,
    steps: &'s [Option<Step>],
    present: &Present<'_>,
) -> HashMap<&'s Step, String> {
    let mut groups: HashMap<&Step, Vec<&Name>> = HashMap::new();
    for (device, step) in rack.devices.iter().zip(steps) {
        if let Some(step) = step {
            groups.entry(step).or_default().push(&device.name);
        }
    }
    let mut commands = HashMap::new();
    for (step, devices) in groups {
        let words = words_of(step, rack, &devices, present);
        commands.insert(step, (present.with_options)(&format!("bringup {words}")));
    }
    commands
}

/// The words after `bringup` that take `step` for these devices of a rack.
fn words_of(step: &Step, rack: &RackStanding, devices: &[&Name], present: &Present<'_>) -> String {
    let rack_name = quote(rack.name.as_str());
    let targets = if devices.len() == rack.devices.len() {
        rack_name.clone()
    } else {
        quote(&fold(devices))
    };
    match step {
        Step::ListRuns => "runs list".into(),
        Step::Attach(run) => format!("runs attach {}", quote(run)),
        Step::Wait => format!("status {rack_name}"),
        Step::WatchChange => format!("journal {targets}"),
        Step::ContinueChange(command) => format!("{command} {targets}"),
        Step::PowerOn => format!("power on {targets}"),
        Step::ApplyBmcSettings => format!("bmc apply {targets}"),
        Step::PreflightOf(racks) => format!("preflight {racks}"),
        Step::Preflight if targets.len() > LONGEST_PREFLIGHT_TARGETS => {
            format!("preflight {rack_name}")
        }
        Step::Preflight => format!("preflight {targets}"),
        Step::Resume(run) => format!("runs resume {}", quote(run)),
        Step::Rerun(run) => format!("runs rerun {}", quote(run)),
        Step::AcceptAgain { targets, playbook } => {
            format!("accept {targets} --playbook {}", quote(playbook))
        }
        Step::Accept => match &present.playbook_argument {
            Some(playbook) => format!("accept {rack_name} --playbook {}", quote(playbook)),
            None => format!("accept {rack_name}"),
        },
        Step::Attest => format!("attest {rack_name}"),
        Step::Sign(run) if present.has_signing_key => format!("sign {}", quote(run)),
        Step::Sign(run) => {
            let page = quote(&format!("{}.html", rack.name));
            format!("report {} --format html -o {page}", quote(run))
        }
    }
}
