//! Checks a server's certificate against the kubeconfig's authority, as Go does.
//!
//! rustls, and so kube, takes any root's word, even that of one which has expired or is no authority. It also refuses a
//! server that shows the trusted certificate itself. kubectl does the reverse of each.

use std::collections::BTreeMap;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::error::X509Error;
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use crate::error::{Error, Result};

/// One certificate of the kubeconfig, with what it is good for.
#[derive(Debug)]
struct Trusted {
    der: CertificateDer<'static>,
    /// In seconds since 1970.
    validity: std::ops::RangeInclusive<i64>,
    may_serve: bool,
    may_sign: bool,
    /// How many other authorities may stand between it and a server.
    max_path_length: usize,
}

impl Trusted {
    fn parse(der: CertificateDer<'static>) -> Result<Self, X509Error> {
        let (_, certificate) = X509Certificate::from_der(&der)?;
        let constraints = certificate
            .basic_constraints()?
            .map(|extension| extension.value);
        // Before version 3 there was no way to say so.
        let is_authority =
            constraints.map_or(certificate.version() != X509Version::V3, |limits| limits.ca);
        let may_sign = is_authority
            && certificate
                .key_usage()?
                .is_none_or(|usage| usage.value.key_cert_sign());
        let may_serve = certificate
            .extended_key_usage()?
            .is_none_or(|usage| usage.value.any || usage.value.server_auth);
        let max_path_length = constraints
            .and_then(|limits| limits.path_len_constraint)
            .map_or(usize::MAX, |n| n as usize);
        let validity = certificate.validity().not_before.timestamp()
            ..=certificate.validity().not_after.timestamp();
        Ok(Self {
            der,
            validity,
            may_serve,
            may_sign,
            max_path_length,
        })
    }

    fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        if now < *self.validity.start() {
            Err(CertificateError::NotValidYet)
        } else if now > *self.validity.end() {
            Err(CertificateError::Expired)
        } else {
            Ok(())
        }
    }
}

