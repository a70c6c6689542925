//! The `bmc` section of a baseline: the BMC's own servers, accounts and protocols.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::config::yaml::{Optional, Switch, TextOr};
use crate::model::servers::{ServerAddress, Service};
use crate::model::text::any_glob;

/// One text, or a list of them.
type Texts = TextOr<Vec<String>>;

/// The BMC's own settings. `bringup bmc apply` writes `ntp` and `syslog`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BmcPins {
    /// The NTP servers that the BMC must use, and no others. `[]` means none.
    #[schemars(with = "Optional<Texts>")]
    ntp: Optional<NtpServers>,
    /// The syslog servers that the BMC must send to, and no others, each as HOST or HOST:PORT. `[]`
    /// means none.
    #[schemars(with = "Optional<Texts>")]
    syslog: Optional<SyslogServers>,
    /// The local accounts that may be enabled, each by its name or a glob.
    #[schemars(with = "Optional<Texts>")]
    pub accounts: Optional<AllowedAccounts>,
    /// Which network protocols are on: a map such as `{ipmi: false}`, or a list of the only ones.
    pub protocols: Optional<ProtocolPins>,
}

impl BmcPins {
    /// The pinned servers of a service. An empty list says that there must be none.
    pub fn servers(&self, service: Service) -> Option<&[ServerAddress]> {
        match service {
            Service::Ntp => self.ntp.as_ref().map(|pin| pin.0.as_slice()),
            Service::Syslog => self.syslog.as_ref().map(|pin| pin.0.as_slice()),
        }
    }

    /// Whether the section pins nothing.
    pub fn is_empty(&self) -> bool {
        self.ntp.is_none()
            && self.syslog.is_none()
            && self.accounts.is_none()
            && self.protocols.is_none()
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Texts")]
struct NtpServers(Vec<ServerAddress>);

impl TryFrom<Texts> for NtpServers {
    type Error = String;

    fn try_from(texts: Texts) -> Result<Self, String> {
        let servers = parse_servers(texts)?;
        match servers.iter().find(|server| server.port.is_some()) {
            Some(server) => Err(format!(
                "a BMC takes no port for an NTP server; write `{}`",
                server.host
            )),
            None => Ok(Self(servers)),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Texts")]
struct SyslogServers(Vec<ServerAddress>);

impl TryFrom<Texts> for SyslogServers {
    type Error = String;

    fn try_from(texts: Texts) -> Result<Self, String> {
        let servers = parse_servers(texts)?;
        if servers.iter().any(|server| server.port != servers[0].port) {
            let why = "a BMC has one port for all its syslog servers; give each the same, or none";
            return Err(why.into());
        }
        Ok(Self(servers))
    }
}

fn parse_servers(texts: Texts) -> Result<Vec<ServerAddress>, String> {
    let mut servers: Vec<ServerAddress> = Vec::new();
    for text in texts.into_list() {
        let server: ServerAddress = text.parse()?;
        if servers.iter().any(|earlier| earlier.host == server.host) {
            return Err(format!("`{text}` is listed twice; remove one"));
        }
        servers.push(server);
    }
    Ok(servers)
}

/// Patterns for the names of the accounts that may be enabled. There is at least one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Texts")]
pub struct AllowedAccounts(Vec<String>);

impl AllowedAccounts {
    /// Whether an account of this name may be enabled. Letter case matters, as it does to a BMC.
    pub fn allow(&self, name: &str) -> bool {
        any_glob(&self.0, name)
    }

    /// The patterns, as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<Texts> for AllowedAccounts {
    type Error = &'static str;

    fn try_from(texts: Texts) -> Result<Self, Self::Error> {
        let patterns = texts.into_list();
        if patterns.is_empty() || patterns.iter().any(|name| name.trim().is_empty()) {
            return Err("name each account that may be enabled, with the one that bringup uses");
        }
        if patterns.iter().any(|name| name.contains(',')) {
            return Err("put several accounts in a list, as in `[root, admin]`");
        }
        Ok(Self(patterns))
    }
}

/// Which network protocols must be on, and which off.
#[derive(Debug)]
pub struct ProtocolPins {
    /// Whether each must be on, by its name as it was written.
    pub named: IndexMap<String, bool>,
    /// Whether they were written as a list, so that every other protocol must be off.
    is_exclusive: bool,
}

impl ProtocolPins {
    fn new(written: Vec<(String, bool)>, is_exclusive: bool) -> Result<Self, String> {
        let mut named: IndexMap<String, bool> = IndexMap::new();
        for (name, is_on) in written {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(format!(
                    "`{name}` is no protocol's name; `bringup facts DEVICE` lists the names"
                ));
            }
            if named.keys().any(|other| other.eq_ignore_ascii_case(&name)) {
                return Err(format!("`{name}` is listed twice; remove one"));
            }
            named.insert(name, is_on);
        }
        if named.is_empty() {
            return Err("this names no protocol; name one, or remove the key".into());
        }
        Ok(Self {
            named,
            is_exclusive,
        })
    }

    /// Whether the protocol of this name must be on. `None` if it may be either.
    ///
    /// A list need not name NTP, which has a pin of its own.
    pub fn state_of(&self, protocol: &str) -> Option<bool> {
        let mut named = self.named.iter();
        match named.find(|(name, _)| name.eq_ignore_ascii_case(protocol)) {
            Some((_, is_on)) => Some(*is_on),
            None if self.is_exclusive && !protocol.eq_ignore_ascii_case("NTP") => Some(false),
            None => None,
        }
    }
}

impl<'de> Deserialize<'de> for ProtocolPins {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ProtocolsVisitor)
    }
}

struct ProtocolsVisitor;

impl<'de> Visitor<'de> for ProtocolsVisitor {
    type Value = ProtocolPins;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map such as `{ipmi: false}`, or a list such as `[https, ssh]`")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<ProtocolPins, A::Error> {
        let names = Vec::<String>::deserialize(SeqAccessDeserializer::new(list))?;
        let written = names.into_iter().map(|name| (name, true));
        ProtocolPins::new(written.collect(), true).map_err(de::Error::custom)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<ProtocolPins, A::Error> {
        let states = IndexMap::<String, Switch>::deserialize(MapAccessDeserializer::new(map))?;
        let written = states.into_iter().map(|(name, state)| (name, state.0));
        ProtocolPins::new(written.collect(), false).map_err(de::Error::custom)
    }
}

impl JsonSchema for ProtocolPins {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ProtocolPins".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            generator.subschema_for::<IndexMap<String, Switch>>(),
            generator.subschema_for::<Vec<String>>(),
        ]})
    }
}
