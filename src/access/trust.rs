//! The check of a server's certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};
use x509_cert::{Certificate, Version};

use crate::error::{Error, Result};

pub enum Trust {
    System,
    /// Certificates in PEM.
    Authority(Vec<u8>),
    Anyone,
}

impl Trust {
    pub fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
        match self {
            Self::Anyone => Ok(Arc::new(Unchecked(provider.signature_verification_algorithms.supported_schemes()))),
            Self::System => match rustls_platform_verifier::Verifier::new(provider.clone()) {
                Ok(verifier) => Ok(Arc::new(verifier)),
                Err(error) => Err(Error::new(format!("this system has no certificate authorities: {error}"))
                    .hint("name the server's with --certificate-authority")),
            },
            Self::Authority(pem) => {
                let has_expired = |der: &CertificateDer| {
                    Certificate::from_der(der)
                        .is_ok_and(|own| check_dates(&own, UnixTime::now()) == Err(CertificateError::Expired))
                };
                let (expired, known): (Vec<_>, Vec<_>) =
                    CertificateDer::pem_slice_iter(pem).flatten().partition(has_expired);
                if known.is_empty() {
                    let fault = if expired.is_empty() { "holds no certificate in PEM" } else { "has expired" };
                    return Err(Error::new(format!("the certificate authority {fault}"))
                        .hint("get a new kubeconfig, or pass --certificate-authority"));
                }
                let mut roots = RootCertStore::empty();
                let signers = known
                    .iter()
                    .filter(|der| Certificate::from_der(der).ok().is_none_or(|own| may_sign(&own) && may_serve(&own)));
                roots.add_parsable_certificates(signers.cloned());
                Ok(Arc::new(Authorities { known, roots, algorithms: provider.signature_verification_algorithms }))
            }
        }
    }
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate().validity();
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.to_unix_duration().as_secs() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

fn may_sign(certificate: &Certificate) -> bool {
    let own = certificate.tbs_certificate();
    let is_authority = own
        .get_extension::<BasicConstraints>()
        .is_ok_and(|found| found.map_or(own.version() != Version::V3, |(_, limits)| limits.ca));
    is_authority
        && own.get_extension::<KeyUsage>().is_ok_and(|found| found.is_none_or(|(_, usage)| usage.key_cert_sign()))
}

fn may_serve(certificate: &Certificate) -> bool {
    let is_fit = |purposes: ExtendedKeyUsage| {
        purposes.0.iter().any(|purpose| [ID_KP_SERVER_AUTH, ANY_EXTENDED_KEY_USAGE].contains(purpose))
    };
    certificate.tbs_certificate().get_extension().is_ok_and(|found| found.is_none_or(|(_, purposes)| is_fit(purposes)))
}

/// As in Go, a server may show one of the trusted certificates itself. It needs no chain then, but all else is checked.
#[derive(Debug)]
struct Authorities {
    known: Vec<CertificateDer<'static>>,
    /// Those that may vouch for a server. rustls takes any root's word.
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(shown)?;
        match self.known.iter().any(|known| known == shown).then(|| Certificate::from_der(shown)) {
            Some(Ok(known)) if !may_serve(&known) => return Err(CertificateError::InvalidPurpose.into()),
            Some(Ok(known)) => check_dates(&known, now)?,
            _ => verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, shown, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, shown, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// For `insecure-skip-tls-verify` alone.
#[derive(Debug)]
struct Unchecked(Vec<SignatureScheme>);

impl ServerCertVerifier for Unchecked {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
