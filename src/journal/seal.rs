//! Encryption with `age`, by either of its kinds of key.

// `age` discourages classic keys for new uses, and we make none. But they are what teams already have, such as for sops.
#![expect(
    deprecated,
    reason = "a classic public key may be named as the recipient"
)]

use std::str::FromStr;

use age::{pq, x25519};

use crate::error::{Error, Result};

/// The length of a classic public key. A post-quantum one has about 2,000 characters.
const NAME_LENGTH: usize = 62;

/// What values are sealed for.
#[derive(Clone)]
pub enum PublicKey {
    Classic(x25519::Recipient),
    PostQuantum(Box<pq::Recipient>),
}

/// What opens them.
pub enum PrivateKey {
    Classic(x25519::Identity),
    PostQuantum(Box<pq::Identity>),
}

impl PublicKey {
    /// Enough of the key to tell it from others.
    pub fn name(&self) -> String {
        let text = match self {
            Self::Classic(key) => key.to_string(),
            Self::PostQuantum(key) => key.to_string(),
        };
        text.chars().take(NAME_LENGTH).collect()
    }

    pub fn seal(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let sealed = match self {
            Self::Classic(key) => age::encrypt(key, bytes),
            Self::PostQuantum(key) => age::encrypt(key.as_ref(), bytes),
        };
        sealed.map_err(|error| Error::new(format!("cannot seal a backup: {error}")))
    }
}

impl PrivateKey {
    pub fn public(&self) -> PublicKey {
        match self {
            Self::Classic(key) => PublicKey::Classic(key.to_public()),
            Self::PostQuantum(key) => PublicKey::PostQuantum(Box::new(key.to_public())),
        }
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Classic(key) => age::decrypt(key, sealed).ok(),
            Self::PostQuantum(key) => age::decrypt(key.as_ref(), sealed).ok(),
        }
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self::Classic)
            .or_else(|_| Ok(Self::PostQuantum(Box::new(text.parse()?))))
    }
}

impl FromStr for PrivateKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self::Classic)
            .or_else(|_| Ok(Self::PostQuantum(Box::new(text.parse()?))))
    }
}

#[cfg(test)]
mod tests {
    use age::secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn either_kind_of_key_opens_what_was_sealed_for_it_and_nothing_else() {
        let (classic, new) = (x25519::Identity::generate(), pq::Identity::generate());
        let private = [classic.to_string(), new.to_string()]
            .map(|text| text.expose_secret().parse::<PrivateKey>().unwrap());
        let public = [classic.to_public().to_string(), new.to_public().to_string()];
        for (index, text) in public.iter().enumerate() {
            let key: PublicKey = text.parse().unwrap();
            let sealed = key.seal(b"hunter2").unwrap();
            assert_eq!(private[index].open(&sealed).unwrap(), b"hunter2");
            assert_eq!(private[1 - index].open(&sealed), None);
            assert_eq!(private[index].public().name(), key.name());
        }
        assert_eq!(private[0].public().name(), public[0]);
    }
}
