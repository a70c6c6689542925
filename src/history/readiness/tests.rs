//! The rule for hand-over, on made-up histories of one rack with two nodes and a switch tray.

use std::cell::Cell;
use std::collections::HashMap;
use std::convert::Infallible;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::terms::{Likeness, StageTerms};
use super::{
    Grounds, PastRun, PlatformNames, ReadValue, SavedFailures, SavedRuns, grounds, handovers,
};
use crate::acceptance::{load_playbook, rdma};
use crate::checks::assemble_report;
use crate::config::device::Device;
use crate::config::source::Source;
use crate::drift::PartChange;
use crate::history::retention::{KeepReason, Retention};
use crate::history::{Annotations, Measured};
use crate::model::check::CheckId;
use crate::model::check_ids::{DRIFT_LINKS, DRIFT_SOFTWARE, GPU_ECC, HEALTH_LEAKS};
use crate::model::checklist::Attestation;
use crate::model::finding::Status::{Fail, Pass, Unknown, Waived};
use crate::model::finding::{Finding, Report, SkipReason, Status, Verdict};
use crate::model::name::{Name, Role};
use crate::plan::journal::ChangeHistory;
use crate::run::{Acceptance, InventorySlot, Purpose, RackMembers, Run, Selection};

const DIAG: CheckId = CheckId::acceptance("dcgm.diag");
/// The index of the switch tray among the devices.
const SWITCH: usize = 2;

fn devices() -> Vec<Device> {
    let device = |name: &str| Device::bare(name.parse().unwrap(), "rack".parse().unwrap());
    let mut devices = vec![device("n1"), device("n2"), device("sw")];
    devices[SWITCH].role = Role::NvlinkSwitch;
    devices
}

fn acceptance(stages: &str) -> Acceptance {
    let source = Source::from_text("p.yaml", format!("schema: 1\nstages: [{stages}]\n"));
    Acceptance::new(load_playbook(source, None).unwrap().into())
}

/// What a run did. Each kind tests two things.
#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Checks ECC, and the leak detectors too if it is whole.
    Preflight { is_whole: bool },
    /// Runs DCGM at a level, and RDMA against a limit. A limit of 0 skips that stage.
    Accept { level: u16, limit: u16 },
    /// Finds changed software if the first thing fails, and a lost link if the second does.
    Drift,
    /// Only reads the devices, and sees a new part in the node with this index.
    Swap(usize),
}

#[derive(Clone, Debug)]
struct Event {
    kind: Kind,
    /// How each device fared in the two things, if it was a target. The first may be waived.
    results: [Option<[Status; 2]>; 3],
    saved_its_report: bool,
}

impl Event {
    fn results_of(&self, device: usize) -> Option<[Status; 2]> {
        let is_test = matches!(self.kind, Kind::Accept { .. });
        self.results[device].filter(|_| !is_test || device != SWITCH)
    }

    /// Whether it shows a device's link up, if it read the link. That goes with the second thing.
    fn shows_link_up(&self, device: usize) -> Option<bool> {
        let [_, second] = self.results_of(device)?;
        let is_whole = matches!(self.kind, Kind::Drift | Kind::Preflight { is_whole: true });
        (is_whole && second != Unknown).then_some(second == Pass)
    }

    fn run(&self, index: usize) -> Run {
        let started = Timestamp::from_second(index as i64).unwrap();
        let mut run = Run::new(Purpose::Preflight, started);
        run.id = format!("{index:04}");
        run.finished = Some(started);
        for (position, device) in devices().into_iter().enumerate() {
            run.slots.push(InventorySlot::from(&device));
            run.devices
                .extend(self.results_of(position).map(|_| device));
        }
        match self.kind {
            Kind::Preflight { is_whole: true } => {}
            Kind::Preflight { is_whole: false } => run.selection = Selection::over_ssh(&["gpu"]),
            Kind::Drift => run.purpose = Purpose::Drift,
            Kind::Swap(_) => run.purpose = Purpose::Facts,
            Kind::Accept { level, limit } => {
                run.purpose = Purpose::Accept;
                run.acceptance = Some(acceptance(&format!(
                    "{{name: a, test: dcgm, level: {level}}}, \
                     {{name: b, test: rdma, skip: {}, limits: {{bandwidth: '>= {limit} Gb/s'}}}}",
                    limit == 0
                )));
            }
        }
        run
    }

