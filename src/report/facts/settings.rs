//! A BMC's own settings in the JSON of `bringup facts`.

use serde_json::{Value, json};

use crate::facts::bmc::{Account, BmcSettings, ServerSetting};

/// The settings. A topic is `null` if it could not be read, or the BMC has no place for it.
pub fn json(settings: &BmcSettings) -> Value {
    let accounts = settings.accounts.whole().ok();
    let protocols = settings.protocols.as_ref().ok();
    json!({
        "ntp": settings.ntp.as_ref().ok().map(servers),
        "syslog": settings.syslog.as_ref().ok().map(servers),
        "accounts": accounts.map(|accounts| Value::from_iter(accounts.iter().map(account))),
        "protocols": protocols.map(|protocols| &protocols.states),
    })
}

fn servers(setting: &ServerSetting) -> Value {
    json!({
        "enabled": setting.is_on,
        "configured": setting.configured,
        "in_use": setting.in_use,
    })
}

fn account(account: &Account) -> Value {
    json!({"name": account.name, "role": account.role, "enabled": account.is_enabled})
}
