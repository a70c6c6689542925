//! The far end of a cable, as the LLDP and InfiniBand parsers both describe it.

use std::fmt;

use indexmap::IndexMap;

use super::probe::Probe;
use crate::model::reading::{Cause, Unread};

/// The device and port at the far end of a cable.
#[derive(Clone, Debug)]
pub struct Neighbour {
    /// The device's name if it has one, and then its chassis id or GUID.
    pub device: Vec<String>,
    /// The names of the port, with the most readable first.
    pub port: Vec<String>,
    /// The number of active lanes of an InfiniBand link.
    pub width: Option<u32>,
    /// The size in bytes of the largest Ethernet frame that the switch's port accepts.
    pub max_frame_size: Option<u32>,
}

/// The neighbours of a host, by its interface, or by its RDMA port as a port map names it.
pub type Neighbours = IndexMap<String, Vec<Neighbour>>;

/// Writes `DEVICE:PORT`, with `?` for a name that is not known.
impl fmt::Display for Neighbour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.first().map_or("?", String::as_str);
        let port = self.port.first().map_or("?", String::as_str);
        write!(f, "{device}:{port}")
    }
}

/// Adds a remedy if a cabling probe was refused root, since `reach.sudo` does not cover those.
pub(super) fn with_sudoers_remedy(probe: &Probe, unread: Unread) -> Unread {
    if unread.cause != Some(Cause::Root) {
        return unread;
    }
    let commands = probe.sudoers.join(", ");
    unread.remedy(format!(
        "allow `{commands}` in sudoers and set `ssh.sudo`, or use --skip cabling"
    ))
}
