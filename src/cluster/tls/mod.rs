//! TLS that takes the certificates that Go takes, and refuses those that it refuses.

mod curve;
mod verify;

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use self::verify::Verifier;

/// Which servers to believe.
pub enum Trust {
    /// Those that the certificates of this PEM text vouch for.
    Authorities(Vec<u8>),
    System,
    Anyone,
}

/// A client certificate and its key, as PEM.
pub struct ClientIdentity {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn config(trust: &Trust, identity: Option<ClientIdentity>) -> Result<ClientConfig, String> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, which no API server requires")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = match trust {
        Trust::Authorities(pem) => Some(certificates(pem, "certificate authority")?),
        Trust::System => Some(rustls_native_certs::load_native_certs().certs),
        Trust::Anyone => None,
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(roots, &provider)));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(identity.resolver(&provider)?)),
        None => builder.with_no_client_auth(),
    })
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).filter_map(Result::ok).collect();
    if found.is_empty() { Err(format!("the {what} holds no certificate in PEM form")) } else { Ok(found) }
}

impl ClientIdentity {
    /// rustls's own check that the two belong together cannot read a version 1 certificate.
    fn resolver(&self, provider: &CryptoProvider) -> Result<SingleCertAndKey, String> {
        let chain = certificates(&self.chain, "client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| "the client key is not a private key in PEM form, or is encrypted")?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            "the client key is of a type that is not supported: use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"
        })?;
        let leaf = chain.first().and_then(|leaf| verify::parsed(leaf).ok());
        let leaf = leaf.ok_or("the client certificate cannot be parsed")?;
        if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
            return Err("the client key does not belong to the client certificate".to_owned());
        }
        Ok(CertifiedKey::new(chain, key).into())
    }
}
