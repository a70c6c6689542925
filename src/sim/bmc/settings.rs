//! How a simulated BMC takes its NTP and syslog servers, in each vendor's own place.
//!
//! `bmc-mocks/redfish/settings.json.tera` serves the same values.

use serde_json::Value;

use super::response::Refusal;
use super::tree::ROOT;
use crate::model::json::Walk;
use crate::sim::values::Values;

const NOT_WRITABLE: Refusal = Refusal(400, "PropertyNotWritable");
const WRONG_TYPE: Refusal = Refusal(400, "PropertyValueTypeError");

const NETWORK: &str = "/NetworkProtocol";
const DELL: &str = "/Oem/Dell/DellAttributes/iDRAC.Embedded.1";
const HPE_TIME: &str = "/DateTime";
const SUPERMICRO_NTP: &str = "/Oem/Supermicro/NTP";
const SUPERMICRO_SYSLOG: &str = "/Oem/Supermicro/Syslog";

/// What a property that can be written stands for.
#[derive(Clone, Copy)]
enum Property {
    /// `true` or `false`.
    Flag,
    /// `Enabled` or `Disabled`.
    Word,
    /// All the servers, as a list.
    List,
    /// All the servers, with semicolons between them.
    Joined,
    /// The server in the slot with this index.
    Slot(usize),
    Port,
}

