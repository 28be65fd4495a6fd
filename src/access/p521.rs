//! ECDSA on the curve P-521, which Go has and ring lacks.

use std::sync::Arc;

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    alg_id,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

pub const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// The length of a number on the curve, in bytes.
const FIELD: usize = 66;

/// Checks a signature over this hash.
#[derive(Debug)]
pub enum Check {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Check {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        // The library takes no hash that is under half the field's length; as a number, this is the same one.
        let mut number = vec![0; (FIELD - 2).saturating_sub(hash.len())];
        number.extend(hash);
        let key = VerifyingKey::from_sec1_bytes(key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&number, &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Clone, Debug)]
struct Key(p521::SecretKey);

pub fn key(der: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let secret = match der {
        PrivateKeyDer::Sec1(der) => p521::SecretKey::from_sec1_der(der.secret_sec1_der()).ok()?,
        PrivateKeyDer::Pkcs8(der) => p521::SecretKey::from_pkcs8_der(der.secret_pkcs8_der()).ok()?,
        _ => return None,
    };
    Some(Arc::new(Key(secret)))
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as Box<dyn Signer>)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.0.public_key().to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature = p521::ecdsa::SigningKey::from(&self.0)
            .try_sign(message)
            .map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().into())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_its_own_message_key_and_hash_only() {
        let [own, other] =
            [1, 0].map(|first| Key(p521::SecretKey::from_slice(&[&[first][..], &[7; FIELD - 1]].concat()).unwrap()));
        let signature = Signer::sign(&own, b"hello").unwrap();
        let holds = |check: Check, key: &Key, message: &[u8]| {
            check.verify_signature(&key.0.public_key().to_sec1_bytes(), message, &signature).is_ok()
        };
        assert!(holds(Check::Sha512, &own, b"hello"));
        assert!(
            !holds(Check::Sha512, &own, b"hullo")
                && !holds(Check::Sha512, &other, b"hello")
                && !holds(Check::Sha256, &own, b"hello")
        );
    }
}
