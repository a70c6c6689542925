use jiff::{SignedDuration, Timestamp};

use super::rack::Watched;
use super::*;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::trial::{BmcSample, JobEnd};
use crate::run::InventorySlot;

const START: Timestamp = Timestamp::UNIX_EPOCH;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn slot(device: &str, role: Role) -> InventorySlot {
    InventorySlot {
        role,
        ..InventorySlot::from(&Device::bare(name(device), name("r")))
    }
}

/// A reading of `watts` in each of these minutes.
fn drawing(slot: &InventorySlot, watts: f64, minutes: impl Iterator<Item = i64>) -> Watched<'_> {
    let sample = |minute| BmcSample {
        draw_watts: Some(watts),
        ..BmcSample::empty(START + SignedDuration::from_mins(minute))
    };
    Watched::new(slot, &Vec::from_iter(minutes.map(sample)), START)
}

fn load(began: f64, ended: f64, end: JobEnd) -> NodeLoad {
    NodeLoad {
        node: name("n1"),
        hottest_gpu: Trace::new([(began, Some(70.0)), (ended, Some(70.0))], f64::MAX),
        began,
        ended,
        end: Some(end),
    }
}

/// The timeline of a load that runs for 144 minutes, so that each step is a minute.
fn timeline(watched: Vec<Watched<'_>>) -> RackTimeline {
    let load = load(0.0, 144.0, JobEnd::Exited(0));
    RackTimeline::new(&name("soak"), &name("r"), &[&load], watched)
}

#[test]
fn power_is_counted_at_one_level() {
    let [pdu_a, pdu_b] = ["p1", "p2"].map(|pdu| slot(pdu, Role::Pdu));
    let shelf = slot("s1", Role::PowerShelf);
    let [node_a, node_b] = ["n1", "n2"].map(|node| slot(node, Role::Compute));
    let cdu = slot("c1", Role::Cdu);
    let power_without = |silent: &[&InventorySlot]| {
        let all = [&pdu_a, &pdu_b, &shelf, &node_a, &node_b, &cdu];
        let mut watched = Vec::new();
        for (slot, watts) in all.into_iter().zip([6e3, 6e3, 11e3, 5e3, 5e3, 2e3]) {
            let is_read = silent.iter().all(|it| it.name != slot.name);
            watched.push(drawing(slot, watts, (0..=144).filter(|_| is_read)));
        }
        let power = timeline(watched).lines.remove(0);
        format!("{} from {}", power.points[70].1.unwrap(), power.source)
    };
    assert_eq!(power_without(&[]), "12 from the PDUs p[1-2]");
    assert_eq!(power_without(&[&pdu_b]), "11 from the power shelves s1");
    let from_nodes = power_without(&[&pdu_b, &shelf]);
    assert_eq!(from_nodes, "10 from the BMCs of n[1-2]");
    let of_one_node = power_without(&[&pdu_b, &shelf, &node_b]);
    assert_eq!(of_one_node, "5 from only n1, and not the whole rack");
}

#[test]
fn a_gap_in_one_meter_is_a_gap_in_the_total_and_unread_lines_are_left_out() {
    let [one, other] = ["p1", "p2"].map(|pdu| slot(pdu, Role::Pdu));
    let timeline = timeline(vec![
        drawing(&one, 6e3, 0..=144),
        drawing(&other, 6e3, (0..=50).chain(60..=144)),
    ]);
    let signals = Vec::from_iter(timeline.lines.iter().map(|line| line.signal));
    assert_eq!(signals, [Signal::Power, Signal::HottestGpu]);
    for (minute, kilowatts) in &timeline.lines[0].points {
        let is_in_gap = (51.0..60.0).contains(minute);
        assert_eq!(*kilowatts, (!is_in_gap).then_some(12.0), "{minute}");
    }
    assert!(timeline.events.is_empty());
}

#[test]
fn a_stop_is_marked_and_a_night_between_two_attempts_is_cut_short() {
    let stopped = load(0.0, 40.0, JobEnd::Leak(name("n2")));
    let repeated = load(1000.0, 1060.0, JobEnd::Exited(0));
    let loads = [&stopped, &repeated];
    let timeline = RackTimeline::new(&name("soak"), &name("r"), &loads, Vec::new());
    assert_eq!(timeline.minutes, 105.0);
    let [(stop, why), (_, pause)] = &timeline.events[..] else {
        panic!("{:?}", timeline.events);
    };
    assert_eq!(*stop, 40.0);
    assert!(why.contains("n2 had a leak") && pause.contains("16 h"));
    let points = &timeline.lines[0].points;
    assert!(points.iter().any(|(_, celsius)| celsius.is_none()));
}

#[test]
fn thinning_keeps_a_peak_and_a_gap() {
    let reading = |minute: u32| match minute {
        33 => Some(90.0),
        50 => None,
        _ => Some(70.0),
    };
    let readings = (0..100).map(|minute| (f64::from(minute), reading(minute)));
    let trace = Trace::new(readings, 1.0).thinned(20);
    assert_eq!(trace.values_near(33.0, 0.1), [90.0]);
    assert!(trace.values_near(50.0, 0.1).is_empty());
}