    fn findings(&self, [first, second]: [Status; 2]) -> Vec<Finding> {
        let finding = |check, status| Finding::new(status, "").with_check(check);
        let in_stage = |stage: &str, check, status| Finding {
            stage: Some(stage.into()),
            ..finding(check, status)
        };
        match self.kind {
            Kind::Preflight { is_whole } => {
                let left_out = Finding::skipped_for(SkipReason::LeftOut).with_check(HEALTH_LEAKS);
                let leaks = finding(HEALTH_LEAKS, second);
                vec![
                    finding(GPU_ECC, first),
                    if is_whole { leaks } else { left_out },
                ]
            }
            Kind::Accept { limit, .. } => {
                let second = if limit == 0 { Status::Skipped } else { second };
                vec![
                    in_stage("a", DIAG, first),
                    in_stage("b", rdma::BANDWIDTH, second),
                ]
            }
            Kind::Drift => vec![
                Finding {
                    was: (first == Fail).then(|| "1".into()),
                    ..finding(DRIFT_SOFTWARE, first).subject("kernel").observed(2)
                },
                Finding {
                    was: (second == Fail).then(|| "up".into()),
                    ..finding(DRIFT_LINKS, second)
                        .subject("port")
                        .observed("down")
                },
            ],
            Kind::Swap(_) => Vec::new(),
        }
    }

    fn report(&self, run: &Run) -> Report {
        let mut findings = HashMap::new();
        for (position, device) in devices().into_iter().enumerate() {
            if let Some(results) = self.results_of(position) {
                findings.insert(device.name, self.findings(results));
            }
        }
        assemble_report(run, findings, Vec::new())
    }
}

/// Events, the oldest first, with a count of the runs that have been judged.
struct History<'a>(&'a [Event], Cell<usize>);

impl History<'_> {
    fn event(&self, number: usize) -> (&Event, Run) {
        let index = self.0.len() - 1 - number;
        (&self.0[index], self.0[index].run(index))
    }

    fn swaps(&self) -> Vec<PartChange> {
        let mut swaps = Vec::new();
        for (index, event) in self.0.iter().enumerate() {
            if let Kind::Swap(node) = event.kind {
                swaps.push(PartChange {
                    device: devices()[node].name.clone(),
                    part: "GPU 0".into(),
                    is_hardware: true,
                    was: "old".into(),
                    now: "new".into(),
                    seen: event.run(index).started,
                });
            }
        }
        swaps
    }

    fn verdicts(&self) -> Vec<Verdict> {
        let devices = devices();
        let targets: Vec<&Device> = devices.iter().collect();
        let Ok(handovers) = handovers(self, &devices, &targets, |_| None, None);
        for handover in &handovers {
            assert_eq!(handover.reason.is_none(), handover.verdict == Verdict::Pass);
        }
        handovers.iter().map(|handover| handover.verdict).collect()
    }
}

