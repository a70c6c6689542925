//! How each RoCE port marks and pauses its traffic.

use indexmap::IndexMap;

use super::probe::{Lane, Outputs, Probe};
use crate::model::reading::Reading;

pub static PROBE: Probe = Probe::new(
    "roce",
    "cd /sys/class/infiniband 2>/dev/null || exit 0; for d in *; do grep -qs Ethernet $d/ports/1/link_layer || continue; \
     i=$(cat $d/ports/1/gid_attrs/ndevs/0 2>/dev/null || ls $d/device/net | head -n 1); echo \"== $d\"; cat $d/tc/1/traffic_class; \
     grep -H . /sys/class/net/\"$i\"/ecn/roce_?p/enable/?; mlnx_qos -i \"$i\"; done 2>/dev/null; true",
)
.lane(Lane::Fabric);

/// What the driver does not say is None. All of it needs NVIDIA's driver and `mlnx_qos`.
#[derive(Debug)]
pub struct Roce {
    /// The priorities that pause.
    pub pfc: Option<Vec<u8>>,
    /// Those that both send and heed congestion notices.
    pub ecn: Option<Vec<u8>>,
    pub trusts_dscp: Option<bool>,
    /// What the driver forces on every connection.
    pub dscp: Option<u8>,
}

pub fn read(outputs: &Outputs<'_>) -> Reading<IndexMap<String, Roce>> {
    let text = format!("\n{}", outputs.list(&PROBE, "== ")?);
    Ok(text
        .split("\n== ")
        .skip(1)
        .filter_map(|section| Some((section.lines().next()?.to_owned(), port(section))))
        .collect())
}

fn port(text: &str) -> Roce {
    let after = |start: &str| {
        text.lines()
            .find_map(|line| line.trim().strip_prefix(start))
            .map(str::trim)
    };
    let flags = after("enabled ")
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|flags| flags.len() == 8);
    let notices = |priority: &u8| {
        ["np", "rp"].iter().all(|side| {
            text.lines()
                .any(|line| line.ends_with(&format!("roce_{side}/enable/{priority}:1")))
        })
    };
    Roce {
        pfc: flags.map(|flags| {
            (0..8)
                .zip(flags)
                .filter(|(_, flag)| *flag == "1")
                .map(|(priority, _)| priority)
                .collect()
        }),
        ecn: text
            .contains("/ecn/roce_")
            .then(|| (0..8).filter(notices).collect()),
        trusts_dscp: after("Priority trust state:").map(|state| state == "dscp"),
        // The low two bits are ECN's.
        dscp: after("Global tclass=")
            .and_then(|class| class.parse::<u8>().ok())
            .map(|class| class >> 2),
    }
}
