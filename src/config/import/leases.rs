//! Takes addresses from a DHCP server's lease file, for devices of which only the MAC is known.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use jiff::Timestamp;

use super::record::{DeviceRecord, Field};
use super::result::Import;
use crate::config::error::ConfigError;
use crate::config::lint_check::LintCheck;
use crate::config::source::Source;
use crate::model::mac::Mac;

/// The IPv4 leases of a DHCP server: for each MAC address, the lease that ends last.
pub struct Leases(HashMap<Mac, Lease>);

/// One lease. Leases are ordered by when they end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lease {
    /// When the lease ends, in seconds since 1970.
    ends: i64,
    address: Ipv4Addr,
    mac: Mac,
}

/// The cells of one line of a lease file, any of which may be missing.
struct LeaseLine<'a> {
    ends: Option<&'a str>,
    mac: Option<&'a str>,
    address: Option<&'a str>,
    /// False if the line records that the address was released, declined or reclaimed.
    is_held: bool,
}

impl<'a> LeaseLine<'a> {
    /// A line of dnsmasq's file, which is `ENDS MAC ADDRESS NAME CLIENT-ID`.
    fn from_dnsmasq(cells: &[&'a str]) -> Self {
        Self {
            ends: cells.first().copied(),
            mac: cells.get(1).copied(),
            address: cells.get(2).copied(),
            is_held: true,
        }
    }

    /// A line of Kea's CSV file, whose columns are named by its header.
    fn from_kea(cells: &[&'a str], header: &[&str]) -> Self {
        let cell = |name: &str| {
            let column = header.iter().position(|heading| *heading == name)?;
            cells.get(column).copied()
        };
        let is_released = cell("valid_lifetime") == Some("0");
        let is_in_default_state = cell("state").is_none_or(|state| state == "0");
        Self {
            ends: cell("expire"),
            mac: cell("hwaddr"),
            address: cell("address"),
            is_held: !is_released && is_in_default_state,
        }
    }

    fn address(&self) -> Option<Ipv4Addr> {
        self.address?.parse().ok()
    }

    /// The lease, unless the line is incomplete or says that nobody holds the address.
    fn lease(&self) -> Option<Lease> {
        if !self.is_held {
            return None;
        }
        let ends = match self.ends?.parse().ok()? {
            // A lease that never ends is written with 0.
            0 => i64::MAX,
            seconds => seconds,
        };
        Some(Lease {
            ends,
            address: self.address()?,
            mac: self.mac?.parse().ok()?,
        })
    }
}

impl Leases {
    /// Parses dnsmasq's lease file, or Kea's CSV file.
    pub fn parse(source: &Source) -> Result<Self, ConfigError> {
        let mut rows = source.text.lines().map(split_cells).peekable();
        let kea_header = rows.next_if(|cells| cells.contains(&"hwaddr"));

        // Kea appends to its file, so a later line about an address overrules an earlier one.
        let mut by_address: HashMap<Ipv4Addr, Option<Lease>> = HashMap::new();
        for cells in rows {
            let line = match &kea_header {
                Some(header) => LeaseLine::from_kea(&cells, header),
                None => LeaseLine::from_dnsmasq(&cells),
            };
            if let Some(address) = line.address() {
                by_address.insert(address, line.lease());
            }
        }
        if by_address.is_empty() && kea_header.is_none() {
            let message = "has no IPv4 lease; give dnsmasq's lease file, or Kea's CSV";
            return Err(ConfigError::new(&source.label, message));
        }

        // Where a MAC has several leases, the one that ends last replaces the others.
        let mut leases: Vec<Lease> = by_address.into_values().flatten().collect();
        leases.sort_unstable();
        let by_mac = leases.into_iter().map(|lease| (lease.mac, lease)).collect();
        Ok(Self(by_mac))
    }

    /// The MAC addresses that have a lease.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.0.keys().copied()
    }

    /// Gives each BMC and each host that has no address the one that is leased to its MAC. An
    /// address from the imported file is always kept.
    pub fn fill_addresses(&self, import: &mut Import, now: Timestamp) {
        for record in &mut import.records {
            for (mac_field, address_field) in [
                (Field::BmcMac, Field::BmcAddress),
                (Field::Mac, Field::SshAddress),
            ] {
                if let Some(warning) = self.fill_address(record, mac_field, address_field, now) {
                    let problem = record.place_of(mac_field).warn(LintCheck::Lease, warning);
                    import.problems.push(problem.for_devices([record.name()]));
                }
            }
        }
    }

    /// Fills in one address of one device, and returns a warning if the user should check it.
    fn fill_address(
        &self,
        record: &mut DeviceRecord,
        mac_field: Field,
        address_field: Field,
        now: Timestamp,
    ) -> Option<String> {
        let mac: Mac = record.get(mac_field)?.parse().ok()?;
        let Some(lease) = self.0.get(&mac) else {
            // A host may be off or have no system yet, but a BMC asks for an address once it has
            // power.
            if mac_field == Field::BmcMac && !record.has(address_field) {
                return Some(format!(
                    "{mac} has no lease; check the BMC's cable and power"
                ));
            }
            return None;
        };
        let leased = lease.address;

        if let Some(given) = record.get(address_field) {
            if given.parse::<Ipv4Addr>().is_ok_and(|given| given != leased) {
                return Some(format!(
                    "the file gives its {address_field} as {given}, but DHCP has leased it \
                     {leased}; the file's address was kept"
                ));
            }
            return None;
        }

        record.set(address_field, leased.to_string());
        if lease.ends < now.as_second() {
            return Some(format!(
                "the lease of {leased} has run out, so another device may have that address by now"
            ));
        }
        None
    }
}

/// Warns once of all the BMCs that have a MAC but no address, for an import without leases.
pub fn warn_of_missing_leases(import: &mut Import) {
    let needs_a_lease = |record: &&DeviceRecord| {
        let mac = record.get(Field::BmcMac);
        mac.is_some_and(|mac| mac.parse::<Mac>().is_ok()) && !record.has(Field::BmcAddress)
    };
    let records: Vec<&DeviceRecord> = import.records.iter().filter(needs_a_lease).collect();
    let Some(first) = records.first() else {
        return;
    };
    let message = "the file gives the BMC's MAC but no address, so bringup cannot reach the BMC; \
                   add --leases with the DHCP server's lease file";
    let problem = first
        .place_of(Field::BmcMac)
        .warn(LintCheck::Lease, message);
    let names = records.iter().map(|record| record.name());
    import.problems.push(problem.for_devices(names));
}

fn split_cells(line: &str) -> Vec<&str> {
    line.split([' ', ',']).collect()
}
