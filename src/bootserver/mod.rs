//! Servers for devices that fetch what they install: nodes that boot from the network, and BMCs
//! that download their own firmware.
//!
//! A [`BootServer`] holds the files and the armings, which record each node that is allowed to
//! install and how far it has got. `routes` answers a node's HTTP requests from those, by the rules
//! of `plan::provision::Arming`, and `content` turns a file into a response. [`Dnsmasq`] adds DHCP
//! and TFTP for a site that has none. [`packages`] is a separate, much smaller server for firmware.
//! Both HTTP servers accept their connections through `listen`.

mod content;
mod dnsmasq;
mod listen;
pub mod packages;
mod refusal;
mod routes;
mod server;

pub use self::dnsmasq::Dnsmasq;
pub use self::server::BootServer;
