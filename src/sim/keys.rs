//! The simulator's certificate and host key. They are the same on every start, and no secret.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::signature::Ed25519KeyPair;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{HashAlg, PrivateKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::{NamedGroup, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::model::text::sha256;

struct Certificate {
    tls: Arc<ServerConfig>,
    fingerprint: String,
}

static USUAL: LazyLock<Result<Certificate, String>> =
    LazyLock::new(|| certificate(true).map_err(|e| e.to_string()));
static CHANGED: LazyLock<Result<Certificate, String>> =
    LazyLock::new(|| certificate(false).map_err(|e| e.to_string()));

fn seed(is_usual: bool) -> [u8; 32] {
    [u8::from(is_usual); 32]
}

/// Ed25519 signs without randomness, so the whole certificate repeats.
fn certificate(is_usual: bool) -> Result<Certificate, Box<dyn std::error::Error>> {
    let key = Ed25519KeyPair::from_seed_unchecked(&seed(is_usual))?
        .to_pkcs8v1()?
        .as_ref()
        .to_vec();
    let signer = rcgen::KeyPair::try_from(key.as_slice())?;
    let certificate =
        rcgen::CertificateParams::new(["simulated-bmc.example".into()])?.self_signed(&signer)?;
    let fingerprint = format!("sha256:{}", sha256(certificate.der()));
    // OpenSSL before 3.5 takes the X25519 share that a client sends. With more groups, rustls would ask for a dearer one.
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider
        .kx_groups
        .retain(|group| matches!(group.name(), NamedGroup::X25519 | NamedGroup::secp256r1));
    let mut tls = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.into()))?;
    // Every BMC shares this, so a cache of sessions would overflow. Tickets need none.
    tls.ticketer = rustls::crypto::aws_lc_rs::Ticketer::new()?;
    Ok(Certificate {
        tls: tls.into(),
        fingerprint,
    })
}

pub fn acceptor(is_usual: bool) -> Result<TlsAcceptor, String> {
    Ok(if is_usual { &*USUAL } else { &*CHANGED }
        .as_ref()?
        .tls
        .clone()
        .into())
}

/// Empty if there is no certificate, which [`acceptor`] then reports.
pub fn certificate_fingerprint() -> String {
    USUAL
        .iter()
        .map(|certificate| certificate.fingerprint.as_str())
        .collect()
}

pub fn host_key(is_usual: bool) -> PrivateKey {
    Ed25519Keypair::from_seed(&seed(is_usual)).into()
}

pub fn host_fingerprint() -> String {
    host_key(true).fingerprint(HashAlg::Sha256).to_string()
}
