//! The present state of devices, for the commands that only show it: `power status`, `bios show`,
//! `firmware list`, and the boot MACs that `image` reads from BMCs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::change::{group_devices, opening_blocks, outcome_block};
use super::layout::table;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::plan::bios::{self, ShownSetting};
use crate::plan::firmware::parts::ListedPart;
use crate::plan::{ChangeOutcome, PowerStatus};

/// The most groups of devices that one table compares. Any more go in a further table.
const MAX_COLUMNS: usize = 4;

/// What a cell shows where there is nothing to say.
const BLANK: &str = "-";

/// What was read from each target. `T` is what the command reads. Its JSON is a contract.
#[derive(Serialize)]
pub struct DeviceReadings<T> {
    pub schema: u32,
    pub simulated: bool,
    pub devices: Vec<DeviceReading<T>>,
}

/// What was read from one device.
#[derive(Serialize)]
pub struct DeviceReading<T> {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    /// The reading. For a device that could not be read it is the default, whose keys are null.
    #[serde(flatten)]
    pub read: T,
    /// Why the device could not be read.
    pub error: Option<ChangeOutcome>,
}

/// What `bios show` reads from a device.
#[derive(Default, Serialize)]
pub struct BiosListing {
    pub settings: Option<Vec<ShownSetting>>,
}

/// What `firmware list` reads from a device.
#[derive(Default, Serialize)]
pub struct FirmwareListing {
    pub parts: Option<Vec<ListedPart>>,
}

/// The table of `power status`, with one line for each group of devices that show the same.
pub fn power(readings: &DeviceReadings<PowerStatus>) -> String {
    let mut cells_of_devices = Vec::new();
    for device in &readings.devices {
        let Some(power) = &device.read.power else {
            continue;
        };
        let next_boot = device.read.next_boot.as_deref().unwrap_or(BLANK);
        let locator = match device.read.locator {
            Some(true) => "on",
            Some(false) => "off",
            None => BLANK,
        };
        cells_of_devices.push(([power.as_str(), next_boot, locator], &device.name));
    }

    let mut rows = Vec::new();
    for ([power, next_boot, locator], names) in group_devices(cells_of_devices) {
        rows.push([names, power.into(), next_boot.into(), locator.into()]);
    }
    let mut blocks = Vec::new();
    if !rows.is_empty() {
        let headings = ["devices", "power", "next boot", "locator"];
        blocks.push(table("", &headings, rows));
    }
    whole_text(readings, blocks)
}

/// The tables of `bios show`.
pub fn settings(readings: &DeviceReadings<BiosListing>) -> String {
    let items_of = |read: &BiosListing| read.settings.iter().flatten().map(setting_item).collect();
    let all_is_well = "No setting that was read is off the baseline.";
    comparison(readings, "SETTING", items_of, all_is_well)
}

fn setting_item(setting: &ShownSetting) -> Item {
    let mut value = match &setting.value {
        Some(value) => bios::value_text(value),
        None => "no such setting".into(),
    };
    if let Some(pending) = &setting.pending {
        value += &format!(", {} pending", bios::value_text(pending));
    }
    let pin = setting.pinned.as_deref();
    Item::new(&setting.name, pin, value, setting.as_pinned)
}

/// The tables of `firmware list`.
///
/// Unless `verbose`, a device that has any pin shows only the parts that are pinned or staged.
pub fn parts(readings: &DeviceReadings<FirmwareListing>, verbose: bool) -> String {
    let items_of = |read: &FirmwareListing| {
        let parts = read.parts.as_deref().unwrap_or(&[]);
        let shows_all = verbose || parts.iter().all(|part| part.pinned.is_none());
        parts
            .iter()
            .filter(|part| shows_all || part.pinned.is_some() || part.staged.is_some())
            .map(part_item)
            .collect()
    };
    let all_is_well = "No version that was read is off the baseline.";
    comparison(readings, "PART", items_of, all_is_well)
}

fn part_item(part: &ListedPart) -> Item {
    let mut value = match &part.version {
        Some(version) => version.clone(),
        None if part.pinned.is_some() => "unknown".into(),
        None => BLANK.into(),
    };
    if let Some(staged) = &part.staged {
        value += &format!(", {staged} staged");
    }
    Item::new(&part.name, part.pinned.as_deref(), value, part.as_pinned)
}

