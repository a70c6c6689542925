//! An NVLink switch tray's operating system.

use serde_json::Value;

use super::Version;
use super::probe::{Lane, Outputs, Probe};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::Reading;

const TOOL: &str = "NVOS's nv";

pub static VERSION: Probe = Probe::new("nvos-version", "nv show system version -o json").from(TOOL);
pub static HEALTH: Probe = Probe::new("nvos-health", "nv show system health -o json").from(TOOL);
pub static CLUSTER: Probe = Probe::new("nvos-cluster", "nv show cluster -o json")
    .from(TOOL)
    .lane(Lane::Services);
pub static APPS: Probe = Probe::new("nvos-apps", "nv show cluster apps running -o json")
    .from(TOOL)
    .lane(Lane::Services);

#[derive(Debug)]
pub struct Health {
    pub status: String,
    pub issues: Vec<String>,
}

#[derive(Debug)]
pub struct App {
    pub status: String,
    pub reason: Option<String>,
}

fn json<T>(
    outputs: &Outputs<'_>,
    probe: &Probe,
    read: impl FnOnce(Value) -> Option<T>,
) -> Reading<T> {
    outputs.parsed(probe, |text| read(serde_json::from_str(text).ok()?))
}

/// Its place has moved between releases.
pub fn version(outputs: &Outputs<'_>) -> Reading<Version> {
    json(outputs, &VERSION, |reply| {
        let places = [
            &reply["product-release"],
            &reply["image"]["build-id"],
            &reply["image"],
            &reply["version"],
        ];
        let name = places.into_iter().find_map(Lenient::text)?;
        Some(Version::with_alias(name.trim_start_matches("nvos-"), name))
    })
}

pub fn health(outputs: &Outputs<'_>) -> Reading<Health> {
    json(outputs, &HEALTH, |reply| {
        let issues = reply["issues"].members();
        let issues = issues.map(|(part, issue)| {
            format!(
                "{part}: {}",
                issue["issue"].scalar().unwrap_or_else(|| issue.to_string())
            )
        });
        Some(Health {
            status: reply["status"].scalar()?,
            issues: issues.collect(),
        })
    })
}

/// NMX-C, which holds the rack's fabric manager. None on a tray that is not set to run it.
pub fn controller(outputs: &Outputs<'_>) -> Reading<Option<App>> {
    if json(outputs, &CLUSTER, |reply| reply["state"].scalar())? == "disabled" {
        return Ok(None);
    }
    json(outputs, &APPS, |apps| {
        let app = &apps["nmx-controller"];
        let status = if app.is_null() && apps.is_object() {
            "not running".into()
        } else {
            app["status"].scalar()?
        };
        Some(Some(App {
            status,
            reason: app["reason"].scalar(),
        }))
    })
}
