//! HTTP for devices that fetch what they install, and dnsmasq for those that are asked to have it.

mod dnsmasq;
mod listen;
mod nodes;
pub mod packages;
mod ranges;

pub use self::dnsmasq::Dnsmasq;
pub use self::nodes::BootServer;
