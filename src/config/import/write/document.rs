//! The parts of an imported inventory that are outside its `racks` section.

use super::scalar::scalar;
use crate::config::import::record::{DeviceRecord, Field};
use crate::model::SCHEMA;
use crate::model::text::printable;

/// A new inventory that has no racks yet. What the user has yet to supply is shown in comments.
/// `source` is the name of the file that was imported.
pub fn preamble(
    records: &[DeviceRecord],
    source: &str,
    baseline: Option<&str>,
    state_folder: &str,
) -> String {
    let mut lines = vec![
        format!(
            "# Imported from {}. Another import keeps what you edit here.",
            printable(source)
        ),
        format!("schema: {SCHEMA}"),
        format!("state: {}", scalar(state_folder)),
        "defaults:".into(),
    ];
    lines.push(match baseline {
        Some(name) => format!("  baseline: {}", scalar(name)),
        None => "  # baseline: site # draft it with `bringup baseline capture`".into(),
    });
    if let Some(login) = default_bmc_login(records) {
        lines.push(format!("  {login}"));
    }
    lines.push("  ssh: {sudo: true}".into());
    lines.push("  # facility: {inlet: 18..27 C, rack_power: \"<= 50 kW\"}".into());
    lines.push("racks:".into());
    lines.join("\n") + "\n"
}

/// A line for whatever part of the BMCs' login the file did not give. A user name cannot be
/// guessed, so a line that has one is commented out.
fn default_bmc_login(records: &[DeviceRecord]) -> Option<&'static str> {
    let any_bmc_lacks = |field| {
        records
            .iter()
            .any(|record| record.has(Field::BmcAddress) && !record.has(field))
    };
    let lacks_user = any_bmc_lacks(Field::BmcUser);
    let lacks_password = any_bmc_lacks(Field::BmcPassword);
    match (lacks_user, lacks_password) {
        (true, true) => Some("# bmc: {user: admin, password: {env: BMC_PASSWORD}}"),
        (true, false) => Some("# bmc: {user: admin}"),
        (false, true) => Some("bmc: {password: {env: BMC_PASSWORD}}"),
        (false, false) => None,
    }
}

/// The name of the file that an inventory says it was first imported from.
pub fn source_named_in(inventory: &str) -> Option<&str> {
    let mut lines = inventory.lines();
    let rest = lines.find_map(|line| line.strip_prefix("# Imported from "))?;
    let (name, _) = rest.rsplit_once(". Another import")?;
    Some(name)
}
