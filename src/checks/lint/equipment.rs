//! Checks an inventory's PDUs and CDUs: that each can be read, that a rack has two feeds, and that
//! the site's limits reach the devices that they are meant for.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::places::DevicePlaces;
use crate::config::access::ReadingsCommand;
use crate::config::device::{Device, Facility};
use crate::config::import::Field;
use crate::config::lint_check::{LintCheck, UniqueValue};
use crate::config::problem::Problem;
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;
use crate::model::units::{Limit, Quantity};

/// A key of `facility` that only some roles use.
struct EquipmentLimit {
    key: &'static str,
    /// The limit as text, if it is set.
    value: fn(&Facility) -> Option<String>,
    users: &'static [Role],
}

const ON_A_FEED: &[Role] = &[Role::Pdu, Role::PowerShelf];
const CDU: &[Role] = &[Role::Cdu];

macro_rules! limit {
    ($key:ident, $users:expr) => {
        EquipmentLimit {
            key: stringify!($key),
            value: |facility| facility.$key.as_ref().map(ToString::to_string),
            users: $users,
        }
    };
}

/// The limits that depend on the racks' maker, so that bringup cannot supply them.
const NEEDED_BY_A_CDU: [EquipmentLimit; 2] =
    [limit!(coolant_flow, CDU), limit!(coolant_supply, CDU)];

const OTHER_LIMITS: [EquipmentLimit; 6] = [
    limit!(coolant_rise, CDU),
    limit!(coolant_pressure, CDU),
    limit!(dew_point_margin, CDU),
    limit!(voltage, ON_A_FEED),
    limit!(circuit_load, ON_A_FEED),
    limit!(phase_imbalance, ON_A_FEED),
];

/// Lists the problems of an inventory's power and cooling equipment.
pub fn equipment_problems(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut problems = Vec::from_iter(unreadable(devices, places));
    problems.extend(read_twice(devices, places));
    problems.extend(feed_problems(devices, places));
    problems.extend(cooling_nothing(devices, places));
    problems.extend(cooling_only_others(devices, places));
    problems.extend(missing_limits(devices, places));
    problems.extend(backward_limits(devices, places));
    problems.extend(unused_limits(devices, places));
    problems
}

/// One warning about all of `devices`, at the first of them. None if there are none.
fn warn_of(
    devices: &[&Device],
    check: LintCheck,
    message: impl Into<String>,
    places: &DevicePlaces<'_>,
) -> Option<Problem> {
    let problem = places
        .of(devices.first()?, Field::Name)
        .warn(check, message);
    Some(problem.for_devices(devices.iter().map(|device| &device.name)))
}

/// Fails the equipment that has neither `bmc` nor `readings`, and so can never pass.
fn unreadable(devices: &[Device], places: &DevicePlaces<'_>) -> Option<Problem> {
    let is_unreadable = |it: &&Device| it.role.is_facility_equipment() && !it.has(Via::Bmc);
    let unreadable: Vec<&Device> = devices.iter().filter(is_unreadable).collect();
    let message = "it has neither `bmc` nor `readings`, so it can never pass; add one, or remove \
                   the device if it has no controller";
    let place = places.of(unreadable.first()?, Field::Name);
    let problem = place.fail(LintCheck::Readings, message);
    Some(problem.for_devices(unreadable.iter().map(|device| &device.name)))
}

/// Warns of devices with the same command at the same address. It is no failure, since a gateway's
/// command may tell them apart by the name in its environment.
fn read_twice(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut by_source: IndexMap<_, Vec<&Device>> = IndexMap::new();
    for device in devices {
        if let Some(readings) = &device.readings
            && let Some(address) = &readings.address
        {
            let words = readings.command.as_ref().map(ReadingsCommand::words);
            let source = (address.canonical(), words);
            by_source.entry(source).or_default().push(device);
        }
    }
    let mut problems = Vec::new();
    for ((address, _), twins) in by_source {
        if twins.len() > 1 {
            let message = format!(
                "they have the same command and the same address, {address}, so one device may be \
                 read for all; correct the addresses, or pass `{{name}}` to the command"
            );
            let check = LintCheck::Duplicate(UniqueValue::Address);
            problems.extend(warn_of(&twins, check, message, places));
        }
    }
    problems
}

