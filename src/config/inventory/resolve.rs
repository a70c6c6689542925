//! Turns an inventory's entries into devices: ranges pair up, and the nearest setting wins.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use serde_saphyr::{Location, Spanned};

use super::Baselines;
use super::file::{BaselineChoice, Bmc, Entry, File, Settings, Ssh};
use crate::config::ConfigError;
use crate::config::access::{Address, BmcAccess, Route, SshAccess, SshConfig, Trust};
use crate::config::baseline::BaselineFile;
use crate::config::device::{Device, Facility};
use crate::config::source::Source;
use crate::config::yaml::TextOr;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::range::{self, MOST_NAMES};
use crate::model::text::count;

type Result<T> = std::result::Result<T, ConfigError>;

pub fn devices(
    file: &File,
    source: &Source,
    platforms: &[&str],
) -> Result<(Vec<Device>, Baselines)> {
    let mut resolver = Resolver {
        source,
        platforms,
        names: HashMap::new(),
        macs: HashMap::new(),
        labels: HashMap::new(),
        baselines: Baselines::new(),
    };
    let mut devices = Vec::new();
    for (name, rack) in &file.racks {
        resolver.claim(name, Kind::Rack, rack.referenced)?;
        let defaults = [&rack.value.defaults, &file.defaults];
        let addresses = defaults.iter().flat_map(|it| {
            it.bmc
                .address
                .iter()
                .chain(&it.ssh.address)
                .chain(it.provision.addresses.values())
        });
        if let Some(address) = addresses.into_iter().next() {
            return Err(source.error(
                address.referenced,
                "an address cannot be a default; move it to a device",
            ));
        }
        for entry in &rack.value.devices {
            devices.extend(resolver.entry(entry, name, defaults)?);
            if devices.len() > MOST_NAMES {
                return Err(source.error(
                    entry.name.referenced,
                    format!("more than {MOST_NAMES} devices; split the file"),
                ));
            }
        }
    }
    Ok((devices, resolver.baselines))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Rack,
    Group,
    Device,
}

struct Resolver<'a> {
    source: &'a Source,
    platforms: &'a [&'a str],
    names: HashMap<Name, (Kind, Location)>,
    macs: HashMap<Mac, Name>,
    /// From a baseline as written to its label.
    labels: HashMap<String, String>,
    baselines: Baselines,
}

/// The first of `layers`, nearest first, that sets a key.
fn nearest<L, T: Clone>(layers: &[&L], key: impl Fn(&L) -> &Option<T>) -> Option<T> {
    layers.iter().find_map(|layer| key(layer).clone())
}

