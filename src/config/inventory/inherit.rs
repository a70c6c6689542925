//! Finds the settings of an inventory entry. For each key the nearest value wins: the entry's own,
//! then its rack's default, then the file's default.

use std::num::NonZeroU16;

use serde_saphyr::Spanned;

use super::file::{BmcSettings, Defaults, DeviceEntry, SshSettings};
use crate::config::access::{Address, BmcAccess, Route, SshAccess, SshConfig, Trust};
use crate::config::device::Facility;
use crate::config::error::ConfigError;
use crate::config::provision::Provision;
use crate::config::source::Source;
use crate::config::yaml::{Switch, TextOr};
use crate::model::name::Name;

/// An entry together with the defaults that it inherits from.
pub(super) struct EntrySettings<'a> {
    pub entry: &'a DeviceEntry,
    pub rack_defaults: &'a Defaults,
    pub file_defaults: &'a Defaults,
    /// The inventory's file, from which relative paths start.
    pub source: &'a Source,
}

/// The value of a key in the first of `layers` that sets it.
fn nearest<L, T: Clone>(layers: &[&L], key: impl Fn(&L) -> &Option<T>) -> Option<T> {
    layers.iter().find_map(|layer| key(layer).clone())
}

impl EntrySettings<'_> {
    /// How to reach the BMC of one of the entry's devices.
    pub fn bmc_access(&self, device: &Name, address: Address) -> BmcAccess {
        let layers = self.bmc_layers();
        let password = nearest(&layers, |bmc| &bmc.password);
        BmcAccess {
            address,
            user: nearest(&layers, |bmc| &bmc.user),
            system: self.bmc_system(),
            password: password.map(|password| password.relative_to(self.source).for_device(device)),
            certificate: self.resolve_trust(nearest(&layers, |bmc| &bmc.certificate)),
        }
    }

    /// How to reach the host of one of the entry's devices.
    pub fn ssh_access(&self, device: &Name, address: Address) -> SshAccess {
        let mut access = self.ssh_access_from(address, &self.ssh_layers());
        access.password = access.password.map(|password| password.for_device(device));
        access
    }

    /// The value of `bmc.system`.
    pub fn bmc_system(&self) -> Option<String> {
        nearest(&self.bmc_layers(), |bmc| &bmc.system)
    }

    /// The value of `ssh.port`.
    pub fn ssh_port(&self) -> Option<NonZeroU16> {
        nearest(&self.ssh_layers(), |ssh| &ssh.port)
    }

    /// The route that the nearest `jump` gives. With no `jump`, the OpenSSH configuration decides.
    pub fn route(&self) -> Result<Route, ConfigError> {
        let hosts_config = self.ssh_config(&self.ssh_layers());
        let layers = [
            &self.entry.jump,
            &self.rack_defaults.jump,
            &self.file_defaults.jump,
        ];
        let Some(jump) = layers.into_iter().find_map(Option::as_ref) else {
            return Ok(Route::Configured(hosts_config));
        };
        let access = match &jump.value {
            TextOr::Text(word) if word == "none" => return Ok(Route::Direct),
            TextOr::Text(destination) => SshAccess::parse(destination, hosts_config),
            TextOr::Other(settings) => self.jump_access(settings, hosts_config),
        };
        match access {
            Ok(access) => Ok(Route::Jump(access)),
            Err(message) => Err(self.source.error(jump.referenced, message)),
        }
    }

    /// The site's limits.
    pub fn facility(&self) -> Facility {
        let layers = [
            &self.entry.facility,
            &self.rack_defaults.facility,
            &self.file_defaults.facility,
        ];
        Facility {
            inlet: nearest(&layers, |limits| &limits.inlet),
            inlet_sensor: nearest(&layers, |limits| &limits.inlet_sensor),
            humidity: nearest(&layers, |limits| &limits.humidity),
            rise: nearest(&layers, |limits| &limits.rise),
            rack_power: nearest(&layers, |limits| &limits.rack_power),
            rack_heat: nearest(&layers, |limits| &limits.rack_heat),
            device_power: nearest(&layers, |limits| &limits.device_power),
            voltage: nearest(&layers, |limits| &limits.voltage),
            circuit_load: nearest(&layers, |limits| &limits.circuit_load),
            phase_imbalance: nearest(&layers, |limits| &limits.phase_imbalance),
            coolant_flow: nearest(&layers, |limits| &limits.coolant_flow),
            coolant_supply: nearest(&layers, |limits| &limits.coolant_supply),
            coolant_rise: nearest(&layers, |limits| &limits.coolant_rise),
            coolant_pressure: nearest(&layers, |limits| &limits.coolant_pressure),
            dew_point_margin: nearest(&layers, |limits| &limits.dew_point_margin),
        }
    }

    /// The settings for installing the entry's hosts.
    pub fn provision(&self) -> Provision {
        let own = self.entry.provision.clone();
        own.or_inherit(&self.rack_defaults.provision)
            .or_inherit(&self.file_defaults.provision)
    }

    /// The name or path of the baseline, as it is written. A map by role that lacks the entry's
    /// role is passed over, so that a farther default can apply. A PDU or a CDU inherits only from
    /// such a map, since a default for all roles describes a server.
    pub fn baseline_reference(&self) -> Option<Spanned<&str>> {
        let layers = [
            &self.entry.baseline,
            &self.rack_defaults.baseline,
            &self.file_defaults.baseline,
        ];
        let inherits_any = !self.entry.role.is_facility_equipment();
        layers.into_iter().flatten().find_map(|choice| {
            let is_own = self
                .entry
                .baseline
                .as_ref()
                .is_some_and(|own| std::ptr::eq(own, choice));
            let reference = match &choice.value {
                TextOr::Text(_) if !is_own && !inherits_any => return None,
                TextOr::Text(reference) => reference,
                TextOr::Other(by_role) => by_role.get(&self.entry.role)?,
            };
            Some(Spanned::new(
                reference.as_str(),
                choice.referenced,
                choice.defined,
            ))
        })
    }

    /// The `bmc` sections that apply, nearest first.
    fn bmc_layers(&self) -> Vec<&BmcSettings> {
        let defaults = [&self.rack_defaults.bmc, &self.file_defaults.bmc];
        self.entry.bmc.iter().chain(defaults).collect()
    }

    /// The `ssh` sections that apply, nearest first.
    fn ssh_layers(&self) -> Vec<&SshSettings> {
        let defaults = [&self.rack_defaults.ssh, &self.file_defaults.ssh];
        self.entry.ssh.iter().chain(defaults).collect()
    }

    /// A jump host that is written as a map. Of the hosts' settings it inherits only `config`.
    fn jump_access(
        &self,
        jump: &SshSettings,
        hosts_config: SshConfig,
    ) -> Result<SshAccess, String> {
        let Some(address) = &jump.address else {
            return Err("the jump host has no `address`; add one".into());
        };
        let mut access = self.ssh_access_from(address.value.parse()?, &[jump]);
        if jump.config.is_none() {
            access.config = hosts_config;
        }
        Ok(access)
    }

    fn ssh_access_from(&self, mut address: Address, layers: &[&SshSettings]) -> SshAccess {
        if address.port.is_none() {
            address.port = nearest(layers, |ssh| &ssh.port).map(NonZeroU16::get);
        }
        let identity = nearest(layers, |ssh| &ssh.identity);
        let password = nearest(layers, |ssh| &ssh.password);
        SshAccess {
            address,
            user: nearest(layers, |ssh| &ssh.user),
            sudo: nearest(layers, |ssh| &ssh.sudo) == Some(Switch(true)),
            identity: identity.map(|path| self.source.resolve(&path)),
            password: password.map(|password| password.relative_to(self.source)),
            host_key: self.resolve_trust(nearest(layers, |ssh| &ssh.host_key)),
            config: self.ssh_config(layers),
        }
    }

    fn ssh_config(&self, layers: &[&SshSettings]) -> SshConfig {
        match nearest(layers, |ssh| &ssh.config).unwrap_or_default() {
            SshConfig::File(path) => SshConfig::File(self.source.resolve(&path)),
            other => other,
        }
    }

    fn resolve_trust(&self, written: Option<Trust>) -> Trust {
        match written.unwrap_or_default() {
            Trust::Authority(path) => Trust::Authority(self.source.resolve(&path)),
            other => other,
        }
    }
}
