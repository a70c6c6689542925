//! Every host's ports, each with what it reaches and what the plan has for it.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{no_such_port, switch_of};
use crate::checks::Observed;
use crate::config::cabling::{End, key, same_device};
use crate::config::device::Device;
use crate::config::ports::{LinkLayer, PortUse};
use crate::facts::host::HostFacts;
use crate::facts::host::neighbours::Neighbour;
use crate::facts::host::network::Port;
use crate::model::name::{Name, Role};
use crate::model::reading::{Reading, Unread};
use crate::model::units::Gbps;
use crate::run::Run;

pub struct Wire {
    /// As the host names it, or as the plan does if the host has none such.
    pub port: String,
    /// `rail 2`, or else `port`.
    pub label: String,
    pub rail: Option<u16>,
    /// It is empty for a port that is down.
    pub reaches: Reading<Vec<Neighbour>>,
    pub rate: Option<Gbps>,
    /// The baseline's rate.
    pub wanted: Option<Gbps>,
    pub planned: Option<End>,
    pub planned_speed: Option<f64>,
}

#[derive(Default)]
pub struct Wiring {
    wires: HashMap<Name, Vec<Wire>>,
    /// By a switch's name, the planned links to it: each one's host, the host's own name for it, and the far end.
    planned: HashMap<String, Vec<(String, String, End)>>,
    /// By a host's name, its planned links: the near end, the far end, and the speed.
    links: HashMap<String, Vec<(End, End, Option<f64>)>>,
    names: HashMap<String, Name>,
    /// By a switch, how many ports of each rail it has.
    pub(super) rails: HashMap<String, HashMap<u16, usize>>,
}

/// The other end of a swap.
pub struct Other<'a> {
    pub label: &'a str,
    wire: Option<&'a Wire>,
}

impl Other<'_> {
    pub fn is_at(&self, end: &End) -> bool {
        self.wire.is_some_and(|wire| wire.is_at(end))
    }
}

impl Wiring {
    /// The plan, with no host seen yet.
    pub fn new(run: &Run) -> Self {
        let mut wiring = Self::default();
        // No host can see its BMC's cable.
        let is_the_bmcs = |end: &End| {
            ["bmc", "ipmi", "idrac", "ilo", "xcc"]
                .iter()
                .any(|it| end.port.to_lowercase().starts_with(it))
        };
        for (near, far, link) in run
            .cabling
            .iter()
            .flat_map(|plan| plan.sides())
            .filter(|(near, ..)| !is_the_bmcs(near))
        {
            wiring.links.entry(key(&near.device)).or_default().push((
                near.clone(),
                far.clone(),
                link.speed,
            ));
            wiring.planned.entry(key(&far.device)).or_default().push((
                near.device.clone(),
                near.port.clone(),
                far.clone(),
            ));
        }
        wiring
    }

    /// One device's ports. Only compute hosts have any.
    pub fn trace(&self, run: &Run, device: &Device, observed: &Observed) -> Vec<Wire> {
        let planned = self
            .links
            .get(&key(device.name.as_str()))
            .into_iter()
            .flatten();
        let planned: Vec<_> = planned
            .filter(|(near, ..)| same_device(&near.device, device.name.as_str()))
            .collect();
        if device.role == Role::Compute {
            wires(run, device, observed.host(), &planned)
        } else {
            Vec::new()
        }
    }

    pub fn add(&mut self, device: &Device, own: Vec<Wire>) {
        for (rail, switch) in own.iter().filter_map(|wire| wire.rail.zip(wire.switch())) {
            *self
                .rails
                .entry(switch.clone())
                .or_default()
                .entry(rail)
                .or_default() += 1;
        }
        self.names
            .extend((!own.is_empty()).then(|| (key(device.name.as_str()), device.name.clone())));
        self.wires.insert(device.name.clone(), own);
    }

    pub fn of(&self, device: &Name) -> &[Wire] {
        self.wires.get(device).map_or(&[], Vec::as_slice)
    }

    /// Whose the plan says the port is that `wire` reaches.
    pub fn planned_at(&self, wire: &Wire) -> Option<(&str, Other<'_>)> {
        let switches = wire.reaches.iter().flatten().flat_map(|far| &far.device);
        let (device, port, end) = switches
            .filter_map(|name| self.planned.get(&key(name)))
            .flatten()
            .find(|(.., end)| wire.is_at(end))?;
        let theirs = self.names.get(&key(device)).and_then(|name| {
            self.of(name)
                .iter()
                .find(|it| it.planned.as_ref() == Some(end))
        });
        Some((
            device,
            Other {
                label: theirs.map_or(port, |wire| &wire.label),
                wire: theirs,
            },
        ))
    }
}

impl Wire {
    pub fn is_at(&self, end: &End) -> bool {
        self.reaches.iter().flatten().any(|far| {
            let is_the_switch = far.device.iter().any(|name| same_device(name, &end.device));
            // A description is free text, and counts only if it is the very name.
            let is_the_port = far
                .port
                .first()
                .is_some_and(|port| same_port(port, &end.port, far.width.is_some()));
            is_the_switch
                && (is_the_port
                    || far
                        .port
                        .iter()
                        .any(|port| port.eq_ignore_ascii_case(&end.port)))
        })
    }

    pub fn switch(&self) -> Option<&String> {
        switch_of(self.reaches.as_ref().ok()?.first()?)
    }
}

impl std::fmt::Display for Wire {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.label == self.port {
            f.write_str(&self.port)
        } else {
            write!(f, "{} ({})", self.port, self.label)
        }
    }
}

