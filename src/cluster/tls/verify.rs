//! Checks a server's certificate.
//!
//! `webpki` builds and checks the chain. rustls has no option for the ways in which Go differs: it trusts a
//! certificate that is itself among the roots, holds a root to its dates and constraints, and refuses a negative serial.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage, RawPublicKeyEntity, VerifiedPath};
use x509_parser::certificate::X509Certificate;
use x509_parser::x509::X509Version;

use super::curve::P521;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// Why a certificate is refused, as a sentence.
#[derive(Debug, thiserror::Error)]
#[error("the server's certificate {0}")]
pub struct Refusal(String);

#[derive(Debug)]
pub struct Verifier {
    /// `None` trusts any certificate.
    roots: Option<Vec<CertificateDer<'static>>>,
    provided: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(roots: Option<Vec<CertificateDer<'static>>>, provider: &CryptoProvider) -> Self {
        Self { roots, provided: provider.signature_verification_algorithms }
    }

    fn check_chain(
        &self,
        leaf: &EndEntityCert<'_>,
        intermediates: &[CertificateDer<'_>],
        roots: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), webpki::Error> {
        let curve: [Algorithm; 3] = [&P521::Sha256, &P521::Sha384, &P521::Sha512];
        let algorithms = [self.provided.all, &curve].concat();
        let (roots, anchors): (Vec<_>, Vec<_>) =
            roots.iter().filter_map(|root| Some((root, webpki::anchor_from_trusted_cert(root).ok()?))).unzip();
        let check_issuers = |path: &VerifiedPath<'_>| {
            let mut below = 0;
            for intermediate in path.intermediate_certificates() {
                check_issuer(&intermediate.der(), below, now)?;
                below += 1;
            }
            // A renewed root has the name and the key of the one that it replaces, and either may serve.
            let candidates = roots.iter().zip(&anchors).filter(|(_, anchor)| *anchor == path.anchor());
            let verdicts = candidates.map(|(root, _)| check_issuer(root, below, now));
            verdicts.reduce(Result::or).unwrap_or(Err(webpki::Error::UnknownIssuer))
        };
        let usage = KeyUsage::server_auth();
        leaf.verify_for_usage(&algorithms, &anchors, intermediates, now, usage, None, Some(&check_issuers)).map(drop)
    }

    /// By its key alone, since a certificate that is not checked may be one that `webpki` cannot read.
    fn check_handshake(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
        is_tls12: bool,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = SubjectPublicKeyInfoDer::from(parsed(certificate).map_err(refusal)?.public_key().raw.to_vec());
        let on_p521 = (signed.scheme == SignatureScheme::ECDSA_NISTP521_SHA512).then_some::<Algorithm>(&P521::Sha512);
        if on_p521.is_none() && !is_tls12 {
            return rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.provided);
        }
        let provided = self.provided.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = provided.flat_map(|(_, algorithms)| algorithms.iter().copied()).chain(on_p521);
        let entity = RawPublicKeyEntity::try_from(&key).map_err(refusal)?;
        let is_valid =
            algorithms.any(|algorithm| entity.verify_signature(algorithm, message, signed.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let check = || {
            let leaf = EndEntityCert::try_from(certificate)?;
            for presented in intermediates.iter().chain([certificate]) {
                check_serial(&parsed(presented)?)?;
            }
            match roots.iter().any(|root| root.as_ref() == certificate.as_ref()) {
                true => check_dates_and_purpose(&parsed(certificate)?, now)?,
                false => self.check_chain(&leaf, intermediates, roots, now)?,
            }
            leaf.verify_is_valid_for_subject_name(name)
        };
        check().map(|()| ServerCertVerified::assertion()).map_err(refusal)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(message, certificate, signed, true)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(message, certificate, signed, false)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        [self.provided.supported_schemes(), vec![SignatureScheme::ECDSA_NISTP521_SHA512]].concat()
    }
}

pub fn parsed<'a>(certificate: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, webpki::Error> {
    x509_parser::parse_x509_certificate(certificate).map(|(_, parsed)| parsed).map_err(|_| webpki::Error::BadDer)
}

