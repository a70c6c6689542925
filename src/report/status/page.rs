//! The status as one HTML page that needs no network and has no script.
//!
//! The template escapes every value. Only the style sheet is marked as safe.

use jiff::Timestamp;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::chart;
use super::words::{FindingGroup, age, folded_by, note_in_words, places_of, state_of};
use crate::history::RolloutStage;
use crate::history::status::{Activity, DeviceStatus, Fault, RackStatus, SiteStatus};
use crate::model::finding::Status;
use crate::model::range::fold;
use crate::model::text::{count, format_time, list};
use crate::report::html::make_printable;

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const MOST_FAULTS: usize = 6;
/// A floor of up to this many racks has large tiles, and one of more than the second, small ones.
const FEW_RACKS: usize = 8;
const MANY_RACKS: usize = 60;

/// The whole page.
pub fn render(status: &SiteStatus) -> Result<String, tera::Error> {
    let mut values = page_values(status);
    make_printable(&mut values);
    let mut context = Context::from_serialize(&values)?;
    context.insert("style", STYLE);
    let mut tera = Tera::new();
    tera.add_raw_template("page.html", TEMPLATE)?;
    let page = tera.render("page.html", &context)?;
    // The template's indentation would be a third of a large page.
    let lines = page
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.is_empty());
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

fn page_values(status: &SiteStatus) -> Value {
    let racks = status
        .by_rack()
        .map(|(rack, devices)| rack_values(rack, devices, status.at));
    let racks: Vec<Value> = racks.collect();
    let mut held_up: Vec<(&RackStatus, &Value)> = status.racks.iter().zip(&racks).collect();
    held_up.retain(|(rack, _)| is_held_up(rack));
    held_up.sort_by_key(|(rack, _)| (rack.since.is_none(), rack.since));
    let held_up: Vec<&Value> = held_up.into_iter().map(|(_, values)| values).collect();

    let racks_where = |is_counted: fn(&RackStatus) -> bool| {
        status.racks.iter().filter(|rack| is_counted(rack)).count()
    };
    let most_common = status.faults.first().map_or(1, |fault| fault.devices.len());
    let faults = status.faults.iter().take(MOST_FAULTS);
    let under_way = status.under_way.iter();
    let floor_size = match status.racks.len() {
        racks if racks <= FEW_RACKS => "few",
        racks if racks <= MANY_RACKS => "some",
        _ => "many",
    };
    json!({
        "inventory": status.inventory,
        "at": format_time(status.at),
        "simulated": status.simulated,
        "requires": status.requires,
        "rack_count": count(status.racks.len(), "rack"),
        "accepted_racks": racks_where(|rack| rack.stage >= RolloutStage::Accepted),
        "unowned_racks": racks_where(|rack| is_held_up(rack) && rack.owner.is_none()),
        "tally": status.tally,
        "stages": RolloutStage::ALL.map(|stage| stage_values(stage, status)),
        "floor_size": floor_size,
        "columns": chart::columns(status),
        "faults": Vec::from_iter(faults.map(|fault| fault_values(fault, most_common))),
        "more_faults": status.faults.len().saturating_sub(MOST_FAULTS),
        "under_way": Vec::from_iter(under_way.map(|activity| activity_values(activity, status))),
        "unreadable": status.unreadable,
        "held_up": held_up,
        "racks": racks,
    })
}

/// Whether a fault stands in a rack, or a note says that it waits for something.
fn is_held_up(rack: &RackStatus) -> bool {
    !rack.blockers.is_empty() || (rack.next.is_some() && !rack.notes.is_empty())
}

/// A rack that has fallen back to the first stage has been checked, and must not seem untouched.
fn title_of_rack(rack: &RackStatus) -> &'static str {
    let has_failure = rack.blockers.iter().any(|it| it.status == Status::Fail);
    if rack.stage == RolloutStage::Unseen && has_failure {
        return "Fails checks";
    }
    title(rack.stage)
}

