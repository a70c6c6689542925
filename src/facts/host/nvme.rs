//! Reads the NVMe controllers from sysfs, and the health of the local drives from nvme-cli.

use indexmap::IndexMap;
use serde_json::Value;

use super::lines::files;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::facts::json::Lenient;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::Celsius;

/// Prints the sysfs files of every NVMe controller, each as `path:content`.
pub static CONTROLLERS: Probe = Probe::new(
    "nvme",
    "cd /sys/class || exit; \
     grep -sH . nvme/*/state nvme/*/transport nvme/*/model nvme/*/serial nvme/*/subsysnqn; true",
);

/// Prints `== NAME` and the SMART log of each local drive.
///
/// It fails only if no drive answers, so that one drive's failure does not hide the others.
pub static HEALTH: Probe = Probe::new(
    "nvme-health",
    concat!(
        "command -v nvme >/dev/null || exit 127; s=1; ",
        "for c in $(grep -sl pcie /sys/class/nvme/*/transport | cut -d/ -f5); do ",
        r#"echo "== $c"; $SUDO nvme smart-log "/dev/$c" -o json && s=0; "#,
        "done; exit $s",
    ),
)
.needs_tool("nvme-cli")
.lane(Lane::Storage)
.needs_root(&[
    "/usr/sbin/nvme smart-log /dev/nvme[0-9] -o json",
    "/usr/sbin/nvme smart-log /dev/nvme[0-9][0-9] -o json",
]);

/// A SMART log gives temperatures in whole kelvins.
const ZERO_CELSIUS_IN_KELVIN: f64 = 273.0;

/// One NVMe controller: a local drive, or a path to storage over a fabric.
#[derive(Debug)]
pub struct NvmeController {
    /// Such as `nvme0`.
    pub name: String,
    /// The kernel's state for it, which is `live` when it works.
    pub state: String,
    /// Whether it is a drive in this machine, and not a path over a fabric.
    pub local: bool,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The NQN of its subsystem. All paths to the same storage share it.
    pub subsystem: Option<String>,
}

/// One drive's SMART log.
#[derive(Debug)]
pub struct SmartLog {
    /// The name of the drive's controller, such as `nvme0`.
    pub name: String,
    /// A set of warning bits. It is zero on a healthy drive.
    pub critical_warning: f64,
    /// The count of unrecovered data errors.
    pub media_errors: f64,
    /// The percentage of spare capacity that is left.
    pub spare: f64,
    /// The percentage of spare capacity below which the drive warns.
    pub spare_threshold: f64,
    /// The percentage of its rated life that the drive has used.
    pub percent_used: f64,
    pub temperature: Celsius,
}

/// Every NVMe controller. A host may have none.
pub fn controllers(outputs: &ProbeOutputs<'_>) -> Reading<Vec<NvmeController>> {
    let text = outputs.list(&CONTROLLERS, "/state:")?;
    let sysfs: IndexMap<&str, &str> = files(text, "nvme/").collect();
    let mut controllers = Vec::new();
    for (path, state) in &sysfs {
        let Some(name) = path.strip_suffix("/state") else {
            continue;
        };
        let file = |file_name: &str| {
            let content = sysfs.get(format!("{name}/{file_name}").as_str())?;
            Some(content.to_string())
        };
        controllers.push(NvmeController {
            name: name.into(),
            state: state.to_string(),
            local: file("transport").is_none_or(|transport| transport == "pcie"),
            model: file("model"),
            serial: file("serial"),
            subsystem: file("subsysnqn"),
        });
    }
    Ok(controllers)
}

/// The SMART log of each local drive, with a gap for each drive that gave none.
pub fn health(outputs: &ProbeOutputs<'_>) -> Listing<SmartLog> {
    let text = match outputs.list(&HEALTH, "== ") {
        Ok(text) => text,
        Err(unread) => return Listing::unread(unread),
    };
    let mut logs = Listing::default();
    for section in text.split("== ").skip(1) {
        let (name, json) = section.split_once('\n').unwrap_or((section, ""));
        let log = parse_smart_log(name, json);
        logs.push(log.ok_or_else(|| Unread::new(format!("{name} gave no SMART log"))));
    }
    logs
}

fn parse_smart_log(name: &str, json: &str) -> Option<SmartLog> {
    let log: Value = serde_json::from_str(json).ok()?;
    // nvme-cli 2.11 and later may wrap a value in an object that also spells out its bits.
    let number = |key: &str| log[key].number().or(log[key]["value"].number());
    Some(SmartLog {
        name: name.into(),
        critical_warning: number("critical_warning")?,
        media_errors: number("media_errors")?,
        spare: number("avail_spare")?,
        spare_threshold: number("spare_thresh")?,
        percent_used: number("percent_used")?,
        temperature: Celsius(number("temperature")? - ZERO_CELSIUS_IN_KELVIN),
    })
}
