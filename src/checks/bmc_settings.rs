//! The `bmc` checks: the BMC's own NTP and syslog servers, its accounts and its protocols.

use super::judged::{Judged, findings_or, one, skip, unread_members};
use super::pins::{NOT_PINNED, on_off};
use super::target::Target;
use crate::config::baseline::{AllowedAccounts, ProtocolPins};
use crate::facts::bmc::{Account, Protocols, ServerSetting};
use crate::model::finding::Finding;
use crate::model::reading::Listing;
use crate::model::servers::{ServerAddress, Service, describe};
use crate::model::text::{did_you_mean, list};

/// The remedy for servers that are set, and that the BMC does not use yet.
pub const RESET_THE_BMC: &str = "run `bringup bmc reset DEVICE`; the host keeps running";

/// `bmc.ntp`: the BMC uses the pinned NTP servers, and no others.
pub fn ntp(target: &Target<'_>) -> Judged {
    servers(target, Service::Ntp)
}

/// `bmc.syslog`: the BMC sends its log to the pinned servers, and no others.
pub fn syslog(target: &Target<'_>) -> Judged {
    servers(target, Service::Syslog)
}

fn servers(target: &Target<'_>, service: Service) -> Judged {
    let Some(pinned) = target.baseline.bmc.servers(service) else {
        return skip(NOT_PINNED);
    };
    let setting = target.bmc()?.settings.servers(service).as_ref()?;
    let mut finding = judge_servers(service, setting, pinned);
    if target.role.is_facility_equipment() && finding.remedy.is_some() {
        let remedy = "set them in its own interface, since bringup never writes to a PDU or a CDU";
        finding.remedy = Some(remedy.into());
    }
    one(finding)
}

/// Compares the servers of one service with their pin.
pub fn judge_servers(
    service: Service,
    setting: &ServerSetting,
    pinned: &[ServerAddress],
) -> Finding {
    let mut observed = setting.to_string();
    let mut unpinned = setting.supplied.clone();
    unpinned.retain(|server| pinned.iter().all(|pin| pin.host != server.host));
    let finding = match setting.meets(pinned) {
        Some(true) if !unpinned.is_empty() && setting.is_on != Some(false) => {
            observed += &format!("; DHCP adds {}", list(unpinned));
            Finding::warn(
                format!("DHCP supplies further {service} servers, which the BMC may use"),
                "take them out of the DHCP server's offer, or pin them too",
            )
        }
        Some(true) => Finding::pass(format!("the {service} servers are as pinned")),
        Some(false) => Finding::fail(
            format!("the BMC's {service} servers differ from the baseline"),
            remedy_for_servers(service, setting, pinned),
        ),
        None if setting.is_on.is_none() => Finding::unknown(
            format!("the BMC does not say whether {service} is on"),
            "check that by hand, and waive this",
        ),
        None => Finding::unknown(
            format!("the BMC does not show the port of its {service} servers"),
            "pin the servers without a port",
        ),
    };
    finding
        .expected(describe(pinned))
        .observed(observed)
        .evidence(&setting.path)
}

fn remedy_for_servers(
    service: Service,
    setting: &ServerSetting,
    pinned: &[ServerAddress],
) -> String {
    match setting.place.capacity() {
        Some(most) if most < pinned.len() => format!(
            "this BMC has room for {most}, so pin no more in `bmc.{}`; then run `bringup bmc apply \
             DEVICE`",
            service.key()
        ),
        _ if setting.needs_only_a_reset(pinned) => RESET_THE_BMC.into(),
        _ if setting.place.yields_to_dhcp && setting.is_from_dhcp() => {
            "have DHCP supply the pinned servers; or turn off `UseNTPServers` for DHCPv4 and DHCPv6 \
             in the BMC, and run `bringup bmc apply DEVICE`"
                .into()
        }
        _ => "run `bringup bmc apply DEVICE`".into(),
    }
}

/// `bmc.accounts`: every local account that is enabled is one that the baseline allows.
pub fn accounts(target: &Target<'_>) -> Judged {
    let Some(allowed) = target.baseline.bmc.accounts.as_ref() else {
        return skip(NOT_PINNED);
    };
    let accounts = &target.bmc()?.settings.accounts;
    let enabled = accounts.items.iter().filter(|account| account.is_enabled);
    let pass = Finding::pass("every enabled account is allowed")
        .expected(list(allowed.patterns()))
        .observed(list(enabled.map(|account| &account.name)));
    findings_or(account_problems(accounts, allowed), pass)
}

