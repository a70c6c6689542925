//! NVMe controllers and their health.

use serde_json::Value;

use super::probe::{Lane, Outputs, Probe, files};
use crate::facts::json::Lenient;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::Celsius;

pub static CONTROLLERS: Probe = Probe::new(
    "nvme",
    "cd /sys/class || exit; grep -sH . nvme/*/state nvme/*/transport nvme/*/model nvme/*/serial nvme/*/subsysnqn; true",
);

/// One drive's failure must not hide the others, so only a total failure is the probe's.
pub static HEALTH: Probe = Probe::new(
    "nvme-health",
    r#"command -v nvme >/dev/null || exit 127; s=1; for c in $(grep -sl pcie /sys/class/nvme/*/transport | cut -d/ -f5); do echo "== $c"; $SUDO nvme smart-log "/dev/$c" -o json && s=0; done; exit $s"#,
)
.from("nvme-cli")
.lane(Lane::Storage)
.needs_root(&["/usr/sbin/nvme smart-log /dev/nvme[0-9] -o json", "/usr/sbin/nvme smart-log /dev/nvme[0-9][0-9] -o json"]);

#[derive(Debug)]
pub struct Controller {
    pub name: String,
    /// `live` when it works.
    pub state: String,
    /// A drive in this machine, and not a path over a fabric.
    pub local: bool,
    pub model: Option<String>,
    pub serial: Option<String>,
    pub subsystem: Option<String>,
}

#[derive(Debug)]
pub struct Health {
    pub name: String,
    pub critical_warning: f64,
    pub media_errors: f64,
    pub spare: f64,
    pub spare_threshold: f64,
    pub percent_used: f64,
    pub temperature: Celsius,
}

pub fn controllers(outputs: &Outputs<'_>) -> Reading<Vec<Controller>> {
    let all: indexmap::IndexMap<_, _> =
        files(outputs.list(&CONTROLLERS, "/state:")?, "nvme/").collect();
    let controller = |(path, state): (&&str, &&str)| {
        let name = path.strip_suffix("/state")?;
        let field = |file: &str| {
            all.get(format!("{name}/{file}").as_str())
                .map(ToString::to_string)
        };
        Some(Controller {
            name: name.into(),
            state: state.to_string(),
            local: field("transport").is_none_or(|transport| transport == "pcie"),
            model: field("model"),
            serial: field("serial"),
            subsystem: field("subsysnqn"),
        })
    };
    Ok(all.iter().filter_map(controller).collect())
}

pub fn health(outputs: &Outputs<'_>) -> Listing<Health> {
    Listing::from(outputs.list(&HEALTH, "== ")).flat_map(|text| {
        let logs = text
            .split("== ")
            .skip(1)
            .map(|section| section.split_once('\n').unwrap_or((section, "")));
        logs.map(|(name, log)| {
            smart_log(name, log).ok_or_else(|| Unread::new(format!("{name} gave no SMART log")))
        })
        .collect()
    })
}

fn smart_log(name: &str, json: &str) -> Option<Health> {
    let log: Value = serde_json::from_str(json).ok()?;
    // nvme-cli 2.11 and later may wrap the value in an object with its bits spelt out.
    let number = |key: &str| log[key].number().or_else(|| log[key]["value"].number());
    Some(Health {
        name: name.into(),
        critical_warning: number("critical_warning")?,
        media_errors: number("media_errors")?,
        spare: number("avail_spare")?,
        spare_threshold: number("spare_thresh")?,
        percent_used: number("percent_used")?,
        temperature: Celsius(number("temperature")? - 273.0),
    })
}
