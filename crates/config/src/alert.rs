//! `[alerts.NAME]`: who hears of incidents.

use std::path::PathBuf;

use hookwell_providers::{Key, KeyOptions, Provider};
use url::Url;

use crate::node::Node;
use crate::{Error, Secret};

const PAGERDUTY: &str = "https://events.pagerduty.com/v2/enqueue";

#[derive(Clone, Debug)]
pub struct Alert {
    pub channel: Channel,
    pub url: Secret,
    pub impact: Vec<Impact>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Channel {
    Webhook {
        signing_secret: Option<Secret>,
    },
    Slack,
    /// With no key, `url` must lead to something that knows it.
    PagerDuty {
        routing_key: Option<Secret>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    Critical,
    Normal,
    Low,
}

impl Impact {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        node.choice(
            &[Self::Critical, Self::Normal, Self::Low].map(|impact| (impact.as_str(), impact)),
        )
    }
}

impl Alert {
    pub fn url(&self) -> Result<Url, Error> {
        self.url.parse(http_url)
    }

    /// Reads the key that signs a webhook, as Standard Webhooks.
    pub fn signing_key(&self) -> Result<Option<Key>, Error> {
        let Channel::Webhook {
            signing_secret: Some(secret),
        } = &self.channel
        else {
            return Ok(None);
        };
        secret
            .parse(|secret| Provider::STANDARD.key(secret, &KeyOptions::default()))
            .map(Some)
    }

    pub(crate) fn read(name: &str, node: &Node<'_>) -> Result<Self, Error> {
        node.check_name(name)?;
        let [kind, url, impact, routing_key, signing_secret, ca_file] = node.fields([
            "kind",
            "url",
            "impact",
            "routing_key",
            "signing_secret",
            "ca_file",
        ])?;
        let name = kind.choice(&["webhook", "slack", "pagerduty"].map(|name| (name, name)))?;
        for (key, only) in [(&routing_key, "pagerduty"), (&signing_secret, "webhook")] {
            if key.is_set() && name != only {
                return Err(key.error(format!("only kind `{only}` has this setting")));
            }
        }
        Ok(Self {
            channel: match name {
                "webhook" => Channel::Webhook {
                    signing_secret: signing_secret.optional(Secret::read)?,
                },
                "slack" => Channel::Slack,
                _ => Channel::PagerDuty {
                    routing_key: (routing_key.is_set() || !url.is_set())
                        .then(|| Secret::read(&routing_key))
                        .transpose()?,
                },
            },
            url: match name {
                "pagerduty" if !url.is_set() => Secret::literal(PAGERDUTY),
                _ => Secret::read(&url)?.check(http_url)?,
            },
            impact: impact.or(vec![Impact::Critical, Impact::Normal], |node| {
                node.list(Impact::read)
            })?,
            ca_file: ca_file.optional(Node::path)?,
        })
    }
}

pub(crate) fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://")
}
