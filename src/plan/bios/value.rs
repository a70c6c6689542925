//! The values of BIOS settings: comparing one with a pin, and choosing one that meets a pin.
//!
//! An [`AttributeRule`] is what the BIOS's attribute registry says about a setting. Not every BMC
//! has one. Each error here continues a sentence that begins with the setting's name.

use serde_json::Value;

use crate::config::pin::{Pin, bounds};
use crate::facts::bmc::controls::AttributeRule;
use crate::model::evidence::REDACTED;
use crate::model::text::list;

/// A setting's value as it is shown and compared. A string loses its quotes and its padding.
pub fn value_text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.trim().into(),
        None => value.to_string(),
    }
}

/// Whether `pin` allows `value`.
pub fn meets(pin: &Pin, value: &Value) -> bool {
    pin.allows(&value_text(value)) == Some(true)
}

/// A value that both `pin` and `rule` allow, of the same JSON type as the `current` one.
pub fn value_to_write(
    pin: &Pin,
    current: &Value,
    rule: Option<&AttributeRule>,
) -> Result<Value, String> {
    if current == REDACTED || current.is_null() || rule.is_some_and(|rule| rule.is_password) {
        return Err("is a password, or cannot be read back".into());
    }
    let listed = match rule {
        Some(rule) => listed_values(rule, current),
        None => Vec::new(),
    };
    let chosen = choose(pin, &listed)?;
    match current {
        Value::Bool(_) => {
            let flag: bool = chosen
                .parse()
                .map_err(|_| format!("takes true or false, and not {chosen}"))?;
            Ok(flag.into())
        }
        Value::Number(_) => {
            let number: i64 = chosen
                .parse()
                .map_err(|_| format!("takes a whole number, and not {chosen}"))?;
            check_bounds(chosen, number as f64, "range", rule)?;
            Ok(number.into())
        }
        _ => {
            if listed.is_empty() {
                check_bounds(chosen, chosen.len() as f64, "length", rule)?;
            }
            Ok(chosen.into())
        }
    }
}

/// The values that the registry lists for an enumeration, spelt as this BMC spells them.
///
/// The registry gives each value a name and a display name. Supermicro's `Bios` resource holds the
/// display names, and other vendors' hold the names. The `current` value shows which it is here.
fn listed_values<'a>(rule: &'a AttributeRule, current: &Value) -> Vec<&'a String> {
    let current = value_text(current);
    let mut names = Vec::new();
    let mut display_names = Vec::new();
    for [name, display_name] in &rule.values {
        names.push(name.as_ref());
        display_names.push(display_name.as_ref());
    }
    let uses_display_names =
        !names.contains(&Some(&current)) && display_names.contains(&Some(&current));
    let spellings = if uses_display_names {
        display_names
    } else {
        names
    };
    spellings.into_iter().flatten().collect()
}

/// The first exact value in `pin` that the BIOS takes, or else the first `listed` value that meets
/// the pin. `listed` is empty for a setting that is not an enumeration.
fn choose<'a>(pin: &'a Pin, listed: &[&'a String]) -> Result<&'a str, String> {
    for choice in pin.choices() {
        let is_exact = !choice.contains(['*', '?']) && bounds(choice).is_none();
        let is_taken = listed.is_empty() || listed.contains(&choice);
        if is_exact && is_taken && pin.allows(choice) == Some(true) {
            return Ok(choice);
        }
    }
    for choice in listed {
        if pin.allows(choice) == Some(true) {
            return Ok(choice);
        }
    }
    if listed.is_empty() {
        Err(format!("is pinned as {pin}, which is no one value to set"))
    } else {
        Err(format!("cannot be {pin}; it takes {}", list(listed)))
    }
}

/// Refuses the value `chosen` if its `size` is outside the rule's bounds. `measure` says what the
/// bounds limit: the range of a number, or the length of a string.
fn check_bounds(
    chosen: &str,
    size: f64,
    measure: &str,
    rule: Option<&AttributeRule>,
) -> Result<(), String> {
    let Some(rule) = rule else {
        return Ok(());
    };
    let [low, high] = rule.range;
    if low.is_some_and(|low| size < low) || high.is_some_and(|high| size > high) {
        let low = low.map(|low| low.to_string()).unwrap_or_default();
        let high = high.map(|high| high.to_string()).unwrap_or_default();
        return Err(format!(
            "cannot be {chosen}; its {measure} is {low}..{high}"
        ));
    }
    Ok(())
}
