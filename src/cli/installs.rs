//! What `image` and `provision` share: the targets as nodes to install, and the services that they boot from.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;

use super::collect::{self, Visit};
use super::context::{Context, Targets};
use super::progress::say;
use super::{Error, Exit};
use crate::bootserver::{BootServer, Dnsmasq};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::provision::image::{Image, Images};
use crate::config::provision::word::Port;
use crate::config::provision::{keys, media};
use crate::config::{ConfigError, targets};
use crate::engine::{Changer, Engine};
use crate::model::event::Event;
use crate::model::evidence::Via;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::plan::{ChangeOutcome, ChangeRequest, DeviceSnapshot, Intent, Moment};
use crate::render::{Node, Service, Sources, Templates, check_together};
use crate::report::standing;
use crate::run::Run;
use crate::store::Armings;

/// For devices whose MAC the inventory lacks: what their BMCs say.
pub type Macs = HashMap<Name, Result<Mac, ChangeOutcome>>;

#[derive(clap::Args)]
#[group(skip)]
pub struct Listening {
    /// Listen here [default: the inventory's `provision.server`]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// Run dnsmasq on this interface, for the targets' MACs alone
    #[arg(long, value_name = "INTERFACE", value_parser = interface)]
    pub dhcp: Option<Port>,
}

pub fn interface(text: &str) -> Result<Port, String> {
    text.to_owned().try_into()
}

pub struct Installs<'a> {
    pub inventory: &'a Inventory,
    pub images: Images,
    pub templates: Templates,
}

impl<'a> Installs<'a> {
    pub fn new(inventory: &'a Inventory) -> Result<Self, Error> {
        let images = Images::of(inventory);
        Ok(Self {
            templates: Templates::new(images.files("templates")?).map_err(Error::Usage)?,
            images,
            inventory,
        })
    }

