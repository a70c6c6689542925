//! The BMC's own settings, as drift compares them. A run has a source for each topic that it read.

use crate::config::baseline::Baseline;
use crate::drift::source::{DriftItem, DriftSource};
use crate::facts::bmc::BmcFacts;
use crate::model::reading::{Reading, Unread};
use crate::model::servers::{Service, describe};
use crate::model::text::list;

/// The NTP servers that are in use.
pub fn ntp(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    servers(Service::Ntp, bmc, baseline, source)
}

/// The syslog servers that are in use.
pub fn syslog(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    servers(Service::Syslog, bmc, baseline, source)
}

fn servers(
    service: Service,
    bmc: &BmcFacts,
    baseline: &Baseline,
    source: &mut DriftSource,
) -> Reading<()> {
    let setting = match bmc.settings.servers(service) {
        Ok(setting) => setting,
        Err(reason) => return unless_never_offered(reason),
    };
    let mut in_use = setting.in_use.clone();
    in_use.sort();
    let mut item = DriftItem::of(describe(&in_use));

    if let Some(pinned) = baseline.bmc.servers(service) {
        let mut pinned = pinned.to_vec();
        pinned.sort();
        // A pin with no port allows the one that the BMC has.
        for server in &mut pinned {
            let shown = in_use.iter().find(|shown| shown.host == server.host);
            server.port = server.port.or(shown.and_then(|shown| shown.port));
        }
        item = item.expecting(Some(describe(&pinned)));
    }
    source.add(source.name, item);
    Ok(())
}

/// Each account that is enabled, with its role.
pub fn accounts(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let accounts = &bmc.settings.accounts;
    for account in accounts.items.iter().filter(|account| account.is_enabled) {
        let expected = baseline.bmc.accounts.as_ref().map(|allowed| {
            if allowed.allow(&account.name) {
                "enabled*"
            } else {
                "disabled"
            }
        });
        let state = list(["enabled"].into_iter().chain(account.role.as_deref()));
        let item = DriftItem::of(state).expecting(expected);
        source.add(format!("account {}", account.name), item);
    }
    accounts.gaps.iter().try_for_each(unless_never_offered)
}

/// Whether each protocol is on. NTP is left out, since `bmc apply` switches it with its servers.
pub fn protocols(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let protocols = match &bmc.settings.protocols {
        Ok(protocols) => protocols,
        Err(reason) => return unless_never_offered(reason),
    };
    let word = |is_on: bool| if is_on { "on" } else { "off" };
    for (name, state) in protocols.states.iter().filter(|(name, _)| *name != "NTP") {
        let pins = baseline.bmc.protocols.as_ref();
        let pinned = pins.and_then(|pins| pins.state_of(name));
        let item = DriftItem::optional(state.map(word)).expecting(pinned.map(word));
        source.add(format!("protocol {name}"), item);
    }
    Ok(())
}

/// A setting that the BMC never offers cannot drift, so it leaves no gap.
fn unless_never_offered(reason: &Unread) -> Reading<()> {
    if reason.is_never_offered {
        return Ok(());
    }
    Err(reason.clone())
}