fn check_serial(certificate: &X509Certificate<'_>) -> Result<(), webpki::Error> {
    let is_negative = certificate.raw_serial().first().is_some_and(|byte| *byte >= 0x80);
    if is_negative { Err(webpki::Error::InvalidSerialNumber) } else { Ok(()) }
}

fn check_dates_and_purpose(certificate: &X509Certificate<'_>, time: UnixTime) -> Result<(), webpki::Error> {
    let [not_before, not_after] = [certificate.validity().not_before, certificate.validity().not_after]
        .map(|moment| UnixTime::since_unix_epoch(std::time::Duration::from_secs(moment.timestamp().max(0) as u64)));
    let purposes = certificate.extended_key_usage().map_err(|_| webpki::Error::BadDer)?;
    let is_unknown = |extension: &x509_parser::extensions::X509Extension<'_>| {
        extension.critical && extension.parsed_extension().unsupported()
    };
    match purposes {
        _ if time < not_before => Err(webpki::Error::CertNotValidYet { time, not_before }),
        _ if time > not_after => Err(webpki::Error::CertExpired { time, not_after }),
        _ if certificate.extensions().iter().any(is_unknown) => Err(webpki::Error::UnsupportedCriticalExtension),
        Some(purposes) if !purposes.value.server_auth && !purposes.value.any => Err(webpki::Error::EmptyEkuExtension),
        _ => Ok(()),
    }
}

/// `below` counts the CAs between this one and the server's certificate.
fn check_issuer(issuer: &CertificateDer<'_>, below: u32, now: UnixTime) -> Result<(), webpki::Error> {
    let issuer = parsed(issuer)?;
    let constraints = issuer.basic_constraints().map_err(|_| webpki::Error::BadDer)?.map(|found| found.value);
    let usage = issuer.key_usage().map_err(|_| webpki::Error::BadDer)?;
    let is_ca = constraints.map_or(issuer.version() != X509Version::V3, |constraints| constraints.ca);
    if !is_ca || usage.is_some_and(|usage| !usage.value.key_cert_sign()) {
        return Err(webpki::Error::EndEntityUsedAsCa);
    }
    if constraints.and_then(|constraints| constraints.path_len_constraint).is_some_and(|most| below > most) {
        return Err(webpki::Error::PathLenConstraintViolated);
    }
    check_serial(&issuer)?;
    check_dates_and_purpose(&issuer, now)
}

fn refusal(error: webpki::Error) -> Error {
    use webpki::Error as Fault;
    let reason = match error {
        Fault::UnknownIssuer => "is not signed by a certificate authority that is trusted".to_owned(),
        Fault::CertExpired { .. } | Fault::InvalidCertValidity => {
            "has expired, or that of its authority has".to_owned()
        }
        Fault::CertNotValidYet { .. } => "is not valid yet, or that of its authority is not".to_owned(),
        Fault::CertNotValidForName(names) => {
            format!("is not valid for {}, only for [{}]", names.expected.to_str(), names.presented.join(", "))
        }
        Fault::InvalidSerialNumber => "has a negative serial number, or that of its authority has".to_owned(),
        Fault::EndEntityUsedAsCa => "is signed by a certificate that may not sign others".to_owned(),
        Fault::EmptyEkuExtension | Fault::RequiredEkuNotFoundContext(_) => "is not meant for a server".to_owned(),
        Fault::CaUsedAsEndEntity => "is marked as a CA, which is supported only if the kubeconfig's \
            certificate-authority holds that very certificate"
            .to_owned(),
        Fault::UnsupportedSignatureAlgorithmContext(_) | Fault::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "is signed with an algorithm that is not supported, such as SHA-1, or SHA-512 on P-256".to_owned()
        }
        Fault::InvalidSignatureForPublicKey => {
            "has a signature that is wrong, or that an RSA key of under 2048 bits made".to_owned()
        }
        other => format!("is not valid ({other})"),
    };
    Error::Other(OtherError(Arc::new(Refusal(reason))))
}
