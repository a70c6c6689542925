//! A node as acceptance knows it: what its baseline expects, and what a first look at it showed.

use indexmap::IndexMap;

use super::figure::of;
use crate::checks::Observed;
use crate::config::baseline::XidRules;
use crate::config::device::Device;
use crate::config::playbook::{Playbook, TOOLS};
use crate::config::ports::PortUse;
use crate::facts::host::{HostFacts, pairs};
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::reading::{Reading, Unread};
use crate::model::shell::{join, quote};
use crate::model::text::list;
use crate::model::units::Watts;
use crate::platform::Platform;
use crate::run::Run;

/// File systems that many nodes share, and so must not read at once to learn one node's rate.
const SHARED: &[&str] = &[
    "nfs", "lustre", "gpfs", "weka", "beegfs", "ceph", "cifs", "panfs", "fuse", "virtiofs",
];

#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub hostname: String,
    pub user: String,
    /// Where our own connection arrived, which is where its peers can reach it too.
    pub address: String,
    pub port: String,
    pub interface: Option<String>,
    pub is_idle_in_slurm: bool,
    /// One that it is in, where none of its own is the default.
    pub partition: Option<String>,
    tools: IndexMap<String, String>,
    /// Each mount point, and whether it is shared.
    mounts: Vec<(String, bool)>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Name,
    pub rack: Name,
    pub platform: Option<&'static Platform>,
    /// As many as it should have, so that a missing one cannot shrink a test.
    pub gpus: Option<usize>,
    pub gpu_limit: Option<Watts>,
    pub xids: XidRules,
    /// Each rail's number and port.
    pub rails: Vec<(u16, String)>,
    /// The compute devices that the inventory has in its rack, targeted or not.
    pub rack_size: usize,
    /// None in a dry run.
    pub seen: Option<Seen>,
}

/// A named command that tells who a node is, and who is using it.
pub const WHO: (&str, &str) = (
    "node",
    r#"set -- $SSH_CONNECTION; echo "hostname=$(uname -n)"; echo "user=$(id -un)"; echo "address=$3"; echo "port=$4"
echo "interface=$(ip -o addr 2>/dev/null | awk -v a="$3/" 'index($4, a) == 1 { print $2; exit }')"
timeout 10 sinfo -hN -n "$(uname -n | cut -d. -f1)" -o '%t %P' 2>/dev/null |
    awk 'NR == 1 { print "slurm=" $1 } { all = all $2 " " } END { print "partitions=" all }'
echo "held=$(find /tmp -maxdepth 1 -name 'bringup.*.*' -mmin -6 | head -n 1)""#,
);

/// Each refuses to run on a driver of another CUDA version, so the driver's own comes first.
const PROFTESTERS: &str = r"dcgmproftester$(timeout 10 nvidia-smi 2>/dev/null | sed -n 's/.*CUDA.* Version: *\([0-9]*\).*/\1/p') dcgmproftester13 dcgmproftester12 dcgmproftester11 dcgmproftester";

/// The read-only commands of the first look, by name.
pub fn survey(playbook: &Playbook) -> Vec<(&'static str, String)> {
    let find = |tool: &&str| {
        let names = match (playbook.tools.get(*tool), *tool) {
            (Some(path), _) => quote(path),
            (None, "gpu_burn") => "gpu_burn gpu-burn".into(),
            (None, "dcgmproftester") => PROFTESTERS.into(),
            (None, name) => name.into(),
        };
        format!(
            "for name in {names}; do path=$(command -v \"$name\") && echo \"{tool}=$path\" && break; done\n"
        )
    };
    let (inside, outside): (Vec<&str>, Vec<&str>) =
        TOOLS.iter().partition(|tool| is_contained(playbook, tool));
    let mut tools: String = outside.iter().map(find).collect();
    if !inside.is_empty() {
        tools += &format!(
            "{} sh -c {}\n",
            join(&playbook.container),
            quote(&inside.iter().map(find).collect::<String>())
        );
    }
    vec![(WHO.0, WHO.1.into()), ("tools", tools + "true")]
}

/// Launchers and fio stay on the host.
fn is_contained(playbook: &Playbook, tool: &str) -> bool {
    !playbook.container.is_empty() && !["mpirun", "srun", "fio"].contains(&tool)
}

impl Node {
    pub fn new(run: &Run, device: &Device, observed: Option<&Observed>) -> Self {
        let (baseline, host) = (
            run.baseline(device),
            observed.and_then(|observed| observed.host().ok()),
        );
        let platform = run
            .subject(device)
            .platform
            .or(observed.and_then(Observed::platform));
        let smi = host.and_then(|host| host.smi.as_ref().ok());
        let expected = baseline
            .and_then(|baseline| *baseline.gpu.count)
            .or(platform.and_then(|p| Some(p.gpus.as_ref()?.count)));
        let mapped = baseline
            .into_iter()
            .flat_map(|baseline| &baseline.network.ports);
        let rail = |(port, usage): (&String, &PortUse)| {
            if let PortUse::Rail(number) = usage {
                Some((*number, port.clone()))
            } else {
                None
            }
        };
        let mut rails: Vec<(u16, String)> = mapped.filter_map(rail).collect();
        if let Some((names, _)) = platform
            .and_then(|platform| platform.rails)
            .filter(|_| rails.is_empty())
        {
            rails = (0..).zip(names.iter().map(ToString::to_string)).collect();
        }
        let seen_limit = smi.and_then(|smi| smi.gpus.first()?.power_limit.clone().ok()?);
        Self {
            name: device.name.clone(),
            rack: device.rack.clone(),
            platform,
            gpus: expected.or(smi.map(|smi| smi.gpus.len())),
            gpu_limit: seen_limit.or(baseline.and_then(|baseline| *baseline.gpu.power_limit)),
            xids: run.pins(device).gpu.xids.clone(),
            rails,
            rack_size: run
                .slots
                .iter()
                .filter(|slot| slot.rack == device.rack && slot.role == Role::Compute)
                .count(),
            seen: host.and_then(|host| seen(host).ok()),
        }
    }

