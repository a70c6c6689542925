//! Cuts two large reports down to where they differ, without holding the signed one in memory.
//!
//! The signed report is read one device at a time. A device whose results are those of the fresh
//! judgement is left out of both, and what remains is small enough for `comparison.rs`.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::Read;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::comparison::{Comparison, FLAGS};
use crate::model::finding::{DeviceReport, Report};
use crate::model::json::Walk;
use crate::report::signing::Headline;

/// What is compared of a device. The values are not typed, since another version wrote them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct DeviceResults {
    name: String,
    verdict: Value,
    serial: Value,
    findings: Vec<FindingResults>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FindingResults {
    stage: Value,
    check: Value,
    subject: Value,
    status: Value,
    observed: Value,
    racks: Value,
}

/// How a signed report differs from a fresh one, and the verdict that it has.
pub struct ComparedReport {
    pub comparison: Comparison,
    pub signed_verdict: Value,
}

/// Compares the JSON in `signed` with `current`. [`Comparison::new`] explains `original`, which is
/// ignored if it cannot be read.
pub fn compare_reports(
    signed: impl Read,
    current: &Report,
    original: Option<impl Read>,
) -> serde_json::Result<ComparedReport> {
    let devices = current.devices.iter();
    let mut unmatched: HashMap<&str, &DeviceReport> =
        devices.map(|it| (it.name.as_str(), it)).collect();
    let mut matched = HashSet::new();
    let signed = read_results(signed, &mut |device| {
        // A device is matched only once, so that a second entry of its name is a difference.
        let fresh = unmatched.remove(device.name.as_str());
        let is_same = fresh.is_some_and(|fresh| results_of(fresh).is_ok_and(|it| it == *device));
        if is_same {
            matched.insert(device.name.clone());
        }
        !is_same
    })?;
    let original = original.and_then(|original| {
        read_results(original, &mut |device| !matched.contains(&device.name)).ok()
    });

    let mut differing = Vec::new();
    for device in &current.devices {
        if !matched.contains(device.name.as_str()) {
            differing.push(results_of(device)?);
        }
    }
    let mut shared = Vec::new();
    for finding in &current.findings {
        shared.push(FindingResults::deserialize(json!(finding))?);
    }
    let is_accepted = Headline::of(current).is_accepted;
    let checklist = json!(current.paperwork.checklist);
    let current = json!({
        "verdict": current.verdict,
        "simulated": current.simulated,
        "partial": current.partial,
        "rejudged": current.rejudged,
        "racks": current.racks,
        "findings": shared,
        "devices": differing,
    });
    let mut comparison = Comparison::new(&signed, &current, original.as_ref());
    if signed["accepted"] == true && !is_accepted {
        let claim = "it was signed as a full acceptance, and is none";
        comparison.differences.push(claim.into());
    }
    if signed["checklist"].items() != checklist.items() {
        let claim = "its checklist is not what the record's attestations give";
        comparison.differences.push(claim.into());
    }
    Ok(ComparedReport {
        comparison,
        signed_verdict: signed["verdict"].clone(),
    })
}

fn results_of(device: &DeviceReport) -> serde_json::Result<DeviceResults> {
    DeviceResults::deserialize(json!(device))
}

type DeviceFilter<'a> = &'a mut dyn FnMut(&DeviceResults) -> bool;

/// Reads what is compared of a report, with only the devices for which `is_kept` is true.
fn read_results(input: impl Read, is_kept: DeviceFilter<'_>) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_reader(input);
    let report = deserializer.deserialize_map(ReportVisitor(is_kept))?;
    deserializer.end()?;
    Ok(report)
}

struct ReportVisitor<'a>(DeviceFilter<'a>);

impl<'de> Visitor<'de> for ReportVisitor<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a report")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut report = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            let value = match key.as_str() {
                "devices" => json!(members.next_value_seed(DevicesVisitor(&mut *self.0))?),
                "findings" => json!(members.next_value::<Vec<FindingResults>>()?),
                "verdict" | "accepted" | "racks" | "checklist" => members.next_value()?,
                flag if FLAGS.contains(&flag) => members.next_value()?,
                _ => {
                    members.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            // Readers differ over which of two values of one key counts.
            if report.insert(key, value).is_some() {
                return Err(serde::de::Error::custom("a key is given twice"));
            }
        }
        Ok(report.into())
    }
}

struct DevicesVisitor<'a>(DeviceFilter<'a>);

impl<'de> DeserializeSeed<'de> for DevicesVisitor<'_> {
    type Value = Vec<DeviceResults>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for DevicesVisitor<'_> {
    type Value = Vec<DeviceResults>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of devices")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut devices: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(device) = devices.next_element()? {
            if (self.0)(&device) {
                kept.push(device);
            }
        }
        Ok(kept)
    }
}
