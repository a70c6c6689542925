//! Finds what each port of a host is cabled to: by LLDP for Ethernet, and by `smpquery` or
//! `ibnetdiscover` for InfiniBand. This module gathers the two under one name.

pub use super::infiniband::{INFINIBAND, IbLink, parse_topology};
pub use super::lldp::LLDP;
pub use super::neighbour::Neighbour;
