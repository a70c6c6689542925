//! Turns the rows of PDUs and CDUs into devices.
//!
//! Only one with a management address can be read. Any other is left out, since a passive power strip
//! in the inventory could never pass, and would hold up its rack. So is one that lacks the login which
//! the list gives to the others, since a missing login stops every command that includes it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::names::to_valid_name;
use super::values::without_prefix_length;
use crate::config::access::Address;
use crate::config::import::options::ImportOptions;
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::config::sheet::is_placeholder;
use crate::model::mac::Mac;
use crate::model::name::Role;
use crate::model::text::excerpt;

/// Matches the place or the height of something that hangs beside the rack's units.
static ZERO_U: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^(u? ?0+(\.0+)?\b|0 ?r?u|zero|vertical|side|left|right|rear|floor)";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Whether the list, or a lease for one of its MACs, gives the device an address.
pub(super) fn is_managed(record: &DeviceRecord, options: &ImportOptions) -> bool {
    // Ansible and Slurm take a host's name for its address, unless they are given another.
    let is_given = |text: &str| is_address(text) && text != record.name();
    let has_address = |field| record.get(field).is_some_and(is_given);
    let has_lease = |field| {
        let mac = record.get(field).and_then(|mac| mac.parse::<Mac>().ok());
        mac.is_some_and(|mac| options.leased_macs.contains(&mac))
    };
    has_address(Field::BmcAddress)
        || has_address(Field::SshAddress)
        || has_lease(Field::BmcMac)
        || has_lease(Field::Mac)
}

/// The parts of a BMC's login that any of `records` has.
pub(super) fn login_fields(records: &[DeviceRecord]) -> Vec<Field> {
    let mut fields = vec![Field::BmcUser, Field::BmcPassword];
    fields.retain(|&field| records.iter().any(|record| gives(record, field)));
    fields
}

/// Whether a device has each of those `fields`. One that is listed under several racks needs them in
/// only one of its rows.
pub(super) fn has_login(record: &DeviceRecord, fields: &[Field], all: &[DeviceRecord]) -> bool {
    let identity = [Field::Name, Field::BmcAddress, Field::SshAddress];
    let is_its_row = |row: &&DeviceRecord| identity.iter().all(|&it| row.get(it) == record.get(it));
    let mut rows = all.iter().filter(is_its_row);
    rows.any(|row| fields.iter().all(|&field| gives(row, field)))
}

fn gives(record: &DeviceRecord, field: Field) -> bool {
    record.get(field).is_some_and(|text| !is_placeholder(text))
}

/// Words such as `unmanaged` and `DHCP` are valid host names, so a name needs a digit or a dot.
/// A mistyped IP address counts, so that it is reported and does not make a device vanish.
fn is_address(text: &str) -> bool {
    let text = without_prefix_length(text);
    let is_like_ipv4 =
        text.split('.').count() == 4 && text.starts_with(|first: char| first.is_ascii_digit());
    let is_no_word = text.contains(|c: char| c.is_ascii_digit() || c == '.');
    let is_host = is_no_word && text.parse::<Address>().is_ok();
    (is_like_ipv4 || is_host) && text != "0.0.0.0" && !is_placeholder(text)
}

/// Fits a record to a device that has one management port and no host. Lists give that port's
/// address and MAC under the BMC's heading or under the host's.
pub(super) fn fit_to_equipment(record: &mut DeviceRecord) {
    for field in [Field::BmcAddress, Field::SshAddress] {
        if !record.get(field).is_some_and(is_address) {
            record.take(field);
        }
    }
    let pairs = [
        (Field::SshAddress, Field::BmcAddress),
        (Field::Mac, Field::BmcMac),
    ];
    for (of_host, of_bmc) in pairs {
        if let Some(value) = record.take(of_host)
            && record.get(of_bmc).is_none_or(is_placeholder)
        {
            record.set_at(of_bmc, value.text, value.place);
        }
    }
    for of_host in [Field::SshPort, Field::SshUser, Field::SshPassword] {
        record.take(of_host);
    }
    record.take(Field::Gpus);

    let is_zero_u = |field| record.get(field).is_some_and(|text| ZERO_U.is_match(text));
    if is_zero_u(Field::Unit) || is_zero_u(Field::Height) {
        record.take(Field::Unit);
        record.take(Field::Height);
    }
}

/// Turns `Feed A`, `a` and `A-side` into `A`. A server's feeds, such as `A+B`, are dropped unseen.
pub(super) fn settle_feed(record: &mut DeviceRecord, role: Role, problems: &mut Vec<Problem>) {
    let Some(written) = record.take(Field::Feed) else {
        return;
    };
    if !role.is_on_a_feed() || is_placeholder(&written.text) {
        return;
    }
    let is_filler = |word: &str| ["feed", "side", "power"].contains(&&*word.to_lowercase());
    let words = written.text.split([' ', '-', '_']);
    let words: Vec<&str> = words.filter(|word| !is_filler(word)).collect();
    let mut feed = words.join(" ").trim().to_owned();
    if feed.len() == 1 {
        feed.make_ascii_uppercase();
    }
    let names_several = feed.contains(['+', '/', '&', ',']);
    match to_valid_name(&feed) {
        Some(name) if !names_several => record.set_at(Field::Feed, name.as_str(), written.place),
        _ => {
            let shown = excerpt(&written.text);
            let message = format!("`{shown}` is not the name of one feed, and was left out");
            problems.push(written.place.warn(Field::Feed.malformed_check(), message));
        }
    }
}

