//! What a workload asks a launcher to start.

use crate::acceptance::node::Node;
use crate::config::playbook::Playbook;

/// One program, to be started with the same number of ranks on each of several nodes.
pub struct Launch<'a> {
    pub playbook: &'a Playbook,
    /// The launcher itself runs on the first of these.
    pub nodes: &'a [&'a Node],
    /// Each rank has one GPU.
    pub ranks_per_node: usize,
    /// Variables for every rank, beside the playbook's.
    pub variables: Vec<Variable>,
    /// The program's command line, quoted for the shell.
    pub program: String,
}

/// An environment variable that a workload sets.
pub struct Variable {
    pub name: &'static str,
    pub value: String,
}

impl Launch<'_> {
    /// The node on which the launcher runs.
    pub fn leader(&self) -> &Node {
        self.nodes[0]
    }

    /// The playbook's `launcher_arguments`, or else the launcher's `usual` tuning.
    pub(super) fn tuning(&self, usual: &str) -> Vec<String> {
        self.playbook
            .launcher_arguments
            .clone()
            .unwrap_or_else(|| split_words(usual))
    }
}

pub(super) fn split_words(words: &str) -> Vec<String> {
    words.split_whitespace().map(String::from).collect()
}
