//! Defines what a dialect file can say about where a BMC keeps its own settings.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::servers::Service;

/// Where a BMC keeps its servers, and the protocols that it does not show in the standard way.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SettingPlaces {
    /// Where the NTP servers may be. The first place that the BMC has is read and written.
    pub ntp: Vec<ServerPlace>,
    /// The same for the syslog servers.
    pub syslog: Vec<ServerPlace>,
    /// For each protocol that has no `ProtocolEnabled`, its flag in `NetworkProtocol`.
    pub protocols: IndexMap<String, Pointer>,
}

impl SettingPlaces {
    /// The places for the servers of one service.
    pub fn of(&self, service: Service) -> &[ServerPlace] {
        match service {
            Service::Ntp => &self.ntp,
            Service::Syslog => &self.syslog,
        }
    }
}

/// One resource that holds a list of servers, and the properties that belong to the list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerPlace {
    /// How the manager leads to the resource.
    pub resource: SettingResource,
    /// The properties that hold the servers. A resource that lacks them is not this place.
    pub servers: ServerSlots,
    /// How many servers a `list` or a `joined` text takes, if that is known.
    #[serde(default)]
    pub most: Option<usize>,
    /// Whether a shorter `list` is filled up to `most` with empty texts.
    #[serde(default)]
    pub is_padded: bool,
    /// What turns the service on. With none, it is on whenever it has a server.
    #[serde(default)]
    pub switch: Option<ServiceSwitch>,
    /// The port of all the servers.
    #[serde(default)]
    pub port: Option<Pointer>,
    /// A list of the servers in use, on a BMC that shows them apart from those that are set.
    #[serde(default)]
    pub in_use: Option<Pointer>,
    /// A list of the servers that DHCP supplies beside those that are set.
    #[serde(default)]
    pub supplied: Option<Pointer>,
    /// Whether the BMC refuses a write while one of its interfaces takes NTP servers from DHCP.
    #[serde(default)]
    pub yields_to_dhcp: bool,
    /// A further server that is reached over TLS. bringup reads it, and never changes it.
    #[serde(default)]
    pub over_tls: Option<TlsServer>,
    /// What shows that a change waits for a reset of the BMC.
    #[serde(default)]
    pub awaits_reset: Option<Sign>,
    /// What shows that the BMC is locked against changes.
    #[serde(default)]
    pub lockdown: Option<Sign>,
}

impl ServerPlace {
    /// How many servers it has room for, if that is known.
    pub fn capacity(&self) -> Option<usize> {
        match &self.servers {
            ServerSlots::Each(slots) => Some(slots.len()),
            ServerSlots::List(_) | ServerSlots::Joined(_) => self.most,
        }
    }
}

/// The way from the manager to a resource.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SettingResource {
    /// The manager's link at this JSON pointer.
    Link(Pointer),
    /// The first of these paths below the manager that the BMC has.
    Below(Vec<String>),
}

/// How a resource holds its servers.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ServerSlots {
    /// In one list.
    List(Pointer),
    /// Each in a property of its own.
    Each(Vec<Pointer>),
    /// In one text, with semicolons between them.
    Joined(Pointer),
}

/// The property that turns a service on and off.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceSwitch {
    /// Where it is in the resource.
    pub property: Pointer,
    /// Its words for on and for off, in that order, if it is not `true` or `false`.
    #[serde(default)]
    pub words: Option<[String; 2]>,
}

impl ServiceSwitch {
    /// The value that turns the service on, or off.
    pub fn value(&self, is_on: bool) -> Value {
        match &self.words {
            Some([on, _]) if is_on => on.as_str().into(),
            Some([_, off]) => off.as_str().into(),
            None => is_on.into(),
        }
    }
}

/// The properties of a server that is reached over TLS.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsServer {
    /// Its name or address.
    pub server: Pointer,
    /// Its port.
    pub port: Pointer,
    /// What turns it on.
    pub switch: ServiceSwitch,
}

/// A property, and the value with which it shows some state.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    /// Where it is in the resource.
    pub property: Pointer,
    /// Its value in that state.
    pub value: String,
}

impl Sign {
    /// Whether a resource shows the state.
    pub fn is_shown_by(&self, body: &Value) -> bool {
        self.property.find(body).and_then(Value::as_str) == Some(&self.value)
    }
}

/// A JSON pointer to a property of a resource, such as `/NTP/NTPServers`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pointer(String);

impl Pointer {
    /// The property's value in a resource, if the resource has the property.
    pub fn find<'a>(&self, body: &'a Value) -> Option<&'a Value> {
        body.pointer(&self.0)
    }

    /// Gives the property a value in the body of a PATCH, and makes the objects that lead to it.
    pub fn put(&self, body: &mut Value, value: Value) {
        let mut slot = body;
        for key in self.0.split('/').skip(1) {
            if !slot.is_object() {
                *slot = Value::Null;
            }
            slot = &mut slot[key.replace("~1", "/").replace("~0", "~")];
        }
        *slot = value;
    }
}

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.len() < 2 || !text.starts_with('/') {
            return Err("give a JSON pointer, as in `/NTP/NTPServers`");
        }
        Ok(Self(text))
    }
}
