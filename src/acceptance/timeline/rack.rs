//! Gathers one rack's readings, and chooses which devices each of its lines comes from.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use super::grid::Grid;
use super::trace::Trace;
use crate::acceptance::record::StageRecord;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::statistics::median;
use crate::model::trial::{BmcSample, JobEnd};
use crate::model::units::Seconds;
use crate::run::{InventorySlot, Run};

/// A BMC's readings leave a gap if they are this many times further apart than is usual for it.
const STEPS_TO_A_GAP: f64 = 3.0;
/// The bounds on that time, in minutes. A BMC is read about every 30 seconds.
const SHORTEST_GAP: f64 = 2.0;
const LONGEST_GAP: f64 = 10.0;

/// One attempt to load one node. Its times are minutes since the stage's first attempt began.
pub struct NodeLoad {
    pub node: Name,
    /// The temperature of its hottest GPU.
    pub hottest_gpu: Trace,
    pub began: f64,
    /// When its GPUs were last sampled.
    pub ended: f64,
    pub end: Option<JobEnd>,
}

/// One rack's soak. Its times are minutes on its own axis.
pub struct RackTimeline {
    pub stage: Name,
    pub rack: Name,
    pub minutes: f64,
    /// Only those for which something was read.
    pub lines: Vec<TimelineLine>,
    /// The stops of the load and the pauses that were cut short, each with its time, in order.
    pub events: Vec<(f64, String)>,
    /// Whether the BMCs' readings have been stretched to fit the clocks of simulated nodes.
    pub is_stretched: bool,
}

/// One quantity of a rack.
pub struct TimelineLine {
    pub signal: Signal,
    /// Which devices it comes from, in words.
    pub source: String,
    /// Each time, with the value unless there is a gap.
    pub points: Vec<(f64, Option<f64>)>,
}

/// What a line shows. Power is in kilowatts, and the others in degrees Celsius.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Power,
    HottestGpu,
    CoolantReturn,
    CoolantSupply,
    Inlet,
}

/// The levels at which a rack's power can be measured, the best first. Each feeds the next, so
/// only one of them may be counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meter {
    Pdus,
    Shelves,
    Machines,
}

impl Meter {
    const ALL: [Self; 3] = [Self::Pdus, Self::Shelves, Self::Machines];

    /// None for a CDU, whose draw is no part of the rack's load.
    fn of(role: Role) -> Option<Self> {
        match role {
            Role::Pdu => Some(Self::Pdus),
            Role::PowerShelf => Some(Self::Shelves),
            Role::Compute | Role::NvlinkSwitch => Some(Self::Machines),
            Role::Cdu => None,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Pdus => "the PDUs",
            Self::Shelves => "the power shelves",
            Self::Machines => "the BMCs of",
        }
    }
}

/// What the watch read of one device. A device that was not watched has empty traces.
pub(super) struct Watched<'a> {
    pub slot: &'a InventorySlot,
    pub kilowatts: Trace,
    pub inlet: Trace,
    pub supply: Trace,
    pub coolant_return: Trace,
}

impl<'a> Watched<'a> {
    pub fn new(slot: &'a InventorySlot, samples: &[BmcSample], started: Timestamp) -> Self {
        let minute_of = |sample: &BmcSample| sample.at.duration_since(started).as_secs_f64() / 60.0;
        let minutes: Vec<f64> = samples.iter().map(minute_of).collect();
        let steps: Vec<f64> = minutes.windows(2).map(|two| two[1] - two[0]).collect();
        let usual_step = median(steps).unwrap_or(0.0);
        let longest_step = (usual_step * STEPS_TO_A_GAP).clamp(SHORTEST_GAP, LONGEST_GAP);
        let trace = |value_of: fn(&BmcSample) -> Option<f64>| {
            let values = samples.iter().map(value_of);
            Trace::new(minutes.iter().copied().zip(values), longest_step)
        };
        Self {
            slot,
            kilowatts: trace(|sample| Some(sample.draw_watts? / 1e3)),
            inlet: trace(|sample| sample.inlet_celsius),
            supply: trace(|sample| sample.coolant?.supply_celsius),
            coolant_return: trace(|sample| sample.coolant?.return_celsius),
        }
    }

