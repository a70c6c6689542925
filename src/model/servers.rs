//! The servers that a BMC takes its time from or sends its log to, and how lists of them compare.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::text::list;

/// The longest name that DNS allows.
const LONGEST_HOST_NAME: usize = 253;

/// What a BMC uses a list of servers for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Ntp,
    Syslog,
}

impl Service {
    pub const ALL: [Self; 2] = [Self::Ntp, Self::Syslog];

    /// Its key in a baseline's `bmc` section.
    pub fn key(self) -> &'static str {
        match self {
            Self::Ntp => "ntp",
            Self::Syslog => "syslog",
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ntp => "NTP",
            Self::Syslog => "syslog",
        })
    }
}

/// A server's name or IP address, and perhaps its port.
///
/// The host is kept in one spelling, so that letter case, a final dot and the form of an IPv6
/// address make no difference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ServerAddress {
    pub host: String,
    pub port: Option<u16>,
}

impl ServerAddress {
    /// The server that a BMC shows in one slot. `None` if the slot is empty, or holds a filler such
    /// as `0.0.0.0` or `localhost`.
    pub fn shown_as(text: &str) -> Option<Self> {
        Some(Self::split(text)).filter(|server| !server.is_filler())
    }

    fn split(text: &str) -> Self {
        let text = text.trim();
        let is_bare_ipv6 = text.parse::<Ipv6Addr>().is_ok();
        let with_port = text.rsplit_once(':');
        let (host, port) = match with_port.map(|(host, port)| (host, port.parse())) {
            Some((host, Ok(port))) if !is_bare_ipv6 => (host, Some(port)),
            _ => (text, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches([']', '.']);
        let host = match host.parse::<IpAddr>() {
            Ok(address) => address.to_string(),
            Err(_) => host.to_lowercase(),
        };
        Self { host, port }
    }

    fn is_filler(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(address) => address.is_unspecified() || address.is_loopback(),
            Err(_) => matches!(&*self.host, "" | "localhost" | "localhost.localdomain"),
        }
    }

    fn has_valid_host(&self) -> bool {
        let host = &self.host;
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let is_label = |label: &str| !label.is_empty() && label.chars().all(is_in_name);
        let is_name = host.len() <= LONGEST_HOST_NAME
            && host.contains(char::is_alphabetic)
            && host.split('.').all(is_label);
        is_name || host.parse::<IpAddr>().is_ok()
    }
}

impl FromStr for ServerAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let server = Self::split(text);
        if !server.has_valid_host() || server.port == Some(0) {
            return Err(format!(
                "`{text}` is not a server; write one name or IP address, such as `time.example`, \
                 and put several in a list"
            ));
        }
        if server.is_filler() {
            return Err(format!(
                "to a BMC, `{text}` means itself or no server; write an address that it can reach"
            ));
        }
        Ok(server)
    }
}

impl TryFrom<String> for ServerAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ServerAddress> for String {
    fn from(server: ServerAddress) -> Self {
        server.to_string()
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = &self.host;
        match self.port {
            None => f.write_str(host),
            Some(port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Some(port) => write!(f, "{host}:{port}"),
        }
    }
}

/// Whether `shown` are the `pinned` servers and no others, in any order. A pin with no port allows
/// any port but 0. The answer is `None` if a port is pinned, and is not shown.
pub fn are_as_pinned(shown: &[ServerAddress], pinned: &[ServerAddress]) -> Option<bool> {
    let is_shown = |pin: &ServerAddress| shown.iter().any(|server| server.host == pin.host);
    if !pinned.iter().all(is_shown) {
        return Some(false);
    }
    let mut answer = Some(true);
    for server in shown {
        let Some(pin) = pinned.iter().find(|pin| pin.host == server.host) else {
            return Some(false);
        };
        match (server.port, pin.port) {
            (Some(0), _) => return Some(false),
            (Some(port), Some(wanted)) if port != wanted => return Some(false),
            (None, Some(_)) => answer = None,
            _ => {}
        }
    }
    answer
}

/// The servers as a list in words, or `none`.
pub fn describe(servers: &[ServerAddress]) -> String {
    if servers.is_empty() {
        return "none".into();
    }
    list(servers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(texts: &str) -> Vec<ServerAddress> {
        let slots = texts.split(',');
        slots.filter_map(ServerAddress::shown_as).collect()
    }

    #[test]
    fn spelling_order_and_fillers_make_no_difference() {
        for (on_bmc, pinned, answer) in [
            ("B.Example., a.example", "a.example,b.example", Some(true)),
            ("a,,0.0.0.0,::,localhost,127.0.0.1", "a", Some(true)),
            ("2001:DB8:0::1", "[2001:db8::1]", Some(true)),
            ("[2001:db8::1]:514", "[2001:db8::1]:514", Some(true)),
            ("a:514", "a", Some(true)),
            ("localhost", "", Some(true)),
            ("localhost", "a", Some(false)),
            ("a,b", "a", Some(false)),
            ("a,a", "a,b", Some(false)),
            ("a:0", "a", Some(false)),
            ("a:514", "a:601", Some(false)),
            ("a", "a:601", None),
        ] {
            let found = are_as_pinned(&shown(on_bmc), &shown(pinned));
            assert_eq!(found, answer, "{on_bmc} against {pinned}");
        }
    }

    #[test]
    fn a_pin_must_name_a_server() {
        for text in [
            "",
            "a, b",
            "a;b",
            "*.example",
            "udp://a",
            "a:0",
            "a:99999",
            "192.0.2.999",
            "localhost",
            "0.0.0.0",
        ] {
            assert!(text.parse::<ServerAddress>().is_err(), "{text}");
        }
    }
}