/// What a manager would call a stage.
fn title(stage: RolloutStage) -> &'static str {
    match stage {
        RolloutStage::Unseen => "Unchecked",
        RolloutStage::BmcChecked => "BMC checked",
        RolloutStage::Checked => "Checked",
        RolloutStage::Accepted => "Accepted",
        RolloutStage::Signed => "Signed",
    }
}

fn stage_values(stage: RolloutStage, status: &SiteStatus) -> Value {
    let racks = status.racks.iter().filter(|rack| rack.stage == stage);
    json!({"name": stage, "title": title(stage), "racks": racks.count()})
}

fn fault_values(fault: &Fault, most_common: usize) -> Value {
    json!({
        "check": fault.check,
        "message": fault.message,
        "devices": count(fault.devices.len(), "device"),
        "racks": count(fault.racks.len(), "rack"),
        "percent": 100 * fault.devices.len() / most_common.max(1),
    })
}

fn activity_values(activity: &Activity, status: &SiteStatus) -> Value {
    json!({
        "state": state_of(activity),
        "command": activity.command,
        "places": places_of(activity, status),
        "operator": activity.operator,
        "age": age(activity.started, status.at),
        "id": activity.id,
    })
}

fn rack_values(rack: &RackStatus, devices: &[DeviceStatus], now: Timestamp) -> Value {
    let worst = rack.blockers.first().map(|fault| {
        json!({
            "check": fault.check,
            "message": fault.message,
            "devices": fold(&fault.devices),
            "others": list(rack.blockers[1..].iter().map(|other| &other.check)),
        })
    });
    let mut notes: Vec<String> = rack
        .notes
        .iter()
        .map(|note| note_in_words(note, now))
        .collect();
    let of_devices = folded_by(devices, |device| {
        device.notes.iter().map(|note| note_in_words(note, now))
    });
    notes.extend(
        of_devices
            .into_iter()
            .map(|(note, names)| format!("{names}: {note}")),
    );
    let missing = folded_by(devices, |device| device.missing.iter().map(|it| &it.text));
    let missing = missing
        .into_iter()
        .map(|(text, names)| format!("{names}: {text}"));
    let groups = FindingGroup::all_of(devices);
    json!({
        "name": rack.name,
        "stage": rack.stage,
        "title": title_of_rack(rack),
        "ready": rack.tally.devices_ready,
        "total": rack.tally.devices_total,
        "percent_ready": 100 * rack.tally.devices_ready / rack.tally.devices_total.max(1),
        "is_held_up": is_held_up(rack),
        "worst": worst,
        "remark": rack.notes.iter().find_map(|note| note.words()),
        "owner": rack.owner,
        "age": rack.since.map(|since| age(since, now)),
        "next": rack.next,
        "notes": notes,
        "missing": Vec::from_iter(missing),
        "devices_by_stage": devices_by_stage(devices),
        "findings": Vec::from_iter(groups.iter().map(|group| finding_values(group, now))),
    })
}

/// Whether a finding is the device's own, and not a neighbour's.
fn has_fault(device: &DeviceStatus) -> bool {
    let mut findings = device.findings.iter();
    findings.any(|open| open.finding.neighbour.is_none())
}

fn devices_by_stage(devices: &[DeviceStatus]) -> Vec<Value> {
    let mut groups = Vec::new();
    for stage in RolloutStage::ALL.into_iter().rev() {
        let members = devices.iter().filter(|device| device.stage == stage);
        let members = members.map(|it| json!({"name": it.name, "has_fault": has_fault(it)}));
        let members: Vec<Value> = members.collect();
        if !members.is_empty() {
            groups.push(json!({"stage": stage, "title": title(stage), "devices": members}));
        }
    }
    groups
}

fn finding_values(group: &FindingGroup<'_>, now: Timestamp) -> Value {
    let first = &group.first().finding;
    let details = group.details(now).into_iter();
    json!({
        "status": first.status,
        "devices": fold(group.devices()),
        "check": first.check,
        "message": first.message,
        "age": group.since().map(|since| age(since, now)),
        "details": Vec::from_iter(details.map(|(label, text)| json!({"label": label, "text": text}))),
    })
}