/// `Eth1/5` is `Ethernet1/5`, and `17` is `swp17`. On InfiniBand, `9/1` and `1/9/1` are the first port of
/// the ninth twin cage, and `1/17` is 17.
fn same_port(seen: &str, planned: &str, is_infiniband: bool) -> bool {
    let parts = |text: &str| {
        let (kind, rest) = text.split_at(
            text.find(|c: char| c.is_ascii_digit())
                .unwrap_or(text.len()),
        );
        let numbers: Option<Vec<u32>> = rest
            .split(|c: char| !c.is_ascii_digit())
            .filter(|it| !it.is_empty())
            .map(|it| it.parse().ok())
            .collect();
        Some((
            kind.trim().to_lowercase(),
            numbers
                .filter(|all| !all.is_empty() && rest.ends_with(|c: char| c.is_ascii_digit()))?,
        ))
    };
    parts(seen)
        .zip(parts(planned))
        .is_some_and(
            |((own, seen), (theirs, planned))| match (&seen[..], &planned[..]) {
                (
                    [number],
                    [cage @ 1..=1000, half @ 1..=2] | [1, cage @ 1..=1000, half @ 1..=2],
                ) if is_infiniband => *number == (cage - 1) * 2 + half,
                ([number], [1, port]) if is_infiniband => number == port,
                _ => {
                    seen == planned
                        && (own.starts_with(&theirs)
                            || theirs.starts_with(&own)
                            || ["p", "port"].contains(&theirs.as_str()))
                }
            },
        )
}

/// The mapped ports, and any other that the plan has.
fn wires(
    run: &Run,
    device: &Device,
    host: Reading<&HostFacts>,
    links: &[&(End, End, Option<f64>)],
) -> Vec<Wire> {
    let map = &run.pins(device).network;
    let all = host
        .clone()
        .and_then(|host| Ok(&host.network.as_ref()?.ports));
    let find = |name: &str| {
        let is_it = |port: &&Port| {
            [Some(&port.name), port.interface.as_ref()]
                .into_iter()
                .flatten()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        all.clone()?.iter().find(is_it).ok_or_else(no_such_port)
    };
    let mut wires: IndexMap<String, Wire> = IndexMap::new();
    let mapped = map.used().map(|(name, ..)| (name, None));
    for (name, link) in mapped.chain(
        links
            .iter()
            .map(|(near, far, speed)| (map.port_named(&near.port), Some((far, *speed)))),
    ) {
        let port = find(
            name.strip_suffix(":1")
                .filter(|_| name.starts_with("mlx"))
                .unwrap_or(name),
        );
        let own = port.as_ref().map_or(name, |port| &port.name);
        // Two rows for one port cannot both hold, and each is judged.
        let is_taken = link.is_some()
            && wires.get(own).is_some_and(|wire| {
                wire.planned
                    .as_ref()
                    .is_some_and(|end| Some(end) != link.map(|it| it.0))
            });
        let usage = map.used().find(|(mapped, ..)| *mapped == name);
        let wire = wires
            .entry(if is_taken {
                format!("{own} {}", wires.len())
            } else {
                own.into()
            })
            .or_insert_with(|| {
                let rail = usage.and_then(|(_, usage, _)| {
                    if let PortUse::Rail(number) = usage {
                        Some(number)
                    } else {
                        None
                    }
                });
                Wire {
                    port: own.into(),
                    label: rail.map_or_else(|| own.into(), |number| format!("rail {number}")),
                    rail: rail.filter(|_| !is_taken),
                    reaches: port.clone().and_then(|port| reaches(host.clone()?, port)),
                    rate: port.as_ref().ok().and_then(|port| port.rate),
                    wanted: usage.and_then(|(.., spec)| *spec.rate),
                    planned: None,
                    planned_speed: None,
                }
            });
        link.inspect(|(far, speed)| {
            (wire.planned, wire.planned_speed) = (Some((*far).clone()), *speed)
        });
    }
    wires.into_values().collect()
}

fn reaches(host: &HostFacts, port: &Port) -> Reading<Vec<Neighbour>> {
    let (seen, name, remedy) = match port.link {
        _ if !port.is_up() && port.physical_state.as_deref() != Some("LinkUp") => {
            return Ok(Vec::new());
        }
        Some(LinkLayer::Infiniband) if port.rdma => (
            &host.ib_neighbours,
            &port.name,
            "run iblinkinfo on the host to see why",
        ),
        _ => (
            &host.lldp,
            port.interface.as_ref().unwrap_or(&port.name),
            "turn LLDP on at the switch, and give lldpd a minute",
        ),
    };
    let found = seen
        .as_ref()?
        .get(name)
        .filter(|all| !all.is_empty())
        .cloned();
    found.ok_or_else(|| {
        Unread::new("the port is up, and nothing at its other end says what it is").remedy(remedy)
    })
}

#[test]
fn a_port_is_the_same_in_its_usual_spellings() {
    let same = [
        ("swp17", "17"),
        ("Ethernet1/5", "eth1/05"),
        ("swp1s0", "swp1s0"),
        ("17", "Port 17"),
        ("17", "9/1"),
        ("18", "IB1/9/2"),
        ("17", "1/17"),
    ];
    let other = [
        ("swp17", "2/17"),
        ("swp1s0", "swp1"),
        ("mgmt1", "swp1"),
        ("17", "9/2"),
        ("17", "7"),
        ("1a", "1b"),
        ("a", "b"),
    ];
    assert!(
        same.iter()
            .all(|(seen, planned)| same_port(seen, planned, true))
    );
    assert!(
        !other
            .iter()
            .any(|(seen, planned)| same_port(seen, planned, true))
            && !same_port("swp17", "1/17", false)
    );
}
