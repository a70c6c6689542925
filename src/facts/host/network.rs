//! RDMA ports, interfaces and bonds, from sysfs, which needs neither root nor tools.

use indexmap::IndexMap;

use super::probe::{Outputs, Probe, files};
use crate::config::ports::LinkLayer;
use crate::model::reading::Reading;
use crate::model::units::{Gbps, finite};

pub static PROBE: Probe = Probe::new(
    "network",
    "cd /sys/class || exit; grep -sH . infiniband/*/fw_ver infiniband/*/board_id infiniband/*/device/net/*/mtu \
     infiniband/*/ports/*/state infiniband/*/ports/*/phys_state infiniband/*/ports/*/rate \
     infiniband/*/ports/*/link_layer infiniband/*/ports/*/counters/link_downed \
     net/*/operstate net/*/speed net/*/mtu net/*/type net/*/bonding/slaves net/*/bonding_slave/mii_status; true",
);

#[derive(Debug)]
pub struct Network {
    /// RDMA ports first, then interfaces.
    pub ports: Vec<Port>,
    pub bonds: IndexMap<String, Vec<BondMember>>,
}

#[derive(Debug)]
pub struct Port {
    pub name: String,
    pub rdma: bool,
    /// That of an RDMA port. A device's interfaces sort as its ports do.
    pub interface: Option<String>,
    /// `ACTIVE`, `INIT` or `DOWN` for an RDMA port; `up` or `down` for an interface.
    pub state: String,
    pub physical_state: Option<String>,
    pub link: Option<LinkLayer>,
    /// A port that is down still shows one.
    pub rate: Option<Gbps>,
    pub firmware: Option<String>,
    pub board_id: Option<String>,
    pub mtu: Option<u32>,
    pub times_downed: Option<u64>,
}

#[derive(Debug)]
pub struct BondMember {
    pub name: String,
    pub up: Option<bool>,
}

impl Port {
    pub fn is_up(&self) -> bool {
        matches!(self.state.as_str(), "ACTIVE" | "up")
    }
}

impl Network {
    pub fn port(&self, name: &str) -> Option<&Port> {
        let name = name.strip_suffix(":1").unwrap_or(name);
        self.ports.iter().find(|port| port.name == name)
    }
}

type Files<'a> = IndexMap<&'a str, &'a str>;

pub fn read(outputs: &Outputs<'_>) -> Reading<Network> {
    outputs.parsed(&PROBE, |text| {
        let all: Files<'_> = files(text, "").collect();
        let (mut ports, mut bonds) = (Vec::new(), IndexMap::new());
        for (path, value) in &all {
            match path.split('/').collect::<Vec<_>>()[..] {
                ["infiniband", device, "ports", number, "state"] => {
                    ports.push(rdma_port(&all, device, number, value))
                }
                ["net", name, "operstate"] => ports.push(interface(&all, name, value)),
                ["net", name, "bonding", "slaves"] => {
                    _ = bonds.insert(name.to_owned(), members(&all, value))
                }
                _ => {}
            }
        }
        (!ports.is_empty()).then_some(Network { ports, bonds })
    })
}

fn rdma_port(all: &Files<'_>, device: &str, number: &str, state: &str) -> Port {
    let of_device = |file: &str| {
        all.get(format!("infiniband/{device}/{file}").as_str())
            .copied()
    };
    let of_port = |file: &str| of_device(&format!("ports/{number}/{file}"));
    // From `4: ACTIVE`.
    let word = |text: &str| {
        text.split_once(": ")
            .map_or(text, |(_, word)| word)
            .to_owned()
    };
    let interfaces = format!("infiniband/{device}/device/net/");
    let own: Vec<_> = all
        .keys()
        .filter_map(|path| path.strip_prefix(&interfaces)?.strip_suffix("/mtu"))
        .collect();
    let interface = number.parse::<usize>().ok().and_then(|number| {
        own.get(number.checked_sub(1)?)
            .or(own.first().filter(|_| own.len() == 1))
    });
    Port {
        interface: interface.map(ToString::to_string),
        name: if number == "1" {
            device.into()
        } else {
            format!("{device}:{number}")
        },
        rdma: true,
        state: word(state),
        physical_state: of_port("phys_state").map(word),
        link: match of_port("link_layer") {
            Some("InfiniBand") => Some(LinkLayer::Infiniband),
            Some("Ethernet") => Some(LinkLayer::Ethernet),
            _ => None,
        },
        rate: of_port("rate")
            .and_then(|rate| finite(rate.split(' ').next()?))
            .map(Gbps),
        firmware: of_device("fw_ver").map(Into::into),
        board_id: of_device("board_id").map(Into::into),
        mtu: interface.and_then(|name| {
            all.get(format!("{interfaces}{name}/mtu").as_str())?
                .parse()
                .ok()
        }),
        times_downed: of_port("counters/link_downed").and_then(|count| count.parse().ok()),
    }
}

fn interface(all: &Files<'_>, name: &str, state: &str) -> Port {
    let field = |file: &str| all.get(format!("net/{name}/{file}").as_str()).copied();
    Port {
        name: name.into(),
        rdma: false,
        interface: None,
        state: state.into(),
        physical_state: None,
        link: match field("type") {
            Some("32") => Some(LinkLayer::Infiniband),
            Some("1") => Some(LinkLayer::Ethernet),
            _ => None,
        },
        rate: field("speed")
            .and_then(finite)
            .filter(|megabits| *megabits > 0.0)
            .map(|megabits| Gbps(megabits / 1e3)),
        firmware: None,
        board_id: None,
        mtu: field("mtu").and_then(|mtu| mtu.parse().ok()),
        times_downed: None,
    }
}

fn members(all: &Files<'_>, names: &str) -> Vec<BondMember> {
    let up = |name| {
        all.get(format!("net/{name}/bonding_slave/mii_status").as_str())
            .map(|status| *status == "up")
    };
    names
        .split_whitespace()
        .map(|name| BondMember {
            name: name.into(),
            up: up(name),
        })
        .collect()
}
