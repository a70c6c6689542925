//! One device with everything that its install needs, checked.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::network::Network;
use super::{Service, Software, arch_of, missing};
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::config::provision::image::{Image, Installer};
use crate::config::provision::word::{Host, Word};
use crate::config::provision::{Disk, Provision};
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::units::{Comparison, Gigabytes};

/// What was read for a device from outside the inventory.
pub struct Sources<'a> {
    pub image: Arc<Image>,
    pub baseline: Option<&'a Baseline>,
    /// Each as its type and its data.
    pub keys: Vec<String>,
    pub mac: Option<Mac>,
    /// The compute devices of its rack, itself among them.
    pub rack: &'a [&'a Device],
}

pub struct Node {
    pub name: Name,
    pub mac: Mac,
    pub server: SocketAddrV4,
    pub software: Software,
    pub disk: Disk,
    pub settings: Arc<Provision>,
    pub(super) network: Network,
    login: Value,
    cmdline: IndexSet<Word>,
    modules: Vec<Word>,
    imex_peers: Vec<Ipv4Addr>,
}

impl Node {
    pub fn new(
        device: &Device,
        Sources {
            image,
            baseline,
            keys,
            mac,
            rack,
        }: Sources<'_>,
    ) -> Result<Self, String> {
        let settings = device.provision.clone();
        let server = settings
            .server
            .ok_or_else(|| missing("provision.server", "the boot server's address and port"))?;
        let disk = settings.disk.as_ref().ok_or_else(|| {
            missing(
                "provision.disk",
                "the serial, path, model or size of the disk to erase",
            )
        })?;
        if disk.is_mirrored && image.definition.installer == Installer::Golden {
            return Err("a golden image is written to one disk; remove `provision.disk.mirror`, and name one".into());
        }
        let is_label = |label: &str| {
            (1..64).contains(&label.len()) && !label.ends_with('-') && !label.contains('_')
        };
        if !device.name.as_str().split('.').all(is_label) {
            return Err(
                "its name cannot be a host's; use letters, digits and `-`, up to 63 between dots"
                    .into(),
            );
        }
        let software = Software::new(
            image.clone(),
            arch_of(*settings.arch, baseline, &image)?,
            baseline,
        )?;
        // A pin that forbids a word, or allows several, says nothing of what to add.
        let pinned = baseline
            .iter()
            .flat_map(|it| &it.software.cmdline)
            .filter(|word| !word.contains(['!', '*', '?']));
        let pinned = words("software.cmdline", pinned)?;
        let network = Network::of(device)?;
        let peer = |peer: &&Device| {
            let unfit = |why| format!("IMEX needs the address of {}, where {why}", peer.name);
            Network::of(peer)
                .map(|network| network.address)
                .map_err(unfit)
        };
        Ok(Self {
            name: device.name.clone(),
            server: server.0,
            disk: disk.clone(),
            network,
            imex_peers: rack
                .iter()
                .filter(|_| software.has_imex)
                .map(peer)
                .collect::<Result<_, _>>()?,
            login: login(device, keys)?,
            cmdline: software
                .cmdline
                .iter()
                .chain(&pinned)
                .chain(settings.cmdline.iter().flatten())
                .cloned()
                .collect(),
            modules: words(
                "software.modules",
                baseline.iter().flat_map(|it| &it.software.modules),
            )?,
            mac: mac.ok_or_else(|| missing("mac", "that of its boot port, or add --ask-bmcs"))?,
            software,
            settings,
        })
    }

    pub fn address(&self) -> Ipv4Addr {
        self.network.address
    }

    pub fn service(&self) -> Service {
        Service::new(self.server, self.settings.loader.unwrap_or_default())
    }

    pub(super) fn hostname(&self) -> &str {
        self.name.as_str().split('.').next().unwrap_or("")
    }

    pub(super) fn context(&self) -> Value {
        let domain = self
            .network
            .profile
            .domain
            .as_ref()
            .filter(|_| !self.name.as_str().contains('.'));
        let services = self
            .software
            .image
            .definition
            .services
            .iter()
            .map(|name| &**name);
        let services = services.chain(
            self.software
                .has_fabric_manager()
                .then_some("nvidia-fabricmanager"),
        );
        let services = services.chain(self.software.has_imex.then_some("nvidia-imex"));
        let mut context = self.software.context();
        let own = json!({
            "server": {"socket": self.server},
            "node": {
                "name": self.name,
                "hostname": self.hostname(),
                "fqdn": domain.map_or_else(|| self.name.to_string(), |domain: &Host| format!("{}.{domain}", self.name)),
                "mac": self.mac,
                "address": self.network.address,
                "url": format!("http://{}/nodes/{}", self.server, self.name),
            },
            "network": self.network.context(),
            "disk": disk_context(&self.disk),
            "login": self.login,
            "cmdline": self.cmdline,
            "imex_peers": self.imex_peers,
            "modules": self.modules,
            "services": services.chain(["prometheus-node-exporter"]).collect::<IndexSet<_>>(),
            "time_servers": *self.settings.time_servers,
            "log_server": *self.settings.log_server,
        });
        own.as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| context[key] = value.clone());
        context
    }
}

