//! What each port reaches: by LLDP for Ethernet, and by `smpquery` for InfiniBand.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::probe::{Lane, Outputs, Probe, complaint};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Cause, Reading, Unread};

pub static LLDP: Probe = Probe::new(
    "lldp",
    "command -v lldpctl >/dev/null || exit 127; lldpctl -f json 2>/dev/null || $SUDO lldpctl -f json",
)
.from("lldpd")
.lane(Lane::Fabric)
.needs_root(&["/usr/sbin/lldpctl -f json"]);

/// It asks each port's neighbour alone. Failing that it sweeps, once for each fabric, and keeps the host's own lines.
pub static INFINIBAND: Probe = Probe::new(
    "ib-neighbours",
    r#"cd /sys/class/infiniband 2>/dev/null || exit 0; s=0; all=
    own() { printf '%s\n' "$all" | sed -n "/^Ca.*\"H-$g\"/,/^\$/p" | grep -e '^Ca' -e "^\[$n\]"; }
    ask() { $SUDO smpquery -C "$d" -P "$n" -D "$@" 2>/dev/null; }
    for p in */ports/*; do
        grep -qs InfiniBand "$p/link_layer" && grep -qs LinkUp "$p/phys_state" || continue
        d=${p%%/*}; n=${p##*/}; g=$(tr -d : <"$d/node_guid"); echo "== $d:$n"
        if near=$(ask nodeinfo "0,$n" && ask nodedesc "0,$n" && ask portinfo 0 "$n"); then
            printf '%s\n' "$near" | grep -E '^(Guid|LocalPort|Node Description|LinkWidthActive):'; continue
        fi
        command -v ibnetdiscover >/dev/null || exit 127
        own | grep -q '^\[' || all=$($SUDO ibnetdiscover -C "$d" -P "$n") || s=1
        own
    done; exit $s"#,
)
.from("infiniband-diags")
.lane(Lane::Fabric)
.needs_root(&["/usr/sbin/smpquery"]);

#[derive(Clone, Debug)]
pub struct Neighbour {
    /// Its name, and then whatever else it is known by: a chassis id, or a GUID.
    pub device: Vec<String>,
    /// Its id, and then its description.
    pub port: Vec<String>,
    /// In lanes, of an InfiniBand link.
    pub width: Option<u32>,
    /// The largest frame that the switch's port takes.
    pub frame: Option<u32>,
}

/// By the interface, or by the RDMA port as the port map names it.
pub type Neighbours = IndexMap<String, Vec<Neighbour>>;

/// One end of an InfiniBand link, with what it reaches.
pub struct IbLink {
    pub is_switch: bool,
    pub guid: u64,
    pub name: String,
    pub port: u32,
    pub far: Neighbour,
    /// Such as `4xNDR`.
    pub rate: String,
}

impl std::fmt::Display for Neighbour {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [device, port] =
            [&self.device, &self.port].map(|names| names.first().map_or("?", String::as_str));
        write!(f, "{device}:{port}")
    }
}

fn with_sudoers(probe: &Probe, unread: Unread) -> Unread {
    let remedy = format!(
        "allow `{}` in sudoers and set `ssh.sudo`, or use --skip cabling",
        probe.sudoers.join(", ")
    );
    if unread.cause == Some(Cause::Root) {
        unread.remedy(remedy)
    } else {
        unread
    }
}

pub fn lldp(outputs: &Outputs<'_>) -> Reading<Neighbours> {
    outputs
        .parsed(&LLDP, parse_lldp)
        .map_err(|unread| with_sudoers(&LLDP, unread))
}

/// lldpctl gives an object where there is one of a thing, and an array of such objects where there are more.
pub fn parse_lldp(text: &str) -> Option<Neighbours> {
    let (whole, mut all) = (serde_json::from_str::<Value>(text).ok()?, Neighbours::new());
    let listed = &whole.get("lldp").filter(|lldp| lldp.is_object())?["interface"];
    for (interface, seen) in listed
        .items()
        .iter()
        .chain([listed])
        .flat_map(Value::members)
    {
        // The chassis is under its name, if it has one.
        let named = seen["chassis"]
            .members()
            .next()
            .filter(|(_, chassis)| chassis["id"].is_object());
        let chassis = named.map_or(&seen["chassis"], |(_, chassis)| chassis);
        let device = named
            .map(|(name, _)| name.to_owned())
            .into_iter()
            .chain(chassis["id"]["value"].scalar())
            .collect();
        let mut port: Vec<_> = [
            seen["port"]["id"]["value"].scalar(),
            seen["port"]["descr"].scalar(),
        ]
        .into_iter()
        .flatten()
        .collect();
        (seen["port"]["id"]["type"] == "mac").then(|| port.reverse());
        let frame = seen["port"]["mfs"]
            .scalar()
            .and_then(|size| size.parse().ok());
        all.entry(interface.into()).or_default().push(Neighbour {
            device,
            port,
            width: None,
            frame,
        });
    }
    Some(all)
}

