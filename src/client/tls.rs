//! The TLS settings of a connection, and what to do when a handshake fails.
//!
//! They are kube's, with two parts replaced: the verifier of a named authority, and the loader of a client certificate.

mod p521;

use std::sync::{Arc, Once};

use kube::client::ConfigExt;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, InvalidMessage};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate};

use super::verifier::AuthorityVerifier;
use crate::error::{Error, Result};

/// Who may vouch for a server.
pub enum Trust {
    System,
    /// Certificates in PEM.
    Authority(Vec<u8>),
    Anyone,
}

/// A client's certificates and key, in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// kube takes the process's default provider.
fn install_provider() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let mut provider = aws_lc_rs::default_provider();
        provider.kx_groups.push(&p521::KeyExchange);
        // It fails only where a test has installed one already.
        let _ = provider.install_default();
    });
}

pub fn client_config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig> {
    install_provider();
    let mut config = kube::Config::new(http::Uri::default());
    config.accept_invalid_certs = matches!(trust, Trust::Anyone);
    // With no list at all, kube asks the system.
    if !matches!(trust, Trust::System) {
        config.root_cert = Some(Vec::new());
    }
    let mut tls = config.rustls_client_config().map_err(|error| {
        Error::new(format!(
            "this system has no certificate authorities: {error}"
        ))
        .hint("name the server's with --certificate-authority")
    })?;
    if let Trust::Authority(pem) = trust {
        let verifier =
            AuthorityVerifier::new(pem, tls.crypto_provider().signature_verification_algorithms)?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.certified_key()?));
    }
    Ok(tls)
}

impl Identity {
    /// The certificate is the server's to judge. kube's loader refuses one of X.509 version 1, which MicroK8s issues.
    fn certified_key(&self) -> Result<CertifiedKey> {
        let chain: Vec<CertificateDer> = CertificateDer::pem_slice_iter(&self.certificate)
            .flatten()
            .collect();
        let own = chain.first().ok_or_else(|| {
            Error::new("the client certificate is not in PEM")
                .hint("convert it with `openssl x509 -inform der`")
        })?;
        let (_, own) = X509Certificate::from_der(own).map_err(|error| {
            Error::new(format!("the client certificate cannot be parsed: {error}"))
                .hint("get a new one")
        })?;
        let der = PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| {
            Error::new("the client key is encrypted, or not in PEM")
                .hint("write a plain copy with `openssl pkey`")
        })?;
        let key = aws_lc_rs::sign::any_supported_type(&der).map_err(|_| {
            Error::new(
                "the client key is not RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519",
            )
            .hint("get a new one, or run `kubectl proxy` and pass --server http://127.0.0.1:8001")
        })?;
        if let Some(der) = key.public_key()
            && let Ok((_, public)) = SubjectPublicKeyInfo::from_der(&der)
            && public.subject_public_key != own.public_key().subject_public_key
        {
            return Err(
                Error::new("the client key does not belong to the client certificate")
                    .hint("check that they are a pair"),
            );
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// The next step after a handshake that failed like this.
pub fn advice(error: &rustls::Error) -> &'static str {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet,
        NotValidYetContext, UnknownIssuer,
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
            _ => {
                "if you trust that very certificate, save it and pass it as --certificate-authority"
            }
        },
        rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "the server does not speak TLS; begin its address with http://"
        }
        _ => {
            "check the client certificate; if kubectl connects, run `kubectl proxy` and pass --server http://127.0.0.1:8001"
        }
    }
}
