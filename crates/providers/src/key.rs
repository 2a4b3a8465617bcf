//! Secrets, prepared once for use on every request.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair,
    KeyPair, UnparsedPublicKey,
};

use crate::CustomSignature;

/// What comes before the key itself in a SubjectPublicKeyInfo.
const ED25519_SPKI: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const P256_SPKI: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// A secret as one provider uses it. Made by [`Provider::key`](crate::Provider::key).
#[derive(Clone)]
pub struct Key {
    pub(crate) material: Material,
    pub(crate) options: KeyOptions,
    until: Option<Timestamp>,
}

#[derive(Clone)]
pub(crate) enum Material {
    Shared {
        bytes: Vec<u8>,
        sha256: Box<hmac::Key>,
    },
    /// A secret that is sent in each request. It must never also serve as an HMAC key.
    Token(Vec<u8>),
    Ed25519 {
        public: Vec<u8>,
        private: Option<Arc<Ed25519KeyPair>>,
    },
    P256 {
        public: Vec<u8>,
        private: Option<Arc<EcdsaKeyPair>>,
    },
}

/// The settings of a source, other than the secret, that verifying depends on.
#[derive(Clone, Default)]
pub struct KeyOptions {
    /// What Standard Webhooks v2a signatures are bound to.
    pub endpoint_id: Option<String>,
    /// What Meta's handshake must present.
    pub verify_token: Option<String>,
    /// How a `custom` source signs.
    pub signature: Option<CustomSignature>,
}

/// Why a secret is of no use. Never quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the secret is empty")]
    Empty,
    #[error("the secret should be {0}")]
    Malformed(&'static str),
    #[error("a public key cannot sign; this takes the private key")]
    CannotSign,
    #[error("the body is not of the shape that this provider signs")]
    Body,
}

impl Key {
    pub(crate) fn new(material: Material) -> Self {
        Self {
            material,
            options: KeyOptions::default(),
            until: None,
        }
    }

    pub(crate) fn shared(bytes: &[u8]) -> Result<Self, KeyError> {
        if bytes.is_empty() {
            return Err(KeyError::Empty);
        }
        let sha256 = Box::new(hmac::Key::new(hmac::HMAC_SHA256, bytes));
        Ok(Self::new(Material::Shared {
            bytes: bytes.to_vec(),
            sha256,
        }))
    }

    /// From a public key, bare or as SubjectPublicKeyInfo, or a private key as PKCS#8.
    pub(crate) fn ed25519(bytes: &[u8]) -> Option<Self> {
        match bytes.strip_prefix(ED25519_SPKI).unwrap_or(bytes) {
            public if public.len() == 32 => Some(Self::new(Material::Ed25519 {
                public: public.to_vec(),
                private: None,
            })),
            _ => Ed25519KeyPair::from_pkcs8_maybe_unchecked(bytes)
                .ok()
                .map(Self::ed25519_pair),
        }
    }

    pub(crate) fn ed25519_seed(seed: &[u8]) -> Option<Self> {
        Ed25519KeyPair::from_seed_unchecked(seed)
            .ok()
            .map(Self::ed25519_pair)
    }

    fn ed25519_pair(pair: Ed25519KeyPair) -> Self {
        Self::new(Material::Ed25519 {
            public: pair.public_key().as_ref().to_vec(),
            private: Some(pair.into()),
        })
    }

    /// From SubjectPublicKeyInfo or PKCS#8.
    pub(crate) fn p256(der: &[u8]) -> Option<Self> {
        if let Some(public) = der
            .strip_prefix(P256_SPKI)
            .filter(|point| point.len() == 65)
        {
            return Some(Self::new(Material::P256 {
                public: public.to_vec(),
                private: None,
            }));
        }
        let pair =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, der, &SystemRandom::new())
                .ok()?;
        Some(Self::new(Material::P256 {
            public: pair.public_key().as_ref().to_vec(),
            private: Some(pair.into()),
        }))
    }

    /// The same key, verifying nothing after `until`.
    pub fn until(self, until: Option<Timestamp>) -> Self {
        Self { until, ..self }
    }

    /// Whether it can sign, which a public key alone cannot.
    pub fn can_sign(&self) -> bool {
        !matches!(
            self.material,
            Material::Ed25519 { private: None, .. } | Material::P256 { private: None, .. }
        )
    }

    pub(crate) fn is_active(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now <= until)
    }

    /// The HMAC-SHA256 of `parts`, joined.
    pub(crate) fn mac(&self, parts: &[&[u8]]) -> Result<hmac::Tag, KeyError> {
        self.mac_with(hmac::HMAC_SHA256, parts)
    }

    pub(crate) fn mac_with(
        &self,
        algorithm: hmac::Algorithm,
        parts: &[&[u8]],
    ) -> Result<hmac::Tag, KeyError> {
        let mut context = match &self.material {
            Material::Shared { sha256, .. } if algorithm == hmac::HMAC_SHA256 => {
                hmac::Context::with_key(sha256)
            }
            Material::Shared { bytes, .. } => {
                hmac::Context::with_key(&hmac::Key::new(algorithm, bytes))
            }
            _ => return Err(KeyError::CannotSign),
        };
        parts.iter().for_each(|part| context.update(part));
        Ok(context.sign())
    }

    /// Checks a signature against a public key.
    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let public = match &self.material {
            Material::Ed25519 { public, .. } => UnparsedPublicKey::new(&ED25519, public),
            Material::P256 { public, .. } => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, public)
            }
            Material::Shared { .. } | Material::Token(_) => return false,
        };
        public.verify(message, signature).is_ok()
    }

    /// Signs with a private key.
    pub(crate) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, KeyError> {
        let signature = match &self.material {
            Material::Ed25519 {
                private: Some(pair),
                ..
            } => Some(pair.sign(message)),
            Material::P256 {
                private: Some(pair),
                ..
            } => pair.sign(&SystemRandom::new(), message).ok(),
            _ => None,
        };
        signature
            .map(|signature| signature.as_ref().to_vec())
            .ok_or(KeyError::CannotSign)
    }
}

/// The bytes within PEM armour. Unlike a strict parser, this accepts a key whose line breaks were lost in pasting.
pub(crate) fn pem(text: &str) -> Option<Vec<u8>> {
    let base64: String = text.split("-----").nth(2)?.split_whitespace().collect();
    BASE64.decode(base64).ok()
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key")
            .field("until", &self.until)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for KeyOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyOptions")
            .field("signature", &self.signature)
            .finish_non_exhaustive()
    }
}
