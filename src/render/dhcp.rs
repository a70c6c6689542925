//! What the DHCP and boot templates are given.

use std::net::SocketAddrV4;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Node;
use crate::config::provision::media::loader_name;
use crate::config::provision::word::Port;
use crate::config::provision::{Arch, Loader};

/// Each kind of firmware with what it sends as DHCP option 93. Some x86-64 firmware sends 9.
const CLIENTS: &[(&str, Arch, bool, &[u16])] = &[
    ("pxe-x86-64", Arch::X86, false, &[7, 9]),
    ("pxe-arm64", Arch::Arm64, false, &[11]),
    ("http-x86-64", Arch::X86, true, &[16]),
    ("http-arm64", Arch::Arm64, true, &[19]),
];

/// One boot server, with its DHCP and TFTP.
#[derive(Clone)]
pub struct Service {
    pub socket: SocketAddrV4,
    pub loader: Loader,
    pub interface: Option<Port>,
    pub tftp_root: String,
}

impl Service {
    pub fn new(socket: SocketAddrV4, loader: Loader) -> Self {
        Self {
            socket,
            loader,
            interface: None,
            tftp_root: "/srv/tftp".into(),
        }
    }

    pub(super) fn context(&self, nodes: &[Node]) -> Value {
        let brief = |node: &Node| json!({"name": node.name, "hostname": node.hostname(), "mac": node.mac, "address": node.network.address});
        let mut subnets: IndexMap<_, (Value, Vec<Value>)> = IndexMap::new();
        for node in nodes {
            subnets
                .entry(node.network.subnet)
                .or_insert_with(|| (node.network.context(), Vec::new()))
                .1
                .push(brief(node));
        }
        let subnets = subnets.into_values().map(|(mut subnet, nodes)| {
            subnet["nodes"] = nodes.into();
            subnet
        });
        let clients = CLIENTS.iter().map(|(name, arch, is_http, codes)| {
            let hex: Vec<_> = codes.iter().map(|code| format!("{code:#06x}")).collect();
            json!({"name": name, "is_http": is_http, "codes": codes, "hex": hex, "loader": loader_name(self.loader, *arch)})
        });
        json!({
            "server": {"socket": self.socket, "address": self.socket.ip(), "interface": self.interface, "tftp_root": self.tftp_root},
            "clients": clients.collect::<Value>(),
            "subnets": subnets.collect::<Value>(),
            "nodes": nodes.iter().map(brief).collect::<Value>(),
        })
    }
}
