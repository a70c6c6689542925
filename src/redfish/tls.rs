//! Recognises a BMC by its certificate, during the handshake and so before any password is sent.

use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{KeyShareSelection, KeyShareSelector, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs::default_provider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, CipherSuite, ClientConfig, DigitallySignedStruct, Error, NamedGroup,
    RootCertStore, SignatureScheme,
};

use super::failure;
use crate::config::access::{BmcAccess, Trust};
use crate::config::source::read_limited;
use crate::model::evidence::{Failure, FailureKind, Hop, Key, Via};
use crate::store::Keyring;

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    // The cheapest are first.
    let mut provider = default_provider();
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    Arc::new(provider)
});

/// Few BMCs know the post-quantum exchange, whose key takes a hello past one packet. It is sent only if one asks.
#[derive(Debug)]
struct OneKeyShare;

impl KeyShareSelector for OneKeyShare {
    fn select_key_shares(
        &self,
        asked: Option<usize>,
        _: &[&'static dyn SupportedKxGroup],
    ) -> KeyShareSelection {
        KeyShareSelection::new().with(asked.unwrap_or(0))
    }
}

#[derive(Debug)]
pub struct CertificateVerifier {
    address: String,
    trust: Trust,
    authorities: Option<Arc<WebPkiServerVerifier>>,
    keyring: Keyring,
    /// rustls passes on only that the handshake failed. This is why.
    refusal: OnceLock<Failure>,
    /// A visit makes several connections, and the keyring is on disk.
    admitted: OnceLock<Vec<u8>>,
}

pub fn authorities(path: &Path) -> Result<Arc<WebPkiServerVerifier>, String> {
    let unusable =
        |why: &dyn std::fmt::Display| format!("{} is not a usable CA file: {why}", path.display());
    let pem = read_limited(path, 4 << 20).map_err(|error| unusable(&error))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
    WebPkiServerVerifier::builder_with_provider(roots.into(), PROVIDER.clone())
        .build()
        .map_err(|e| unusable(&e))
}

impl CertificateVerifier {
    pub fn new(access: &BmcAccess, keyring: &Keyring) -> Result<Self, Failure> {
        let authorities = match &access.certificate {
            Trust::Authority(path) => {
                Some(authorities(path).map_err(|why| failure(FailureKind::KeyRefused, why))?)
            }
            _ => None,
        };
        Ok(Self {
            address: access.socket().to_string(),
            trust: access.certificate.clone(),
            authorities,
            keyring: keyring.clone(),
            refusal: OnceLock::new(),
            admitted: OnceLock::new(),
        })
    }

    pub fn into_config(self: Arc<Self>) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?;
        let mut config = builder
            .dangerous()
            .with_custom_certificate_verifier(self)
            .with_no_client_auth();
        config.kx_selector = &OneKeyShare;
        Ok(config)
    }

    pub fn refusal(&self) -> Option<Failure> {
        self.refusal.get().cloned()
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let admitted = match &self.authorities {
            Some(authorities) => (authorities
                .verify_server_cert(certificate, chain, name, ocsp, now)
                .map(drop))
            .map_err(|error| {
                failure(
                    FailureKind::KeyRefused,
                    format!("{}: {error}", self.address),
                )
            }),
            None if self
                .admitted
                .get()
                .is_some_and(|known| known[..] == certificate[..]) =>
            {
                Ok(())
            }
            None => {
                let hash = crate::model::text::sha256(certificate);
                let key = Key {
                    via: Via::Bmc,
                    address: self.address.clone(),
                    fingerprint: format!("sha256:{hash}"),
                };
                self.keyring
                    .admit(&key, Hop::Bmc, &self.trust, None)
                    .inspect(|()| _ = self.admitted.set(certificate.to_vec()))
            }
        };
        admitted
            .map(|()| ServerCertVerified::assertion())
            .map_err(|refusal| {
                _ = self.refusal.set(refusal);
                CertificateError::ApplicationVerificationFailure.into()
            })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        holds_the_key(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        holds_the_key(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

/// Without this a pin is worthless. rustls's own check refuses X.509 v1, which BMCs still ship.
fn holds_the_key(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, Error> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
        .map_err(|_| CertificateError::BadEncoding)?;
    let key = &parsed.public_key().subject_public_key.data;
    let schemes = PROVIDER.signature_verification_algorithms.mapping.iter();
    let mut algorithms = schemes
        .filter(|(scheme, _)| *scheme == signed.scheme)
        .flat_map(|(_, algorithms)| *algorithms);
    match algorithms.any(|algorithm| {
        algorithm
            .verify_signature(key, message, signed.signature())
            .is_ok()
    }) {
        true => Ok(HandshakeSignatureValid::assertion()),
        false => Err(CertificateError::BadSignature.into()),
    }
}