/// A failure for each enabled account that is not allowed, and what could not be read.
pub fn account_problems(accounts: &Listing<Account>, allowed: &AllowedAccounts) -> Vec<Finding> {
    let mut problems = Vec::new();
    for account in &accounts.items {
        if !account.is_enabled || allowed.allow(&account.name) {
            continue;
        }
        let finding = Finding::fail(
            "an account that the baseline does not allow is enabled",
            "find out who made it; disable it in the BMC's own interface, or add it to \
             `bmc.accounts`",
        );
        let observed = match &account.role {
            Some(role) => format!("enabled, as {role}"),
            None => "enabled".into(),
        };
        let finding = finding
            .subject(&account.name)
            .expected(format!("only {}", list(allowed.patterns())))
            .observed(observed)
            .evidence(&account.path);
        problems.push(finding);
    }
    problems.extend(unread_members(&accounts.gaps));
    problems
}

/// `bmc.protocols`: each pinned network protocol is on or off, as its pin says.
pub fn protocols(target: &Target<'_>) -> Judged {
    let Some(pins) = target.baseline.bmc.protocols.as_ref() else {
        return skip(NOT_PINNED);
    };
    let protocols = target.bmc()?.settings.protocols.as_ref()?;
    let mut pinned_states = Vec::new();
    for name in protocols.states.keys() {
        if let Some(is_on) = pins.state_of(name) {
            pinned_states.push(format!("{name} {}", on_off(is_on)));
        }
    }
    let pass = Finding::pass("the protocols are as pinned")
        .observed(list(pinned_states))
        .evidence(&protocols.path);
    findings_or(protocol_problems(protocols, pins), pass)
}

/// A finding for each pinned protocol that is in the wrong state, or whose state is not shown.
pub fn protocol_problems(protocols: &Protocols, pins: &ProtocolPins) -> Vec<Finding> {
    let mut problems = Vec::new();
    let mut add = |finding: Finding, name: &str, wanted: bool| {
        let finding = finding.subject(name).expected(on_off(wanted));
        problems.push(finding.evidence(&protocols.path));
    };
    for (name, state) in &protocols.states {
        let Some(wanted) = pins.state_of(name) else {
            continue;
        };
        let finding = match *state {
            Some(is_on) if is_on == wanted => continue,
            Some(is_on) => Finding::fail(
                "a protocol differs from the baseline",
                "switch it in the BMC's own interface, or change `bmc.protocols`",
            )
            .observed(on_off(is_on)),
            None => Finding::unknown(
                "the BMC does not say whether this protocol is on",
                "check it by hand, and waive this",
            ),
        };
        add(finding, name, wanted);
    }

    let listed: Vec<String> = protocols
        .states
        .keys()
        .map(|it| it.to_lowercase())
        .collect();
    for (name, wanted) in &pins.named {
        let spelling = name.to_lowercase();
        if listed.contains(&spelling) {
            continue;
        }
        let hint = did_you_mean(&spelling, listed.iter().map(String::as_str));
        let finding = Finding::unknown(
            "the BMC does not list this protocol, which does not show that it is off",
            format!("check it by hand and waive this, or take it out of `bmc.protocols`{hint}"),
        );
        add(finding, name, *wanted);
    }
    problems
}

/// What to do about a wrong clock, given what the baseline pins and what the BMC uses.
pub(super) fn remedy_for_clock(target: &Target<'_>) -> String {
    let pinned = target.baseline.bmc.servers(Service::Ntp);
    let Some(pinned) = pinned.filter(|servers| !servers.is_empty()) else {
        return "pin your NTP servers as `bmc.ntp` in the baseline, and run `bringup bmc apply \
                DEVICE`"
            .into();
    };
    match target.bmc().map(|bmc| &bmc.settings.ntp) {
        Ok(Ok(setting)) if setting.meets(pinned) == Some(true) => {
            "it has the pinned NTP servers, so check that it can reach them, and that this \
             machine's own clock is right"
                .into()
        }
        Ok(Ok(setting)) => remedy_for_servers(Service::Ntp, setting, pinned),
        _ => "run `bringup bmc apply DEVICE`".into(),
    }
}