impl SavedRuns for History<'_> {
    type Error = Infallible;

    fn attestations(&self, _: &RackMembers) -> Result<Vec<Attestation>, Infallible> {
        Ok(Vec::new())
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    fn run(&self, number: usize) -> Result<Option<PastRun>, Infallible> {
        let (_, run) = self.event(number);
        Ok((run.purpose != Purpose::Facts).then_some(PastRun {
            run,
            skipped_drift_checks: Vec::new(),
        }))
    }

    fn saved_failures(&self, number: usize) -> Result<Option<SavedFailures>, Infallible> {
        let (event, run) = self.event(number);
        let saved = serde_json::from_value(json!(event.report(&run))).unwrap();
        Ok(event.saved_its_report.then_some(saved))
    }

    fn judge(&self, number: usize, run: &Run) -> Result<(Report, Annotations), Infallible> {
        self.1.set(self.1.get() + 1);
        let today = with_lapsed_waivers(self.0);
        let report = today[self.0.len() - 1 - number].report(run);
        let annotations = Annotations {
            part_changes: self.swaps(),
            ..Annotations::new(run.started)
        };
        Ok((annotations.apply(run, report), annotations))
    }

    fn measure(&self, _: usize, _: &Run) -> Result<HashMap<Name, Measured>, Infallible> {
        Ok(HashMap::new())
    }

    fn platforms_in_tests(&self, _: usize, _: &Run) -> Result<PlatformNames, Infallible> {
        Ok(PlatformNames::new())
    }

    fn read(
        &self,
        number: usize,
        run: &Run,
        mut take: impl FnMut(&Name, &[ReadValue]),
    ) -> Result<(), Infallible> {
        let (event, _) = self.event(number);
        for (position, device) in devices().iter().enumerate() {
            if let Some(is_up) = event.shows_link_up(position)
                && run.has_target(&device.name)
            {
                let link = ReadValue {
                    check: DRIFT_LINKS,
                    item: "port".into(),
                    value: if is_up { "up" } else { "down" }.into(),
                    pin: None,
                };
                take(&device.name, &[link]);
            }
        }
        Ok(())
    }

    fn changes(&self, _: &Name) -> Result<ChangeHistory, Infallible> {
        Ok(ChangeHistory::default())
    }

    fn part_changes(&self, device: &Name) -> Result<Vec<PartChange>, Infallible> {
        let mut swaps = self.swaps();
        swaps.retain(|swap| swap.device == *device);
        Ok(swaps)
    }
}

/// The events as they are judged today, when a new part has ended its node's earlier waivers.
fn with_lapsed_waivers(events: &[Event]) -> Vec<Event> {
    let mut today = events.to_vec();
    for (index, event) in events.iter().enumerate() {
        let Kind::Swap(node) = event.kind else {
            continue;
        };
        for earlier in &mut today[..index] {
            if let Some([first @ Waived, _]) = &mut earlier.results[node] {
                *first = Fail;
            }
        }
    }
    today
}

/// The model's record of something that did not pass, and how hard it was tested.
struct Open {
    check: CheckId,
    status: Status,
    rigour: u16,
}

/// The model: goes forward through every event, and keeps a list of what is open on one device.
fn open_after(events: &[Event], device: usize) -> Vec<Open> {
    let mut open: Vec<Open> = Vec::new();
    let mut has_whole_preflight = false;
    let mut has_lost_a_link = false;
    let mut is_link_up = true;
    // Every test that it has had, which a new part must have again.
    let mut loads = Vec::new();
    for event in with_lapsed_waivers(events) {
        if matches!(event.kind, Kind::Swap(node) if node == device) {
            has_whole_preflight = false;
            for &(check, rigour) in &loads {
                open.push(Open {
                    check,
                    status: Unknown,
                    rigour,
                });
            }
        }
        let Some([first, second]) = event.results_of(device) else {
            continue;
        };
        let first = if first == Waived { Pass } else { first };
        has_lost_a_link |= matches!(event.kind, Kind::Drift) && second == Fail;
        is_link_up = event.shows_link_up(device).unwrap_or(is_link_up);
        let tested = match event.kind {
            Kind::Preflight { is_whole: true } => {
                has_whole_preflight = true;
                let is_clean = [first, second] == [Pass, Pass];
                open.retain(|old| !(is_clean && old.check == DRIFT_SOFTWARE));
                vec![(GPU_ECC, first, 2), (HEALTH_LEAKS, second, 2)]
            }
            Kind::Preflight { is_whole: false } => vec![(GPU_ECC, first, 1)],
            Kind::Accept { level, limit: 0 } => vec![(DIAG, first, level)],
            Kind::Accept { level, limit } => {
                vec![(DIAG, first, level), (rdma::BANDWIDTH, second, limit)]
            }
            Kind::Drift if first == Fail => vec![(DRIFT_SOFTWARE, Fail, 1)],
            Kind::Drift | Kind::Swap(_) => Vec::new(),
        };
        for (check, status, rigour) in tested {
            if matches!(event.kind, Kind::Accept { .. }) {
                loads.push((check, rigour));
            }
            if status == Pass {
                open.retain(|old| old.check != check || old.rigour > rigour);
            } else {
                open.push(Open {
                    check,
                    status,
                    rigour,
                });
            }
        }
    }
    if has_lost_a_link && !is_link_up {
        open.push(Open {
            check: DRIFT_LINKS,
            status: Fail,
            rigour: 1,
        });
    }
    if !has_whole_preflight {
        open.push(Open {
            check: GPU_ECC,
            status: Unknown,
            rigour: 2,
        });
    }
    open
}

