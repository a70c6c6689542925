//! How bringup decides that a BMC or a host is the machine that it claims to be.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::config::yaml::TextOr;

/// The rule for accepting a BMC's TLS certificate or a host's SSH key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Record the key on first use, and require the same key from then on.
    #[default]
    FirstUse,
    /// Accept only a key that is in `known_hosts` or was recorded by `bringup trust accept`.
    Known,
    /// Accept only the key with this SHA-256 fingerprint.
    Fingerprint(String),
    /// Accept a certificate that is signed by one of the authorities in this file.
    Authority(PathBuf),
    /// Accept anything.
    Insecure,
}

/// A fingerprint to require, or the certificate authorities to trust. Give one of the two keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenTrust {
    /// The SHA-256 fingerprint that the certificate or host key must have.
    sha256: Option<String>,
    /// A file of certificate authorities.
    ca: Option<PathBuf>,
}

impl<'de> Deserialize<'de> for Trust {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let trust = match TextOr::<WrittenTrust>::deserialize(input)? {
            TextOr::Text(word) => match word.as_str() {
                "first-use" => Some(Self::FirstUse),
                "known" => Some(Self::Known),
                "insecure" => Some(Self::Insecure),
                _ => None,
            },
            TextOr::Other(written) => match (written.sha256, written.ca) {
                (Some(fingerprint), None) => Some(Self::Fingerprint(fingerprint)),
                (None, Some(path)) => Some(Self::Authority(path)),
                _ => None,
            },
        };
        trust.ok_or_else(|| {
            de::Error::custom(
                "write `first-use`, `known`, `insecure`, `{sha256: FINGERPRINT}` or `{ca: FILE}`",
            )
        })
    }
}
