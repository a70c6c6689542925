//! Recognises a host by its key, before any password is sent.

use std::sync::{Arc, OnceLock};

use russh::client::{self, Session};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Names, Preferred, cipher, kex};

use super::known_hosts::Listed;
use super::settings::Settings;
use crate::config::access::{Address, Trust};
use crate::config::source::read_limited;
use crate::model::evidence::{Failure, FailureKind, Hop, Key, Via};
use crate::store::Keyring;

const SIMULATED: &[u8] = b"SSH-2.0-bringup-sim";

pub struct Verifier {
    hop: Hop,
    /// The alias, where the configuration gives one.
    address: Address,
    trust: Trust,
    listed: Listed,
    keyring: Keyring,
    pub seen: Arc<Seen>,
}

/// What the handshake showed. russh keeps the handler, so this is shared with it.
#[derive(Default)]
pub struct Seen {
    pub refusal: OnceLock<Failure>,
    pub simulated: OnceLock<()>,
    /// As a line of `known_hosts` has it.
    pub key: OnceLock<String>,
}

impl Verifier {
    pub fn new(hop: Hop, settings: &Settings, trust: &Trust, keyring: &Keyring) -> Self {
        let address = match &settings.host_key_alias {
            Some(alias) => Address {
                host: alias.clone(),
                port: Some(22),
            },
            None => settings.address(),
        };
        let name = match address.port {
            Some(port) if port != 22 => format!("[{}]:{port}", address.host),
            _ => address.host.clone(),
        };
        let mut listed = Listed::read(&settings.known_hosts, &name);
        // What the inventory says overrides known_hosts, which can then only revoke.
        match trust {
            Trust::FirstUse | Trust::Known => {}
            Trust::Authority(path) => {
                listed = Listed {
                    keys: Vec::new(),
                    authorities: keys_in(path),
                    ..listed
                }
            }
            Trust::Fingerprint(_) | Trust::Insecure => {
                listed = Listed {
                    revoked: listed.revoked,
                    ..Listed::default()
                }
            }
        }
        let trust = if settings.strict && *trust == Trust::FirstUse {
            Trust::Known
        } else {
            trust.clone()
        };
        Self {
            hop,
            address,
            trust,
            listed,
            keyring: keyring.clone(),
            seen: Arc::default(),
        }
    }

    /// Asks first for the kind of key that is listed, or a known host would seem to have changed.
    pub fn preferred(&self) -> Preferred {
        let usual = Preferred::DEFAULT;
        let is_listed = |wanted: &Algorithm| {
            let kinds = self.listed.keys.iter().map(PublicKey::algorithm);
            kinds
                .into_iter()
                .any(|kind| kind == *wanted || (kind.is_rsa() && wanted.clone().is_rsa()))
        };
        let mut key = usual.key.to_vec();
        key.sort_by_key(|algorithm| !is_listed(algorithm));
        // Hosts in FIPS mode offer these alone.
        let nist = [
            kex::ECDH_SHA2_NISTP256,
            kex::ECDH_SHA2_NISTP384,
            kex::ECDH_SHA2_NISTP521,
        ];
        // Processors do AES themselves.
        let mut cipher = usual.cipher.to_vec();
        cipher.sort_by_key(|name| *name != cipher::AES_256_GCM);
        Preferred {
            cipher: cipher.into(),
            kex: usual.kex.iter().copied().chain(nist).collect(),
            host_key_certificates: if self.listed.authorities.is_empty() {
                Vec::new()
            } else {
                key.clone()
            }
            .into(),
            key: key.into(),
            ..usual
        }
    }

    fn admit(&self, shown: &PublicKeyOrCertificate) -> Result<(), Failure> {
        let (data, certificate) = match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => {
                (certificate.public_key(), Some(certificate))
            }
        };
        let key = Key {
            via: Via::Ssh,
            address: self.address.to_string(),
            fingerprint: fingerprint(data),
        };
        PublicKey::from(data.clone())
            .to_openssh()
            .into_iter()
            .for_each(|line| _ = self.seen.key.set(line));
        let signer = certificate.map(Certificate::signature_key);
        if self
            .listed
            .revoked
            .iter()
            .any(|revoked| [Some(data), signer].contains(&Some(revoked.key_data())))
        {
            let detail = format!(
                "{} shows {}, which known_hosts revokes",
                key.address, key.fingerprint
            );
            return Err(Failure::new(self.hop, FailureKind::KeyRefused, detail));
        }
        let is_listed = self
            .listed
            .keys
            .iter()
            .any(|listed| listed.key_data() == data);
        if is_listed || certificate.is_some_and(|certificate| self.is_vouched_for(certificate)) {
            return Ok(());
        }
        let instead = self
            .listed
            .keys
            .first()
            .map(|listed| fingerprint(listed.key_data()));
        self.keyring
            .admit(&key, self.hop, &self.trust, instead.as_deref())
    }

    fn is_vouched_for(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> = self
            .listed
            .authorities
            .iter()
            .map(|key| key.fingerprint(HashAlg::Sha256))
            .collect();
        certificate.cert_type() == CertType::Host
            && certificate.critical_options().is_empty()
            && certificate
                .valid_principals()
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&self.address.host))
            && certificate.validate(&authorities).is_ok()
    }
}

impl client::Handler for Verifier {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        shown: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        Ok(self
            .admit(shown)
            .map_err(|refusal| self.seen.refusal.set(refusal))
            .is_ok())
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        _: &Names,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        if session.remote_sshid().starts_with(SIMULATED) {
            _ = self.seen.simulated.set(());
        }
        Ok(())
    }
}

fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// A file that cannot be read vouches for nobody.
fn keys_in(path: &std::path::Path) -> Vec<PublicKey> {
    let bytes = read_limited(path, 1 << 20).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect()
}