fn model_verdicts(events: &[Event]) -> Vec<Verdict> {
    let open: Vec<Vec<Open>> = (0..=SWITCH).map(|each| open_after(events, each)).collect();
    let mut all = open.iter().flatten();
    let has_leak = all.any(|open| open.check == HEALTH_LEAKS && open.status == Fail);
    let has_broken_switch = open[SWITCH].iter().any(|open| open.check == DRIFT_LINKS);
    let mut verdicts = Vec::new();
    for (device, own) in open.iter().enumerate() {
        let of_rack = if (has_leak || has_broken_switch) && device != SWITCH {
            Fail
        } else {
            Pass
        };
        verdicts.push(Verdict::of(
            own.iter().map(|open| open.status).chain([of_rack]),
        ));
    }
    verdicts
}

fn any_event() -> impl Strategy<Value = Event> {
    let kind = prop_oneof![
        4 => prop::bool::weighted(0.7).prop_map(|is_whole| Kind::Preflight { is_whole }),
        3 => (1..=2_u16, 0..=2_u16).prop_map(|(level, limit)| Kind::Accept { level, limit }),
        2 => Just(Kind::Drift),
        1 => (0..SWITCH).prop_map(Kind::Swap),
    ];
    let status = prop_oneof![8 => Just(Pass), 1 => Just(Fail), 1 => Just(Unknown)];
    let waivable = prop_oneof![8 => status.clone(), 1 => Just(Waived)];
    let both = (waivable, status).prop_map(|(first, second)| [first, second]);
    let of_device = prop::option::weighted(0.8, both);
    let results = prop::array::uniform3(of_device);
    (kind, results, prop::bool::weighted(0.9)).prop_map(|(kind, results, saved_its_report)| Event {
        kind,
        results,
        saved_its_report,
    })
}

