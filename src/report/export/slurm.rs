//! Slurm's node and partition lines, `gres.conf` and `topology.conf`.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::{Handover, gpu_type, slug};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::shell::quote;
use crate::platform::Platform;

/// A node with less than its RealMemory is drained, and each kernel keeps a little more or less for itself.
const MEMORY_SHARE: f64 = 0.98;

pub fn render(hosts: &[&Handover<'_>]) -> Vec<(&'static str, String)> {
    let (plugin, topology) = topology(hosts);
    let lines: String = hosts.iter().map(|host| node(host)).collect();
    let partitions = grouped(hosts, |host| {
        Some(
            host.measured
                .platform
                .map_or("other", |platform| platform.name),
        )
    });
    let partitions = partitions.iter().map(|(name, nodes)| {
        format!(
            "PartitionName={name} Nodes={} MaxTime=INFINITE State=UP\n",
            fold(nodes)
        )
    });
    let nodes = format!(
        "# Include it from slurm.conf.\nGresTypes=gpu\nTopologyPlugin=topology/{plugin}\n{lines}{}",
        partitions.collect::<String>()
    );
    let gres = grouped(hosts, |host| {
        host.measured
            .gpus
            .as_ref()
            .map(|(count, model)| (*count, gpu_type(model)))
    })
    .into_iter()
    .map(|((count, kind), nodes)| {
        let files = fold((0..count).map(|number| format!("/dev/nvidia{number}")));
        format!(
            "NodeName={} Name=gpu Type={kind} File={files}\n",
            fold(nodes)
        )
    });
    let drains = grouped(hosts, reason).into_iter().map(|(reason, nodes)| {
        format!(
            "scontrol update NodeName={} State=DRAIN Reason={}\n",
            quote(&fold(nodes)),
            quote(&reason)
        )
    });
    let drains = format!(
        "# A Slurm that knows a node already takes its state from its own records, and not from nodes.conf.\nset -e\n{}",
        drains.collect::<String>()
    );
    vec![
        ("nodes.conf", nodes),
        ("gres.conf", gres.collect()),
        ("topology.conf", topology),
        ("drain.sh", drains),
    ]
}

fn grouped<'a, K: Eq + std::hash::Hash>(
    hosts: &[&'a Handover<'_>],
    key: impl Fn(&Handover<'_>) -> Option<K>,
) -> IndexMap<K, Vec<&'a Name>> {
    let mut groups: IndexMap<K, Vec<&Name>> = IndexMap::new();
    hosts.iter().for_each(|host| {
        key(host)
            .into_iter()
            .for_each(|key| groups.entry(key).or_default().push(&host.device.name))
    });
    groups
}

/// Slurm's files have no way to quote a quote or a `#`.
fn reason(host: &Handover<'_>) -> Option<String> {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " .,:;()/_-".contains(*c);
    Some(format!(
        "bringup: {}",
        host.reason
            .as_ref()?
            .chars()
            .filter(is_plain)
            .take(200)
            .collect::<String>()
    ))
}

fn node(host: &Handover<'_>) -> String {
    let (device, measured) = (host.device, &host.measured);
    let keys = [
        device
            .ssh
            .as_ref()
            .filter(|ssh| ssh.address.host != device.name.as_str())
            .map(|ssh| format!("NodeAddr={}", ssh.address.host)),
        measured.threads.map(|threads| format!("CPUs={threads}")),
        measured.layout.map(|[sockets, cores, threads]| {
            format!("Sockets={sockets} CoresPerSocket={cores} ThreadsPerCore={threads}")
        }),
        measured
            .memory
            .map(|memory| format!("RealMemory={}", (memory.0 * 1024.0 * MEMORY_SHARE).floor())),
        measured
            .gpus
            .as_ref()
            .map(|(count, model)| format!("Gres=gpu:{}:{count}", gpu_type(model))),
        Some(format!("Features={}", device.rack)),
        Some(reason(host).map_or("State=UNKNOWN".into(), |reason| {
            format!("State=DRAIN Reason=\"{reason}\"")
        })),
    ];
    format!(
        "NodeName={} {}\n",
        device.name,
        keys.into_iter().flatten().collect::<Vec<_>>().join(" ")
    )
}

fn topology(hosts: &[&Handover<'_>]) -> (&'static str, String) {
    let is_one_domain = |host: &&Handover<'_>| {
        host.measured
            .platform
            .is_some_and(Platform::has_rack_nvlink)
    };
    if hosts.is_empty() || !hosts.iter().all(is_one_domain) {
        return ("tree", tree(hosts));
    }
    let racks = grouped(hosts, |host| Some(host.device.rack.clone()));
    let (size, blocks) = (
        racks.values().map(Vec::len).min().unwrap_or(1),
        racks
            .iter()
            .map(|(rack, nodes)| format!("BlockName={rack} Nodes={}\n", fold(nodes))),
    );
    let sizes: Vec<_> = (0..=racks.len().ilog2())
        .map(|power| (size << power).to_string())
        .collect();
    (
        "block",
        format!(
            "{}BlockSizes={}\n",
            blocks.collect::<String>(),
            sizes.join(",")
        ),
    )
}

/// Slurm wants a node under one switch, and each of its rails has another. So leaves that share a node count as one.
fn tree(hosts: &[&Handover<'_>]) -> String {
    let mut units: Vec<(BTreeSet<_>, Vec<&Handover<'_>>)> = Vec::new();
    for (host, leaves) in hosts
        .iter()
        .filter_map(|host| Some((*host, host.measured.leaves.as_ref()?)))
        .filter(|(host, _)| host.reason.is_none())
    {
        let mut own = (BTreeSet::from_iter(leaves), vec![host]);
        for (theirs, members) in units
            .extract_if(.., |(theirs, _)| {
                leaves.iter().any(|leaf| theirs.contains(leaf))
            })
            .collect::<Vec<_>>()
        {
            own.0.extend(theirs);
            own.1.extend(members);
        }
        units.push(own);
    }
    // A miscabled node would join two units, so one that is drained, or whose cabling is not known, goes with its rack.
    for host in hosts
        .iter()
        .filter(|host| host.reason.is_some() || host.measured.leaves.is_none())
    {
        match units.iter_mut().find(|(_, members)| {
            members
                .iter()
                .any(|member| member.device.rack == host.device.rack)
        }) {
            Some((_, members)) => members.push(host),
            None => units.push((BTreeSet::new(), vec![host])),
        }
    }
    let (mut text, mut names, mut taken) = (
        String::new(),
        Vec::new(),
        HashSet::from(["root".to_owned()]),
    );
    for (number, (leaves, members)) in (1..).zip(&units) {
        let all = fold(leaves.iter().map(|(_, name)| slug(name, "-")));
        let own = leaves
            .iter()
            .map(|(_, name)| slug(name, "-"))
            .min()
            .unwrap_or_else(|| members[0].device.rack.to_string());
        let name = if !own.is_empty() && taken.insert(own.clone()) {
            own
        } else {
            format!("{own}-unit{number}")
        };
        let about = if leaves.is_empty() {
            "no ready node shows its cabling, so this is a rack".into()
        } else {
            all
        };
        text += &format!(
            "# {about}\nSwitchName={name} Nodes={}\n",
            fold(members.iter().map(|host| &host.device.name))
        );
        names.push(name);
    }
    text + &if names.len() > 1 {
        format!("SwitchName=root Switches={}\n", names.join(","))
    } else {
        String::new()
    }
}
