//! Reads the host's NVLink services: the fabric manager, and IMEX.
//!
//! The fabric manager configures the NVSwitches of a baseboard. IMEX shares GPU memory between the
//! nodes of an NVL72 rack.

use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use super::version::Version;
use crate::model::reading::Reading;

/// Prints the fabric manager's version.
pub static MANAGER_VERSION: Probe =
    Probe::new("fabric-manager", "nv-fabricmanager --version").lane(Lane::Services);

/// Prints the state of the fabric manager's service.
pub static MANAGER_STATE: Probe = Probe::new(
    "fabric-manager-state",
    "systemctl is-active nvidia-fabricmanager",
)
.needs_tool("systemd")
.lane(Lane::Services);

/// Prints the state of the IMEX service.
pub static IMEX_STATE: Probe = Probe::new("imex-state", "systemctl is-active nvidia-imex")
    .needs_tool("systemd")
    .lane(Lane::Services);

/// Prints the IMEX domain's nodes and their connections. It uses sudo only if it fails without.
pub static IMEX: Probe = Probe::new(
    "imex",
    "command -v nvidia-imex-ctl >/dev/null || exit 127; \
     nvidia-imex-ctl -N 2>/dev/null || $SUDO nvidia-imex-ctl -N",
)
.needs_tool("nvidia-imex")
.lane(Lane::Gpu)
.needs_root(&["/usr/bin/nvidia-imex-ctl -N"]);

/// An IMEX domain, as one of its nodes sees it.
#[derive(Debug, Default)]
pub struct Imex {
    pub nodes: Vec<ImexNode>,
    /// The state of the whole domain, such as `UP`.
    pub domain_state: String,
}

/// One node of an IMEX domain.
#[derive(Debug)]
pub struct ImexNode {
    pub address: String,
    /// Such as `READY`.
    pub state: String,
    /// The state of its connection to each node, in the order of the nodes. `C` is connected.
    pub connections: Vec<String>,
}

/// The fabric manager's version. `None` if it is not installed.
pub fn manager_version(outputs: &ProbeOutputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_present(&MANAGER_VERSION, |text| {
        let (_, rest) = text.split_once("version is")?;
        let mut words = rest.trim_start_matches([' ', ':']).split_whitespace();
        words.next().map(Version::from)
    })
}

/// The IMEX domain. A complete table is used even if the command then exited with an error.
pub fn imex(outputs: &ProbeOutputs<'_>) -> Reading<Imex> {
    outputs.parsed_despite_failure(&IMEX, parse_imex)
}

/// Reads a list of nodes, a matrix of their connections, and the domain's state.
fn parse_imex(text: &str) -> Option<Imex> {
    // The output may hold several tables, of which the last is the latest.
    let (_, table) = text.rsplit_once("Nodes:")?;
    let mut imex = Imex::default();
    for line in table.lines() {
        // Dashes separate a node's columns. Stars take their place for the local node.
        let words: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !matches!(*word, "-" | "*"))
            .collect();
        match words.as_slice() {
            ["Node", _number, address, state, ..] => imex.nodes.push(ImexNode {
                address: address.to_string(),
                state: state.to_string(),
                connections: Vec::new(),
            }),
            ["Domain", "State:", state, ..] => imex.domain_state = state.to_string(),
            [first, cells @ ..] => {
                // A row of the matrix starts with the number of its node.
                if let Ok(number) = first.parse::<usize>() {
                    let node = imex.nodes.get_mut(number)?;
                    node.connections = cells.iter().map(ToString::to_string).collect();
                }
            }
            [] => {}
        }
    }
    imex.is_complete().then_some(imex)
}

impl Imex {
    /// Whether there are nodes, a cell for every pair of them, and a state for the domain.
    fn is_complete(&self) -> bool {
        let has_full_row = |node: &ImexNode| node.connections.len() == self.nodes.len();
        !self.nodes.is_empty()
            && self.nodes.iter().all(has_full_row)
            && !self.domain_state.is_empty()
    }
}
