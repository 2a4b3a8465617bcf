//! A source's `api` table: the provider's own API.

use std::path::PathBuf;
use std::time::Duration;

use hookwell_providers::Provider;
use url::Url;

use crate::node::Node;
use crate::{Error, Rate, Secret};

#[derive(Clone, Debug)]
pub struct Api {
    /// See [`Api::base`].
    url: Secret,
    pub token: Secret,
    pub ca_file: Option<PathBuf>,
    /// Of requests, per replica.
    pub rate: Rate,
}

/// Under the 25 a second that Stripe allows a sandbox, or one endpoint.
const DEFAULT_RATE: Rate = Rate {
    count: 20,
    period: Duration::from_secs(1),
};

impl Api {
    /// Reads the URL that the API's paths follow.
    pub fn base(&self) -> Result<Url, Error> {
        self.url.parse(base_url)
    }

    pub(crate) fn read(node: &Node<'_>, provider: Provider) -> Result<Self, Error> {
        let [token, url, ca_file, rate] = node.fields(["token", "url", "ca_file", "rate"])?;
        Ok(Self {
            url: match provider.api() {
                Some(preset) if !url.is_set() => Secret::literal(preset.url),
                _ => Secret::read(&url)?.check(base_url)?,
            },
            token: Secret::read(&token)?,
            ca_file: ca_file.optional(Node::path)?,
            rate: rate.or(DEFAULT_RATE, Rate::read)?,
        })
    }
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
    url.ok_or("expected a URL that starts with http:// or https:// and has no query")
}
