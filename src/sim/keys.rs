//! The simulator's certificate and host key. They are the same on every start, and are no secret.

use std::error::Error;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::signature::Ed25519KeyPair;
use rcgen::{CertificateParams, KeyPair};
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{HashAlg, PrivateKey};
use rustls::crypto::aws_lc_rs::{Ticketer, default_provider};
use rustls::pki_types::PrivateKeyDer;
use rustls::{NamedGroup, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::model::text::sha256;

/// Which of two keys a device shows.
#[derive(Clone, Copy)]
pub enum KeyChoice {
    /// The one that the simulator's inventory pins.
    Usual,
    /// The one that a device with a fault shows instead.
    Changed,
}

impl KeyChoice {
    fn seed(self) -> [u8; 32] {
        match self {
            Self::Usual => [1; 32],
            Self::Changed => [0; 32],
        }
    }
}

/// A BMC's TLS settings, with the fingerprint of the certificate in them.
struct TlsIdentity {
    config: Arc<ServerConfig>,
    fingerprint: String,
}

static USUAL: LazyLock<Result<TlsIdentity, String>> =
    LazyLock::new(|| tls_identity(KeyChoice::Usual).map_err(|error| error.to_string()));
static CHANGED: LazyLock<Result<TlsIdentity, String>> =
    LazyLock::new(|| tls_identity(KeyChoice::Changed).map_err(|error| error.to_string()));

/// Ed25519 signs without randomness, so the whole certificate is the same each time.
fn tls_identity(identity: KeyChoice) -> Result<TlsIdentity, Box<dyn Error>> {
    let key_pair = Ed25519KeyPair::from_seed_unchecked(&identity.seed())?;
    let key = key_pair.to_pkcs8v1()?.as_ref().to_vec();
    let signer = KeyPair::try_from(key.as_slice())?;
    let parameters = CertificateParams::new(["simulated-bmc.example".into()])?;
    let certificate = parameters.self_signed(&signer)?;
    let fingerprint = format!("sha256:{}", sha256(certificate.der()));

    // A BMC's OpenSSL, before 3.5, takes the X25519 share that a client sends. With more groups,
    // rustls would ask the client for a costlier one.
    let mut provider = default_provider();
    provider
        .kx_groups
        .retain(|group| matches!(group.name(), NamedGroup::X25519 | NamedGroup::secp256r1));
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.into()))?;
    // Every BMC shares these settings, so a cache of TLS sessions would overflow.
    // Tickets need no cache.
    config.ticketer = Ticketer::new()?;
    Ok(TlsIdentity {
        config: config.into(),
        fingerprint,
    })
}

/// The server's side of TLS for a BMC.
pub fn acceptor(identity: KeyChoice) -> Result<TlsAcceptor, String> {
    let tls = match identity {
        KeyChoice::Usual => USUAL.as_ref()?,
        KeyChoice::Changed => CHANGED.as_ref()?,
    };
    Ok(tls.config.clone().into())
}

/// The usual certificate's fingerprint. It is empty if the certificate could not be made, which
/// [`acceptor`] then reports.
pub fn certificate_fingerprint() -> String {
    match &*USUAL {
        Ok(tls) => tls.fingerprint.clone(),
        Err(_) => String::new(),
    }
}

/// A host's SSH key.
pub fn host_key(identity: KeyChoice) -> PrivateKey {
    Ed25519Keypair::from_seed(&identity.seed()).into()
}

/// The usual host key's fingerprint.
pub fn host_fingerprint() -> String {
    host_key(KeyChoice::Usual)
        .fingerprint(HashAlg::Sha256)
        .to_string()
}
