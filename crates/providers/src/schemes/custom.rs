//! Any other sender: the source's config says how it signs, and what identifies its events.

use jiff::Timestamp;

use crate::preset::Preset;
use crate::recipe::Recipe;
use crate::scheme::Scheme;
use crate::verify::Check;
use crate::{Defaults, Headers, Key, KeyError, KeyOptions, Rejection, Request};

const PRESET: Preset = Preset::new("custom", Defaults::untimed("sample.created"));

/// Of the `X-` headers, those that proxies add.
const FROM_PROXIES: [&str; 5] = [
    "x-forwarded-",
    "x-real-ip",
    "x-request-id",
    "x-envoy-",
    "x-amzn-",
];

pub(crate) struct Custom;

impl Scheme for Custom {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn key(&self, secret: &str, options: &KeyOptions) -> Result<Key, KeyError> {
        recipe(options).key(secret)
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        recipe(&check.keys.first().ok_or(Rejection::NoMatch)?.options).verify(request, check)
    }

    fn forwards(&self, name: &str) -> bool {
        name.starts_with("x-") && !FROM_PROXIES.iter().any(|start| name.starts_with(start))
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        _: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        recipe(&key.options).sign(key, request, time)
    }
}

fn recipe(options: &KeyOptions) -> Recipe<'_> {
    options
        .signature
        .as_ref()
        .map_or(Recipe::usual("x-signature"), Recipe::custom)
}
