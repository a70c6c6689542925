//! Certificates and host keys on record, one file for each address.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use crate::config::access::Trust;
use crate::model::SCHEMA;
use crate::model::evidence::{Failure, FailureKind, Hop, Key, Via};

#[derive(Clone, Debug)]
pub struct Keyring {
    folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    schema: u32,
    #[serde(flatten)]
    pub key: Key,
    pub since: Timestamp,
    /// Someone accepted it by name. Otherwise it is merely the first that was seen.
    pub confirmed: bool,
}

impl Record {
    fn new(key: &Key, confirmed: bool) -> Self {
        Self {
            schema: SCHEMA,
            key: key.clone(),
            since: Timestamp::now(),
            confirmed,
        }
    }
}

impl Keyring {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Decides whether `key` may be given a password. `listed` is what `known_hosts` has instead.
    pub fn admit(
        &self,
        key: &Key,
        hop: Hop,
        trust: &Trust,
        listed: Option<&str>,
    ) -> std::result::Result<(), Failure> {
        let shown = format!("{} shows {}", key.address, key.fingerprint);
        let refused =
            |why: String| Failure::new(hop, FailureKind::KeyRefused, format!("{shown}, {why}"));
        let acceptable = |failure: Failure| Failure {
            offered: Some(Box::new(key.clone())),
            ..failure
        };
        let changed = |why: String| {
            acceptable(Failure {
                trouble: FailureKind::KeyChanged,
                ..refused(why)
            })
        };
        let unchecked =
            |error: file::StoreError| refused(format!("which cannot be checked: {error}"));
        match trust {
            Trust::Insecure => return Ok(()),
            Trust::Fingerprint(pin) if same_fingerprint(key, pin) => return Ok(()),
            Trust::Fingerprint(pin) => {
                return Err(refused(format!("and the inventory pins {pin}")));
            }
            Trust::Authority(path) => {
                return Err(refused(format!(
                    "which {} does not vouch for",
                    path.display()
                )));
            }
            Trust::FirstUse
                if listed.is_none() && self.record(key).map_err(unchecked)?.is_none() =>
            {
                file::write_unless_there(&self.path(key), &Record::new(key, false))
                    .map_err(unchecked)?;
            }
            Trust::FirstUse | Trust::Known => {}
        }
        let record = self.record(key).map_err(unchecked)?;
        let is_enough =
            |record: &Record| record.confirmed || (*trust == Trust::FirstUse && listed.is_none());
        match (record.filter(is_enough), listed) {
            (Some(record), _) if record.key.fingerprint == key.fingerprint => Ok(()),
            (Some(record), _) => Err(changed(format!(
                "and {} is on record",
                record.key.fingerprint
            ))),
            (None, Some(listed)) => Err(changed(format!("and known_hosts has {listed}"))),
            (None, None) => Err(acceptable(refused(
                "which nothing vouches for; see `bringup trust accept`".into(),
            ))),
        }
    }

    pub fn accept(&self, key: &Key) -> Result<()> {
        file::write(&self.path(key), &Record::new(key, true))
    }

    /// What is on record for the address of `key`.
    pub fn record(&self, key: &Key) -> Result<Option<Record>> {
        file::read(&self.path(key))
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        file::entries(&self.folder)?
            .iter()
            .filter_map(|path| file::read(path).transpose())
            .collect()
    }

    fn path(&self, key: &Key) -> PathBuf {
        let address = key.address.to_lowercase().replace(
            |c: char| !c.is_ascii_alphanumeric() && !".-".contains(c),
            "_",
        );
        self.folder.join(format!("{}-{address}.json", key.via))
    }
}

/// As openssl or ssh-keygen prints it, with or without the label.
fn same_fingerprint(key: &Key, pin: &str) -> bool {
    let bare = |text: &str| {
        let text = text
            .trim()
            .trim_start_matches("SHA256:")
            .trim_start_matches("sha256:");
        match key.via {
            Via::Bmc => text.replace([':', ' '], "").to_lowercase(),
            Via::Ssh => text.trim_end_matches('=').into(),
        }
    };
    bare(&key.fingerprint) == bare(pin)
}
