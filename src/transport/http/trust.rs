//! `--ca-cert`: the system's trust, and the user's own certificates beside it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "aws-lc adds 39 ms to the first handshake, unless built with a variable set")]
    rustls::crypto::ring::default_provider()
}

/// A configuration that also trusts the certificates in this PEM file.
pub fn with_certificates(path: &Path) -> Result<ClientConfig> {
    let pem = std::fs::read_to_string(path)?;
    let own: Vec<_> =
        CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes()).collect::<Result<_, _>>()?;
    ensure!(!own.is_empty(), "it holds no PEM certificate");
    let provider = Arc::new(provider());
    let trust = Trust { system: Verifier::new_with_extra_roots(own.clone(), provider.clone())?, own };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth();
    config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    Ok(config)
}

#[derive(Debug)]
struct Trust {
    system: Verifier,
    own: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.system.verify_server_cert(leaf, chain, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses for a server's
            // own. Its dates are checked before that, and its name is not.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.own.contains(leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}
