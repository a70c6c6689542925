//! Recognises an SSH server by its host key, before any password is sent.
//!
//! A key that `known_hosts` revokes is always refused. Otherwise the key is accepted if it is
//! listed or has a certificate from a listed authority, and failing that the [`Keyring`] decides.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use russh::client::{self, Session};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Names, Preferred, cipher, kex};

use super::known_hosts::KnownKeys;
use super::settings::{HostSettings, SSH_PORT};
use crate::config::access::{Address, Trust};
use crate::config::source::read_limited;
use crate::model::evidence::{Failure, FailureKind, Hop, ServerKey, Via};
use crate::store::Keyring;

/// How the simulator's SSH banner begins, so that its runs cannot be mistaken for real ones.
const SIMULATOR_BANNER: &[u8] = b"SSH-2.0-bringup-sim";
const MAX_CA_FILE_BYTES: u64 = 1 << 20;

/// Key exchanges that russh leaves out by default. A host in FIPS mode offers only these.
const FIPS_KEY_EXCHANGES: [kex::Name; 3] = [
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
];

/// The handler that russh calls during one connection's key exchange.
pub struct HostKeyVerifier {
    hop: Hop,
    /// The address under which the key is known. This is the `HostKeyAlias`, if there is one.
    address: Address,
    trust: Trust,
    known: KnownKeys,
    keyring: Keyring,
    /// What the server has shown. russh takes the handler, so the caller keeps a copy of this.
    pub server: Arc<ServerIdentity>,
}

/// What a server showed of itself during the key exchange.
#[derive(Default)]
pub struct ServerIdentity {
    host_key: OnceLock<String>,
    refusal: OnceLock<Failure>,
    is_simulated: AtomicBool,
}

impl ServerIdentity {
    /// The server's public key, written as in a `known_hosts` file. None until it has shown one.
    pub fn host_key(&self) -> Option<String> {
        self.host_key.get().cloned()
    }

    /// Why the key was refused, if it was. russh passes on only that the exchange failed.
    pub fn refusal(&self) -> Option<Failure> {
        self.refusal.get().cloned()
    }

    /// Whether the server is bringup's simulator.
    pub fn is_simulated(&self) -> bool {
        self.is_simulated.load(Ordering::Relaxed)
    }
}

impl HostKeyVerifier {
    /// A verifier for the server that `settings` describe. `trust` is the inventory's rule for it.
    pub fn new(hop: Hop, settings: &HostSettings, trust: &Trust, keyring: &Keyring) -> Self {
        let address = match &settings.host_key_alias {
            Some(alias) => Address {
                host: alias.clone(),
                port: Some(SSH_PORT),
            },
            None => settings.address(),
        };
        let mut known = KnownKeys::read(&settings.known_hosts, &known_hosts_name(&address));
        // A rule in the inventory overrides `known_hosts`, which can then only revoke keys.
        match trust {
            Trust::FirstUse | Trust::Known => {}
            Trust::Authority(path) => {
                known.keys.clear();
                known.authorities = read_authorities(path);
            }
            Trust::Fingerprint(_) | Trust::Insecure => {
                known.keys.clear();
                known.authorities.clear();
            }
        }
        let trust = match trust {
            Trust::FirstUse if settings.strict_host_key_checking => Trust::Known,
            _ => trust.clone(),
        };
        Self {
            hop,
            address,
            trust,
            known,
            keyring: keyring.clone(),
            server: Arc::default(),
        }
    }

