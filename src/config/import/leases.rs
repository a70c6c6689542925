//! Addresses from a DHCP server's lease file, for devices of which only the MAC is known.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use super::{Field, Import};
use crate::config::ConfigError;
use crate::config::source::Source;
use crate::model::mac::Mac;

/// Each MAC's latest address, and when its lease ends, in seconds from 1970.
pub struct Leases(HashMap<Mac, (Ipv4Addr, i64)>);

impl Leases {
    /// dnsmasq's, or Kea's CSV.
    pub fn parse(source: &Source) -> Result<Self, ConfigError> {
        let mut rows = source
            .text
            .lines()
            .map(|line| line.split([' ', ',']).collect::<Vec<_>>())
            .peekable();
        let header = rows.next_if(|row| row.contains(&"hwaddr"));
        // Kea appends, so a later line about an address overrules an earlier.
        let mut by_address: HashMap<Ipv4Addr, Option<(Mac, i64)>> = HashMap::new();
        for row in rows {
            let named = |name: &str| {
                row.get(header.as_ref()?.iter().position(|own| *own == name)?)
                    .copied()
            };
            let (ends, mac, address) = match header {
                Some(_) => (named("expire"), named("hwaddr"), named("address")),
                None => (
                    row.first().copied(),
                    row.get(1).copied(),
                    row.get(2).copied(),
                ),
            };
            let is_held = named("valid_lifetime") != Some("0")
                && named("state").is_none_or(|state| state == "0");
            let ends = ends
                .and_then(|ends| ends.parse().ok())
                .map(|ends| if ends == 0 { i64::MAX } else { ends });
            let holder = mac
                .and_then(|mac| mac.parse().ok())
                .zip(ends)
                .filter(|_| is_held);
            by_address.extend(
                address
                    .and_then(|address| address.parse().ok())
                    .map(|address| (address, holder)),
            );
        }
        if by_address.is_empty() && header.is_none() {
            return Err(ConfigError::new(
                &source.label,
                "has no IPv4 lease; give dnsmasq's lease file, or Kea's CSV",
            ));
        }
        let mut held: Vec<_> = by_address
            .into_iter()
            .filter_map(|(address, holder)| Some((holder?.1, address, holder?.0)))
            .collect();
        held.sort_unstable();
        Ok(Self(
            held.into_iter()
                .map(|(ends, address, mac)| (mac, (address, ends)))
                .collect(),
        ))
    }

    /// An address that the file gives is kept.
    pub fn fill(&self, import: &mut Import, now: jiff::Timestamp) {
        for record in &mut import.records {
            for (mac, address) in [
                (Field::BmcMac, Field::BmcAddress),
                (Field::Mac, Field::SshAddress),
            ] {
                let Some(own) = record.get(mac).and_then(|mac| mac.parse::<Mac>().ok()) else {
                    continue;
                };
                let why = match (record.get(address).map(String::from), self.0.get(&own)) {
                    (None, Some((leased, ends))) => {
                        record.set(address, leased.to_string());
                        (*ends < now.as_second())
                            .then(|| format!("the lease of {leased} has run out, so that may be another device by now"))
                    }
                    (None, None) => (mac == Field::BmcMac)
                        .then(|| format!("{own} has no lease; check the BMC's cable and power")),
                    (Some(given), Some((leased, _)))
                        if given.parse().is_ok_and(|given: Ipv4Addr| given != *leased) =>
                    {
                        Some(format!(
                            "its {address} is {given}, which is kept, and DHCP has given it {leased}"
                        ))
                    }
                    _ => None,
                };
                import.problems.extend(
                    why.map(|why| record.place_of(mac).warn("lease", why).of([record.name()])),
                );
            }
        }
    }
}
