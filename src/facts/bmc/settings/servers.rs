//! Reads a BMC's NTP or syslog servers, from the first of its dialect's places that it has.

use std::fmt;

use serde_json::Value;

use super::reader::SettingsReader;
use crate::facts::bmc::resource::{Resource, child_path, link};
use crate::facts::json::Lenient;
use crate::model::evidence::REDACTED;
use crate::model::json::Walk;
use crate::model::reading::{Reading, Unread};
use crate::model::servers::{ServerAddress, Service, are_as_pinned, describe};
use crate::platform::settings::{
    Pointer, ServerPlace, ServerSlots, ServiceSwitch, SettingResource, Sign, TlsServer,
};

/// What a BMC shows of one service's servers. No list here has empty slots or fillers.
#[derive(Debug)]
pub struct ServerSetting {
    /// The resource that holds the setting.
    pub path: String,
    /// How that resource holds it.
    pub place: ServerPlace,
    /// Whether the service is on. `None` if its switch has no value that can be read.
    pub is_on: Option<bool>,
    /// The servers that someone has set.
    pub configured: Vec<ServerAddress>,
    /// The port of those, which may be set although they are not.
    pub port: Option<u16>,
    /// The servers that DHCP supplies beside those.
    pub supplied: Vec<ServerAddress>,
    /// The server that is reached over TLS, if that is switched on.
    pub over_tls: Option<ServerAddress>,
    /// The servers that the BMC uses now.
    pub in_use: Vec<ServerAddress>,
    /// Whether some change waits for a reset of the BMC.
    pub awaits_reset: bool,
    /// Whether the BMC is locked against changes.
    pub is_locked_down: bool,
}

impl ServerSetting {
    /// Whether the BMC uses the `pinned` servers and no others, and still will after a reset.
    /// `None` if it does not show enough to tell.
    pub fn meets(&self, pinned: &[ServerAddress]) -> Option<bool> {
        let will_change = self.awaits_reset && !self.configured.is_empty() && !self.holds(pinned);
        if will_change || !are_as_pinned(&self.in_use, pinned)? {
            return Some(false);
        }
        if self.is_on.is_none() && !pinned.is_empty() {
            return None;
        }
        Some(true)
    }

    /// Whether the BMC shows all that a write of the `pinned` servers sets, in use yet or not.
    pub fn holds(&self, pinned: &[ServerAddress]) -> bool {
        let is_off = self.is_on == Some(false);
        if pinned.is_empty() && self.place.switch.is_some() {
            return is_off;
        }
        !is_off && are_as_pinned(&self.configured, pinned) != Some(false)
    }

    /// Whether the `pinned` servers are set, and only a reset of the BMC is missing.
    pub fn needs_only_a_reset(&self, pinned: &[ServerAddress]) -> bool {
        self.awaits_reset && self.holds(pinned) && self.meets(pinned) == Some(false)
    }

    /// Whether the servers in use are those that DHCP supplies.
    pub fn is_from_dhcp(&self) -> bool {
        let has_other_source =
            !self.configured.is_empty() || self.over_tls.is_some() || self.awaits_reset;
        !self.in_use.is_empty() && !has_other_source
    }
}

impl fmt::Display for ServerSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_use = describe(&self.in_use);
        let configured = describe(&self.configured);
        if self.awaits_reset && in_use != configured {
            return write!(f, "{in_use}, and {configured} after a reset of the BMC");
        }
        if self.is_from_dhcp() {
            return write!(f, "{in_use}, from DHCP");
        }
        match self.is_on {
            _ if !self.in_use.is_empty() => f.write_str(&in_use),
            Some(false) if self.configured.is_empty() => f.write_str("off"),
            Some(false) => write!(f, "off, though it lists {configured}"),
            Some(true) if self.place.switch.is_some() => f.write_str("on, with no server"),
            _ => f.write_str("no server"),
        }
    }
}

impl SettingsReader<'_, '_> {
    /// The servers of one service. A place that the BMC refuses to show gives way to a later one.
    pub fn servers(&self, service: Service) -> Reading<ServerSetting> {
        let manager = *self.manager.as_ref()?;
        let mut first_refusal = None;
        for place in self.places.of(service) {
            for path in paths_to(&place.resource, manager) {
                match self.tree.get(&path) {
                    Ok(resource) if has_slots(resource, place) => {
                        return read_place(resource, place);
                    }
                    Ok(_) => {}
                    Err(_) if self.tree.is_not_found(&path) => {}
                    Err(unread) if self.tree.status_of(&path).is_some() => {
                        first_refusal.get_or_insert(unread);
                    }
                    Err(unread) => return Err(unread),
                }
            }
        }
        Err(first_refusal.unwrap_or_else(|| no_place(service)))
    }

    /// Whether an interface that is in use is seen to ask DHCP for NTP servers.
    pub fn takes_ntp_from_dhcp(&self) -> bool {
        let Ok(manager) = self.manager else {
            return false;
        };
        let needs = ["InterfaceEnabled", "DHCPv4"];
        let interfaces = self.tree.members(manager, "EthernetInterfaces", &needs);
        interfaces.items.into_iter().any(asks_dhcp_for_ntp)
    }
}