    /// The algorithms to offer this server, in order of preference.
    pub fn preferred_algorithms(&self) -> Preferred {
        let defaults = Preferred::DEFAULT;

        // A host has several keys. If it showed one of a kind that is not listed, a known host
        // would seem to have changed, so the listed kinds are asked for first.
        let mut host_keys = defaults.key.to_vec();
        host_keys.sort_by_key(|algorithm| !self.knows_key_of_kind(algorithm));
        let host_certificates = if self.known.authorities.is_empty() {
            Vec::new()
        } else {
            host_keys.clone()
        };

        // AES comes first, because processors have instructions for it.
        let mut ciphers = defaults.cipher.to_vec();
        ciphers.sort_by_key(|name| *name != cipher::AES_256_GCM);

        let key_exchanges = defaults.kex.iter().copied().chain(FIPS_KEY_EXCHANGES);
        Preferred {
            kex: key_exchanges.collect(),
            key: host_keys.into(),
            host_key_certificates: host_certificates.into(),
            cipher: ciphers.into(),
            ..defaults
        }
    }

    /// Whether a listed key can be used with `algorithm`. An RSA key serves every RSA algorithm.
    fn knows_key_of_kind(&self, algorithm: &Algorithm) -> bool {
        let mut listed = self.known.keys.iter().map(PublicKey::algorithm);
        if algorithm.clone().is_rsa() {
            listed.any(Algorithm::is_rsa)
        } else {
            listed.any(|listed| listed == *algorithm)
        }
    }

    /// Decides whether to trust the key that the server showed, with its certificate if it has one.
    fn check(&self, key: &KeyData, certificate: Option<&Certificate>) -> Result<(), Failure> {
        let shown = ServerKey {
            via: Via::Ssh,
            address: self.address.to_string(),
            fingerprint: fingerprint(key),
        };
        let is_signer_revoked =
            certificate.is_some_and(|certificate| self.known.revokes(certificate.signature_key()));
        if self.known.revokes(key) || is_signer_revoked {
            let detail = format!(
                "{} shows {}, which known_hosts revokes",
                shown.address, shown.fingerprint
            );
            return Err(Failure::new(self.hop, FailureKind::KeyRefused, detail));
        }

        let is_certified = certificate.is_some_and(|certificate| self.is_valid(certificate));
        if self.known.lists(key) || is_certified {
            return Ok(());
        }

        let listed_key = self.known.keys.first();
        let listed_instead = listed_key.map(|listed| fingerprint(listed.key_data()));
        self.keyring
            .admit(&shown, self.hop, &self.trust, listed_instead.as_deref())
    }

    /// Whether `certificate` is a current host certificate for this host, from a known authority.
    /// The library's `validate` checks the signature and the dates, but not the type or the name.
    fn is_valid(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> = self
            .known
            .authorities
            .iter()
            .map(|key| key.fingerprint(HashAlg::Sha256))
            .collect();
        let names_this_host = certificate
            .valid_principals()
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&self.address.host));
        certificate.cert_type() == CertType::Host
            && certificate.critical_options().is_empty()
            && names_this_host
            && certificate.validate(&authorities).is_ok()
    }
}

impl client::Handler for HostKeyVerifier {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        shown: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let (key, certificate) = match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => {
                (certificate.public_key(), Some(certificate))
            }
        };
        if let Ok(line) = PublicKey::from(key.clone()).to_openssh() {
            _ = self.server.host_key.set(line);
        }
        if let Err(refusal) = self.check(key, certificate) {
            _ = self.server.refusal.set(refusal);
            return Ok(false);
        }
        Ok(true)
    }

    async fn kex_done(
        &mut self,
        _shared_secret: Option<&[u8]>,
        _algorithms: &Names,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        if session.remote_sshid().starts_with(SIMULATOR_BANNER) {
            self.server.is_simulated.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// How `known_hosts` names a server: `host`, or `[host]:port` if the port is not 22.
fn known_hosts_name(address: &Address) -> String {
    match address.port {
        Some(port) if port != SSH_PORT => format!("[{}]:{port}", address.host),
        _ => address.host.clone(),
    }
}

fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// The public keys in a file of certificate authorities. A file that cannot be read has none.
fn read_authorities(path: &Path) -> Vec<PublicKey> {
    let bytes = read_limited(path, MAX_CA_FILE_BYTES).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect()
}
