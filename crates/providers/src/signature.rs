//! The terms in which a signature is described: by a preset, or by a `custom` source's config.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ring::hmac;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    HmacSha1,
    HmacSha256,
    HmacSha384,
    HmacSha512,
    Ed25519,
    /// Only presets use this.
    #[serde(skip)]
    EcdsaP256,
    /// The header holds the secret itself.
    Token,
    /// HTTP basic authentication. The secret is `user:password`.
    Basic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Text,
    Hex,
    Base64,
    Base64Url,
}

/// A `custom` source's `signature`. Header names are in lower case.
#[derive(Clone, Debug)]
pub struct CustomSignature {
    pub header: String,
    pub prefix: String,
    pub algorithm: Algorithm,
    pub encoding: Encoding,
    pub secret_encoding: Encoding,
    /// May use `{body}`, `{timestamp}`, `{url}`, `{method}` and `{header:NAME}`.
    pub signed: String,
    pub timestamp_header: Option<String>,
}

impl Algorithm {
    pub(crate) fn hmac(self) -> Option<hmac::Algorithm> {
        match self {
            Self::HmacSha1 => Some(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
            Self::HmacSha256 => Some(hmac::HMAC_SHA256),
            Self::HmacSha384 => Some(hmac::HMAC_SHA384),
            Self::HmacSha512 => Some(hmac::HMAC_SHA512),
            _ => None,
        }
    }
}

impl Encoding {
    pub(crate) fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let unpadded = || {
            str::from_utf8(text)
                .ok()
                .map(|text| text.trim_end_matches('='))
        };
        match self {
            Self::Text => Some(text.to_vec()),
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => STANDARD_NO_PAD.decode(unpadded()?).ok(),
            Self::Base64Url => URL_SAFE_NO_PAD.decode(unpadded()?).ok(),
        }
    }

    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Text => String::from_utf8_lossy(bytes).into_owned(),
            Self::Hex => hex::encode(bytes),
            Self::Base64 => STANDARD.encode(bytes),
            Self::Base64Url => URL_SAFE_NO_PAD.encode(bytes),
        }
    }
}

impl CustomSignature {
    /// The names between braces in `signed`.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        pieces(&self.signed).filter_map(|(_, name)| name)
    }
}

/// Each stretch of plain text, and the placeholder after it.
pub(crate) fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| {
        match piece
            .strip_suffix('}')
            .and_then(|open| open.rsplit_once('{'))
        {
            Some((text, name)) => (text, Some(name)),
            None => (piece, None),
        }
    })
}