fn feed_problems(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut groups: IndexMap<(&Name, Role), Vec<&Device>> = IndexMap::new();
    for device in devices.iter().filter(|it| it.role.is_on_a_feed()) {
        let group = groups.entry((&device.rack, device.role));
        group.or_default().push(device);
    }
    let mut problems = Vec::new();
    let mut without_feed = Vec::new();
    for ((rack, role), group) in groups {
        let feeds: IndexSet<&Name> = group.iter().flat_map(|device| &device.feed).collect();
        // A rack's shelves need no feeds, unless some of them have one.
        if role == Role::PowerShelf && feeds.is_empty() {
            continue;
        }
        if group.iter().any(|device| device.feed.is_none()) {
            without_feed.extend(group.iter().filter(|device| device.feed.is_none()));
        } else if feeds.len() == 1 {
            let message = format!(
                "every {role} of {rack} is on feed {}, so the rack would not survive its loss; \
                 correct a `feed`, or add the devices of the other one",
                feeds[0]
            );
            problems.extend(warn_of(&group, LintCheck::Feed, message, places));
        }
    }
    let message = "it has no `feed`, so nothing says which devices fail together; add the name of \
                   the feed that it is plugged into, such as A or B";
    problems.extend(warn_of(&without_feed, LintCheck::Feed, message, places));
    problems
}

/// Warns of a CDU that stands in a rack of its own, and does not say which others it cools.
fn cooling_nothing(devices: &[Device], places: &DevicePlaces<'_>) -> Option<Problem> {
    let nodes = devices.iter().filter(|it| it.role == Role::Compute);
    let racks: HashSet<&Name> = nodes.map(|node| &node.rack).collect();
    let cools_nothing = |device: &&Device| {
        let cools_a_node = device.serves.iter().any(|rack| racks.contains(rack));
        device.role == Role::Cdu && !cools_a_node && !racks.is_empty()
    };
    let cdus: Vec<&Device> = devices.iter().filter(cools_nothing).collect();
    let message = "it serves no rack that has a compute device, so its leak would stop no load; \
                   list the racks that it cools under `serves`";
    warn_of(&cdus, LintCheck::Cooling, message, places)
}

/// Warns of a CDU among nodes that no CDU cools. Its `serves` may have been meant as an addition.
fn cooling_only_others(devices: &[Device], places: &DevicePlaces<'_>) -> Option<Problem> {
    let nodes = devices.iter().filter(|it| it.role == Role::Compute);
    let mut uncooled: HashSet<&Name> = nodes.map(|node| &node.rack).collect();
    for rack in devices.iter().flat_map(|device| &device.serves) {
        uncooled.remove(rack);
    }
    let is_among_them = |it: &&Device| it.role == Role::Cdu && uncooled.contains(&it.rack);
    let cdus: Vec<&Device> = devices.iter().filter(is_among_them).collect();
    let message = "no CDU serves the rack that it is listed in, so its leak would not stop the load \
                   there; if it cools that rack too, add the rack to `serves`";
    warn_of(&cdus, LintCheck::Cooling, message, places)
}

/// Warns of the limits that are open at the end where the danger is.
fn backward_limits(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut by_key: IndexMap<_, Vec<&Device>> = IndexMap::new();
    for device in devices {
        if device.role.is_on_a_feed() || device.role == Role::Cdu {
            for key_and_end in open_ends(&device.facility) {
                by_key.entry(key_and_end).or_default().push(device);
            }
        }
    }
    let mut problems = Vec::new();
    for ((key, end), holders) in by_key {
        let message =
            format!("`facility.{key}` has no {end} bound, so the worst values pass; add one");
        problems.extend(warn_of(&holders, LintCheck::BackwardLimit, message, places));
    }
    problems
}