/// Makes one device of the rows that have the same name and address. A sheet may list a CDU under
/// every rack that it cools.
pub(super) fn join_repeated_rows(records: &mut Vec<DeviceRecord>) {
    let mut first_rows = HashMap::new();
    for record in std::mem::take(records) {
        let rack = record.get(Field::Rack).unwrap_or("").to_owned();
        let (Some(role), Some(address)) = (equipment_role(&record), record.get(Field::BmcAddress))
        else {
            records.push(record);
            continue;
        };
        let own_rack = (role != Role::Cdu).then(|| rack.clone());
        let identity = (role, record.name().to_owned(), address.to_owned(), own_rack);
        let first = *first_rows.entry(identity).or_insert(records.len());
        if first == records.len() {
            records.push(record);
        }
        if role == Role::Cdu {
            records[first].serves.push(rack);
        }
    }
}

/// Gives a name of its own to each PDU or CDU that shares one, as `PDU A` does in every rack.
pub(super) fn qualify_repeated_names(records: &mut [DeviceRecord], problems: &mut Vec<Problem>) {
    let uses = count_names(records);
    let mut renamed = Vec::new();
    for (index, record) in records.iter_mut().enumerate() {
        if equipment_role(record).is_some() && uses[&record.name().to_lowercase()] > 1 {
            let rack = record.get(Field::Rack).unwrap_or("");
            record.set(Field::Name, format!("{rack}-{}", record.name()));
            renamed.push(index);
        }
    }

    let uses = count_names(records);
    let mut numbers: HashMap<String, usize> = HashMap::new();
    for &index in &renamed {
        let record = &mut records[index];
        let name = record.name().to_lowercase();
        if uses[&name] > 1 {
            let number = numbers.entry(name).or_default();
            *number += 1;
            record.set(Field::Name, format!("{}-{number}", record.name()));
        }
    }
    if let Some(&first) = renamed.first() {
        let message = "other devices have the same name, so the rack's was put before it";
        let problem = records[first].place.warn(LintCheck::AssumedName, message);
        problems.push(problem.for_devices(renamed.iter().map(|&index| records[index].name())));
    }
}

fn count_names(records: &[DeviceRecord]) -> HashMap<String, usize> {
    let mut uses = HashMap::new();
    for record in records {
        *uses.entry(record.name().to_lowercase()).or_default() += 1;
    }
    uses
}

/// Spells each CDU's racks as the inventory will. It warns of one that may cool more racks than the
/// list shows, since its leak would not stop their load.
pub(super) fn settle_served_racks(records: &mut [DeviceRecord], problems: &mut Vec<Problem>) {
    let racks = records.iter().filter_map(|record| record.get(Field::Rack));
    let racks: HashMap<String, String> = racks.map(|it| (it.to_lowercase(), it.into())).collect();
    let mut assumed = Vec::new();
    for record in records.iter_mut() {
        for written in std::mem::take(&mut record.serves) {
            if let Some(rack) = racks.get(&written.to_lowercase())
                && !record.serves.contains(rack)
            {
                record.serves.push(rack.clone());
            }
        }
        if equipment_role(record) == Some(Role::Cdu) && record.serves.len() < 2 {
            record.serves.clear();
            assumed.push(&*record);
        }
    }
    if let Some(first) = assumed.first()
        && racks.len() > 1
    {
        let message = "the file does not say which racks it cools; unless that is only its own, \
                       list them under `serves` in the inventory";
        let problem = first.place.warn(LintCheck::AssumedRack, message);
        problems.push(problem.for_devices(assumed.iter().map(|record| record.name())));
    }
}

/// Warns once that the PDUs and CDUs will be asked over Redfish, which many do not speak.
pub(super) fn warn_of_protocol(records: &[DeviceRecord], problems: &mut Vec<Problem>) {
    let is_equipment = |record: &&DeviceRecord| equipment_role(record).is_some();
    let equipment: Vec<&DeviceRecord> = records.iter().filter(is_equipment).collect();
    let Some(first) = equipment.first() else {
        return;
    };
    let message = "a PDU or a CDU is read over Redfish; if it speaks only SNMP or Modbus, add \
                   `readings` to its entry, or leave it out with --role 'NAME=skip'";
    let problem = first.place.warn(LintCheck::Readings, message);
    problems.push(problem.for_devices(equipment.iter().map(|record| record.name())));
}

fn equipment_role(record: &DeviceRecord) -> Option<Role> {
    Some(record.role()).filter(|role| role.is_facility_equipment())
}
