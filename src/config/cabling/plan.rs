//! The links of a cabling plan, and how its device names are matched with other names.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::config::problem::{Place, Problem};

/// Every cable that a site plans to have. A run saves the label and the links.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CablingPlan {
    /// The name that messages use for the plan's file.
    pub label: String,
    /// The cables, in the order of the file.
    pub links: Vec<Link>,
    /// The SHA-256 of the file.
    #[serde(skip)]
    pub sha256: String,
    /// A warning for each row and each sheet that gave no link.
    #[serde(skip)]
    pub problems: Vec<Problem>,
    /// For each [`device_key`], the places in `links` of the cables that have an end there.
    #[serde(skip)]
    pub(in crate::config) index: OnceLock<HashMap<String, Vec<usize>>>,
}

/// One planned cable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The source end, and then the destination end.
    pub ends: [LinkEnd; 2],
    /// The planned speed, in Gb/s.
    pub speed: Option<f64>,
    /// What is written on the cable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The row of the file that describes the cable.
    #[serde(skip)]
    pub place: Place,
}

/// One end of a planned cable. It prints as `device:port`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkEnd {
    /// The host or the switch, as the plan spells it.
    pub device: String,
    /// The port, as the plan spells it: `PORT`, `SLOT:PORT` or `rail N`.
    pub port: String,
    /// The rack that the plan puts the device in.
    #[serde(skip)]
    pub rack: Option<String>,
}

impl CablingPlan {
    /// Every link twice, once from each of its ends, as `(near end, far end, link)`.
    pub fn links_from_each_end(&self) -> impl Iterator<Item = (&LinkEnd, &LinkEnd, &Link)> {
        self.links.iter().flat_map(Link::seen_from_each_end)
    }

    /// The links of one device, as `(its own end, far end, link)`.
    pub fn links_from(&self, device: &str) -> Vec<(&LinkEnd, &LinkEnd, &Link)> {
        let index = self.index.get_or_init(|| self.build_index());
        let places = index.get(&device_key(device)).into_iter().flatten();
        let links = places.flat_map(|place| self.links[*place].seen_from_each_end());
        // Hosts in different domains can share a key, so the full names are compared too.
        links
            .filter(|(near, ..)| same_device(&near.device, device))
            .collect()
    }

    fn build_index(&self) -> HashMap<String, Vec<usize>> {
        let mut index: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, link) in self.links.iter().enumerate() {
            for end in &link.ends {
                let places = index.entry(device_key(&end.device)).or_default();
                if places.last() != Some(&place) {
                    places.push(place);
                }
            }
        }
        index
    }
}

impl Link {
    fn seen_from_each_end(&self) -> [(&LinkEnd, &LinkEnd, &Self); 2] {
        let [source, destination] = &self.ends;
        [(source, destination, self), (destination, source, self)]
    }
}

impl fmt::Display for LinkEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.port)
    }
}

/// Whether two names mean the same device. Letter case is ignored, and either name may lack its
/// domain, so `Leaf1` is `leaf1.example.com`.
pub fn same_device(one: &str, other: &str) -> bool {
    // The final dot keeps `leaf1` from matching `leaf10`.
    let one = one.to_lowercase() + ".";
    let other = other.to_lowercase() + ".";
    one.starts_with(&other) || other.starts_with(&one)
}

/// What all the names of one device have in common, for use as the key of a map: the name in lower
/// case and without its domain. An IP address is kept whole.
pub fn device_key(device: &str) -> String {
    let is_ip_address = device.parse::<IpAddr>().is_ok();
    match device.split_once('.') {
        Some((host, _domain)) if !is_ip_address => host.to_lowercase(),
        _ => device.to_lowercase(),
    }
}
