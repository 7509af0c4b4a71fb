//! `private_key_jwt`: the client proves itself with a signature (RFC 7523).

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use oauth2::CsrfToken;
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::Signer;
use serde_json::json;

use super::store::now;

const LIFETIME_SECONDS: u64 = 300;
/// With each one's name in JOSE and, for ECDSA, the width of its integers.
const ALGORITHMS: [(SignatureScheme, &str, Option<usize>); 4] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, "ES256", Some(32)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, "ES384", Some(48)),
    (SignatureScheme::RSA_PKCS1_SHA256, "RS256", None),
    (SignatureScheme::ED25519, "EdDSA", None),
];

pub struct Key {
    signer: Box<dyn Signer>,
    algorithm: &'static str,
    width: Option<usize>,
}

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = |pem: String| {
            let der = PrivateKeyDer::from_pem_slice(pem.trim_start_matches('\u{feff}').as_bytes()).ok()?;
            let key = rustls::crypto::ring::sign::any_supported_type(&der).ok()?;
            ALGORITHMS.into_iter().find_map(|(scheme, algorithm, width)| {
                Some(Self { signer: key.choose_scheme(&[scheme])?, algorithm, width })
            })
        };
        let flag = || format!("--client-key {}", path.display());
        let key = parse(std::fs::read_to_string(path).with_context(flag)?);
        key.context("it holds no unencrypted RSA, P-256, P-384 or Ed25519 private key in PEM").with_context(flag)
    }

    /// An assertion that is good for one request to `issuer`.
    pub fn assertion(&self, client_id: &str, issuer: &str) -> Result<String> {
        let time = now() / 1000;
        let header = json!({"alg": self.algorithm, "typ": "JWT"});
        let claims = json!({
            "iss": client_id, "sub": client_id, "aud": issuer,
            "iat": time, "exp": time + LIFETIME_SECONDS, "jti": CsrfToken::new_random().secret(),
        });
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = self.signer.sign(signed.as_bytes())?;
        if let Some(width) = self.width {
            signature = fixed_width(&signature, width).context("the signature is malformed")?;
        }
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// TLS writes an ECDSA signature as two DER integers, and JOSE as two integers of one width.
pub fn fixed_width(der: &[u8], width: usize) -> Option<Vec<u8>> {
    let (mut rest, mut fixed) = (der.get(2..)?, Vec::new());
    while let [_tag, length, after @ ..] = rest {
        let integer;
        (integer, rest) = after.split_at_checked(usize::from(*length))?;
        fixed.extend(std::iter::repeat_n(0, width.saturating_sub(integer.len())));
        fixed.extend(integer.iter().skip(integer.len().saturating_sub(width)));
    }
    Some(fixed)
}