    /// Switch trays and power shelves are passed over, unless one is named.
    pub fn hosts(&self, targets: &Targets) -> Result<Vec<&'a Device>, Error> {
        let (hosts, others): (Vec<_>, Vec<_>) = targets
            .pick(self.inventory)?
            .into_iter()
            .partition(|device| device.role == Role::Compute);
        let named = targets::named(&targets.targets);
        match others
            .iter()
            .find(|device| hosts.is_empty() || named.contains(device.name.as_str()))
        {
            Some(Device { name, role, .. }) => Err(Error::Usage(format!(
                "{name} is a {role}, and only compute devices are installed; leave it out"
            ))),
            None => Ok(hosts),
        }
    }

    pub fn error(&self, device: &Name, why: impl std::fmt::Display) -> Error {
        ConfigError::new(&self.inventory.label, format!("for {device}, {why}")).into()
    }

    /// Less those whose MAC could not be read. `image` takes the place of each device's own.
    pub fn nodes(
        &self,
        devices: &[&Device],
        image: Option<&str>,
        macs: &Macs,
    ) -> Result<Vec<Node>, Error> {
        let (mut nodes, mut loaded) = (Vec::new(), HashMap::<&str, Arc<Image>>::new());
        let mut racks: HashMap<&Name, Vec<&Device>> = HashMap::new();
        for host in self
            .inventory
            .devices
            .iter()
            .filter(|device| device.role == Role::Compute)
        {
            racks.entry(&host.rack).or_default().push(host);
        }
        for device in devices
            .iter()
            .filter(|device| !matches!(macs.get(&device.name), Some(Err(_))))
        {
            let failed = |why: String| self.error(&device.name, why);
            let written = image.or(device.provision.image.as_deref());
            let written = written.ok_or_else(|| {
                failed("`provision.image` is missing; name one, such as dgx-os-7".into())
            })?;
            device
                .mac_flaw
                .clone()
                .map_or(Ok(()), |flaw| Err(failed(flaw)))?;
            if !loaded.contains_key(written) {
                loaded.insert(written, self.images.image(written)?.into());
            }
            let sources = Sources {
                image: loaded[written].clone(),
                rack: &racks[&device.rack],
                baseline: self.inventory.baseline(device),
                keys: keys::public_keys(device, &self.images).map_err(failed)?,
                mac: device.mac.or_else(|| macs.get(&device.name)?.clone().ok()),
            };
            nodes.push(Node::new(device, sources).map_err(failed)?);
        }
        check_together(&nodes, &self.inventory.devices)
            .map_err(|why| ConfigError::new(&self.inventory.label, why))?;
        Ok(nodes)
    }

    /// None, once it has said why, if a BMC could not tell.
    pub async fn ask_bmcs(
        &self,
        devices: &[&Device],
        options: &collect::Options,
        context: &Context,
    ) -> Result<Option<Macs>, Error> {
        let (mut lacking, mut macs) = (
            devices
                .iter()
                .copied()
                .filter(|device| device.mac.is_none() && device.mac_flaw.is_none())
                .peekable(),
            Macs::new(),
        );
        if lacking.peek().is_none() {
            return Ok(Some(macs));
        }
        let visit = Visit::new(lacking, &[], self.inventory, options, context)?;
        let asking = async |engine: &Engine| {
            macs = read_macs(engine, &visit.run).await;
            Ok(Exit::Pass)
        };
        if visit.with_engine(Some(Via::Bmc), context, asking).await? == Exit::Interrupted {
            return Err(Error::Interrupted);
        }
        say(standing::macs(
            visit
                .run
                .devices
                .iter()
                .filter_map(|device| macs.get_key_value(&device.name)),
        )
        .trim_end());
        Ok(macs.values().all(Result::is_ok).then_some(macs))
    }

    pub fn server(
        &self,
        service: &Service,
        armings: Armings,
        events: Option<UnboundedSender<Event>>,
    ) -> Result<Arc<BootServer>, Error> {
        let files = self.templates.boot(service).map_err(Error::Usage)?;
        Ok(BootServer {
            armings,
            files,
            loaders: media::loaders(&self.images),
            events,
        }
        .into())
    }

    /// Refuses nodes that we are to give a loader which this machine does not have.
    pub fn check_loaders<'n>(
        &self,
        nodes: impl IntoIterator<Item = &'n Node>,
    ) -> Result<(), Error> {
        let there = media::loaders(&self.images);
        let mut needed = nodes.into_iter().map(|node| {
            (
                node,
                media::loader_name(node.service().loader, node.software.arch),
            )
        });
        needed
            .find(|(_, name)| !there.contains_key(name))
            .map_or(Ok(()), |(node, name)| {
                let (place, loader) = (
                    self.images.folder.join("loaders").join(name),
                    node.service().loader,
                );
                Err(self.error(
                    &node.name,
                    format!(
                        "there is no loader; install {loader}, or put one at {}",
                        place.display()
                    ),
                ))
            })
    }

    pub async fn dnsmasq(
        &self,
        interface: &Port,
        nodes: &[Node],
        server: Arc<BootServer>,
    ) -> Result<Dnsmasq, Error> {
        let configure = |root: &std::path::Path| {
            let service = nodes.first().ok_or("there is no node to serve")?.service();
            let service = Service {
                interface: Some(interface.clone()),
                tftp_root: root.display().to_string(),
                ..service
            };
            self.templates
                .dhcp(&service, nodes)?
                .remove("dnsmasq.conf")
                .ok_or("its template is blank".into())
        };
        Dnsmasq::start(interface, server, configure).await.map_err(|why| {
            Error::Usage(format!(
                "dnsmasq cannot start on {interface}: {why}; it needs root, and no other DHCP server there"
            ))
        })
    }
}

impl Listening {
    pub fn is_given(&self) -> bool {
        self.listen.is_some() || self.dhcp.is_some()
    }

    /// Nothing of a rehearsal reaches a network.
    pub fn address(&self, service: &Service, is_simulated: bool) -> Result<SocketAddr, Error> {
        let usual = if is_simulated {
            ([127, 0, 0, 1], 0).into()
        } else {
            service.socket.into()
        };
        match self.listen.unwrap_or(usual) {
            address if is_simulated && (self.dhcp.is_some() || !address.ip().is_loopback()) => Err(
                Error::Usage("a rehearsal stays on loopback; leave out --dhcp and --listen".into()),
            ),
            address => Ok(address),
        }
    }
}

pub async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|error| {
        Error::Usage(format!(
            "cannot listen on {address}: {error}; run this on the machine that has the boot server's address, \
             and let one `bringup image serve` serve changes that run side by side"
        ))
    })
}

pub async fn read_macs(engine: &Engine, run: &Run) -> Macs {
    let (order, lacking) = (
        ChangeRequest::new(run, Intent::Nothing),
        Vec::from_iter(run.devices.iter().filter(|it| it.mac.is_none())),
    );
    let question = |sight: &DeviceSnapshot<'_>| {
        sight
            .panel()?
            .boot_mac(sight.device.provision.port.as_deref())
    };
    let answers = Changer::new(engine, &order)
        .read(&lacking, Moment::Glance, question)
        .await;
    lacking
        .iter()
        .zip(answers)
        .map(|(device, (answer, _))| (device.name.clone(), answer))
        .collect()
}
