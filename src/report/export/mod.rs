//! What was measured, as other systems take it. A node that did not pass is never exported as ready.

mod ansible;
mod kubernetes;
mod prometheus;
mod slurm;

use crate::history::Handover;
use crate::model::name::Role;

/// Every exported file has this near its top, and no other file is replaced.
pub const MARK: &str = "# Exported by bringup";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// nodes.conf, gres.conf, topology.conf and drain.sh
    Slurm,
    /// A script that sets each node's labels and taints
    Kubernetes,
    /// An inventory in YAML
    Ansible,
    /// Scrape targets, and the verdicts as textfile metrics
    Prometheus,
}

/// Each file's name and text.
pub fn render(kind: Kind, all: &[Handover<'_>], is_simulated: bool) -> Vec<(&'static str, String)> {
    let hosts: Vec<&Handover<'_>> = all
        .iter()
        .filter(|it| it.device.role == Role::Compute)
        .collect();
    let files = match kind {
        Kind::Slurm => slurm::render(&hosts),
        Kind::Kubernetes => vec![("nodes.sh", kubernetes::render(&hosts))],
        Kind::Ansible => vec![("hosts.yaml", ansible::render(all))],
        Kind::Prometheus => prometheus::render(all, is_simulated),
    };
    let heading = format!(
        "{MARK}{}.\n",
        if is_simulated {
            ", from SIMULATED runs"
        } else {
            ""
        }
    );
    let script = |name: &str| {
        if name.ends_with(".sh") {
            "#!/bin/sh\n"
        } else {
            ""
        }
    };
    files
        .into_iter()
        .map(|(name, text)| (name, format!("{}{heading}{text}", script(name))))
        .collect()
}

/// In small letters, with `between` for each run of anything but letters, digits and dots.
fn slug(text: &str, between: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(between).to_lowercase()
}

/// `NVIDIA H100 80GB HBM3` is `h100`.
fn gpu_type(model: &str) -> String {
    slug(model, "_")
        .split('_')
        .find(|word| word.contains(|c: char| c.is_ascii_digit()))
        .unwrap_or("gpu")
        .into()
}
