//! Gives a machine's BMC the servers, accounts and protocols that its baseline pins.

use serde_json::Value;

use super::options::USER;
use super::values::{Values, without_wildcards};
use crate::config::baseline::{AllowedAccounts, BmcPins, ProtocolPins};
use crate::model::servers::{ServerAddress, Service};

/// Changes the BMC to meet every pin for which it has a place.
pub fn meet(values: &mut Values, pins: &BmcPins) {
    for service in Service::ALL {
        if let Some(servers) = pins.servers(service) {
            meet_servers(values, service, servers);
        }
    }
    if let Some(allowed) = pins.accounts.as_ref() {
        meet_accounts(values, allowed);
    }
    if let Some(protocols) = pins.protocols.as_ref() {
        meet_protocols(values, protocols);
    }
}

fn meet_servers(values: &mut Values, service: Service, servers: &[ServerAddress]) {
    let at = |key: &str| format!("settings.{}.{key}", service.key());
    let hosts = servers.iter().map(|server| server.host.as_str());
    values.replace(&at("servers"), Value::from_iter(hosts));
    values.replace(&at("enabled"), !servers.is_empty());
    if let Some(first) = servers.first() {
        values.replace(&at("port"), first.port.unwrap_or(514));
    }
}

/// The simulator's own user takes the place of the site's. It is listed as disabled if the baseline
/// does not allow it.
fn meet_accounts(values: &mut Values, allowed: &AllowedAccounts) {
    let names = allowed.patterns().iter().map(|it| without_wildcards(it));
    let others = names.filter(|name| name != USER);
    values.set("settings.accounts", Value::from_iter(others));
    values.set("settings.shows_own_account", allowed.allow(USER));
}

fn meet_protocols(values: &mut Values, pins: &ProtocolPins) {
    let listed = values.entries("settings.protocols");
    let mut names: Vec<String> = listed.map(|(name, _)| name.clone()).collect();
    for pinned in pins.named.keys() {
        if !names.iter().any(|name| name.eq_ignore_ascii_case(pinned)) {
            names.push(pinned.to_uppercase());
        }
    }
    for name in names {
        match pins.state_of(&name) {
            Some(is_on) if name == "NTP" => values.set("settings.ntp.enabled", is_on),
            Some(is_on) => values.set(&format!("settings.protocols.{name}"), is_on),
            None => {}
        }
    }
}
