//! Drafts the `bmc` section of a baseline. Whatever was not read, or is not in use, is `null`.

use serde_json::{Map, Value, json};

use crate::facts::bmc::{BmcSettings, Protocols, ServerSetting};
use crate::model::reading::Reading;
use crate::model::servers::ServerAddress;

/// The pins that a BMC with these settings meets.
pub fn section(settings: &BmcSettings) -> Value {
    let accounts = settings.accounts.whole().unwrap_or_default();
    let enabled = accounts.iter().filter(|account| account.is_enabled);
    json!({
        "ntp": servers(&settings.ntp, |server| server.host.clone()),
        "syslog": servers(&settings.syslog, ToString::to_string),
        "accounts": Value::from_iter(enabled.map(|account| account.name.as_str())),
        "protocols": settings.protocols.as_ref().ok().map(protocols),
    })
}

/// The servers in use, unless one of them is no valid pin.
fn servers(
    setting: &Reading<ServerSetting>,
    spelling: fn(&ServerAddress) -> String,
) -> Option<Vec<String>> {
    let mut pins = Vec::new();
    for server in &setting.as_ref().ok()?.in_use {
        let pin = spelling(server);
        pin.parse::<ServerAddress>().ok()?;
        if !pins.contains(&pin) {
            pins.push(pin);
        }
    }
    Some(pins)
}

/// The state of each protocol but NTP, which goes with its servers.
fn protocols(protocols: &Protocols) -> Map<String, Value> {
    let mut pins = Map::new();
    for (name, state) in &protocols.states {
        if name != "NTP" && name.chars().all(|c| c.is_ascii_alphanumeric()) {
            pins.insert(name.to_lowercase(), json!(state));
        }
    }
    pins
}
