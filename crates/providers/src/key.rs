//! Secrets, prepared once for use on every request.

use std::fmt;

use jiff::Timestamp;
use ring::hmac;

/// A secret as one provider uses it. Made by [`Provider::key`](crate::Provider::key).
#[derive(Clone)]
pub struct Key {
    pub(crate) material: Material,
    until: Option<Timestamp>,
}

#[derive(Clone)]
pub(crate) enum Material {
    Shared {
        bytes: Vec<u8>,
        sha256: Box<hmac::Key>,
    },
    Ed25519 {
        public: [u8; 32],
        endpoint_id: Option<String>,
    },
}

/// The settings of a source, other than the secret, that verifying depends on.
#[derive(Clone, Debug, Default)]
pub struct KeyOptions {
    /// What Standard Webhooks v2a signatures are bound to.
    pub endpoint_id: Option<String>,
}

/// Why a secret is of no use. Never quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the secret is empty")]
    Empty,
    #[error("the secret should be {0}")]
    Malformed(&'static str),
    #[error("a public key cannot sign")]
    CannotSign,
}

impl Key {
    pub(crate) fn new(material: Material) -> Self {
        Self {
            material,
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

    /// The same key, verifying nothing after `until`.
    pub fn until(self, until: Option<Timestamp>) -> Self {
        Self { until, ..self }
    }

    /// Whether this is more than a public key.
    pub fn can_sign(&self) -> bool {
        matches!(self.material, Material::Shared { .. })
    }

    pub(crate) fn is_active(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now <= until)
    }

    /// The HMAC-SHA256 of `parts`, joined.
    pub(crate) fn mac(&self, parts: &[&[u8]]) -> Result<hmac::Tag, KeyError> {
        let Material::Shared { sha256, .. } = &self.material else {
            return Err(KeyError::CannotSign);
        };
        let mut context = hmac::Context::with_key(sha256);
        parts.iter().for_each(|part| context.update(part));
        Ok(context.sign())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key")
            .field("until", &self.until)
            .finish_non_exhaustive()
    }
}