/// The key of each limit that lacks the bound that matters, and which bound that is.
fn open_ends(limits: &Facility) -> Vec<(&'static str, &'static str)> {
    fn no_floor<Q: Quantity>(limit: Option<&Limit<Q>>) -> Option<&'static str> {
        (!limit?.has_lower_bound()).then_some("lower")
    }
    fn no_ceiling<Q: Quantity>(limit: Option<&Limit<Q>>) -> Option<&'static str> {
        (!limit?.has_upper_bound()).then_some("upper")
    }
    let ends = [
        ("coolant_flow", no_floor(limits.coolant_flow.as_ref())),
        (
            "dew_point_margin",
            no_floor(limits.dew_point_margin.as_ref()),
        ),
        ("coolant_supply", no_ceiling(limits.coolant_supply.as_ref())),
        ("coolant_rise", no_ceiling(limits.coolant_rise.as_ref())),
        ("circuit_load", no_ceiling(limits.circuit_load.as_ref())),
        (
            "phase_imbalance",
            no_ceiling(limits.phase_imbalance.as_ref()),
        ),
    ];
    let open = ends.into_iter().filter_map(|(key, end)| Some((key, end?)));
    open.collect()
}

fn missing_limits(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut by_keys: IndexMap<Vec<String>, Vec<&Device>> = IndexMap::new();
    for cdu in devices.iter().filter(|it| it.role == Role::Cdu) {
        let limits = NEEDED_BY_A_CDU.iter();
        let missing = limits.filter(|limit| (limit.value)(&cdu.facility).is_none());
        let keys: Vec<_> = missing.map(|it| format!("`facility.{}`", it.key)).collect();
        if !keys.is_empty() {
            by_keys.entry(keys).or_default().push(cdu);
        }
    }
    let mut problems = Vec::new();
    for (keys, cdus) in by_keys {
        let message = format!(
            "it has no {}, so the coolant is not held to what the racks need; take the figures \
             from the racks' maker",
            keys.join(" and no ")
        );
        problems.extend(warn_of(&cdus, LintCheck::Cooling, message, places));
    }
    problems
}

/// Warns of each limit that only devices with no use for it have. A CDU takes its limits from the
/// rack that lists it, and not from those that it serves.
fn unused_limits(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut by_holders: IndexMap<(Vec<&Name>, &[Role]), Vec<String>> = IndexMap::new();
    for limit in NEEDED_BY_A_CDU.iter().chain(&OTHER_LIMITS) {
        let mut by_value: IndexMap<String, Vec<&Device>> = IndexMap::new();
        for device in devices {
            if let Some(value) = (limit.value)(&device.facility) {
                by_value.entry(value).or_default().push(device);
            }
        }
        for (value, holders) in by_value {
            if !holders.iter().any(|it| limit.users.contains(&it.role)) {
                let names = holders.iter().map(|device| &device.name).collect();
                let unused = by_holders.entry((names, limit.users)).or_default();
                unused.push(format!("`{}: {value}`", limit.key));
            }
        }
    }

    let by_name: HashMap<&Name, &Device> = devices.iter().map(|it| (&it.name, it)).collect();
    let mut problems = Vec::new();
    for ((holders, users), unused) in by_holders {
        let users: Vec<String> = users.iter().map(Role::to_string).collect();
        let message = format!(
            "nothing uses {} on {}; only a {} is held to such a limit, so set it on one, or remove it",
            list(unused),
            fold(&holders),
            users.join(" or a ")
        );
        let place = places.of(by_name[holders[0]], Field::Rack);
        problems.push(place.warn(LintCheck::UnusedLimit, message));
    }
    problems
}
