//! Lets nodes log in to each other for mpirun, with short-lived keys where they have none.

use std::collections::HashMap;

use futures::future::join_all;

use super::link::Link;
use crate::acceptance::{Node, alias};
use crate::model::evidence::CommandEnd;
use crate::model::name::Name;
use crate::model::units::Seconds;

pub struct Peers<'a> {
    pub links: &'a HashMap<Name, Link>,
    pub nodes: Vec<&'a Node>,
}

impl Peers<'_> {
    /// Each tries the next. It changes nothing, and sends no password.
    pub async fn lack_keys(&self) -> bool {
        let tries = self.nodes.iter().zip(self.nodes.iter().cycle().skip(1)).filter_map(|(node, next)| {
            let (link, seen) = (self.links.get(&node.name)?, next.seen.as_ref()?);
            let options = "-F /dev/null -o BatchMode=yes -o ConnectTimeout=10 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
            let command = format!("ssh {options} -p {} -l {} {} true", seen.port, seen.user, seen.address);
            Some(async move { link.ask(&[command]).await.is_ok_and(|outputs| outputs[0].end != CommandEnd::Exited(0)) })
        });
        join_all(tries).await.contains(&true)
    }

    /// A node that has rebooted, or let go by itself, has forgotten the others.
    pub async fn are_introduced(&self) -> bool {
        let links = self
            .nodes
            .iter()
            .filter_map(|node| self.links.get(&node.name));
        let asked = links.map(|link| async {
            link.call(&["introduced"])
                .await
                .inspect_err(|_| link.lost_hold())
                .is_ok()
        });
        !join_all(asked).await.contains(&false)
    }

    /// Tells each node the others' addresses and host keys. Returns what went wrong on which.
    pub async fn introduce(&self, keys_for: Option<Seconds>) -> Vec<(&Name, String)> {
        let members: Vec<(&Node, &Link)> = self
            .nodes
            .iter()
            .filter_map(|node| Some((*node, self.links.get(&node.name)?)))
            .collect();
        let first = if keys_for.is_some() {
            "new_key"
        } else {
            "true"
        };
        let made =
            join_all(members.iter().map(|(_, link)| async move {
                (link.call(&[first]).await, link.host_key().await)
            }))
            .await;
        let (mut config, mut known_hosts, mut keys) = (String::new(), String::new(), Vec::new());
        for ((node, _), (public, host_key)) in members.iter().zip(&made) {
            let (Some(seen), Some(host_key)) = (&node.seen, host_key) else {
                continue;
            };
            let name = alias(&node.name);
            config += &format!(
                "Host {name}\n HostName {}\n Port {}\n User {}\n HostKeyAlias {name}\n",
                seen.address, seen.port, seen.user
            );
            known_hosts += &format!("{name} {host_key}\n");
            keys.extend(public.iter().filter_map(|line| one_key(line)));
        }
        let (config, known_hosts, keys) = (&config, &known_hosts, &keys.join("\n"));
        let told = members.iter().map(|(node, link)| async move {
            let identity = keys_for.map_or_else(String::new, |_| {
                format!("IdentityFile {}/key\nIdentitiesOnly yes\n", link.folder)
            });
            let told = async {
                link.call(&[
                    "peers",
                    &format!("{identity}BatchMode yes\nStrictHostKeyChecking yes\n{config}"),
                    known_hosts,
                ])
                .await?;
                match keys_for.filter(|_| !keys.is_empty()) {
                    Some(life) => link.call(&["admit", &format!("{:.0}", life.0), keys]).await,
                    None => Ok(String::new()),
                }
            };
            Some((&node.name, told.await.err()?))
        });
        join_all(told).await.into_iter().flatten().collect()
    }

    pub async fn withdraw_keys(&self) {
        let links = self
            .nodes
            .iter()
            .filter_map(|node| self.links.get(&node.name));
        // Releasing the node tries again, and reports a failure.
        join_all(links.map(|link| async { link.call(&["edit_keys", ""]).await })).await;
    }
}

/// What one node prints goes into the others' `authorized_keys`, so it must be a key and no more.
fn one_key(printed: &str) -> Option<&str> {
    let is_base64 = |text: &str| {
        text.bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(&b))
    };
    match printed.trim().split(' ').collect::<Vec<_>>()[..] {
        ["ssh-ed25519", key, mark]
            if is_base64(key)
                && mark
                    .strip_prefix("bringup.")?
                    .bytes()
                    .all(|b| b.is_ascii_digit() || b == b'-') =>
        {
            Some(printed.trim())
        }
        _ => None,
    }
}