    fn traces(&mut self) -> [&mut Trace; 4] {
        [
            &mut self.kilowatts,
            &mut self.inlet,
            &mut self.supply,
            &mut self.coolant_return,
        ]
    }
}

/// The timeline of each rack that has any of `loads`. `started` is when the first of them began.
pub fn rack_timelines(
    run: &Run,
    stage: &Name,
    record: &StageRecord<'_>,
    started: Timestamp,
    loads: &[NodeLoad],
) -> Vec<RackTimeline> {
    let mut by_node: HashMap<&Name, Vec<&NodeLoad>> = HashMap::new();
    for load in loads {
        by_node.entry(&load.node).or_default().push(load);
    }
    let mut timelines = Vec::new();
    for (rack, devices) in run.racks() {
        let of_nodes = devices.iter().filter_map(|it| by_node.remove(&it.name));
        let loads: Vec<&NodeLoad> = of_nodes.flatten().collect();
        if loads.is_empty() {
            continue;
        }
        let mut watched = Vec::new();
        for slot in run.slots.iter().filter(|slot| belongs_to(slot, rack)) {
            let watch = record.watch(&slot.name).unwrap_or_default();
            watched.push(Watched::new(slot, &watch.samples, started));
        }
        let is_stretched = run.simulated && stretch_to_loads(&mut watched, &loads);
        let timeline = RackTimeline {
            is_stretched,
            ..RackTimeline::new(stage, rack, &loads, watched)
        };
        if !timeline.lines.is_empty() {
            timelines.push(timeline);
        }
    }
    timelines
}

/// A CDU belongs to the racks that it cools, wherever it stands.
fn belongs_to(slot: &InventorySlot, rack: &Name) -> bool {
    slot.serves.contains(rack) || (slot.serves.is_empty() && slot.rack == *rack)
}

/// A simulated node lives through its soak in seconds, while its BMC is read by the real clock.
/// This spreads each device's readings over the loads' time, and returns whether any needed that.
fn stretch_to_loads(watched: &mut [Watched<'_>], loads: &[&NodeLoad]) -> bool {
    let began = loads.iter().map(|it| it.began).fold(f64::MAX, f64::min);
    let ended = loads.iter().map(|it| it.ended).fold(began, f64::max);
    let mut is_stretched = false;
    for device in watched {
        let traces = device.traces();
        let spans = traces.iter().flat_map(|trace| trace.spans());
        let last_read = spans.map(|(_, to)| to).fold(began, f64::max);
        if last_read <= began || last_read >= ended {
            continue;
        }
        let factor = (ended - began) / (last_read - began);
        for trace in traces {
            trace.retime(|minute| began + (minute - began).max(0.0) * factor);
        }
        is_stretched = true;
    }
    is_stretched
}

impl RackTimeline {
    pub(super) fn new(
        stage: &Name,
        rack: &Name,
        loads: &[&NodeLoad],
        mut watched: Vec<Watched<'_>>,
    ) -> Self {
        let mut spans: Vec<(f64, f64)> = loads.iter().map(|it| (it.began, it.ended)).collect();
        for trace in watched.iter_mut().flat_map(Watched::traces) {
            spans.extend(trace.spans());
        }
        let grid = Grid::covering(spans);

        let gpus = loads.iter().map(|load| (&load.node, &load.hottest_gpu));
        let returns = watched.iter().map(|it| (&it.slot.name, &it.coolant_return));
        let supplies = watched.iter().map(|it| (&it.slot.name, &it.supply));
        let inlets = watched.iter().map(|it| (&it.slot.name, &it.inlet));
        let lines = [
            power(&grid, &watched),
            warmest(&grid, Signal::HottestGpu, gpus),
            warmest(&grid, Signal::CoolantReturn, returns),
            warmest(&grid, Signal::CoolantSupply, supplies),
            warmest(&grid, Signal::Inlet, inlets),
        ];
        Self {
            stage: stage.clone(),
            rack: rack.clone(),
            minutes: grid.minutes,
            lines: lines.into_iter().flatten().collect(),
            events: events(&grid, loads),
            is_stretched: false,
        }
    }
}

/// The highest temperature of some devices. None if none of them gave any.
fn warmest<'a>(
    grid: &Grid,
    signal: Signal,
    devices: impl Iterator<Item = (&'a Name, &'a Trace)>,
) -> Option<TimelineLine> {
    let read = devices.filter(|(_, trace)| !trace.is_empty());
    let (names, traces): (IndexSet<&Name>, Vec<Trace>) =
        read.map(|(name, trace)| (name, trace.clone())).unzip();
    (!traces.is_empty()).then(|| TimelineLine {
        signal,
        source: fold(names),
        points: grid.highest(&traces),
    })
}