fn asks_dhcp_for_ntp(interface: Resource<'_>) -> bool {
    let is_set = |value: &Value| value.flag() == Some(true);
    let v4 = &interface["DHCPv4"];
    let v6 = &interface["DHCPv6"];
    let asks_v4 = is_set(&v4["DHCPEnabled"]) && is_set(&v4["UseNTPServers"]);
    let asks_v6 = v6["OperatingMode"] != "Disabled" && is_set(&v6["UseNTPServers"]);
    interface["InterfaceEnabled"].flag() != Some(false) && (asks_v4 || asks_v6)
}

fn no_place(service: Service) -> Unread {
    let why = format!("the BMC has no place for {service} servers that bringup knows");
    Unread::new(why).never_offered().remedy(format!(
        "set them in the BMC's own interface and waive `bmc.{0}`, or take `bmc.{0}` out of the \
         baseline",
        service.key()
    ))
}

fn paths_to(resource: &SettingResource, manager: Resource<'_>) -> Vec<String> {
    match resource {
        SettingResource::Link(pointer) => {
            let path = pointer.find(manager.body).and_then(link);
            path.into_iter().map(String::from).collect()
        }
        SettingResource::Below(children) => children
            .iter()
            .map(|child| child_path(manager.path, child))
            .collect(),
    }
}

fn slot_pointers(place: &ServerPlace) -> &[Pointer] {
    match &place.servers {
        ServerSlots::List(pointer) | ServerSlots::Joined(pointer) => std::slice::from_ref(pointer),
        ServerSlots::Each(pointers) => pointers,
    }
}

fn has_slots(resource: Resource<'_>, place: &ServerPlace) -> bool {
    let first = slot_pointers(place).first();
    first.is_some_and(|slot| slot.find(resource.body).is_some())
}

fn read_place(resource: Resource<'_>, place: &ServerPlace) -> Reading<ServerSetting> {
    let body = resource.body;
    let port = port_at(body, place.port.as_ref());
    let mut configured = Vec::new();
    for slot in slot_pointers(place) {
        configured.extend(servers_at(resource, slot, port)?);
    }
    let supplied = match &place.supplied {
        Some(pointer) => servers_at(resource, pointer, None)?,
        None => Vec::new(),
    };
    let is_on = match &place.switch {
        Some(switch) => switch_state(body, switch),
        None => Some(true),
    };
    let over_tls = match &place.over_tls {
        Some(tls) => tls_server(resource, tls)?,
        None => None,
    };

    let mut in_use = match &place.in_use {
        _ if is_on == Some(false) => Vec::new(),
        Some(pointer) if pointer.find(body).is_some() => servers_at(resource, pointer, port)?,
        _ if configured.is_empty() => supplied.clone(),
        _ => configured.clone(),
    };
    in_use.extend(over_tls.clone());
    let shows = |sign: &Option<Sign>| sign.as_ref().is_some_and(|sign| sign.is_shown_by(body));
    Ok(ServerSetting {
        path: resource.path.into(),
        place: place.clone(),
        is_on,
        configured,
        port,
        supplied,
        over_tls,
        in_use,
        awaits_reset: shows(&place.awaits_reset),
        is_locked_down: shows(&place.lockdown),
    })
}

fn tls_server(resource: Resource<'_>, tls: &TlsServer) -> Reading<Option<ServerAddress>> {
    if switch_state(resource.body, &tls.switch) != Some(true) {
        return Ok(None);
    }
    let port = port_at(resource.body, Some(&tls.port));
    Ok(servers_at(resource, &tls.server, port)?.pop())
}

/// The servers in a property that is a list, a text or null. `port` is for those that name none.
fn servers_at(
    resource: Resource<'_>,
    pointer: &Pointer,
    port: Option<u16>,
) -> Reading<Vec<ServerAddress>> {
    let slots = match pointer.find(resource.body) {
        Some(list) if list.is_array() => list.items(),
        Some(single) => std::slice::from_ref(single),
        None => &[],
    };
    let mut servers = Vec::new();
    for slot in slots {
        if !slot.is_string() && !slot.is_null() {
            let why = format!("{} lists a server that is not text", resource.path);
            return Err(Unread::new(why).remedy("check the servers by hand, and waive this"));
        }
        if slot.as_str().is_some_and(|text| text.contains(REDACTED)) {
            let why = "a server's name holds the BMC's password, and so was not saved";
            return Err(Unread::new(why).remedy("change the password with `bringup bmc password`"));
        }
        let names = slot.text().unwrap_or_default().split([';', ',']);
        for mut server in names.filter_map(ServerAddress::shown_as) {
            server.port = server.port.or(port);
            servers.push(server);
        }
    }
    Ok(servers)
}

fn port_at(body: &Value, pointer: Option<&Pointer>) -> Option<u16> {
    pointer?.find(body)?.scalar()?.parse().ok()
}

fn switch_state(body: &Value, switch: &ServiceSwitch) -> Option<bool> {
    let value = switch.property.find(body)?;
    let is_word = |word: &String| value.text().is_some_and(|it| it.eq_ignore_ascii_case(word));
    match &switch.words {
        Some([on, _]) if is_word(on) => Some(true),
        Some([_, off]) if is_word(off) => Some(false),
        _ => value.flag(),
    }
}
