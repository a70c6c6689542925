//! Reads the switch port that each InfiniBand port reaches, from `smpquery` or `ibnetdiscover`.

use std::sync::LazyLock;

use regex::Regex;

use super::neighbour::{Neighbour, Neighbours, with_sudoers_remedy};
use super::network::rdma_port_name;
use super::outputs::{NOT_FOUND, ProbeOutputs};
use super::probe::{Lane, Probe};
use crate::model::reading::{Reading, Unread};

/// Prints `== DEVICE:PORT` for each InfiniBand port that is up, and then what that port reaches.
///
/// It first asks the port's neighbour directly, with `smpquery`. If that fails, it sweeps the whole
/// fabric with `ibnetdiscover`, once for each fabric, and keeps only the lines about this port.
pub static INFINIBAND: Probe = Probe::new("ib-neighbours", SCRIPT)
    .needs_tool("infiniband-diags")
    .lane(Lane::Fabric)
    .needs_root(&["/usr/sbin/smpquery"]);

const SCRIPT: &str = concat!(
    r#"cd /sys/class/infiniband 2>/dev/null || exit 0; s=0; all=
    own() { printf '%s\n' "$all" | sed -n "/^Ca.*\"H-$g\"/,/^\$/p" | grep -e '^Ca' -e "^\[$n\]"; }
    ask() { $SUDO smpquery -C "$d" -P "$n" -D "$@" 2>/dev/null; }
    for p in */ports/*; do
        grep -qs InfiniBand "$p/link_layer" && grep -qs LinkUp "$p/phys_state" || continue
        d=${p%%/*}; n=${p##*/}; g=$(tr -d : <"$d/node_guid"); echo "== $d:$n"
        if near=$(ask nodeinfo "0,$n" && ask nodedesc "0,$n" && ask portinfo 0 "$n"); then
            printf '%s\n' "$near" | "#,
    r#"grep -E '^(Guid|LocalPort|Node Description|LinkWidthActive):'; continue
        fi
        command -v ibnetdiscover >/dev/null || exit 127
        own | grep -q '^\[' || all=$($SUDO ibnetdiscover -C "$d" -P "$n") || s=1
        own
    done; exit $s"#
);

/// The line of `ibnetdiscover` that starts a node: `Switch 65 "S-GUID" # "DESCRIPTION" ...`.
static NODE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(Switch|Ca|Rt)\s+\d+\s+"[A-Z]-([0-9a-f]+)"\s*#\s*"(.*)""#)
        .expect("the pattern is fixed")
});

/// A link of the node above: `[PORT] "H-GUID"[PORT] # "DESCRIPTION" lid 7 4xNDR`.
static LINK_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\[(\d+)\].*?"[A-Z]-([0-9a-f]+)"\[(\d+)\].*?#.*?"(.*)" lid \d+ (\d+)x(\S+)"#)
        .expect("the pattern is fixed")
});

/// A line of `ibnetdiscover --ports`, which has both ends of a link.
static PORTS_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"^(SW|CA)\s+\d+\s+(\d+) (0x[0-9a-f]+) (\d+)x (\S+)",
        r" - \w+\s+\d+\s+(\d+) (0x[0-9a-f]+)",
        r" \( '(.*)' - '(.*)' \)",
    );
    Regex::new(pattern).expect("the pattern is fixed")
});

/// One end of an InfiniBand link, with what it reaches.
pub struct IbLink {
    /// Whether this end is a switch, and not a host's adapter.
    pub is_switch: bool,
    /// The GUID at this end.
    pub guid: u64,
    /// The name of the node at this end.
    pub name: String,
    /// The number of the port at this end.
    pub port: u32,
    /// The other end.
    pub far: Neighbour,
    /// The link's width and speed, such as `4xNDR`.
    pub rate: String,
}

/// The neighbour of each InfiniBand port that has one.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<Neighbours> {
    let exit = outputs
        .exit(&INFINIBAND)
        .map_err(|unread| with_sudoers_remedy(&INFINIBAND, unread))?;
    if exit.status == NOT_FOUND {
        return Err(INFINIBAND.missing());
    }

    let mut neighbours = Neighbours::new();
    for section in format!("\n{}", exit.stdout).split("\n== ") {
        if let Some((port_name, neighbour)) = parse_section(section) {
            neighbours.insert(port_name, vec![neighbour]);
        }
    }
    // One port that fails says nothing about the rest, so only a total failure is an error.
    if exit.status > 0 && neighbours.is_empty() {
        let why = format!("the fabric cannot be asked: {}", exit.error_message());
        return Err(Unread::new(why).remedy("run `modprobe ib_umad` on the host"));
    }
    Ok(neighbours)
}

