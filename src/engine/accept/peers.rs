//! Lets nodes log in to each other for mpirun, with short-lived keys where they have none.
//!
//! To "introduce" the nodes is to give each an SSH configuration with the others' addresses and
//! host keys. It goes in the run's folder, so the user's own configuration is not touched.

use futures::future::join_all;
use indexmap::IndexMap;
use tokio::sync::Semaphore;
use tracing::debug;

use super::link::{NodeLink, NodeLinks};
use crate::acceptance::{AcceptanceState, Node};
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::evidence::CommandEnd;
use crate::model::units::Seconds;

/// For a trial login, which uses no configuration, asks for no password and records no host key.
const TRIAL_LOGIN_OPTIONS: &str = "-F /dev/null -o BatchMode=yes -o ConnectTimeout=10 \
                                   -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
/// Each node is sent a list of all the others, so the lists of a large run do not fit in memory.
const MOST_TOLD_AT_ONCE: usize = 64;

/// The nodes that must be able to log in to each other.
pub struct Peers<'a> {
    engine: &'a Engine,
    members: Vec<Peer<'a>>,
    /// How long the keys that are added stay valid. With None, no keys are added.
    key_lifetime: Option<Seconds>,
}

struct Peer<'a> {
    node: &'a Node,
    /// None for a node with no SSH address.
    link: Option<&'a NodeLink>,
}

/// What every node is told about the others.
#[derive(Default)]
struct Directory {
    ssh_config: String,
    known_hosts: String,
    public_keys: Vec<String>,
}

impl<'a> Peers<'a> {
    /// The nodes that are still in, and that some stage launches with mpirun.
    pub fn new(engine: &'a Engine, links: &'a NodeLinks, state: &'a AcceptanceState<'_>) -> Self {
        let mut members = IndexMap::new();
        let tests = state
            .playbook
            .stages
            .iter()
            .flat_map(|stage| state.tests(stage));
        for test in tests.filter(|test| test.needs_peer_logins()) {
            for node in test.cohort.nodes {
                members.insert(
                    &node.name,
                    Peer {
                        node,
                        link: links.get(&node.name),
                    },
                );
            }
        }
        Self {
            engine,
            members: members.into_values().collect(),
            key_lifetime: None,
        }
    }

    /// Has [`Self::introduce`] also add keys, which sshd refuses after `lifetime`.
    pub fn with_keys(self, lifetime: Seconds) -> Self {
        Self {
            key_lifetime: Some(lifetime),
            ..self
        }
    }

    fn linked(&self) -> impl Iterator<Item = (&'a Node, &'a NodeLink)> {
        self.members
            .iter()
            .filter_map(|peer| Some((peer.node, peer.link?)))
    }

    /// Whether any node cannot log in to the next. It changes nothing, and sends no password.
    pub async fn lack_keys(&self) -> bool {
        let mut logins = Vec::new();
        for (index, peer) in self.members.iter().enumerate() {
            let next = self.members[(index + 1) % self.members.len()].node;
            if let (Some(link), Some(target)) = (peer.link, &next.survey) {
                let command = format!(
                    "ssh {TRIAL_LOGIN_OPTIONS} -p {} -l {} {} true",
                    target.port, target.user, target.address
                );
                logins.push(is_refused(link, command));
            }
        }
        join_all(logins).await.contains(&true)
    }

    /// Whether every node still knows the others. One that has rebooted, or has released itself,
    /// has forgotten them.
    pub async fn are_introduced(&self) -> bool {
        let answers = self.linked().map(|(_, link)| async {
            let is_introduced = link.call(&["introduced"]).await.is_ok();
            if !is_introduced {
                link.forget_hold();
            }
            is_introduced
        });
        !join_all(answers).await.contains(&false)
    }

    /// Tells each node about the others, and tells the user of any node where that fails.
    pub async fn introduce(&self) {
        debug!(
            nodes = self.members.len(),
            adds_keys = self.key_lifetime.is_some(),
            "introducing the nodes to each other"
        );
        let directory = self.gather_directory().await;
        let turns = Semaphore::new(MOST_TOLD_AT_ONCE);
        let sendings = self.linked().map(|(_, link)| async {
            let _turn = turns.acquire().await;
            self.send_directory(link, &directory).await
        });
        let results = join_all(sendings).await;
        for ((node, _), result) in self.linked().zip(results) {
            if let Err(why) = result {
                let note = format!("{} could not be set up for mpirun: {why}", node.name);
                self.engine.emit(Event::Note(note));
            }
        }
    }

    /// Removes the keys that were added.
    pub async fn withdraw_keys(&self) {
        debug!("removing our keys from the nodes");
        // A failure is left for the node's release, which tries again and reports it.
        join_all(self.linked().map(|(_, link)| link.call(&["edit_keys", ""]))).await;
    }

    async fn gather_directory(&self) -> Directory {
        // Without keys to make, the call only opens the connection that shows the host key.
        let function = if self.key_lifetime.is_some() {
            "new_key"
        } else {
            "true"
        };
        let replies = self.linked().map(|(node, link)| async move {
            let printed = link.call(&[function]).await.unwrap_or_default();
            (node, printed, link.host_key().await)
        });
        let mut directory = Directory::default();
        for (node, printed, host_key) in join_all(replies).await {
            let (Some(survey), Some(host_key)) = (&node.survey, host_key) else {
                continue;
            };
            let name = node.name.host_alias();
            directory.ssh_config += &format!(
                "Host {name}\n HostName {}\n Port {}\n User {}\n HostKeyAlias {name}\n",
                survey.address, survey.port, survey.user
            );
            directory.known_hosts += &format!("{name} {host_key}\n");
            if is_one_of_our_keys(printed.trim()) {
                directory.public_keys.push(printed.trim().into());
            }
        }
        directory
    }

    async fn send_directory(&self, link: &NodeLink, directory: &Directory) -> Result<(), String> {
        let mut config = String::new();
        if self.key_lifetime.is_some() {
            config += &format!("IdentityFile {}/key\nIdentitiesOnly yes\n", link.folder);
        }
        config += "BatchMode yes\nStrictHostKeyChecking yes\n";
        config += &directory.ssh_config;
        link.call(&["peers", &config, &directory.known_hosts])
            .await?;

        if let Some(lifetime) = self.key_lifetime
            && !directory.public_keys.is_empty()
        {
            let seconds = format!("{:.0}", lifetime.0);
            link.call(&["admit", &seconds, &directory.public_keys.join("\n")])
                .await?;
        }
        Ok(())
    }
}

/// Whether a login that a node tried was seen to fail. A node that cannot be asked shows nothing.
async fn is_refused(link: &NodeLink, login: String) -> bool {
    let outputs = link.run(&[login]).await;
    outputs.is_ok_and(|outputs| outputs[0].end != CommandEnd::Exited(0))
}

/// Whether a line is one public key with a run's mark, and nothing more.
///
/// What one node prints goes into the others' `authorized_keys`, so it cannot be trusted.
fn is_one_of_our_keys(line: &str) -> bool {
    let words: Vec<&str> = line.split(' ').collect();
    let ["ssh-ed25519", key, mark] = words[..] else {
        return false;
    };
    let Some(run_id) = mark.strip_prefix("bringup.") else {
        return false;
    };
    let is_base64 = key
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_base64
        && run_id
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'-')
}
