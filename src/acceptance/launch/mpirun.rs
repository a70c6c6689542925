//! Starts ranks with Open MPI's mpirun, which logs in to each node over SSH.

use super::request::{Launch, split_words};
use crate::acceptance::program::Program;
use crate::model::name::Name;
use crate::model::shell::join;

pub const PROGRAM: Program = Program::new("mpirun", "install Open MPI (openmpi-bin)").on_the_host();

/// Points ssh at the configuration that the engine puts in the run's folder on the node. It is not
/// quoted like the other words, because the node's shell must expand `$HOLD`.
const SSH_ARGUMENTS: &str = r#"--mca plm_rsh_args "-F $HOLD/ssh_config""#;

/// The name by which mpirun, and the other nodes' SSH configuration, know a node.
///
/// It has no dots, because Open MPI cuts a host name at the first one.
pub fn alias(name: &Name) -> String {
    name.as_str().replace('.', "_")
}

/// mpirun's command line, up to the program that it starts.
pub fn command(launch: &Launch<'_>) -> String {
    let per_node = launch.ranks_per_node;
    let ranks = launch.nodes.len() * per_node;
    let hosts: Vec<String> = launch
        .nodes
        .iter()
        .map(|node| format!("{}:{per_node}", alias(&node.name)))
        .collect();
    let hosts = hosts.join(",");

    let mut words = launch.leader().program_words(launch.playbook, &PROGRAM);
    words.extend(split_words(&format!(
        "--allow-run-as-root -np {ranks} -H {hosts} --mca plm_rsh_no_tree_spawn 1"
    )));
    // mpirun passes on only the variables that it is told to.
    for variable in &launch.variables {
        words.extend(["-x".into(), variable.name.into()]);
    }
    for name in launch.playbook.env.keys() {
        words.extend(["-x".into(), name.clone()]);
    }

    let mut tuning =
        String::from("--bind-to none --mca pml ob1 --mca btl tcp,self --mca coll ^hcoll");
    if let Some(interface) = launch.leader().interface() {
        tuning += &format!(" --mca btl_tcp_if_include {interface}");
    }
    words.extend(launch.tuning(&tuning));
    format!("{} {SSH_ARGUMENTS}", join(words))
}