/// The name and the neighbour of the port that one section of the probe's output describes.
fn parse_section(section: &str) -> Option<(String, Neighbour)> {
    let (heading, text) = section.split_once('\n')?;
    let (device, port) = heading.split_once(':')?;
    let neighbour = parse_smpquery(text).or_else(|| neighbour_in_topology(text, port))?;
    Some((rdma_port_name(device, port), neighbour))
}

/// Reads smpquery's lines, such as `LocalPort:....17`.
///
/// The first line with each name counts, because the neighbour's lines come before our own port's.
fn parse_smpquery(text: &str) -> Option<Neighbour> {
    let field = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        Some(value.trim_start_matches('.').trim())
    };
    let port: u32 = field("LocalPort:")?.parse().ok()?;
    let width = field("LinkWidthActive:")?.strip_suffix('X')?;
    Some(Neighbour {
        device: device_names(field("Node Description:")?, field("Guid:")?)?,
        port: vec![port.to_string()],
        width: Some(width.parse().ok()?),
        max_frame_size: None,
    })
}

fn neighbour_in_topology(text: &str, port: &str) -> Option<Neighbour> {
    let mut links = parse_topology(text).into_iter();
    let link = links.find(|link| link.port.to_string() == port)?;
    Some(link.far)
}

/// Parses the output of `ibnetdiscover`, with or without `--ports`.
///
/// A sweep of a whole fabric lists each link twice, once from each end.
pub fn parse_topology(text: &str) -> Vec<IbLink> {
    let mut links = Vec::new();
    let mut current_node = None;
    for line in text.lines() {
        if let Some(node) = parse_node_line(line) {
            current_node = Some(node);
            continue;
        }
        let link_text = parse_ports_line(line).or_else(|| parse_link_line(line, current_node?));
        if let Some(link) = link_text.and_then(LinkText::into_link) {
            links.push(link);
        }
    }
    links
}

/// The node at the near end of a link, in ibnetdiscover's own words.
#[derive(Clone, Copy)]
struct NodeText<'a> {
    /// `Switch` or `SW` for a switch.
    kind: &'a str,
    guid: &'a str,
    description: &'a str,
}

/// A link in ibnetdiscover's own words, from either form of its output.
struct LinkText<'a> {
    node: NodeText<'a>,
    port: &'a str,
    far_guid: &'a str,
    far_description: &'a str,
    far_port: &'a str,
    width: &'a str,
    speed: &'a str,
}

fn parse_node_line(line: &str) -> Option<NodeText<'_>> {
    let (_, [kind, guid, description]) = NODE_LINE.captures(line)?.extract();
    Some(NodeText {
        kind,
        guid,
        description,
    })
}

fn parse_link_line<'a>(line: &'a str, node: NodeText<'a>) -> Option<LinkText<'a>> {
    let (_, groups) = LINK_LINE.captures(line)?.extract();
    let [port, far_guid, far_port, far_description, width, speed] = groups;
    Some(LinkText {
        node,
        port,
        far_guid,
        far_description,
        far_port,
        width,
        speed,
    })
}

fn parse_ports_line(line: &str) -> Option<LinkText<'_>> {
    let (_, groups) = PORTS_LINE.captures(line)?.extract();
    let [
        kind,
        port,
        guid,
        width,
        speed,
        far_port,
        far_guid,
        description,
        far_description,
    ] = groups;
    Some(LinkText {
        node: NodeText {
            kind,
            guid,
            description,
        },
        port,
        far_guid,
        far_description,
        far_port,
        width,
        speed,
    })
}

impl LinkText<'_> {
    /// `None` if a GUID or the port's number is out of range.
    fn into_link(self) -> Option<IbLink> {
        Some(IbLink {
            is_switch: self.node.kind.starts_with('S'),
            guid: parse_guid(self.node.guid)?,
            name: node_name(self.node.description),
            port: self.port.parse().ok()?,
            far: Neighbour {
                device: device_names(self.far_description, self.far_guid)?,
                port: vec![self.far_port.into()],
                width: self.width.parse().ok(),
                max_frame_size: None,
            },
            rate: format!("{}x{}", self.width, self.speed),
        })
    }
}

/// A node's name, and then its GUID as `0x` and sixteen digits.
fn device_names(description: &str, guid: &str) -> Option<Vec<String>> {
    let guid = parse_guid(guid)?;
    Some(vec![node_name(description), format!("{guid:#018x}")])
}

fn parse_guid(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// The name in a node's description. A managed switch describes itself as `MF0;NAME:MODEL/U1`.
fn node_name(description: &str) -> String {
    if let Some((_, rest)) = description.split_once(';')
        && let Some((name, _model)) = rest.rsplit_once(':')
    {
        return name.trim().into();
    }
    description.trim().into()
}
