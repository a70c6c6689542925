//! The host's fabric manager, and IMEX, which shares GPU memory across an NVL72 rack.

use super::Version;
use super::probe::{Lane, Outputs, Probe};
use crate::model::reading::Reading;

pub static MANAGER_VERSION: Probe =
    Probe::new("fabric-manager", "nv-fabricmanager --version").lane(Lane::Services);
pub static MANAGER_STATE: Probe = Probe::new(
    "fabric-manager-state",
    "systemctl is-active nvidia-fabricmanager",
)
.from("systemd")
.lane(Lane::Services);
pub static IMEX_STATE: Probe = Probe::new("imex-state", "systemctl is-active nvidia-imex")
    .from("systemd")
    .lane(Lane::Services);
pub static IMEX: Probe = Probe::new(
    "imex",
    "command -v nvidia-imex-ctl >/dev/null || exit 127; nvidia-imex-ctl -N 2>/dev/null || $SUDO nvidia-imex-ctl -N",
)
.from("nvidia-imex")
.lane(Lane::Gpu)
.needs_root(&["/usr/bin/nvidia-imex-ctl -N"]);

#[derive(Debug, Default)]
pub struct Imex {
    pub nodes: Vec<ImexNode>,
    pub domain: String,
}

#[derive(Debug)]
pub struct ImexNode {
    pub address: String,
    pub state: String,
    /// Its row of the matrix. `C` is connected.
    pub connections: Vec<String>,
}

pub fn manager_version(outputs: &Outputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_there(&MANAGER_VERSION, |text| {
        let (_, rest) = text.split_once("version is")?;
        Some(
            rest.trim_start_matches([' ', ':'])
                .split_whitespace()
                .next()?
                .into(),
        )
    })
}

pub fn imex(outputs: &Outputs<'_>) -> Reading<Imex> {
    let table = outputs
        .finished(&IMEX)
        .ok()
        .and_then(|(_, output)| parse(&output.stdout));
    table.map_or_else(|| outputs.parsed(&IMEX, |_| None), Ok)
}

fn parse(text: &str) -> Option<Imex> {
    let (_, snapshot) = text.rsplit_once("Nodes:")?;
    let mut imex = Imex::default();
    for line in snapshot.lines() {
        // Stars mark the local node, in place of the dashes.
        let words: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !matches!(*word, "-" | "*"))
            .collect();
        match words.as_slice() {
            ["Node", _, address, state, ..] => {
                imex.nodes.push(ImexNode {
                    address: address.to_string(),
                    state: state.to_string(),
                    connections: Vec::new(),
                });
            }
            ["Domain", "State:", state, ..] => imex.domain = state.to_string(),
            [row, cells @ ..] if row.parse::<usize>().is_ok() => {
                imex.nodes.get_mut(row.parse::<usize>().ok()?)?.connections =
                    cells.iter().map(ToString::to_string).collect();
            }
            _ => {}
        }
    }
    let is_square = imex
        .nodes
        .iter()
        .all(|node| node.connections.len() == imex.nodes.len());
    (is_square && !imex.nodes.is_empty() && !imex.domain.is_empty()).then_some(imex)
}
