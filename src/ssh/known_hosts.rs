//! What OpenSSH's `known_hosts` files say of one host. They are never written.

use std::path::PathBuf;

use aws_lc_rs::hmac;
use russh::keys::PublicKey;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};

use crate::config::source::read_limited;
use crate::model::text::glob;

#[derive(Default)]
pub struct Listed {
    pub keys: Vec<PublicKey>,
    pub authorities: Vec<PublicKey>,
    pub revoked: Vec<PublicKey>,
}

impl Listed {
    /// `name` is `host`, or `[host]:port` off port 22.
    pub fn read(files: &[PathBuf], name: &str) -> Self {
        let texts = files
            .iter()
            .filter_map(|path| read_limited(path, 64 << 20).ok());
        Self::parse(
            &texts
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n")
                .collect::<String>(),
            name,
        )
    }

    /// As in ssh, a line that cannot be understood is passed over.
    fn parse(text: &str, name: &str) -> Self {
        let mut listed = Self::default();
        let lines = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        for entry in lines
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.parse::<Entry>().ok())
        {
            if matches(entry.host_patterns(), &name.to_lowercase()) {
                let list = match entry.marker() {
                    None => &mut listed.keys,
                    Some(Marker::CertAuthority) => &mut listed.authorities,
                    Some(Marker::Revoked) => &mut listed.revoked,
                };
                list.push(entry.public_key().clone());
            }
        }
        listed
    }
}

fn matches(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => hmac::verify(
            &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt),
            name.as_bytes(),
            hash,
        )
        .is_ok(),
        HostPatterns::Patterns(patterns) => {
            let fits = |pattern: &str| glob(&pattern.to_lowercase(), name);
            patterns.iter().any(|pattern| fits(pattern))
                && !patterns
                    .iter()
                    .any(|pattern| pattern.strip_prefix('!').is_some_and(fits))
        }
    }
}

#[cfg(test)]
mod tests {
    use russh::keys::PrivateKey;
    use russh::keys::ssh_key::private::Ed25519Keypair;

    use super::*;

    #[test]
    fn patterns_and_markers_mean_what_they_do_to_ssh() {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32]))
            .public_key()
            .to_openssh()
            .unwrap();
        let text = format!(
            "# note\nnonsense\n*.example,!b.example\t{key}\n@revoked [a.example]:2222 {key}\n"
        );
        let counts = |name| {
            let listed = Listed::parse(&text, name);
            (listed.keys.len(), listed.revoked.len())
        };
        assert_eq!(
            ["A.example", "b.example", "[a.example]:2222"].map(counts),
            [(1, 0), (0, 0), (0, 1)]
        );
    }
}