fn passing(kind: Kind) -> Event {
    Event {
        kind,
        results: [Some([Pass, Pass]); 3],
        saved_its_report: true,
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_rule_agrees_with_the_model(events in prop::collection::vec(any_event(), 0..9)) {
        prop_assert_eq!(History(&events, Cell::new(0)).verdicts(), model_verdicts(&events));
    }

    #[test]
    fn a_full_retest_clears_any_history_and_spares_judging_it(
        mut events in prop::collection::vec(any_event(), 0..6),
    ) {
        events.retain(|event| event.saved_its_report);
        events.push(passing(Kind::Accept { level: 2, limit: 2 }));
        events.push(passing(Kind::Preflight { is_whole: true }));
        let history = History(&events, Cell::new(0));
        prop_assert_eq!(history.verdicts(), [Verdict::Pass; 3]);
        // Only a later reading settles a lost link, and those are looked up last.
        let drifts = events.iter().filter(|event| matches!(event.kind, Kind::Drift));
        prop_assert!(history.1.get() <= 2 + drifts.count());
    }
}

#[test]
fn a_stage_repeats_another_only_if_it_asks_as_much() {
    let soak = "{name: s, test: thermal-soak, duration: 4h}";
    let nccl = "{name: n, test: nccl, limits: {busbw: '>= 460 GB/s'}}";
    let after_soak = format!("{soak}, {{name: p, test: preflight}}");
    let twice = format!("{nccl}, {soak}, {}", nccl.replace("name: n", "name: again"));
    let pair = "{name: p, test: nccl, scope: pairs, transport: rdma, algorithm: ring, ranks: 8}";
    let unforced_pair = pair.replace("algorithm: ring", "algorithm: auto");
    let racks = "{name: a, test: nccl, ranks: 144, limits: {busbw: '>= 729 GB/s'}, \
                 other_ranks: [{ranks: '> 144, <= 216', busbw: '>= 673 GB/s'}]}";
    let rdma = "{name: r, test: rdma}";
    // The earlier playbook, an edit that gives the later one, and whether that repeats it.
    let cases = [
        (soak, "name: s", "name: other", true),
        (soak, "4h", "300m", true),
        (soak, "4h", "10m", false),
        (soak, "4h", "4h, skip: true", false),
        (soak, "4h", "4h, limits: {slowdown: '<= 50 %'}", false),
        (soak, "4h", "4h, limits: {temperature: '<= 80 C'}", true),
        (
            soak,
            "4h",
            "4h, platforms: {dgx-h100: {duration: 1m}}",
            false,
        ),
        (
            soak,
            "4h",
            "4h, platforms: {hgx-a100: {duration: 1m}}",
            true,
        ),
        (nccl, "460 GB/s", "4000 Gb/s", true),
        (nccl, "460", "459", false),
        (nccl, ">=", "<=", false),
        (nccl, ", limits: {busbw: '>= 460 GB/s'}", "", false),
        (nccl, "nccl,", "nccl, scope: node, timeout: 1h,", true),
        (nccl, "nccl,", "nccl, scope: pairs,", false),
        (nccl, "nccl,", "nccl, arguments: [-c, '0'],", false),
        ("{name: d, test: dcgm}", "dcgm", "dcgm, level: 2", true),
        ("{name: d, test: dcgm}", "dcgm", "dcgm, level: 1", false),
        ("{name: r, test: rdma}", "rdma", "rdma, duration: 1m", true),
        ("{name: r, test: rdma}", "rdma", "rdma, duration: 5s", false),
        (
            "{name: r, test: reboot}",
            "reboot",
            "reboot, cycles: 3",
            true,
        ),
        (pair, "algorithm: ring, ", "", false),
        (pair, "algorithm: ring", "algorithm: tree", false),
        (&unforced_pair, "auto", "ring", true),
        (&unforced_pair, "auto", "tree", false),
        (nccl, "nccl,", "nccl, algorithm: auto,", true),
        (nccl, "nccl,", "nccl, algorithm: ring,", false),
        (nccl, "nccl,", "nccl, size: 32GiB,", false),
        (pair, "ranks: 8", "ranks: '>= 8'", true),
        (pair, "ranks: 8", "ranks: 4", false),
        (pair, ", ranks: 8", "", false),
        (racks, "673", "680", true),
        (racks, "673", "600", false),
        (racks, "<= 216", "<= 288", true),
        (racks, "ranks: 144", "ranks: '>= 144'", true),
        (
            racks,
            "144, limits: {busbw: '>= 729 GB/s'}, other_ranks: [{ranks: '> ",
            "999, limits: {busbw: '>= 729 GB/s'}, other_ranks: [{ranks: '>= ",
            false,
        ),
        (rdma, "rdma", "rdma, size: 1MiB, memory: host", true),
        (rdma, "rdma", "rdma, size: 8MiB", false),
        (&after_soak, "4h", "5h", true),
        (&after_soak, "4h", "1h", false),
        (&twice, "4h", "1h", false),
    ];
    let last_stage = |stages: &str| {
        let mut run = Run::new(Purpose::Accept, Timestamp::UNIX_EPOCH);
        run.acceptance = Some(acceptance(stages));
        StageTerms::all_of(&run).pop().unwrap()
    };
    for (earlier, from, to, expected) in cases {
        let later = last_stage(&earlier.replace(from, to));
        let repeats = later.repeats(&last_stage(earlier), Some("dgx-h100"), Likeness::Exact);
        assert_eq!(repeats, expected, "{earlier} with {to}");
    }
}

/// A history without some of its runs. The others keep their ids.
struct Pruned<'a> {
    history: &'a History<'a>,
    /// The number in `history` of each run that is left.
    numbers: Vec<usize>,
}

