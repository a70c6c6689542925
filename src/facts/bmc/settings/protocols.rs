//! Reads which network protocols a BMC has on.

use indexmap::IndexMap;
use serde_json::Value;

use super::reader::SettingsReader;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Reading, Unread};

/// The protocols that a BMC lists. One that it does not list may still be on: a Gigabyte BMC
/// leaves out SSH, and offers a shell over it.
#[derive(Debug)]
pub struct Protocols {
    /// The path of the manager's `NetworkProtocol`.
    pub path: String,
    /// Whether each is on, by the BMC's name for it. `None` if the BMC lists it with no state.
    pub states: IndexMap<String, Option<bool>>,
}

impl SettingsReader<'_, '_> {
    /// The protocols of the standard and of the vendor, sorted by name.
    pub fn protocols(&self) -> Reading<Protocols> {
        let not_offered = || {
            let unread = Unread::new("the BMC does not list its protocols").never_offered();
            unread.remedy("check them by hand, and waive this or remove `bmc.protocols`")
        };
        let manager = *self.manager.as_ref()?;
        let resource = self.tree.follow_if_served(manager, "NetworkProtocol");
        let resource = resource.ok_or_else(not_offered)??;

        let mut states = IndexMap::new();
        add_protocols(resource.body, &mut states);
        for (_, vendors_own) in resource["Oem"].members() {
            add_protocols(vendors_own, &mut states);
        }
        for (name, flag) in &self.places.protocols {
            if let Some(is_on) = flag.find(resource.body).and_then(Lenient::flag) {
                states.entry(name.clone()).or_default().get_or_insert(is_on);
            }
        }
        if states.is_empty() {
            return Err(not_offered());
        }
        states.sort_keys();
        Ok(Protocols {
            path: resource.path.into(),
            states,
        })
    }
}

/// Adds each property of `object` that describes a protocol. One that is listed twice is on if
/// either says so.
fn add_protocols(object: &Value, states: &mut IndexMap<String, Option<bool>>) {
    for (name, protocol) in object.members() {
        // NVIDIA's `Rsyslog` has a port too, and is the business of `bmc.syslog`.
        let has_only_port = protocol.get("Port").is_some() && protocol.get("Address").is_none();
        if protocol.get("ProtocolEnabled").is_some() || has_only_port {
            let state = states.entry(name.into()).or_default();
            *state = protocol["ProtocolEnabled"].flag().max(*state);
        }
    }
}
