//! `bringup checks`, which lists the checks of `preflight`, `accept` and `drift`.

use serde_json::{Value, json};

use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::checks::{CHECKS, Check};
use crate::model::SCHEMA;
use crate::model::check::CheckId;
use crate::report::layout::table;
use crate::{acceptance, drift};

/// Runs `bringup checks`.
pub fn run(context: &Context) -> CommandResult {
    let json = json!({
        "schema": SCHEMA,
        "checks": Value::from_iter(CHECKS.iter().map(preflight_check_json)),
        "acceptance_checks": Value::from_iter(acceptance::CHECKS.iter().map(other_check_json)),
        "drift_checks": Value::from_iter(drift::CHECKS.iter().map(other_check_json)),
    });
    context.show(&json, text)?;
    Ok(Exit::Pass)
}

fn preflight_check_json(check: &Check) -> Value {
    let scope = if check.is_per_rack() {
        "rack"
    } else {
        "device"
    };
    json!({
        "id": check.id,
        "via": check.via,
        "scope": scope,
        "roles": check.roles,
        "about": check.about,
    })
}

fn other_check_json((id, about): &(CheckId, &str)) -> Value {
    json!({"id": id, "about": about})
}

fn text() -> String {
    let mut rows = Vec::new();
    for check in CHECKS {
        rows.push([
            check.id.to_string(),
            check.via.to_string(),
            check.about.into(),
        ]);
    }
    for (id, about) in acceptance::CHECKS.iter() {
        rows.push([id.as_str(), "accept", about].map(String::from));
    }
    for (id, about) in drift::CHECKS {
        rows.push([id.as_str(), "drift", about].map(String::from));
    }
    table("", &["check", "via", "passes when"], rows)
}
