//! Reads a CDU's leak detectors.
//!
//! One detector may show in three places: under the CDU's `LeakDetection`, in one of its groups,
//! and under the chassis. All are read. It counts once, with the worst state that any place gives.

use super::links::{child, child_members};
use crate::facts::bmc::leaks::{LeakDetector, detector, summaries_of};
use crate::facts::bmc::resource::{Resource, id_of, same_path};
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Unread};

/// One place's view of a detector.
struct Sighting {
    detector: LeakDetector,
    /// Its `Name`, by which a group may refer to it.
    label: Option<String>,
}

/// The detectors of a CDU that is housed in `chassis`.
pub fn read<'a>(
    tree: &Tree<'a>,
    cdu: Resource<'a>,
    chassis: &Listing<Resource<'a>>,
) -> Listing<LeakDetector> {
    let mut detections = Listing::optional(child(tree, cdu, "LeakDetection"));
    detections.append(chassis.clone().flat_map(|it| detection_in(tree, it)));

    let mut places = Vec::new();
    for detection in &detections.items {
        places.push(child_members(tree, *detection, "LeakDetectors").map(sighting));
    }
    for chassis in &chassis.items {
        if chassis.link("LeakDetectors").is_some() {
            places.push(child_members(tree, *chassis, "LeakDetectors").map(sighting));
        }
    }
    for detection in &detections.items {
        for group in detection.nested_list("LeakDetectorGroups") {
            places.push(members_of_group(tree, group));
        }
    }

    let mut known = Vec::new();
    let mut gaps = detections.gaps;
    for place in places {
        gaps.extend(place.gaps);
        add_place(&mut known, place.items);
    }
    let mut items: Vec<LeakDetector> = known.into_iter().map(|it| it.detector).collect();
    if !items.iter().any(LeakDetector::is_in_alarm) {
        items.extend(detections.items.into_iter().flat_map(summaries_of));
        items.extend(leak_condition(cdu));
    }
    let concerning_leaks = |gap| Unread {
        concerns_leak: true,
        ..gap
    };
    let gaps = gaps.into_iter().map(concerning_leaks).collect();
    Listing { items, gaps }
}

/// The `LeakDetection` of a chassis' `ThermalSubsystem`.
fn detection_in<'a>(tree: &Tree<'a>, chassis: Resource<'a>) -> Listing<Resource<'a>> {
    let subsystem = Listing::optional(tree.follow_if_served(chassis, "ThermalSubsystem"));
    subsystem.flat_map(|it| Listing::optional(tree.follow(it, "LeakDetection")))
}

fn sighting(resource: Resource<'_>) -> Sighting {
    Sighting {
        detector: detector(resource),
        label: resource.text("Name"),
    }
}

/// The detectors that a group gives excerpts of. One whose excerpt has no state is fetched.
fn members_of_group<'a>(tree: &Tree<'a>, group: Resource<'a>) -> Listing<Sighting> {
    let group_name = group.text("GroupName").unwrap_or("leak".into());
    let mut members = Listing::default();
    for (excerpt, number) in group.nested_list("Detectors").into_iter().zip(1..) {
        let source = excerpt.get("DataSourceUri").text();
        if let Some(path) = source.or(excerpt.get("@odata.id").text())
            && excerpt.body.get("DetectorState").is_none()
        {
            members.push(tree.get(path).map(sighting));
            continue;
        }
        let label = excerpt.text("DeviceName");
        let name = source.map(|path| id_of(path).to_owned()).or(label.clone());
        let detector = LeakDetector {
            name: name.unwrap_or_else(|| format!("{group_name} detector {number}")),
            path: source.unwrap_or(group.path).into(),
            ..detector(excerpt)
        };
        members.push(Ok(Sighting { detector, label }));
    }
    members
}

/// Adds what one place shows. A detector that an earlier place showed keeps its worse state.
fn add_place(known: &mut Vec<Sighting>, place: Vec<Sighting>) {
    let from_earlier_places = known.len();
    for new in place {
        let name = &new.detector.name;
        let is_same = |old: &&mut Sighting| {
            same_path(&old.detector.name, name) || old.label.as_ref() == Some(name)
        };
        match known[..from_earlier_places].iter_mut().find(is_same) {
            Some(old) if concern(&new.detector) > concern(&old.detector) => *old = new,
            Some(_) => {}
            None => known.push(new),
        }
    }
}

/// A key by which a detector in alarm sorts after one that is not watching, and that after a dry one.
fn concern(detector: &LeakDetector) -> (bool, bool) {
    let is_dry = detector.state.as_deref() == Some("OK") && detector.status.alarm().is_none();
    (detector.is_in_alarm(), !is_dry)
}

/// A leak that the CDU lists among its conditions, by a message id such as `LeakDetectedCritical`.
fn leak_condition(cdu: Resource<'_>) -> Option<LeakDetector> {
    let conditions = cdu["Status"]["Conditions"].items();
    let leak = conditions.iter().find(|condition| {
        let id = condition["MessageId"].text().unwrap_or_default();
        id.ends_with("LeakDetectedCritical") || id.ends_with("LeakDetectedWarning")
    })?;
    let reason = leak["Message"].text().unwrap_or("it reports a leak");
    Some(LeakDetector {
        name: "leak condition".into(),
        state: None,
        status: RedfishStatus::of(cdu).critical(reason),
        path: cdu.path.into(),
        is_summary: true,
    })
}