/// The MACs of the boot ports that BMCs have given, and why the other BMCs gave none.
pub fn macs<'a>(
    answers: impl Iterator<Item = (&'a Name, &'a Result<Mac, ChangeOutcome>)>,
) -> String {
    let mut rows = Vec::new();
    let mut errors = Vec::new();
    for (name, answer) in answers {
        match answer {
            Ok(mac) => rows.push([name.to_string(), mac.to_string()]),
            Err(error) => errors.push((error, name)),
        }
    }
    let mut blocks = Vec::new();
    if !rows.is_empty() {
        blocks.push(table("", &["device", "mac, from its BMC"], rows));
    }
    blocks.extend(error_blocks(errors));
    blocks.join("\n")
}

/// One BIOS setting or one firmware part of one device, as text.
#[derive(PartialEq, Eq, Hash)]
struct Item {
    name: String,
    /// What the baseline allows.
    pin: String,
    /// What the device has, followed by `!` if that is off the baseline.
    value: String,
    is_off_baseline: bool,
}

impl Item {
    fn new(name: &str, pin: Option<&str>, mut value: String, as_pinned: Option<bool>) -> Self {
        let is_off_baseline = as_pinned == Some(false);
        if is_off_baseline {
            value += " !";
        }
        Self {
            name: name.into(),
            pin: pin.unwrap_or(BLANK).into(),
            value,
            is_off_baseline,
        }
    }
}

/// Compares devices with their baselines: a table for each role, and then a summary.
///
/// `heading` names the first column, and `items_of` lists a device's items. `all_is_well` is the
/// summary if no item is off the baseline.
fn comparison<T>(
    readings: &DeviceReadings<T>,
    heading: &str,
    items_of: impl Fn(&T) -> Vec<Item>,
    all_is_well: &str,
) -> String {
    let mut blocks = Vec::new();
    let roles: IndexSet<Role> = readings.devices.iter().map(|device| device.role).collect();
    for role in roles {
        let items_of_devices = readings
            .devices
            .iter()
            .filter(|device| device.role == role && device.error.is_none())
            .map(|device| (items_of(&device.read), &device.name))
            .filter(|(items, _)| !items.is_empty());
        for columns in group_devices(items_of_devices).chunks(MAX_COLUMNS) {
            blocks.push(comparison_table(heading, columns));
        }
    }

    let mut off_baseline = Vec::new();
    for device in &readings.devices {
        let items = items_of(&device.read);
        if items.iter().any(|item| item.is_off_baseline) {
            off_baseline.push(&device.name);
        }
    }
    if off_baseline.is_empty() {
        blocks.push(format!("{all_is_well}\n"));
    } else {
        blocks.push(format!("Off the baseline (!): {}.\n", fold(off_baseline)));
    }
    whole_text(readings, blocks)
}

/// A table with a line for each item. Each of `columns` has the items of a group of devices that
/// show the same, and the names of those devices.
fn comparison_table(heading: &str, columns: &[(Vec<Item>, String)]) -> String {
    let mut values_by_item: IndexMap<(&str, &str), Vec<&str>> = IndexMap::new();
    for (column, (items, _)) in columns.iter().enumerate() {
        for item in items {
            let values = values_by_item
                .entry((&item.name, &item.pin))
                .or_insert_with(|| vec![BLANK; columns.len()]);
            values[column] = &item.value;
        }
    }

    // `GPU_0` and `GPU_1` share a line if their pins and values agree. Unlike items never do.
    let mut names_by_line: IndexMap<(&str, &str, Vec<&str>), Vec<&str>> = IndexMap::new();
    for ((name, pin), values) in values_by_item {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let names = names_by_line.entry((stem, pin, values)).or_default();
        names.push(name);
    }

    // The headings go in as a row, since `table` would put the devices' names in capitals.
    let mut headings = vec![heading.to_owned(), "BASELINE".to_owned()];
    headings.extend(columns.iter().map(|(_, names)| names.clone()));
    let mut rows = vec![headings];
    for ((_, pin, values), names) in names_by_line {
        let mut row = vec![fold(names), pin.to_owned()];
        row.extend(values.into_iter().map(String::from));
        rows.push(row);
    }
    table("", &[], rows)
}

/// Puts `body` between the simulator's banner and the devices that could not be read.
fn whole_text<T>(readings: &DeviceReadings<T>, body: Vec<String>) -> String {
    let mut errors = Vec::new();
    for device in &readings.devices {
        if let Some(error) = &device.error {
            errors.push((error, &device.name));
        }
    }
    let mut blocks = opening_blocks(readings.simulated);
    blocks.extend(body);
    blocks.extend(error_blocks(errors));
    blocks.join("\n")
}

/// One block for each reason that devices could not be read.
fn error_blocks(errors: Vec<(&ChangeOutcome, &Name)>) -> Vec<String> {
    group_devices(errors)
        .into_iter()
        .map(|(error, names)| outcome_block(&names, error, &[]))
        .collect()
}
