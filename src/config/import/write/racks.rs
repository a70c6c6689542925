//! Writes a rack, or a device's entry, for the `racks` section of an inventory.

use super::scalar::scalar;
use crate::config::import::record::{DeviceRecord, Field};
use crate::model::text::printable;

/// The paths of the two lists of passwords, as the inventory is to refer to them.
pub struct PasswordFiles {
    /// The list of the BMCs' passwords.
    pub bmc: String,
    /// The list of the hosts' passwords.
    pub ssh: String,
}

/// Moves every line of a text that is not empty to the right.
pub fn indented(text: &str, columns: usize) -> String {
    let mut moved = String::new();
    for line in text.lines() {
        if !line.is_empty() {
            moved += &" ".repeat(columns);
        }
        moved += line;
        moved.push('\n');
    }
    moved
}

/// A rack with its `defaults` and `devices`. A login that all its devices share is written once.
pub fn rack_block(name: &str, devices: &[&DeviceRecord], password_files: &PasswordFiles) -> String {
    let mut defaults = String::new();
    let mut shared_fields = Vec::new();
    for section in AccessSection::both(password_files) {
        let login = section.shared_login(devices);
        if !login.is_empty() {
            defaults += &format!("    {}: {}\n", section.key, flow_map(&login));
            shared_fields.extend([section.user, section.password]);
        }
    }

    let mut text = format!("{}:\n", scalar(name));
    if !defaults.is_empty() {
        text += "  defaults:\n";
        text += &defaults;
    }
    text += if devices.is_empty() {
        "  devices: []\n"
    } else {
        "  devices:\n"
    };
    for device in devices {
        let entry = device_entry(device, password_files, &|field| {
            shared_fields.contains(&field)
        });
        text += &indented(&entry, 4);
    }
    text
}

/// A device's entry, as an item of a list. It leaves out the parts of a login that `is_inherited`.
pub fn device_entry(
    device: &DeviceRecord,
    password_files: &PasswordFiles,
    is_inherited: &dyn Fn(Field) -> bool,
) -> String {
    let mut lines = Vec::new();
    write_identity(&mut lines, device);
    for section in AccessSection::both(password_files) {
        if let Some(mut entries) = section.address_entries(device) {
            entries.extend(section.login_entries(device, is_inherited));
            lines.push(format!("  {}: {}", section.key, flow_map(&entries)));
        }
    }
    lines.join("\n") + "\n"
}

/// Writes every key of a device's entry except for `bmc` and `ssh`.
fn write_identity(lines: &mut Vec<String>, device: &DeviceRecord) {
    let name = scalar(device.name());
    lines.push(format!("- name: {name}{}", hardware_comment(device)));

    let mut write_key = |key: &str, value: &str| lines.push(format!("  {key}: {value}"));
    if let Some(role) = device.get(Field::Role)
        && role != "compute"
    {
        write_key("role", &scalar(role));
    }
    if let Some(serial) = device.get(Field::Serial) {
        write_key("serial", &scalar(serial));
    }
    // Tidying has made these two plain numbers.
    if let Some(unit) = device.get(Field::Unit) {
        write_key("unit", unit);
    }
    if let Some(height) = device.get(Field::Height) {
        write_key("height", height);
    }
    if let Some(feed) = device.get(Field::Feed) {
        write_key("feed", &scalar(feed));
    }
    if !device.serves.is_empty() {
        let racks: Vec<String> = device.serves.iter().map(|rack| scalar(rack)).collect();
        write_key("serves", &format!("[{}]", racks.join(", ")));
    }
    if let Some(mac) = device.get(Field::Mac) {
        write_key("mac", &scalar(mac));
    }
    if let Some(mac) = device.get(Field::BmcMac) {
        write_key("bmc_mac", &scalar(mac));
    }
    if !device.groups.is_empty() {
        let groups: Vec<String> = device.groups.iter().map(|group| scalar(group)).collect();
        write_key("groups", &format!("[{}]", groups.join(", ")));
    }
}

/// A comment with the model and the number of GPUs, for which an inventory has no keys.
pub fn hardware_comment(device: &DeviceRecord) -> String {
    let mut notes = Vec::new();
    if let Some(model) = device.get(Field::Model) {
        notes.push(printable(model));
    }
    if let Some(gpus) = device.get(Field::Gpus) {
        notes.push(format!("{} GPUs", printable(gpus)));
    }
    if notes.is_empty() {
        return String::new();
    }
    format!(" # {}", notes.join(", "))
}

/// A YAML map on one line, from entries of the form `key: value`.
fn flow_map(entries: &[String]) -> String {
    format!("{{{}}}", entries.join(", "))
}

/// The `bmc` or the `ssh` section of an entry, and the fields that it is written from.
struct AccessSection<'a> {
    key: &'static str,
    address: Field,
    port: Option<Field>,
    user: Field,
    password: Field,
    password_file: &'a str,
}

impl<'a> AccessSection<'a> {
    fn both(files: &'a PasswordFiles) -> [Self; 2] {
        [Self::bmc(&files.bmc), Self::ssh(&files.ssh)]
    }

    fn bmc(password_file: &'a str) -> Self {
        Self {
            key: "bmc",
            address: Field::BmcAddress,
            port: None,
            user: Field::BmcUser,
            password: Field::BmcPassword,
            password_file,
        }
    }

    fn ssh(password_file: &'a str) -> Self {
        Self {
            key: "ssh",
            address: Field::SshAddress,
            port: Some(Field::SshPort),
            user: Field::SshUser,
            password: Field::SshPassword,
            password_file,
        }
    }

    /// The `address` and `port` entries. None for a device that has no such address.
    fn address_entries(&self, device: &DeviceRecord) -> Option<Vec<String>> {
        let address = device.get(self.address)?;
        let mut entries = vec![format!("address: {}", scalar(address))];
        if let Some(port) = self.port.and_then(|field| device.get(field)) {
            entries.push(format!("port: {port}"));
        }
        Some(entries)
    }

    /// The `user` and `password` entries. The password itself goes only into the list.
    fn login_entries(
        &self,
        device: &DeviceRecord,
        is_inherited: &dyn Fn(Field) -> bool,
    ) -> Vec<String> {
        let mut entries = Vec::new();
        if let Some(user) = device.get(self.user)
            && !is_inherited(self.user)
        {
            entries.push(format!("user: {}", scalar(user)));
        }
        if device.has(self.password) && !is_inherited(self.password) {
            let file = scalar(self.password_file);
            entries.push(format!("password: {{list: {file}}}"));
        }
        entries
    }

    /// The login entries that every device with this kind of address has. Empty if they differ.
    fn shared_login(&self, devices: &[&DeviceRecord]) -> Vec<String> {
        let mut logins = devices
            .iter()
            .filter(|device| device.has(self.address))
            .map(|device| self.login_entries(device, &|_| false));
        let first = logins.next().unwrap_or_default();
        if logins.all(|login| login == first) {
            first
        } else {
            Vec::new()
        }
    }
}
