//! The command line that starts nccl-tests on one node or across several.

use super::{Cohort, Node};
use crate::config::playbook::{Launcher, Test};
use crate::config::stage::{Scope, Transport};
use crate::model::name::Name;
use crate::model::shell::join;

/// What mpirun calls a node, and the other nodes' SSH configuration leads to it. Open MPI cuts a name at a dot.
pub fn alias(name: &Name) -> String {
    name.as_str().replace('.', "_")
}

pub fn launcher(cohort: &Cohort<'_>) -> Option<&'static str> {
    if cohort.stage.test != Test::Nccl || cohort.settings.scope() == Scope::Node {
        return None;
    }
    let has_slurm = |node: &&Node| {
        node.has_tool("srun") && node.seen.as_ref().is_some_and(|seen| seen.is_idle_in_slurm)
    };
    // Under block topology, Slurm refuses a few nodes of two racks, which is what the search for a culprit asks for.
    let spans_blocks = cohort
        .nodes
        .windows(2)
        .any(|two| two[0].has_rack_nvlink() && two[0].rack != two[1].rack);
    Some(match cohort.playbook.launcher {
        Launcher::Srun => "srun",
        Launcher::Auto if !spans_blocks && cohort.nodes.iter().all(has_slurm) => "srun",
        Launcher::Auto | Launcher::Mpirun => "mpirun",
    })
}

/// Whether its nodes must be able to log in to each other.
pub fn uses_mpirun(cohort: &Cohort<'_>) -> bool {
    cohort.nodes.len() > 1 && launcher(cohort) == Some("mpirun")
}

/// To run on the first of `nodes`.
pub fn command(
    cohort: &Cohort<'_>,
    nodes: &[&Node],
    gpus: usize,
    bytes: u64,
    transport: Option<Transport>,
) -> String {
    let (leader, ranks) = (nodes[0], nodes.len() * gpus);
    let size = |bytes: u64| match [(30, "G"), (20, "M"), (10, "K")]
        .into_iter()
        .find(|(bits, _)| bytes.trailing_zeros() >= *bits)
    {
        Some((bits, suffix)) => format!("{}{suffix}", bytes >> bits),
        None => bytes.to_string(),
    };
    // Smaller sizes cost little, and draw the curve.
    let smallest = bytes >> bytes.trailing_zeros().saturating_sub(20).min(10);
    let per_process = if nodes.len() == 1 { gpus } else { 1 };
    let arguments = format!(
        "-b {} -e {} -f 2 -g {per_process} -c 1 -w 5 -n 20",
        size(smallest),
        size(bytes)
    );
    let program = cohort.words(leader, "all_reduce_perf", &arguments);
    if nodes.len() == 1 {
        return program;
    }
    let variables = variables(cohort, leader, transport);
    let (mut words, tuning) = if launcher(cohort) == Some("srun") {
        let hosts: Vec<&str> = nodes
            .iter()
            .filter_map(|node| node.hostname().split('.').next())
            .collect();
        let own = format!(
            "-N {} -w {} --ntasks-per-node={gpus} --immediate=60 --kill-on-bad-exit=1",
            nodes.len(),
            hosts.join(",")
        );
        let partition = leader
            .seen
            .iter()
            .flat_map(|seen| &seen.partition)
            .map(|name| format!(" --partition={name}"));
        let tuning = format!(
            "--gpus-per-node={gpus} --exclusive --mpi=pmix{}",
            partition.collect::<String>()
        );
        (
            [leader.tool(cohort.playbook, "srun"), split(&own)].concat(),
            tuning,
        )
    } else {
        let hosts: Vec<String> = nodes
            .iter()
            .map(|node| format!("{}:{gpus}", alias(&node.name)))
            .collect();
        let own = format!(
            "--allow-run-as-root -np {ranks} -H {} --mca plm_rsh_no_tree_spawn 1",
            hosts.join(",")
        );
        let passed = variables
            .iter()
            .map(|(name, _)| *name)
            .chain(cohort.playbook.env.keys().map(String::as_str));
        let passed = passed.flat_map(|name| ["-x".into(), name.into()]).collect();
        let interface = leader
            .seen
            .iter()
            .flat_map(|seen| &seen.interface)
            .map(|name| format!(" --mca btl_tcp_if_include {name}"));
        let tuning = format!(
            "--bind-to none --mca pml ob1 --mca btl tcp,self --mca coll ^hcoll{}",
            interface.collect::<String>()
        );
        (
            [leader.tool(cohort.playbook, "mpirun"), split(&own), passed].concat(),
            tuning,
        )
    };
    words.extend(
        cohort
            .playbook
            .launcher_arguments
            .clone()
            .unwrap_or_else(|| split(&tuning)),
    );
    let peers = if launcher(cohort) == Some("srun") {
        ""
    } else {
        r#" --mca plm_rsh_args "-F $HOLD/ssh_config""#
    };
    let settings = join(
        variables
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    format!("terse env {settings} {}{peers} {program}", join(words))
}

fn split(words: &str) -> Vec<String> {
    words.split_whitespace().map(Into::into).collect()
}

/// NCCL's log goes to stderr, where it cannot break a row of the table.
fn variables(
    cohort: &Cohort<'_>,
    leader: &Node,
    transport: Option<Transport>,
) -> Vec<(&'static str, String)> {
    let rails: Vec<&str> = leader.rails.iter().map(|(_, port)| port.as_str()).collect();
    let across = transport
        .filter(|_| leader.has_rack_nvlink())
        .map(|transport| u8::from(transport == Transport::Nvlink));
    let variables = [
        ("NCCL_DEBUG", Some("INFO".into())),
        ("NCCL_DEBUG_SUBSYS", Some("INIT".into())),
        ("NCCL_DEBUG_FILE", Some("/dev/stderr".into())),
        // Without the `=`, mlx5_1 would also choose mlx5_10.
        (
            "NCCL_IB_HCA",
            (!rails.is_empty()).then(|| format!("={}", rails.join(","))),
        ),
        (
            "NCCL_SOCKET_IFNAME",
            leader
                .seen
                .as_ref()
                .and_then(|seen| Some(format!("={}", seen.interface.as_ref()?))),
        ),
        (
            "NCCL_CUMEM_ENABLE",
            leader.has_rack_nvlink().then(|| "1".into()),
        ),
    ];
    let ours = variables
        .into_iter()
        .filter(|(name, _)| !cohort.playbook.env.contains_key(*name));
    // The transport is what the limit is for, so the playbook's variables cannot change it.
    let all = ours.chain([("NCCL_MNNVL_ENABLE", across.map(|on| on.to_string()))]);
    all.filter_map(|(name, value)| Some((name, value?)))
        .collect()
}
