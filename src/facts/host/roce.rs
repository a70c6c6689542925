//! Reads how each RoCE port marks and pauses its traffic.
//!
//! RoCE is RDMA over Ethernet. It relies on priority flow control (PFC) and explicit congestion
//! notification (ECN), which are each switched on for some of the eight Ethernet priorities.

use indexmap::IndexMap;

use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::model::reading::Reading;

/// Prints `== DEVICE` for each RDMA device on Ethernet, and then its traffic class, its ECN
/// switches and the output of `mlnx_qos`.
pub static PROBE: Probe = Probe::new(
    "roce",
    "cd /sys/class/infiniband 2>/dev/null || exit 0; \
     for d in *; do grep -qs Ethernet $d/ports/1/link_layer || continue; \
     i=$(cat $d/ports/1/gid_attrs/ndevs/0 2>/dev/null || ls $d/device/net | head -n 1); \
     echo \"== $d\"; cat $d/tc/1/traffic_class; \
     grep -H . /sys/class/net/\"$i\"/ecn/roce_?p/enable/?; mlnx_qos -i \"$i\"; \
     done 2>/dev/null; true",
)
.lane(Lane::Fabric);

/// How many priorities Ethernet has.
const PRIORITY_COUNT: u8 = 8;

/// How many low bits of a traffic class belong to ECN. The bits above them are the DSCP.
const ECN_BITS: u8 = 2;

/// One port's RoCE settings.
///
/// A value is `None` if the host does not report it. That needs NVIDIA's driver and `mlnx_qos`.
#[derive(Debug)]
pub struct RoceSettings {
    /// The priorities that PFC pauses.
    pub pfc: Option<Vec<u8>>,
    /// The priorities that both send congestion notices and react to them.
    pub ecn: Option<Vec<u8>>,
    /// Whether the port takes a packet's priority from its DSCP.
    pub trusts_dscp: Option<bool>,
    /// The DSCP that the driver forces on every connection.
    pub dscp: Option<u8>,
}

/// The settings of each RDMA device that runs over Ethernet, by the device's name.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<IndexMap<String, RoceSettings>> {
    let text = format!("\n{}", outputs.list(&PROBE, "== ")?);
    let mut devices = IndexMap::new();
    for section in text.split("\n== ").skip(1) {
        if let Some(device) = section.lines().next() {
            devices.insert(device.to_owned(), parse_section(section));
        }
    }
    Ok(devices)
}

fn parse_section(section: &str) -> RoceSettings {
    let trust_state = value_after(section, "Priority trust state:");
    RoceSettings {
        pfc: pfc_priorities(section),
        ecn: ecn_priorities(section),
        trusts_dscp: trust_state.map(|state| state == "dscp"),
        dscp: forced_dscp(section),
    }
}

/// The rest of the first line that starts with `label`.
fn value_after<'a>(section: &'a str, label: &str) -> Option<&'a str> {
    let mut lines = section.lines();
    let value = lines.find_map(|line| line.trim().strip_prefix(label))?;
    Some(value.trim())
}

/// Reads the row `enabled 0 0 0 1 0 0 0 0` of `mlnx_qos`, which has a flag for each priority.
fn pfc_priorities(section: &str) -> Option<Vec<u8>> {
    let row = value_after(section, "enabled ")?;
    let flags: Vec<&str> = row.split_whitespace().collect();
    if flags.len() != usize::from(PRIORITY_COUNT) {
        return None;
    }
    let is_paused = |priority: &u8| flags[usize::from(*priority)] == "1";
    Some((0..PRIORITY_COUNT).filter(is_paused).collect())
}

/// The priorities with ECN on at both the notification point (`np`) and the reaction point (`rp`).
fn ecn_priorities(section: &str) -> Option<Vec<u8>> {
    if !section.contains("/ecn/roce_") {
        return None;
    }
    let is_on = |point: &str, priority: u8| {
        let ending = format!("roce_{point}/enable/{priority}:1");
        section.lines().any(|line| line.ends_with(&ending))
    };
    let has_ecn = |priority: &u8| is_on("np", *priority) && is_on("rp", *priority);
    Some((0..PRIORITY_COUNT).filter(has_ecn).collect())
}

fn forced_dscp(section: &str) -> Option<u8> {
    let traffic_class: u8 = value_after(section, "Global tclass=")?.parse().ok()?;
    Some(traffic_class >> ECN_BITS)
}
