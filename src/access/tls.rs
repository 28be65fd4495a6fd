//! The TLS settings of a connection, and what to do when a handshake fails.

use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SignatureVerificationAlgorithm};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, InvalidMessage};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use super::p521::{self, Check};
use super::trust::Trust;
use crate::error::{Error, Result};

/// A client's certificates and key, in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    const P521: &[&dyn SignatureVerificationAlgorithm] = &[&Check::Sha512, &Check::Sha384, &Check::Sha256];
    #[allow(deprecated, reason = "the other provider needs a C build for every target")]
    let ring = rustls::crypto::ring::default_provider();
    let WebPkiSupportedAlgorithms { all, mapping } = ring.signature_verification_algorithms;
    let signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [all, P521].concat().leak(),
        mapping: [mapping, &[(p521::SCHEME, P521)]].concat().leak(),
    };
    Arc::new(CryptoProvider { signature_verification_algorithms, ..ring })
});

pub fn settings(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::new(format!("cannot set up TLS: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(trust.verifier(&PROVIDER)?);
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.certified()?))),
        None => builder.with_no_client_auth(),
    })
}

impl Identity {
    /// The certificate is the server's to judge. rustls's own loader would refuse one of X.509 version 1.
    fn certified(&self) -> Result<CertifiedKey> {
        let chain: Vec<CertificateDer> = CertificateDer::pem_slice_iter(&self.certificate).flatten().collect();
        let own = chain.first().ok_or_else(|| {
            Error::new("the client certificate is not in PEM").hint("convert it with `openssl x509 -inform der`")
        })?;
        let der = PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| {
            Error::new("the client key is encrypted, or not in PEM").hint("write a plain copy with `openssl pkey`")
        })?;
        let key = PROVIDER.key_provider.load_private_key(der.clone_key()).ok().or_else(|| p521::key(&der)).ok_or_else(
            || {
                Error::new("the client key is not RSA of 2048 to 4096 bits, P-256, P-384, P-521 or Ed25519")
                    .hint("get a new one, or run `kubectl proxy` and pass --server http://127.0.0.1:8001")
            },
        )?;
        let public = key.public_key().and_then(|der| SubjectPublicKeyInfoOwned::from_der(&der).ok());
        if let (Ok(own), Some(public)) = (Certificate::from_der(own), public)
            && own.tbs_certificate().subject_public_key_info().subject_public_key != public.subject_public_key
        {
            return Err(Error::new("the client key does not belong to the client certificate")
                .hint("check that they are a pair"));
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

pub fn advice(error: &rustls::Error) -> &'static str {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet, NotValidYetContext,
        UnknownIssuer,
    };
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            NotValidForName | NotValidForNameContext { .. } => {
                "pass --tls-server-name with a name that the certificate has"
            }
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                "check this machine's clock, or renew the server's certificate"
            }
            UnknownIssuer | CertificateError::BadSignature => {
                "another authority signed the server's certificate; get a new kubeconfig, or pass --certificate-authority"
            }
            _ => "if you trust that very certificate, save it and pass it as --certificate-authority",
        },
        rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "the server does not speak TLS; begin its address with http://"
        }
        _ => {
            "check the client certificate; if kubectl connects, run `kubectl proxy` and pass --server http://127.0.0.1:8001"
        }
    }
}
