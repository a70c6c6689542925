//! How a device is installed: the inventory's `provision` key, and the images that it names.

pub mod image;
pub mod keys;
pub mod media;
pub mod network;
pub mod word;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_saphyr::Spanned;

use self::network::Profile;
use self::word::{Host, Line, Port, Word};
use super::yaml::{Optional, Switch, TextOr};
use crate::model::units::{Gigabytes, Limit};

/// Every key may be left out here. Rendering says which a device lacks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provision {
    pub image: Optional<String>,
    pub arch: Optional<Arch>,
    /// The boot server, as nodes reach it.
    pub server: Optional<Server>,
    pub boot: Optional<Transport>,
    pub loader: Optional<Loader>,
    /// Which of the ports that the BMC lists is the one to boot from.
    pub port: Optional<Line>,
    pub disk: Optional<Disk>,
    /// Public keys, or their files.
    pub keys: Optional<Vec<String>>,
    pub cmdline: Optional<Vec<Word>>,
    pub time_servers: Optional<Vec<Host>>,
    pub log_server: Optional<Host>,
    pub network: Profile,
    /// As ranges, which pair up with the entry's names.
    #[schemars(with = "IndexMap<Port, String>")]
    pub(super) addresses: IndexMap<Port, Spanned<String>>,
}

impl Provision {
    /// Key by key, this or else `farther`.
    pub(super) fn over(self, farther: &Self) -> Self {
        Self {
            image: self.image.over(&farther.image),
            arch: self.arch.over(&farther.arch),
            server: self.server.over(&farther.server),
            boot: self.boot.over(&farther.boot),
            loader: self.loader.over(&farther.loader),
            port: self.port.over(&farther.port),
            disk: self.disk.over(&farther.disk),
            keys: self.keys.over(&farther.keys),
            cmdline: self.cmdline.over(&farther.cmdline),
            time_servers: self.time_servers.over(&farther.time_servers),
            log_server: self.log_server.over(&farther.log_server),
            network: self.network.over(&farther.network),
            addresses: self.addresses,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
pub enum Arch {
    #[serde(rename = "x86-64", alias = "x86_64", alias = "amd64")]
    #[value(name = "x86-64", aliases = ["x86_64", "amd64"])]
    X86,
    #[serde(rename = "arm64", alias = "aarch64")]
    #[value(alias = "aarch64")]
    Arm64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Pxe,
    Http,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Loader {
    #[default]
    Ipxe,
    Grub,
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Server(pub SocketAddrV4);

impl TryFrom<String> for Server {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let socket = text
            .parse()
            .or_else(|_| text.parse::<Ipv4Addr>().map(|ip| SocketAddrV4::new(ip, 80)));
        let usable = socket
            .ok()
            .filter(|socket| !socket.ip().is_unspecified() && socket.port() != 0);
        usable.map(Self).ok_or_else(|| {
            "write the IPv4 address and port that nodes reach, as in 192.0.2.2:8080".into()
        })
    }
}

/// What a disk must be to be erased. Exactly one may fit, or two for a mirror.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenDisk")]
pub struct Disk {
    /// Any of these.
    pub serials: Vec<Line>,
    /// Any of these globs for a name in /dev/disk/by-path.
    pub paths: Vec<Line>,
    pub model: Option<Line>,
    pub size: Option<Limit<Gigabytes>>,
    pub is_mirrored: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WrittenDisk {
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "TextOr<Vec<String>>")]
    serial: Vec<Line>,
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "TextOr<Vec<String>>")]
    path: Vec<Line>,
    model: Optional<Line>,
    size: Optional<Limit<Gigabytes>>,
    mirror: Optional<Switch>,
}

fn lines<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Line>, D::Error> {
    let texts = TextOr::<Vec<String>>::deserialize(input)?.into_list();
    if texts.is_empty() {
        return Err(de::Error::custom(
            "an empty list names no disk; fill it in or remove the key",
        ));
    }
    let line = |text: String| {
        text.trim()
            .trim_start_matches("/dev/disk/by-path/")
            .to_owned()
            .try_into()
    };
    texts
        .into_iter()
        .map(line)
        .collect::<Result<_, String>>()
        .map_err(de::Error::custom)
}

impl TryFrom<WrittenDisk> for Disk {
    type Error = String;

    fn try_from(
        WrittenDisk {
            serial,
            path,
            model,
            size,
            mirror,
        }: WrittenDisk,
    ) -> Result<Self, String> {
        if serial.is_empty() && path.is_empty() && model.is_none() && size.is_none() {
            return Err(
                "say which disk may be erased, by its `serial`, `path`, `model` or `size`".into(),
            );
        }
        if let Some(path) = path
            .iter()
            .find(|path| path.contains('/') || !path.contains('-'))
        {
            return Err(format!(
                "`{path}` may be another disk at the next boot; write its name in /dev/disk/by-path, or its `serial`"
            ));
        }
        let is_mirrored = mirror.is_some_and(|mirror| mirror.0);
        Ok(Self {
            serials: serial,
            paths: path,
            model: (*model).clone(),
            size: (*size).clone(),
            is_mirrored,
        })
    }
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let any = |lines: &[Line]| {
            lines
                .iter()
                .map(Line::to_string)
                .reduce(|all, line| format!("{all} or {line}"))
        };
        let terms = [
            ("serial", any(&self.serials)),
            ("path", any(&self.paths)),
            ("model", any(self.model.as_slice())),
            ("size", self.size.as_ref().map(ToString::to_string)),
        ];
        let terms: Vec<_> = terms
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key} {}", value?)))
            .collect();
        write!(
            f,
            "the {} with {}",
            if self.is_mirrored {
                "two disks"
            } else {
                "one disk"
            },
            terms.join(" and ")
        )
    }
}