/// The rack's power, from the best level at which every device gave its draw. If there is none, it
/// is from the level with the most devices that did, and says that it is only a part.
fn power(grid: &Grid, watched: &[Watched<'_>]) -> Option<TimelineLine> {
    let mut levels = Vec::new();
    for meter in Meter::ALL {
        let devices = watched.iter();
        let devices = devices.filter(|it| Meter::of(it.slot.role) == Some(meter));
        let (silent, read): (Vec<_>, Vec<_>) = devices.partition(|it| it.kilowatts.is_empty());
        if !read.is_empty() {
            levels.push((meter, read, silent.is_empty()));
        }
    }
    let whole = levels.iter().find(|(_, _, is_whole)| *is_whole);
    let widest = || levels.iter().max_by_key(|(_, read, _)| read.len());
    let (meter, read, is_whole) = whole.or_else(widest)?;
    let names = fold(read.iter().map(|it| &it.slot.name));
    let traces: Vec<Trace> = read.iter().map(|it| it.kilowatts.clone()).collect();
    Some(TimelineLine {
        signal: Signal::Power,
        source: if *is_whole {
            format!("{} {names}", meter.noun())
        } else {
            format!("only {names}, and not the whole rack")
        },
        points: grid.total(&traces),
    })
}

/// The first stop for each reason, and each pause that has been cut short.
fn events(grid: &Grid, loads: &[&NodeLoad]) -> Vec<(f64, String)> {
    let mut stops: IndexMap<String, (f64, IndexSet<&Name>)> = IndexMap::new();
    for load in loads {
        if let Some(reason) = load.end.as_ref().and_then(reason_for_stop) {
            let (first, nodes) = stops.entry(reason).or_insert((load.ended, IndexSet::new()));
            *first = first.min(load.ended);
            nodes.insert(&load.node);
        }
    }
    let mut events = Vec::new();
    for (reason, (minute, nodes)) in stops {
        let text = format!("The load stopped on {}: {reason}", fold(nodes));
        events.push((grid.place(minute), text));
    }
    for cut in &grid.cuts {
        let length = Seconds(cut.length * 60.0).in_words();
        let text = format!("Nothing was read for {length}, which the axis cuts short");
        events.push((grid.place(cut.from), text));
    }
    events.sort_by(|one, other| one.0.total_cmp(&other.0));
    events
}

/// Why a load ended early. None if it ran to its end.
fn reason_for_stop(end: &JobEnd) -> Option<String> {
    Some(match end {
        JobEnd::Exited(0) | JobEnd::Dismissed => return None,
        JobEnd::Exited(status) => format!("it exited with the status {status}"),
        JobEnd::Deadline => "it ran past its deadline".into(),
        JobEnd::TooLong => "it printed too much".into(),
        JobEnd::Hot => "a GPU reached the cut-out".into(),
        JobEnd::Blind => "the GPUs could not be sampled".into(),
        JobEnd::Interrupted => "the run was stopped".into(),
        JobEnd::Leak(device) => format!("{device} had a leak, or unreadable leak detectors"),
        JobEnd::NoFlow(cdu) => format!("{cdu} lost its flow, or that could not be read"),
        JobEnd::Abandoned => "the node heard nothing from bringup".into(),
        JobEnd::Rebooted => "the node rebooted".into(),
        JobEnd::Lost(_) => "the node could not be reached".into(),
    })
}