    pub fn has_rack_nvlink(&self) -> bool {
        self.platform.is_some_and(Platform::has_rack_nvlink)
    }

    /// Its whole draw under load. A DGX H100 is rated at 1.8 times its GPUs' limit, and an NVL72 at about 1.4.
    pub fn peak(&self) -> Option<Watts> {
        Some(Watts(
            self.gpu_limit?.0 * self.gpus? as f64 * if self.has_rack_nvlink() { 1.4 } else { 1.8 },
        ))
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        self.seen
            .as_ref()
            .is_none_or(|seen| seen.tools.contains_key(tool))
    }

    /// The words that run a tool here.
    pub fn tool(&self, playbook: &Playbook, tool: &str) -> Vec<String> {
        let found = self
            .seen
            .as_ref()
            .and_then(|seen| seen.tools.get(tool))
            .or(playbook.tools.get(tool));
        let wrapper = playbook
            .container
            .iter()
            .filter(|_| is_contained(playbook, tool));
        wrapper
            .cloned()
            .chain([found.map_or(tool, String::as_str).into()])
            .collect()
    }

    pub fn address(&self) -> &str {
        self.seen
            .as_ref()
            .map_or(self.name.as_str(), |seen| &seen.address)
    }

    pub fn hostname(&self) -> &str {
        self.seen
            .as_ref()
            .map_or(self.name.as_str(), |seen| &seen.hostname)
    }

    pub fn shares(&self, path: &str) -> bool {
        let mounts = self.seen.iter().flat_map(|seen| &seen.mounts);
        let holders = mounts.filter(|(point, _)| std::path::Path::new(path).starts_with(point));
        holders
            .max_by_key(|(point, _)| point.len())
            .is_some_and(|(_, is_shared)| *is_shared)
    }
}

fn printed<'a>(host: &'a HostFacts, name: &str) -> Reading<IndexMap<&'a str, &'a str>> {
    let (_, ending) = host
        .commands
        .get(name)
        .ok_or_else(|| Unread::new("the node was not surveyed").remedy("run again"))?;
    let mut fields = pairs(&ending.as_ref()?.stdout, '=');
    fields.retain(|_, value| !value.is_empty());
    Ok(fields)
}

fn seen(host: &HostFacts) -> Reading<Seen> {
    let node = printed(host, "node")?;
    // These go into other nodes' SSH configuration.
    let is_word = |text: &&&str| {
        !text.starts_with('-')
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-:@".contains(c))
    };
    let word = |key: &str| node.get(key).filter(is_word).map(ToString::to_string);
    let needed = |key: &str| {
        word(key).ok_or_else(|| Unread::new(format!("the node does not give its {key}")))
    };
    let mounts = host.mounts.iter().flatten();
    Ok(Seen {
        hostname: needed("hostname")?,
        user: needed("user")?,
        address: needed("address")?,
        port: needed("port")?,
        interface: word("interface"),
        is_idle_in_slurm: node.get("slurm") == Some(&"idle"),
        partition: node
            .get("partitions")
            .filter(|all| !all.contains('*'))
            .and_then(|all| all.split(' ').next())
            .map(Into::into),
        tools: printed(host, "tools")?
            .into_iter()
            .map(|(tool, path)| (tool.into(), path.into()))
            .collect(),
        mounts: mounts
            .map(|mount| {
                (
                    mount.path.clone(),
                    SHARED.iter().any(|kind| mount.kind.starts_with(kind)),
                )
            })
            .collect(),
    })
}

/// Whether load may be put on it. `needs_gpus` is false for a playbook that leaves them alone.
pub fn is_free(host: &HostFacts, needs_gpus: bool) -> Finding {
    let judged = seen(host).and_then(|_| occupant(host, needs_gpus));
    let finding = judged.map(|occupant| occupant.unwrap_or(Finding::pass("the node is free")));
    of(
        check_ids::REACH_FREE,
        finding.unwrap_or_else(|unread| {
            Unread {
                cause: None,
                ..unread
            }
            .into()
        }),
    )
}

/// Who is using it, from the output of [`WHO`] and nvidia-smi.
pub fn occupant(host: &HostFacts, needs_gpus: bool) -> Reading<Option<Finding>> {
    let (node, drain) = (printed(host, WHO.0)?, "drain the node, and run again");
    if let Some(folder) = node.get("held") {
        let remedy = "wait for that run, or end it with `bringup runs abort`; a dead one lets go within five minutes";
        return Ok(Some(
            Finding::fail("refused, because another run holds the node", remedy).observed(folder),
        ));
    }
    let is_given_out = |state: &&&str| {
        ["alloc", "mix", "comp", "drng"]
            .iter()
            .any(|busy| state.starts_with(busy))
    };
    if let Some(state) = node.get("slurm").filter(is_given_out) {
        return Ok(Some(
            Finding::fail("refused, because Slurm has a job on it", drain).observed(state),
        ));
    }
    let gpus = if needs_gpus {
        Some(host.smi.as_ref()?)
    } else {
        host.smi.as_ref().ok()
    };
    let processes: indexmap::IndexSet<&String> = gpus
        .iter()
        .flat_map(|smi| &smi.gpus)
        .flat_map(|gpu| &gpu.processes)
        .collect();
    let busy =
        || Finding::fail("refused, because its GPUs are busy", drain).observed(list(&processes));
    Ok((!processes.is_empty()).then(busy))
}