pub fn infiniband(outputs: &Outputs<'_>) -> Reading<Neighbours> {
    let (status, output) = outputs
        .finished(&INFINIBAND)
        .map_err(|unread| with_sudoers(&INFINIBAND, unread))?;
    let own = |section: &str| {
        let (name, text) = section.split_once('\n')?;
        let (device, port) = name.split_once(':')?;
        let swept = || {
            Some(
                parse_topology(text)
                    .into_iter()
                    .find(|it| it.port.to_string() == port)?
                    .far,
            )
        };
        Some((
            if port == "1" { device } else { name }.to_owned(),
            vec![asked(text).or_else(swept)?],
        ))
    };
    // One port that does not answer says nothing of the rest.
    let found: Neighbours = format!("\n{}", output.stdout)
        .split("\n== ")
        .filter_map(own)
        .collect();
    match status {
        127 => Err(INFINIBAND.missing()),
        1.. if found.is_empty() => Err(Unread::new(format!(
            "the fabric cannot be asked: {}",
            complaint(output)
        ))
        .remedy("run `modprobe ib_umad` on the host")),
        _ => Ok(found),
    }
}

/// From smpquery's lines, such as `LocalPort:....17`. The neighbour's come before those of our own port.
fn asked(text: &str) -> Option<Neighbour> {
    let field = |name: &str| {
        Some(
            text.lines()
                .find_map(|line| line.strip_prefix(name))?
                .trim_start_matches('.')
                .trim(),
        )
    };
    Some(Neighbour {
        device: vec![
            short_name(field("Node Description:")?),
            format!("{:#018x}", guid(field("Guid:")?)?),
        ],
        port: vec![field("LocalPort:")?.parse::<u32>().ok()?.to_string()],
        width: Some(field("LinkWidthActive:")?.strip_suffix('X')?.parse().ok()?),
        frame: None,
    })
}

fn guid(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// A managed switch calls itself `MF0;NAME:MODEL/U1`.
fn short_name(description: &str) -> String {
    let managed = description
        .split_once(';')
        .and_then(|(_, rest)| rest.rsplit_once(':'));
    managed.map_or(description, |(name, _)| name).trim().into()
}

/// Each link is there from both ends. It reads the usual form, and that of `--ports`.
pub fn parse_topology(text: &str) -> Vec<IbLink> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let node = r#"^(Switch|Ca|Rt)\s+\d+\s+"[A-Z]-([0-9a-f]+)"\s*#\s*"(.*)""#;
        let link = r#"^\[(\d+)\].*?"[A-Z]-([0-9a-f]+)"\[(\d+)\].*?#.*?"(.*)" lid \d+ (\d+)x(\S+)"#;
        let row = r"^(SW|CA)\s+\d+\s+(\d+) (0x[0-9a-f]+) (\d+)x (\S+) - \w+\s+\d+\s+(\d+) (0x[0-9a-f]+) \( '(.*)' - '(.*)' \)";
        [node, link, row].map(|pattern| Regex::new(pattern).expect("the pattern is fixed"))
    });
    let ([node, link, row], mut near) = (&*PATTERNS, None);
    let whole = |[kind, own, name]: [&str; 3],
                 [port, far, far_port, far_name, width, speed]: [&str; 6]| {
        let device = vec![short_name(far_name), format!("{:#018x}", guid(far)?)];
        let far = Neighbour {
            device,
            port: vec![far_port.into()],
            width: width.parse().ok(),
            frame: None,
        };
        Some(IbLink {
            is_switch: kind.starts_with('S'),
            guid: guid(own)?,
            name: short_name(name),
            port: port.parse().ok()?,
            far,
            rate: format!("{width}x{speed}"),
        })
    };
    let each = text.lines().filter_map(|line| {
        if let Some((_, [kind, port, own, width, speed, far_port, far, name, far_name])) =
            row.captures(line).map(|it| it.extract())
        {
            return whole(
                [kind, own, name],
                [port, far, far_port, far_name, width, speed],
            );
        }
        near = node.captures(line).map(|it| it.extract().1).or(near);
        whole(near?, link.captures(line)?.extract().1)
    });
    each.collect()
}
