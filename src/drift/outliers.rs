//! The check `drift.odd`: finds the devices that differ from most similar devices in the same run.
//!
//! A majority can be wrong, so this check only warns.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::source::DriftSource;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};

/// Among fewer devices than this, none is an outlier.
const MIN_DEVICES: usize = 3;

/// The checks whose values should be the same on similar devices.
const UNIFORM_CHECKS: [CheckId; 3] = [
    check_ids::DRIFT_FIRMWARE,
    check_ids::DRIFT_BIOS,
    check_ids::DRIFT_SOFTWARE,
];

/// What similar devices have in common.
#[derive(PartialEq, Eq, Hash)]
struct PeerGroup {
    role: Role,
    baseline: Option<String>,
    model: ReportedModel,
}

/// The model that a device's BMC reports.
#[derive(PartialEq, Eq, Hash)]
enum ReportedModel {
    BmcNotRead,
    /// The BMC was read. Some BMCs report no model.
    Read(Option<String>),
}

/// Identifies one item among all of a device's sources.
#[derive(PartialEq, Eq, Hash)]
struct ItemKey {
    source: &'static str,
    name: String,
}

/// One device's values that should match those of similar devices.
pub(super) struct DeviceProfile {
    group: PeerGroup,
    values: Vec<(ItemKey, String)>,
}

impl DeviceProfile {
    /// Keeps the firmware versions, BIOS settings and software versions that could be read.
    pub fn new(device: &Device, observed: &Observed, sources: Vec<DriftSource>) -> Self {
        let mut values = Vec::new();
        for source in sources {
            if !UNIFORM_CHECKS.contains(&source.check) {
                continue;
            }
            for (name, item) in source.items {
                if let Ok(value) = item.value {
                    let source = source.name;
                    values.push((ItemKey { source, name }, value));
                }
            }
        }

        let model = match observed.bmc() {
            Ok(bmc) => ReportedModel::Read(bmc.identity.model.clone()),
            Err(_) => ReportedModel::BmcNotRead,
        };
        let group = PeerGroup {
            role: device.role,
            baseline: device.baseline.clone(),
            model,
        };
        Self { group, values }
    }
}

/// For one item, the devices that have each value.
type DevicesByValue<'a> = IndexMap<String, Vec<&'a Name>>;

/// Counts which devices have each value of each item, within each group of similar devices.
#[derive(Default)]
pub(super) struct ValueTally<'a> {
    groups: IndexMap<PeerGroup, IndexMap<ItemKey, DevicesByValue<'a>>>,
}

impl<'a> ValueTally<'a> {
    /// Counts one device's values.
    pub fn add(&mut self, device: &'a Name, profile: DeviceProfile) {
        let items = self.groups.entry(profile.group).or_default();
        for (key, value) in profile.values {
            let devices_by_value = items.entry(key).or_default();
            devices_by_value.entry(value).or_default().push(device);
        }
    }

    /// By device, a warning for each item in which the device differs from its group's majority.
    pub fn outliers(self) -> HashMap<Name, Vec<Finding>> {
        let mut findings = HashMap::new();
        for items in self.groups.values() {
            for (key, devices_by_value) in items {
                add_outliers(&key.name, devices_by_value, &mut findings);
            }
        }
        findings
    }
}

/// Warns of each device that lacks the value which more than half of the devices have.
fn add_outliers(
    item: &str,
    devices_by_value: &DevicesByValue<'_>,
    findings: &mut HashMap<Name, Vec<Finding>>,
) {
    let total: usize = devices_by_value.values().map(Vec::len).sum();
    if total < MIN_DEVICES {
        return;
    }
    let majority = devices_by_value
        .iter()
        .find(|(_, devices)| devices.len() * 2 > total);
    let Some((usual_value, usual_devices)) = majority else {
        return;
    };

    for (value, devices) in devices_by_value {
        if value == usual_value {
            continue;
        }
        let warning = Finding::warn(
            "it differs from most similar devices",
            "find out which value is right, and pin it in the baseline",
        );
        let finding = Finding {
            check: check_ids::DRIFT_ODD,
            subject: Some(item.to_owned()),
            expected: Some(format!(
                "{usual_value}, as on {} of {total}",
                usual_devices.len()
            )),
            observed: Some(value.clone()),
            ..warning
        };
        for &device in devices {
            let own = findings.entry(device.clone()).or_default();
            own.push(finding.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_needs_a_majority_among_at_least_three() {
        // Each letter is one device's value.
        for (values, outlier_count) in [
            ("AB", 0),
            ("AAA", 0),
            ("AAB", 1),
            ("ABC", 0),
            ("AABB", 0),
            ("AAABC", 2),
        ] {
            let names: Vec<Name> = (0..values.len())
                .map(|number| format!("n{number}").parse().unwrap())
                .collect();
            let mut devices_by_value = DevicesByValue::new();
            for (value, name) in values.chars().zip(&names) {
                devices_by_value.entry(value.into()).or_default().push(name);
            }

            let mut findings = HashMap::new();
            add_outliers("bios", &devices_by_value, &mut findings);
            assert_eq!(findings.len(), outlier_count, "{values}");
        }
    }
}
