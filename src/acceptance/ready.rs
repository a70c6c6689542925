//! Whether a node can take part at all: it answers, is free, and has the tools.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::figure::of;
use super::node::is_free;
use super::{Cohort, Node, method};
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::config::playbook::{Playbook, Test};
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::run::Run;

/// For each node, the sets of tools of which it must have one each.
type Needs = HashMap<Name, IndexSet<&'static [&'static str]>>;

pub fn needs<'a>(cohorts: impl Iterator<Item = Cohort<'a>>) -> Needs {
    let mut needs = Needs::new();
    for cohort in cohorts {
        let tools =
            method(cohort.stage.test).map_or_else(Vec::new, |method| (method.tools)(&cohort));
        for node in &cohort.nodes {
            needs
                .entry(node.name.clone())
                .or_default()
                .extend(tools.iter().copied());
        }
    }
    needs
}

pub fn judge(
    run: &Run,
    playbook: &Playbook,
    device: &Device,
    node: &Node,
    observed: &Observed,
    needs: &Needs,
) -> Vec<Finding> {
    if device.ssh.is_none() {
        return vec![of(
            check_ids::REACH_SSH,
            Finding::unknown(
                "the inventory gives no ssh address, which tests need",
                "add it",
            ),
        )];
    }
    let reach = checks::judge_alone(run, device, observed, &[check_ids::REACH_SSH]);
    let Some(host) = observed
        .host()
        .ok()
        .filter(|_| reach.iter().all(|finding| finding.status == Status::Pass))
    else {
        return reach
            .into_iter()
            .map(|finding| Finding {
                cause: None,
                ..finding
            })
            .collect();
    };
    let needs_gpus = playbook.stages.iter().any(|stage| {
        matches!(
            stage.test,
            Test::Dcgm | Test::Nccl | Test::ThermalSoak | Test::Reboot
        )
    });
    let missing = needs
        .get(&node.name)
        .into_iter()
        .flatten()
        .filter(|any| !any.iter().any(|tool| node.has_tool(tool)));
    let mut tools: Vec<Finding> = missing
        .map(|any| {
            let remedy = format!(
                "{}; or say where it is, under the playbook's `tools`",
                how_to_install(any[0])
            );
            of(
                check_ids::REACH_TOOLS,
                Finding::unknown(format!("{} is not installed", any.join(" or ")), remedy),
            )
        })
        .collect();
    if tools.is_empty() && node.seen.is_some() {
        tools.push(of(
            check_ids::REACH_TOOLS,
            Finding::pass("every tool is there"),
        ));
    }
    [vec![is_free(host, needs_gpus)], tools].concat()
}

fn how_to_install(tool: &str) -> &'static str {
    match tool {
        "all_reduce_perf" => {
            "build NVIDIA's nccl-tests with `make MPI=1`, in the same place on every node"
        }
        "mpirun" => "install Open MPI (openmpi-bin)",
        "srun" => "install Slurm's client, or set `launcher: mpirun`",
        "ib_write_bw" | "ib_write_lat" => "install perftest",
        "dcgmi" => "install datacenter-gpu-manager, and start nvidia-dcgm",
        "fio" => "install fio",
        _ => "build gpu-burn, or install datacenter-gpu-manager for its dcgmproftester",
    }
}
