//! The rows of `bios show`: each setting's values, beside the baseline's pin.

use serde::Serialize;
use serde_json::Value;

use super::value::meets;
use crate::checks::names_setting;
use crate::config::pin::Pin;
use crate::model::reading::Reading;
use crate::model::text::list;
use crate::plan::snapshot::DeviceSnapshot;

/// One BIOS setting, as `bios show` lists it. Its JSON is a contract.
#[derive(Serialize)]
pub struct ShownSetting {
    pub name: String,
    /// The value in force. None for a pin that names no setting of this BIOS.
    pub value: Option<Value>,
    /// The value that the next boot will apply, if it differs.
    pub pending: Option<Value>,
    /// What the baseline allows, in words. None if the setting is not pinned.
    pub pinned: Option<String>,
    /// Whether both values meet the pin. None if the setting is not pinned.
    pub as_pinned: Option<bool>,
}

/// Lists every setting of the device's BIOS, and then each pin that names none of them.
pub fn show(snapshot: &DeviceSnapshot<'_>) -> Reading<Vec<ShownSetting>> {
    let bios = snapshot.controls()?.bios()?;
    let all_pins = &snapshot.baseline().bios;
    let mut rows = Vec::new();
    for (name, value) in &bios.current {
        let pins: Vec<&Pin> = all_pins
            .iter()
            .filter(|(pattern, _)| names_setting(pattern, name))
            .map(|(_, pin)| pin)
            .collect();
        rows.push(row(name, value, bios.pending.get(name), &pins));
    }
    for (pattern, pin) in all_pins {
        if !bios.current.keys().any(|name| names_setting(pattern, name)) {
            rows.push(ShownSetting {
                name: pattern.clone(),
                value: None,
                pending: None,
                pinned: Some(pin.to_string()),
                as_pinned: Some(false),
            });
        }
    }
    Ok(rows)
}

fn row(name: &str, value: &Value, pending: Option<&Value>, pins: &[&Pin]) -> ShownSetting {
    let mut row = ShownSetting {
        name: name.into(),
        value: Some(value.clone()),
        pending: pending.cloned(),
        pinned: None,
        as_pinned: None,
    };
    if !pins.is_empty() {
        let meets_all = |value: &Value| pins.iter().all(|pin| meets(pin, value));
        row.pinned = Some(list(pins));
        row.as_pinned = Some(meets_all(value) && pending.is_none_or(meets_all));
    }
    row
}