impl SavedRuns for Pruned<'_> {
    type Error = Infallible;

    fn attestations(&self, racks: &RackMembers) -> Result<Vec<Attestation>, Infallible> {
        self.history.attestations(racks)
    }

    fn count(&self) -> usize {
        self.numbers.len()
    }

    fn run(&self, number: usize) -> Result<Option<PastRun>, Infallible> {
        self.history.run(self.numbers[number])
    }

    fn saved_failures(&self, number: usize) -> Result<Option<SavedFailures>, Infallible> {
        self.history.saved_failures(self.numbers[number])
    }

    fn judge(&self, number: usize, run: &Run) -> Result<(Report, Annotations), Infallible> {
        self.history.judge(self.numbers[number], run)
    }

    fn measure(&self, _: usize, _: &Run) -> Result<HashMap<Name, Measured>, Infallible> {
        Ok(HashMap::new())
    }

    fn platforms_in_tests(&self, _: usize, _: &Run) -> Result<PlatformNames, Infallible> {
        Ok(PlatformNames::new())
    }

    fn read(
        &self,
        number: usize,
        run: &Run,
        take: impl FnMut(&Name, &[ReadValue]),
    ) -> Result<(), Infallible> {
        self.history.read(self.numbers[number], run, take)
    }

    fn changes(&self, device: &Name) -> Result<ChangeHistory, Infallible> {
        self.history.changes(device)
    }

    fn part_changes(&self, device: &Name) -> Result<Vec<PartChange>, Infallible> {
        self.history.part_changes(device)
    }
}

/// Each device's verdict and acceptance, and the runs that those rest on.
fn outcomes(saved: &impl SavedRuns<Error = Infallible>) -> (Vec<(Verdict, bool)>, Grounds) {
    let devices = devices();
    let Ok((handovers, grounds)) = grounds(saved, &devices, |_| None, None);
    let outcomes = handovers.iter().map(|it| (it.verdict, it.is_accepted));
    (outcomes.collect(), grounds)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..crate::seeded() })]

    #[test]
    fn pruning_changes_no_outcome_today_or_once_the_waivers_have_ended(
        events in prop::collection::vec(any_event(), 1..12),
        tagged in prop::collection::vec(0..12_usize, 0..3),
    ) {
        let mut unwaived = events.clone();
        for results in unwaived.iter_mut().flat_map(|event| event.results.iter_mut().flatten()) {
            if results[0] == Waived {
                results[0] = Fail;
            }
        }
        let histories = [&events, &unwaived].map(|events| History(events, Cell::new(0)));

        let mut retention = Retention::default();
        for index in tagged {
            retention.keep(&format!("{index:04}"), KeepReason::Tag);
        }
        let mut before = Vec::new();
        for history in &histories {
            let (outcomes, grounds) = outcomes(history);
            retention.keep_grounds(grounds);
            before.push(outcomes);
        }
        let kept = retention.finish();

        for (history, before) in histories.iter().zip(before) {
            let mut numbers = Vec::from_iter(0..events.len());
            numbers.retain(|number| kept.contains_key(&history.event(*number).1.id));
            prop_assert_eq!(outcomes(&Pruned { history, numbers }).0, before);
        }
    }
}