fn words<'a>(key: &str, texts: impl Iterator<Item = &'a String>) -> Result<Vec<Word>, String> {
    texts
        .map(|text| {
            text.clone()
                .try_into()
                .map_err(|why| format!("in the baseline's `{key}`, {why}"))
        })
        .collect()
}

fn login(device: &Device, keys: Vec<String>) -> Result<Value, String> {
    let user = device.ssh.as_ref().and_then(|ssh| ssh.user.as_ref());
    let user = user.ok_or_else(|| missing("ssh.user", "the account that the install makes"))?;
    let is_a_name = user.len() <= 32
        && user.starts_with(|c: char| c.is_ascii_lowercase())
        && user
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c));
    if !is_a_name || user == "root" {
        return Err("`ssh.user` cannot be the new account; use small letters, digits, `_` and `-`, and not root".into());
    }
    if keys.is_empty() {
        return Err(missing(
            "provision.keys",
            "the public keys that may log in, or their files",
        ));
    }
    Ok(json!({"user": user, "keys": keys}))
}

fn disk_context(disk: &Disk) -> Value {
    let (mut least, mut most) = (0, i64::MAX);
    for (comparison, Gigabytes(size)) in disk.size.iter().flat_map(|limit| limit.bounds()) {
        let bytes = (size * 1e9).round() as i64;
        match comparison {
            Comparison::AtLeast => least = bytes,
            Comparison::Above => least = bytes.saturating_add(1),
            Comparison::AtMost => most = bytes,
            Comparison::Below => most = bytes.saturating_sub(1),
        }
    }
    let count = 1 + usize::from(disk.is_mirrored);
    json!({
        "count": count,
        "numbers": Vec::from_iter(1..=count),
        "serials": disk.serials,
        "paths": disk.paths,
        "model": disk.model.as_deref().unwrap_or(""),
        "least_bytes": least,
        "most_bytes": most,
    })
}

/// What one DHCP server and one boot server cannot do for all of `nodes`. `inventory` has every device.
pub fn check_together(nodes: &[Node], inventory: &[Device]) -> Result<(), String> {
    let apart = "make them agree, or take them apart";
    let (mut macs, mut subnets) = (HashMap::new(), HashMap::new());
    let mut owners: HashMap<Ipv4Addr, Vec<&str>> = HashMap::new();
    for device in inventory {
        macs.extend(device.mac.map(|mac| (mac, &device.name)));
        let ssh = device
            .ssh
            .iter()
            .filter_map(|ssh| ssh.address.host.parse().ok());
        let own: Vec<_> = Network::of(device)
            .iter()
            .flat_map(|it| it.addresses.values())
            .map(|(at, _)| *at)
            .chain(ssh)
            .collect();
        own.into_iter().for_each(|address| {
            owners
                .entry(address)
                .or_default()
                .push(device.name.as_str())
        });
    }
    for node in nodes {
        let (name, first, profile) = (&node.name, &nodes[0], &node.network.profile);
        if (node.server, node.service().loader) != (first.server, first.service().loader) {
            return Err(format!(
                "{} and {name} differ in `provision.server` or `provision.loader`; {apart}",
                first.name
            ));
        }
        let other: &Node = subnets.entry(node.network.subnet).or_insert(node);
        if (*other.network.profile.gateway, &*other.network.profile.dns)
            != (*profile.gateway, &*profile.dns)
        {
            return Err(format!(
                "{} and {name} share a subnet, and differ in its `gateway` or `dns`; {apart}",
                other.name
            ));
        }
        if let Some(owner) = macs.insert(node.mac, name).filter(|owner| *owner != name) {
            return Err(format!(
                "{owner} and {name} both have the MAC {}; give each its own `mac`",
                node.mac
            ));
        }
        for (address, _) in node.network.addresses.values() {
            let fixed = [
                ("the boot server", Some(*node.server.ip())),
                ("the gateway", *profile.gateway),
            ];
            let fixed = fixed
                .into_iter()
                .filter(|(_, theirs)| *theirs == Some(*address))
                .map(|(owner, _)| owner);
            let mut all = owners
                .get(address)
                .into_iter()
                .flatten()
                .copied()
                .chain(fixed);
            if let Some(owner) = all.find(|owner| *owner != name.as_str()) {
                return Err(format!(
                    "{name} and {owner} would both have {address}; give each its own"
                ));
            }
        }
    }
    Ok(())
}