impl Resolver<'_> {
    fn entry(
        &mut self,
        entry: &Entry,
        rack: &Name,
        [near, far]: [&Settings; 2],
    ) -> Result<Vec<Device>> {
        let at = entry.name.referenced;
        let names = self.expand::<Name>(&entry.name)?;
        names
            .iter()
            .try_for_each(|name| self.claim(name, Kind::Device, at))?;
        entry
            .groups
            .iter()
            .try_for_each(|group| self.claim(&group.value, Kind::Group, group.referenced))?;

        let addresses = |key: &str, address: &Option<Spanned<String>>| {
            let missing = || {
                self.source.error(
                    at,
                    format!("this device's `{key}` has no `address`; add one, or remove `{key}`"),
                )
            };
            let address = address.as_ref().ok_or_else(missing)?;
            self.paired(
                self.expand::<Address>(address)?,
                names.len(),
                "address",
                address.referenced,
            )
        };
        let bmc_addresses = entry
            .bmc
            .as_ref()
            .map(|bmc| addresses("bmc", &bmc.address))
            .transpose()?;
        let ssh_addresses = entry
            .ssh
            .as_ref()
            .map(|ssh| addresses("ssh", &ssh.address))
            .transpose()?;
        let serials = entry
            .serial
            .as_ref()
            .map(|serial| self.one_each(serial, names.len(), "serial"))
            .transpose()?;
        let macs = entry
            .mac
            .as_ref()
            .map(|macs| self.macs(macs, &names))
            .transpose()?;
        let units = entry
            .unit
            .as_ref()
            .map(|units| self.one_each(units, names.len(), "unit"))
            .transpose()?;
        let provision = Arc::new(
            entry
                .provision
                .clone()
                .over(&near.provision)
                .over(&far.provision),
        );
        let own_addresses = provision
            .addresses
            .iter()
            .map(|(port, range)| Ok((port, self.ips(range, names.len())?)));
        let own_addresses: Vec<_> = own_addresses.collect::<Result<_>>()?;

        let bmc: Vec<&Bmc> = entry.bmc.iter().chain([&near.bmc, &far.bmc]).collect();
        let ssh: Vec<&Ssh> = entry.ssh.iter().chain([&near.ssh, &far.ssh]).collect();
        let facility = [&entry.facility, &near.facility, &far.facility];
        let jump = [&entry.jump, &near.jump, &far.jump]
            .into_iter()
            .flatten()
            .next();
        let route = self.route(jump, self.ssh_config(&ssh))?;
        let baseline =
            self.baseline([&entry.baseline, &near.baseline, &far.baseline], entry.role)?;

        let device = |(index, name): (usize, Name)| Device {
            name,
            rack: rack.clone(),
            role: entry.role,
            serial: serials.as_ref().map(|serials| serials[index].clone()),
            mac: macs.as_ref().and_then(|macs| macs[index].0),
            mac_flaw: macs.as_ref().and_then(|macs| macs[index].1.clone()),
            unit: units.as_ref().and_then(|units| units[index].parse().ok()),
            provision: provision.clone(),
            addresses: own_addresses
                .iter()
                .map(|(port, all)| ((*port).clone(), all[index]))
                .collect(),
            groups: entry
                .groups
                .iter()
                .map(|group| group.value.clone())
                .collect(),
            baseline: baseline.clone(),
            bmc: bmc_addresses
                .as_ref()
                .map(|addresses| self.bmc(addresses[index].clone(), &bmc)),
            ssh: ssh_addresses
                .as_ref()
                .map(|addresses| self.ssh(addresses[index].clone(), &ssh)),
            route: route.clone(),
            facility: Facility {
                inlet: nearest(&facility, |f| &f.inlet),
                inlet_sensor: nearest(&facility, |f| &f.inlet_sensor),
                humidity: nearest(&facility, |f| &f.humidity),
                rise: nearest(&facility, |f| &f.rise),
                rack_power: nearest(&facility, |f| &f.rack_power),
                rack_heat: nearest(&facility, |f| &f.rack_heat),
                device_power: nearest(&facility, |f| &f.device_power),
            },
        };
        let mut devices: Vec<Device> = names.into_iter().enumerate().map(device).collect();
        for Device { name, bmc, ssh, .. } in &mut devices {
            let passwords = bmc
                .iter_mut()
                .map(|bmc| &mut bmc.password)
                .chain(ssh.iter_mut().map(|ssh| &mut ssh.password));
            passwords.for_each(|password| {
                *password = password.take().map(|password| password.of_device(name))
            });
        }
        Ok(devices)
    }

    fn claim(&mut self, name: &Name, kind: Kind, at: Location) -> Result<()> {
        match self.names.insert(name.clone(), (kind, at)) {
            Some((Kind::Group, _)) if kind == Kind::Group => Ok(()),
            Some((earlier, place)) => {
                let earlier = format!("{earlier:?}").to_lowercase();
                let message = format!(
                    "`{name}` already names a {earlier}, at line {}; rename one",
                    place.line()
                );
                Err(self.source.error(at, message))
            }
            None => Ok(()),
        }
    }

    fn expand<T: TryFrom<String, Error = String>>(
        &self,
        pattern: &Spanned<String>,
    ) -> Result<Vec<T>> {
        range::expand(pattern.value.trim())
            .and_then(|texts| texts.into_iter().map(T::try_from).collect())
            .map_err(|message| self.source.error(pattern.referenced, message))
    }

    fn paired<T>(
        &self,
        values: Vec<T>,
        devices: usize,
        what: &str,
        at: Location,
    ) -> Result<Vec<T>> {
        if values.len() == devices {
            return Ok(values);
        }
        let (names, values) = (count(devices, "device"), values.len());
        Err(self.source.error(
            at,
            format!("the name stands for {names} but the {what} for {values}; give one for each"),
        ))
    }

    fn one_each(
        &self,
        written: &Spanned<TextOr<Vec<String>>>,
        devices: usize,
        what: &str,
    ) -> Result<Vec<String>> {
        let (mut all, at) = (Vec::new(), written.referenced);
        for pattern in written.value.clone().into_list() {
            if pattern.trim().is_empty() || all.len() > devices {
                return Err(self.source.error(
                    at,
                    format!("give one {what} for each device, none of them empty"),
                ));
            }
            all.extend(
                range::expand(pattern.trim()).map_err(|message| self.source.error(at, message))?,
            );
        }
        self.paired(all, devices, what, at)
    }

    /// Only an install needs a MAC, so a flaw in one stops nothing else.
    fn macs(
        &mut self,
        written: &Spanned<TextOr<Vec<String>>>,
        names: &[Name],
    ) -> Result<Vec<(Option<Mac>, Option<String>)>> {
        let texts = self.one_each(written, names.len(), "MAC")?;
        let flaw = |why: String| format!("`mac`, at line {}: {why}", written.referenced.line());
        let claim = |(text, name): (&String, &Name)| match text.parse::<Mac>() {
            Ok(mac) => {
                let owner = self.macs.insert(mac, name.clone());
                (
                    Some(mac),
                    owner.map(|owner| {
                        flaw(format!("{mac} is already the MAC of {owner}; correct one"))
                    }),
                )
            }
            Err(why) => (None, Some(flaw(why))),
        };
        Ok(texts.iter().zip(names).map(claim).collect())
    }

    fn ips(&self, pattern: &Spanned<String>, devices: usize) -> Result<Vec<Ipv4Addr>> {
        let ip = |address: Address| address.to_string().parse().ok();
        let ips = self
            .expand::<Address>(pattern)?
            .into_iter()
            .map(ip)
            .collect::<Option<_>>();
        let ips = ips.ok_or_else(|| {
            self.source
                .error(pattern.referenced, "write IPv4 addresses, with no prefix")
        })?;
        self.paired(ips, devices, "address", pattern.referenced)
    }

    fn bmc(&self, address: Address, layers: &[&Bmc]) -> BmcAccess {
        BmcAccess {
            address,
            user: nearest(layers, |bmc| &bmc.user),
            system: nearest(layers, |bmc| &bmc.system),
            password: nearest(layers, |bmc| &bmc.password)
                .map(|password| password.relative_to(self.source)),
            certificate: self.trust(nearest(layers, |bmc| &bmc.certificate)),
        }
    }

    fn ssh(&self, address: Address, layers: &[&Ssh]) -> SshAccess {
        SshAccess {
            address: Address {
                port: address
                    .port
                    .or(nearest(layers, |ssh| &ssh.port).map(Into::into)),
                ..address
            },
            user: nearest(layers, |ssh| &ssh.user),
            sudo: nearest(layers, |ssh| &ssh.sudo).is_some_and(|sudo| sudo.0),
            identity: nearest(layers, |ssh| &ssh.identity).map(|path| self.source.resolve(&path)),
            password: nearest(layers, |ssh| &ssh.password)
                .map(|password| password.relative_to(self.source)),
            host_key: self.trust(nearest(layers, |ssh| &ssh.host_key)),
            config: self.ssh_config(layers),
        }
    }

    fn trust(&self, written: Option<Trust>) -> Trust {
        match written.unwrap_or_default() {
            Trust::Authority(path) => Trust::Authority(self.source.resolve(&path)),
            other => other,
        }
    }

    fn ssh_config(&self, layers: &[&Ssh]) -> SshConfig {
        match nearest(layers, |ssh| &ssh.config).unwrap_or_default() {
            SshConfig::File(path) => SshConfig::File(self.source.resolve(&path)),
            other => other,
        }
    }

    fn route(&self, jump: Option<&Spanned<TextOr<Ssh>>>, config: SshConfig) -> Result<Route> {
        let Some(jump) = jump else {
            return Ok(Route::Configured(config));
        };
        let access = match &jump.value {
            TextOr::Text(word) if word == "none" => return Ok(Route::Direct),
            TextOr::Text(text) => SshAccess::parse(text, config),
            TextOr::Other(ssh) => {
                let config = if ssh.config.is_some() {
                    self.ssh_config(&[ssh])
                } else {
                    config
                };
                let address = ssh
                    .address
                    .as_ref()
                    .ok_or("the jump host has no `address`; add one".to_owned());
                address
                    .and_then(|address| address.value.parse())
                    .map(|at| SshAccess {
                        config,
                        ..self.ssh(at, &[ssh])
                    })
            }
        };
        access
            .map(Route::Jump)
            .map_err(|message| self.source.error(jump.referenced, message))
    }

    fn baseline(
        &mut self,
        layers: [&Option<BaselineChoice>; 3],
        role: Role,
    ) -> Result<Option<String>> {
        let chosen = layers
            .into_iter()
            .flatten()
            .find_map(|choice| match &choice.value {
                TextOr::Text(name) => Some((name, choice.referenced)),
                TextOr::Other(by_role) => Some((by_role.get(&role)?, choice.referenced)),
            });
        let Some((written, at)) = chosen else {
            return Ok(None);
        };
        if !self.labels.contains_key(written) {
            let file =
                BaselineFile::parse(self.find_baseline(written.trim(), at)?, self.platforms)?;
            self.labels
                .insert(written.clone(), file.source.label.clone());
            self.baselines
                .insert(file.source.label.clone(), Arc::new(file));
        }
        Ok(self.labels.get(written).cloned())
    }

    fn find_baseline(&self, written: &str, at: Location) -> Result<Source> {
        let is_path =
            written.contains('/') || written.ends_with(".yaml") || written.ends_with(".yml");
        let relative = if is_path {
            written.into()
        } else {
            format!("baselines/{written}.yaml")
        };
        let path = self.source.resolve(Path::new(&relative));
        // The last is where `bringup init` leaves the examples, to be edited.
        let others = [
            path.with_extension("yml"),
            self.source
                .resolve(&Path::new("inventories").join(&relative)),
        ];
        let spellings = [path.clone()]
            .into_iter()
            .chain(others.into_iter().filter(|_| !is_path));
        match spellings
            .into_iter()
            .find(|path| self.source.folder.is_some() && path.exists())
        {
            Some(path) => Source::read(&path),
            None => Source::built_in(&relative)
                .filter(|_| !is_path)
                .ok_or_else(|| {
                    let message = format!(
                        "there is no baseline at {}; draft one with `bringup baseline capture`",
                        path.display()
                    );
                    self.source.error(at, message)
                }),
        }
    }
}
