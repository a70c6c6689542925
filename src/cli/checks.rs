//! `bringup checks`.

use serde_json::{Value, json};

use super::context::Context;
use super::{CommandResult, Exit};
use crate::acceptance;
use crate::checks::{CHECKS, Check};
use crate::drift;
use crate::model::SCHEMA;
use crate::report::layout::table;

pub fn run(context: &Context) -> CommandResult {
    let describe = |check: &Check| {
        let scope = if check.is_per_rack() {
            "rack"
        } else {
            "device"
        };
        json!({"id": check.id, "via": check.via, "scope": scope, "roles": check.roles, "about": check.about})
    };
    let of_accept = acceptance::CHECKS
        .iter()
        .map(|(id, about)| json!({"id": id, "about": about}));
    let of_drift = drift::CHECKS
        .iter()
        .map(|(id, about)| json!({"id": id, "about": about}));
    let json = json!({
        "schema": SCHEMA, "checks": Value::from_iter(CHECKS.iter().map(describe)),
        "acceptance_checks": Value::from_iter(of_accept), "drift_checks": Value::from_iter(of_drift),
    });
    context.show(&json, || {
        let rows = CHECKS.iter().map(|check| {
            [
                check.id.to_string(),
                check.via.to_string(),
                check.about.into(),
            ]
        });
        let of_accept = acceptance::CHECKS
            .iter()
            .map(|(id, about)| [id.as_str(), "accept", *about].map(String::from));
        table(
            "",
            &["check", "via", "passes when"],
            rows.chain(of_accept).chain(
                drift::CHECKS
                    .iter()
                    .map(|(id, about)| [id.as_str(), "drift", *about].map(String::from)),
            ),
        )
    })?;
    Ok(Exit::Pass)
}
