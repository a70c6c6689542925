//! Each rack as a whole: its shape, its power and heat, and its networks.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use indexmap::{IndexMap, IndexSet};
use ipnet::Ipv4Net;

use crate::config::device::Device;
use crate::config::import::{Field, Record};
use crate::config::inventory::Inventory;
use crate::config::problem::{Place, Problem};
use crate::model::name::Role;
use crate::model::range::fold;
use crate::model::text::list;
use crate::model::units::Watts;
use crate::platform::{self, Platform};

/// `records` are the inventory's own, and give the places.
pub fn racks(inventory: &Inventory, records: &[Record]) -> Vec<Problem> {
    let by_name: HashMap<&str, &Record> = records
        .iter()
        .map(|record| (record.name(), record))
        .collect();
    let place = |device: &Device, field| {
        by_name.get(device.name.as_str()).map_or_else(
            || Place::in_file(&inventory.label),
            |it| it.place_of(field).clone(),
        )
    };
    let mut racks: IndexMap<_, Vec<&Device>> = IndexMap::new();
    inventory
        .devices
        .iter()
        .for_each(|device| racks.entry(&device.rack).or_default().push(device));
    let mut problems = networks(&inventory.devices, &place);
    for members in racks.values() {
        let (at, platform) = (place(members[0], Field::Rack), |device: &Device| {
            platform::of(inventory, device)
        });
        problems.extend(shape(
            members,
            members
                .iter()
                .find_map(|it| platform(it).filter(|it| !it.rack.is_empty())),
            &at,
        ));
        problems.extend(load(members, &platform, &at));
    }
    problems
}

fn shape(members: &[&Device], platform: Option<&Platform>, at: &Place) -> Option<Problem> {
    let (platform, has) = (platform?, |role: &Role| {
        members.iter().filter(|device| device.role == *role).count()
    });
    let wrong = platform
        .rack
        .iter()
        .filter(|(role, allowed)| !allowed.contains(&has(role)))
        .map(|(role, allowed)| {
            format!(
                "{} {role} devices and not {}",
                has(role),
                allowed
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(" or ")
            )
        });
    let wrong = Some(list(wrong)).filter(|wrong| !wrong.is_empty())?;
    Some(at.fail(
        "shape",
        format!(
            "{} is no whole {}: it has {wrong}; add what is missing, or correct a `role`",
            members[0].rack, platform.name
        ),
    ))
}

fn load(
    members: &[&Device],
    platform: &dyn Fn(&Device) -> Option<&'static Platform>,
    at: &Place,
) -> Vec<Problem> {
    let hosts = || {
        members
            .iter()
            .copied()
            .filter(|device| device.role == Role::Compute)
    };
    let figures = |device: &Device| {
        device
            .facility
            .device_power
            .map(|own| (own, own))
            .or(platform(device)?.peak)
    };
    let (power, heat) = hosts()
        .filter_map(figures)
        .fold((0.0, 0.0), |sum, (power, heat)| {
            (sum.0 + power.0, sum.1 + heat.0)
        });
    let (rack, most_power) = (
        &members[0].rack,
        members
            .iter()
            .find_map(|it| it.facility.rack_power.as_ref()),
    );
    // With no limit of its own, heat is held to that for power.
    let most_heat = members
        .iter()
        .find_map(|it| it.facility.rack_heat.as_ref())
        .or(most_power);
    let (devices, about) = (
        fold(
            hosts()
                .filter(|it| figures(it).is_some())
                .map(|it| &it.name),
        ),
        |watts: f64| (watts / 100.0).round() / 10.0,
    );
    let over = [("power", "draw", power, most_power), ("heat", "give off", heat, most_heat)].map(|(check, verb, watts, limit)| {
        let limit = limit.filter(|limit| limit.exceeded_by(Watts(watts)))?;
        let why = format!("at full load {devices} {verb} {} kW in {rack}, and the site's limit is {limit}; spread them over more racks", about(watts));
        Some(at.fail(check, why))
    });
    let unknown = fold(
        hosts()
            .filter(|device| figures(device).is_none() && most_heat.is_some())
            .map(|device| &device.name),
    );
    let unknown = (!unknown.is_empty()).then(|| {
        at.warn(
            "power",
            format!("the draw of {unknown} is not known, and is not counted; give `facility.device_power`"),
        )
    });
    over.into_iter().chain([unknown]).flatten().collect()
}

/// A host's networks are those of its profile. With none, they are taken to be the /24s of its addresses.
fn networks(devices: &[Device], place: &dyn Fn(&Device, Field) -> Place) -> Vec<Problem> {
    let ip = |host: &str| host.parse().ok().filter(|ip: &Ipv4Addr| !ip.is_loopback());
    let (mut declared, mut assumed, mut problems) = (IndexMap::new(), IndexSet::new(), Vec::new());
    for device in devices {
        let network = &device.provision.network;
        let own = network.subnet.iter().chain(
            network
                .interfaces
                .iter()
                .flat_map(|all| all.values().filter_map(|it| it.subnet.as_ref())),
        );
        own.for_each(|subnet| _ = declared.entry(subnet.0).or_insert(device));
        let address = device
            .ssh
            .as_ref()
            .and_then(|ssh| ip(&ssh.address.host))
            .filter(|_| network.subnet.is_none() && device.role == Role::Compute);
        assumed.extend(address.map(|address| Ipv4Net::new_assert(address, 24).trunc()));
    }
    for (index, (subnet, device)) in declared.iter().enumerate() {
        let other = declared
            .keys()
            .take(index)
            .find(|other| other.contains(subnet) || subnet.contains(*other));
        problems.extend(other.map(|other| {
            place(device, Field::Rack).fail(
                "overlap.network",
                format!("the subnets {other} and {subnet} overlap; correct one"),
            )
        }));
    }
    let mut inside: IndexMap<(Ipv4Net, bool), Vec<&Device>> = IndexMap::new();
    for (device, address) in devices
        .iter()
        .filter_map(|device| Some((device, ip(&device.bmc.as_ref()?.address.host)?)))
    {
        let own = Ipv4Net::new_assert(address, 24).trunc();
        let found = declared
            .keys()
            .find(|subnet| subnet.contains(&address))
            .map(|subnet| (*subnet, true));
        found
            .or(assumed.contains(&own).then_some((own, false)))
            .inspect(|key| inside.entry(*key).or_default().push(device));
    }
    for ((subnet, is_declared), devices) in inside {
        let (at, names) = (
            place(devices[0], Field::BmcAddress),
            devices.iter().map(|device| &device.name),
        );
        let why = format!(
            "the management and data networks overlap: {subnet} has both hosts and these BMCs; give the BMCs a network of their own"
        );
        problems.push(
            if is_declared {
                at.fail("overlap.network", why)
            } else {
                at.warn("overlap.network", why)
            }
            .of(names),
        );
    }
    problems
}
