//! A signature described as data: one header, over a template of the request.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use jiff::Timestamp;
use ring::hmac;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::key::{Material, pem};
use crate::verify::{Check, required, same};
use crate::{Headers, Key, KeyError, Rejection, Request, parse_time};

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

#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub header: &'a str,
    pub prefix: &'a str,
    pub algorithm: Algorithm,
    pub encoding: Encoding,
    pub secret_encoding: Encoding,
    pub signed: &'a str,
    pub timestamp_header: Option<&'a str>,
    /// As HubSpot counts, whose libraries also let the future pass.
    pub milliseconds: bool,
}

impl Algorithm {
    fn hmac(self) -> Option<hmac::Algorithm> {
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

    pub(crate) fn recipe(&self) -> Recipe<'_> {
        Recipe {
            header: &self.header,
            prefix: &self.prefix,
            algorithm: self.algorithm,
            encoding: self.encoding,
            secret_encoding: self.secret_encoding,
            signed: &self.signed,
            timestamp_header: self.timestamp_header.as_deref(),
            milliseconds: false,
        }
    }
}

/// Each stretch of plain text, and the placeholder after it.
fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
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

impl<'a> Recipe<'a> {
    /// The body's HMAC-SHA256 in hex, keyed with the secret's text.
    pub(crate) const fn usual(header: &'a str) -> Self {
        Self {
            header,
            prefix: "",
            algorithm: Algorithm::HmacSha256,
            encoding: Encoding::Hex,
            secret_encoding: Encoding::Text,
            signed: "{body}",
            timestamp_header: None,
            milliseconds: false,
        }
    }

    pub(crate) fn key(&self, secret: &str) -> Result<Key, KeyError> {
        let decoded = || {
            let expected = if self.secret_encoding == Encoding::Hex {
                "in hex"
            } else {
                "in base64"
            };
            self.secret_encoding
                .decode(secret.as_bytes())
                .ok_or(KeyError::Malformed(expected))
        };
        let der = || pem(secret).map_or_else(decoded, Ok);
        match self.algorithm {
            Algorithm::Ed25519 => Key::ed25519(&der()?).ok_or(KeyError::Malformed(
                "an Ed25519 public key of 32 bytes, or a key in PEM",
            )),
            Algorithm::EcdsaP256 => Key::p256(&der()?).ok_or(KeyError::Malformed(
                "a P-256 public key in base64 or PEM, or a private one in PKCS#8",
            )),
            Algorithm::Basic if !secret.contains(':') => {
                Err(KeyError::Malformed("`user:password`"))
            }
            Algorithm::Token | Algorithm::Basic => Ok(Key::new(Material::Token(secret.into()))),
            _ => Key::shared(&decoded()?),
        }
    }

    pub(crate) fn verify(
        &self,
        request: &Request<'_>,
        check: &Check<'_>,
    ) -> Result<usize, Rejection> {
        let malformed = |problem| Rejection::malformed(self.header, problem);
        let value = required(request.headers, self.header)?;
        let given = match value.split_at_checked(self.prefix.len()) {
            Some((prefix, rest)) if prefix.eq_ignore_ascii_case(self.prefix.as_bytes()) => rest,
            _ => return Err(malformed("lacks its prefix")),
        };
        let given = self
            .encoding
            .decode(given)
            .ok_or_else(|| malformed("is wrongly encoded"))?;
        let time = self
            .timestamp_header
            .map(|name| required(request.headers, name))
            .transpose()?;
        let message = self.message(request, time.unwrap_or_default())?;
        let parts: Vec<&[u8]> = message.iter().map(|part| &**part).collect();
        let index = check.signer(|key| match (self.algorithm.hmac(), &key.material) {
            (Some(hmac), _) => key
                .mac_with(hmac, &parts)
                .is_ok_and(|mac| same(mac.as_ref(), &given)),
            (_, Material::Token(token)) => same(token, &given),
            _ => key.verifies(&parts.concat(), &given),
        })?;
        if let Some((name, time)) = self
            .timestamp_header
            .zip(time)
            .filter(|_| check.tolerance.is_some())
        {
            let time = str::from_utf8(time).unwrap_or_default();
            let unreadable = || Rejection::malformed(name, "is not a time");
            if self.milliseconds {
                check.not_too_old(time.parse::<i64>().map_err(|_| unreadable())? / 1000)?;
            } else {
                check.recent(parse_time(time).ok_or_else(unreadable)?.as_second())?;
            }
        }
        Ok(index)
    }

    pub(crate) fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        let time = if self.milliseconds {
            time.as_millisecond()
        } else {
            time.as_second()
        }
        .to_string();
        let message = self.message(request, time.as_bytes());
        let message = message
            .map_err(|_| KeyError::Malformed("used with every header that `signed` names"))?
            .concat();
        let signature = match (self.algorithm.hmac(), &key.material) {
            (Some(hmac), _) => key.mac_with(hmac, &[&message])?.as_ref().to_vec(),
            (_, Material::Token(token)) => token.clone(),
            _ => key.sign(&message)?,
        };
        let mut headers = Headers::from_iter(self.timestamp_header.map(|name| (name, time)));
        headers.push(
            self.header,
            format!("{}{}", self.prefix, self.encoding.encode(&signature)),
        );
        Ok(headers)
    }

    fn message<'r>(
        &'r self,
        request: &Request<'r>,
        time: &'r [u8],
    ) -> Result<Vec<Cow<'r, [u8]>>, Rejection> {
        let mut parts = Vec::new();
        for (text, name) in pieces(self.signed) {
            parts.push(text.as_bytes().into());
            parts.push(match name {
                None => continue,
                Some("body") => request.body.into(),
                Some("timestamp") => time.into(),
                Some("method") => request.method.as_bytes().into(),
                Some("url") => request.full_url().into_bytes().into(),
                Some(name) => required(request.headers, name.trim_start_matches("header:"))?.into(),
            });
        }
        Ok(parts)
    }
}
