//! The firmware inventory.

use super::machine::{Machine, service};
use super::status::Status;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::glob;
use crate::platform::on_baseboard;
use crate::platform::vendor::is_standby_image;

#[derive(Debug)]
pub struct Firmware {
    pub id: String,
    pub name: Option<String>,
    pub version: Reading<Option<String>>,
    /// False for spare, staged and repeated images.
    pub running: bool,
    pub status: Option<Status>,
    pub path: String,
}

impl Firmware {
    pub fn matches(&self, pattern: &str) -> bool {
        glob(pattern, &self.id) || self.name.as_ref().is_some_and(|name| glob(pattern, name))
    }

    /// HPE's ids are mere numbers.
    pub fn has_numeric_id(&self) -> bool {
        self.id.bytes().all(|b| b.is_ascii_digit())
    }

    /// Dell's ids hold the version.
    pub fn lasting_name(&self) -> String {
        match &self.version {
            Ok(Some(version)) if self.id.starts_with("Installed-") => {
                self.id.replacen(&format!("-{version}__"), "-*__", 1)
            }
            _ => self.label(),
        }
    }

    pub fn label(&self) -> String {
        match &self.name {
            Some(name) if self.has_numeric_id() => format!("{name} #{}", self.id),
            _ => self.id.clone(),
        }
    }
}

pub fn read(machine: &Machine<'_, '_>) -> Listing<Firmware> {
    let tree = machine.tree;
    let inventory = tree
        .get(&service(machine.root, "UpdateService"))
        .and_then(|updates| {
            tree.expanded(
                updates
                    .link("FirmwareInventory")
                    .ok_or(Unread::new("the BMC has no firmware inventory"))?,
            )
        });
    tree.listed(inventory).map(|listed| {
        let member = tree.complete(listed, &["Version", "Name"]);
        let name = member.as_ref().ok().and_then(|member| member.text("Name"));
        let status = member.as_ref().ok().map(|member| Status::of(*member));
        let version = member.and_then(|member| match member.text("Version") {
            None if tree.host_off.get().is_some() && on_baseboard(listed.path) => {
                Err(Unread::host_off())
            }
            version => Ok(version),
        });
        Firmware {
            id: listed.id().into(),
            running: !is_standby_image(listed.id(), name.as_deref().unwrap_or("")),
            name,
            version,
            status,
            path: listed.path.into(),
        }
    })
}