/// Trusts the certificates of one `certificate-authority`, and what they may vouch for.
#[derive(Debug)]
pub struct AuthorityVerifier {
    trusted: Vec<Trusted>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl AuthorityVerifier {
    pub fn new(pem: &[u8], algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let mut trusted = Vec::new();
        for der in CertificateDer::pem_slice_iter(pem) {
            let der = der.map_err(|_| unusable("is damaged"))?;
            trusted.push(
                Trusted::parse(der)
                    .map_err(|error| unusable(&format!("cannot be parsed: {error}")))?,
            );
        }
        // A bundle often keeps the authority from before a rotation, so one that is current is enough.
        let dates: Vec<_> = trusted
            .iter()
            .map(|certificate| certificate.check_dates(UnixTime::now()))
            .collect();
        if dates.contains(&Ok(())) {
            Ok(Self {
                trusted,
                algorithms,
            })
        } else if dates.contains(&Err(CertificateError::NotValidYet)) {
            Err(unusable("is not valid yet").hint("check this machine's clock"))
        } else if dates.is_empty() {
            Err(unusable("holds no certificate in PEM"))
        } else {
            Err(unusable("has expired"))
        }
    }

    fn verify_chain(
        &self,
        server: &ParsedCertificate,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let mut by_path_length: BTreeMap<usize, RootCertStore> = BTreeMap::new();
        for root in self
            .trusted
            .iter()
            .filter(|root| root.may_sign && root.may_serve && root.check_dates(now).is_ok())
        {
            by_path_length
                .entry(root.max_path_length)
                .or_insert_with(RootCertStore::empty)
                .add(root.der.clone())?;
        }
        let unknown_issuer = rustls::Error::from(CertificateError::UnknownIssuer);
        let mut fault = unknown_issuer.clone();
        for (max_path_length, roots) in by_path_length {
            // A server sends its chain from the bottom up, so a path that is short enough uses only the first ones.
            let allowed = intermediates
                .get(..max_path_length)
                .unwrap_or(intermediates);
            match verify_server_cert_signed_by_trust_anchor(
                server,
                &roots,
                allowed,
                now,
                self.algorithms.all,
            ) {
                Ok(()) => return Ok(()),
                Err(error) if error != unknown_issuer => fault = error,
                Err(_) => {}
            }
        }
        Err(fault)
    }
}

fn unusable(fault: &str) -> Error {
    Error::new(format!("the certificate authority {fault}"))
        .hint("get a new kubeconfig, or pass --certificate-authority")
}

impl ServerCertVerifier for AuthorityVerifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let server = ParsedCertificate::try_from(shown)?;
        // A trusted certificate needs no chain, but all else is checked.
        match self.trusted.iter().find(|trusted| trusted.der == *shown) {
            Some(pinned) if pinned.may_serve => pinned.check_dates(now)?,
            Some(_) => return Err(CertificateError::InvalidPurpose.into()),
            None => self.verify_chain(&server, intermediates, now)?,
        }
        verify_server_name(&server, name)?;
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

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
    };

    use super::*;

    type Authority = CertifiedIssuer<'static, KeyPair>;

    fn params(name: &str, change: impl Fn(&mut CertificateParams)) -> CertificateParams {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = if name == "server" {
            IsCa::NoCa
        } else {
            IsCa::Ca(BasicConstraints::Unconstrained)
        };
        // Longer than the standard allows, as some installers make it.
        params.serial_number = Some(vec![0x7f; 22].into());
        change(&mut params);
        params
    }

    fn root(change: impl Fn(&mut CertificateParams)) -> Authority {
        CertifiedIssuer::self_signed(params("root", change), KeyPair::generate().unwrap()).unwrap()
    }

    fn issue(name: &str, issuer: &Authority) -> Authority {
        CertifiedIssuer::signed_by(params(name, |_| {}), KeyPair::generate().unwrap(), issuer)
            .unwrap()
    }

    fn verify(bundle: &str, name: &str, chain: &[&Authority]) -> Result<(), String> {
        let algorithms =
            rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms;
        let verifier =
            AuthorityVerifier::new(bundle.as_bytes(), algorithms).map_err(|error| error.message)?;
        let chain = Vec::from_iter(chain.iter().map(|certificate| certificate.der().clone()));
        let result = verifier.verify_server_cert(
            &chain[0],
            &chain[1..],
            &name.try_into().unwrap(),
            &[],
            UnixTime::now(),
        );
        result.map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_current_authority_vouches_for_a_server() {
        let good = root(|_| {});
        assert_eq!(
            verify(&good.pem(), "server", &[&issue("server", &good)]),
            Ok(())
        );
        for unfit in [
            root(|params| params.not_after = date_time_ymd(2001, 1, 1)),
            root(|params| params.not_before = date_time_ymd(2999, 1, 1)),
            root(|params| params.is_ca = IsCa::ExplicitNoCa),
        ] {
            let server = issue("server", &unfit);
            assert!(verify(&unfit.pem(), "server", &[&server]).is_err());
            assert!(verify(&(good.pem() + &unfit.pem()), "server", &[&server]).is_err());
            assert_eq!(
                verify(
                    &(unfit.pem() + &good.pem()),
                    "server",
                    &[&issue("server", &good)]
                ),
                Ok(())
            );
        }
    }

    #[test]
    fn a_roots_path_length_is_kept() {
        for (length, is_trusted) in [(0, false), (1, true)] {
            let root =
                root(|params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(length)));
            let middle = issue("middle", &root);
            assert_eq!(
                verify(
                    &root.pem(),
                    "server",
                    &[&issue("server", &middle), &middle, &root]
                )
                .is_ok(),
                is_trusted
            );
            assert_eq!(
                verify(&root.pem(), "server", &[&issue("server", &root), &root]),
                Ok(())
            );
        }
    }

    #[test]
    fn a_pinned_certificate_needs_no_chain_but_the_right_name() {
        let own = root(|_| {});
        assert_eq!(verify(&own.pem(), "root", &[&own]), Ok(()));
        assert!(
            verify(&own.pem(), "other", &[&own])
                .unwrap_err()
                .contains("not valid for name")
        );
    }

    #[test]
    fn a_certificate_that_cannot_be_parsed_is_an_error() {
        let good = root(|_| {});
        let bundle =
            good.pem() + "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n";
        assert!(
            verify(&bundle, "root", &[&good])
                .unwrap_err()
                .contains("cannot be parsed")
        );
    }
}
