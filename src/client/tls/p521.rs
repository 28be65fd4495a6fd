//! Key exchange on the curve P-521, which rustls does not offer.
//!
//! In TLS 1.2 the curves that a client offers for the exchange are also the only ones that the server's certificate may
//! be on. kubectl offers this one.

use aws_lc_rs::agreement::{
    ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey, {self},
};
use rustls::crypto::{ActiveKeyExchange, GetRandomFailed, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved};

/// The group, for a provider's list.
#[derive(Debug)]
pub struct KeyExchange;

/// Our key pair for one handshake.
struct Exchange {
    private: PrivateKey,
    public: PublicKey,
}

impl SupportedKxGroup for KeyExchange {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private = PrivateKey::generate(&ECDH_P521).map_err(|_| GetRandomFailed)?;
        let public = private.compute_public_key().map_err(|_| GetRandomFailed)?;
        Ok(Box::new(Exchange { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = UnparsedPublicKey::new(&ECDH_P521, peer);
        agreement::agree(
            &self.private,
            peer,
            PeerMisbehaved::InvalidKeyShare.into(),
            |secret| Ok(secret.into()),
        )
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