/// A resource below the manager, the JSON pointer of a property in it, the service that the
/// property belongs to, and its meaning.
type Writable = (&'static str, &'static str, &'static str, Property);

const STANDARD: &[Writable] = &[
    (NETWORK, "/NTP/ProtocolEnabled", "ntp", Property::Flag),
    (NETWORK, "/NTP/NTPServers", "ntp", Property::List),
];

#[rustfmt::skip]
const OF_VENDORS: &[(&str, &[Writable])] = &[
    ("NVIDIA", &[
        (NETWORK, "/Oem/Nvidia/Rsyslog/State", "syslog", Property::Word),
        (NETWORK, "/Oem/Nvidia/Rsyslog/Address", "syslog", Property::Slot(0)),
        (NETWORK, "/Oem/Nvidia/Rsyslog/Port", "syslog", Property::Port),
    ]),
    ("Dell", &[
        (DELL, "/Attributes/NTPConfigGroup.1.NTPEnable", "ntp", Property::Word),
        (DELL, "/Attributes/NTPConfigGroup.1.NTP1", "ntp", Property::Slot(0)),
        (DELL, "/Attributes/NTPConfigGroup.1.NTP2", "ntp", Property::Slot(1)),
        (DELL, "/Attributes/NTPConfigGroup.1.NTP3", "ntp", Property::Slot(2)),
        (DELL, "/Attributes/SysLog.1.SysLogEnable", "syslog", Property::Word),
        (DELL, "/Attributes/SysLog.1.Server1", "syslog", Property::Slot(0)),
        (DELL, "/Attributes/SysLog.1.Server2", "syslog", Property::Slot(1)),
        (DELL, "/Attributes/SysLog.1.Server3", "syslog", Property::Slot(2)),
        (DELL, "/Attributes/SysLog.1.Port", "syslog", Property::Port),
    ]),
    ("HPE", &[
        (HPE_TIME, "/StaticNTPServers", "ntp", Property::List),
        (NETWORK, "/Oem/Hpe/RemoteSyslogEnabled", "syslog", Property::Flag),
        (NETWORK, "/Oem/Hpe/RemoteSyslogServer", "syslog", Property::Joined),
        (NETWORK, "/Oem/Hpe/RemoteSyslogPort", "syslog", Property::Port),
    ]),
    ("Supermicro", &[
        (SUPERMICRO_NTP, "/NTPEnable", "ntp", Property::Flag),
        (SUPERMICRO_NTP, "/PrimaryNTPServer", "ntp", Property::Slot(0)),
        (SUPERMICRO_NTP, "/SecondaryNTPServer", "ntp", Property::Slot(1)),
        (SUPERMICRO_SYSLOG, "/EnableSyslog", "syslog", Property::Flag),
        (SUPERMICRO_SYSLOG, "/SyslogServer", "syslog", Property::Slot(0)),
        (SUPERMICRO_SYSLOG, "/SyslogPortNumber", "syslog", Property::Port),
    ]),
];

/// The properties that can be written in the resource at `path`.
fn writable_at(values: &Values, path: &str) -> Vec<Writable> {
    let manager = format!(
        "{ROOT}/Managers/{}",
        values.text("ids.manager").unwrap_or("")
    );
    let mut all = Vec::new();
    if !values.is("bmc.vendor", "HPE") {
        all.extend(STANDARD);
    }
    for (vendor, own) in OF_VENDORS {
        if values.is("bmc.vendor", *vendor) {
            all.extend(*own);
        }
    }
    all.retain(|(resource, _, service, _): &Writable| {
        path.strip_prefix(&manager) == Some(resource) && values.has(&format!("settings.{service}"))
    });
    all
}

/// Whether the resource at `path` holds servers.
pub fn holds_servers(values: &Values, path: &str) -> bool {
    !writable_at(values, path).is_empty()
}

/// Applies a PATCH to a resource that holds servers. A refused one changes nothing.
pub fn patch(values: &mut Values, path: &str, body: &Value) -> Result<(), Refusal> {
    let mut changed = values.clone();
    let mut taken = 0;
    let mut sets_ntp = false;
    for (_, pointer, service, property) in writable_at(values, path) {
        if let Some(value) = body.pointer(pointer) {
            set(&mut changed, service, property, value)?;
            sets_ntp |= service == "ntp";
            taken += 1;
        }
    }
    if taken != count_properties(body) {
        return Err(NOT_WRITABLE);
    }
    if sets_ntp && values.is("settings.ntp.from_dhcp", true) {
        return Err(Refusal(400, "SNTPConfigurationManagedByDHCPAndIsReadOnly"));
    }
    if values.is("settings.ignores_writes", true) {
        return Ok(());
    }
    *values = changed;
    if sets_ntp && values.has("settings.ntp.awaits_reset") {
        values.set("settings.ntp.awaits_reset", true);
    } else if sets_ntp {
        synchronise_clock(values);
    }
    Ok(())
}

fn count_properties(value: &Value) -> usize {
    if !value.is_object() {
        return 1;
    }
    value.children().map(count_properties).sum()
}

fn set(values: &mut Values, service: &str, property: Property, new: &Value) -> Result<(), Refusal> {
    let at = |key: &str| format!("settings.{service}.{key}");
    match (property, new) {
        (Property::Flag, Value::Bool(is_on)) => values.set(&at("enabled"), *is_on),
        (Property::Word, Value::String(word)) if word == "Enabled" || word == "Disabled" => {
            values.set(&at("enabled"), word == "Enabled");
        }
        (Property::Port, Value::Number(_)) => values.set(&at("port"), new.clone()),
        (Property::Joined, Value::String(text)) => {
            values.set(&at("servers"), Value::from_iter(text.split(';')));
        }
        (Property::List, Value::Array(items)) if items.iter().all(Value::is_string) => {
            let most = values.get(&at("most")).as_u64();
            if most.is_some_and(|most| items.len() as u64 > most) {
                return Err(Refusal(400, "ArraySizeTooLong"));
            }
            values.set(&at("servers"), new.clone());
        }
        (Property::Slot(index), Value::String(_)) => {
            let mut servers = values.get(&at("servers")).items().to_vec();
            servers.resize(servers.len().max(index + 1), "".into());
            servers[index] = new.clone();
            values.set(&at("servers"), servers);
        }
        _ => return Err(WRONG_TYPE),
    }
    Ok(())
}

/// Puts into use the NTP servers that waited for the BMC to restart.
pub fn at_bmc_start(values: &mut Values) {
    if values.is("settings.ntp.awaits_reset", true) {
        values.set("settings.ntp.awaits_reset", false);
        synchronise_clock(values);
    }
}

/// Puts the clock right, if NTP is on and has a server that answers.
fn synchronise_clock(values: &mut Values) {
    let servers = values.get("settings.ntp.servers").items();
    let has_server = servers.iter().any(|server| server != "");
    let can_ask =
        values.is("settings.ntp.enabled", true) && values.is("settings.ntp.answers", true);
    if has_server && can_ask {
        values.set("bmc.clock_skew", 0);
    }
}
