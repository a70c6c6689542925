//! Reads what OpenSSH's `known_hosts` files say of one host. bringup never writes to these files.
//!
//! russh's own reader is not used, because it misses wildcards and certificate authorities, and
//! accepts a revoked key that is also listed plainly.

use std::path::PathBuf;

use aws_lc_rs::hmac;
use russh::keys::PublicKey;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;

use crate::config::source::read_limited;
use crate::model::text::glob;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The keys that `known_hosts` files give for one host.
#[derive(Default)]
pub struct KnownKeys {
    /// The host's own keys.
    pub keys: Vec<PublicKey>,
    /// The keys marked `@cert-authority`, which may sign a certificate for the host.
    pub authorities: Vec<PublicKey>,
    /// The keys marked `@revoked`.
    revoked: Vec<PublicKey>,
}

impl KnownKeys {
    /// Looks up `name`, which is `host`, or `[host]:port` if the port is not 22. A file that cannot
    /// be read is skipped.
    pub fn read(files: &[PathBuf], name: &str) -> Self {
        let mut text = String::new();
        for path in files {
            if let Ok(bytes) = read_limited(path, MAX_FILE_BYTES) {
                text += &String::from_utf8_lossy(&bytes);
                text.push('\n');
            }
        }
        Self::parse(&text, name)
    }

    /// Whether `key` is listed as one of the host's own.
    pub fn lists(&self, key: &KeyData) -> bool {
        self.keys.iter().any(|listed| listed.key_data() == key)
    }

    /// Whether `key` is marked as revoked.
    pub fn revokes(&self, key: &KeyData) -> bool {
        self.revoked.iter().any(|listed| listed.key_data() == key)
    }

    fn parse(text: &str, name: &str) -> Self {
        let name = name.to_lowercase();
        let mut known = Self::default();
        for entry in text.lines().filter_map(parse_line) {
            if !applies_to(entry.host_patterns(), &name) {
                continue;
            }
            let key = entry.public_key().clone();
            match entry.marker() {
                None => known.keys.push(key),
                Some(Marker::CertAuthority) => known.authorities.push(key),
                Some(Marker::Revoked) => known.revoked.push(key),
            }
        }
        known
    }
}

/// None for a comment, and also, as in ssh, for a line that cannot be understood.
fn parse_line(line: &str) -> Option<Entry> {
    // ssh allows any white space between fields, but the parser needs single spaces.
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.starts_with('#') {
        return None;
    }
    line.parse().ok()
}

/// Whether a line with these host patterns is about the host `name`, given in lower case.
fn applies_to(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
            hmac::verify(&key, name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let matches = |pattern: &str| glob(&pattern.to_lowercase(), name);
            let is_included = patterns.iter().any(|pattern| matches(pattern));
            let is_excluded = patterns
                .iter()
                .filter_map(|pattern| pattern.strip_prefix('!'))
                .any(matches);
            is_included && !is_excluded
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
        let listed_and_revoked = |name| {
            let known = KnownKeys::parse(&text, name);
            (known.keys.len(), known.revoked.len())
        };
        assert_eq!(listed_and_revoked("A.example"), (1, 0));
        assert_eq!(listed_and_revoked("b.example"), (0, 0));
        assert_eq!(listed_and_revoked("[a.example]:2222"), (0, 1));
    }
}
