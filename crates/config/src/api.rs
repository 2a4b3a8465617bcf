//! A source's `api` table: the provider's own API.

use std::path::PathBuf;
use std::time::Duration;

use hookwell_providers::Provider;
use http::{HeaderMap, HeaderName, HeaderValue};
use toml::de::DeValue;
use url::Url;

use crate::node::Node;
use crate::{Error, Rate, Secret};

#[derive(Clone, Debug)]
pub struct Api {
    /// See [`Api::base`].
    pub(crate) url: Secret,
    pub credential: Credential,
    /// Sent with every request, after the provider's usual ones.
    pub headers: HeaderMap,
    pub ca_file: Option<PathBuf>,
    /// Of requests, per replica.
    pub rate: Rate,
    pub accounts: Accounts,
    /// For GitHub, the path of the hook whose deliveries are listed.
    pub hook: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Credential {
    /// Sent as a bearer token, or bare in the header that is named.
    Token {
        token: Secret,
        header: Option<HeaderName>,
    },
    /// A GitHub App's.
    App { id: String, private_key: Secret },
}

/// Whose Stripe events a source gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accounts {
    /// Its own, and those that its webhooks have named.
    Seen,
    Own,
    OwnAndConnected,
    Connected,
}

/// Under the 25 a second that Stripe allows a sandbox, or one endpoint.
const DEFAULT_RATE: Rate = Rate {
    count: 20,
    period: Duration::from_secs(1),
};

impl Credential {
    pub fn secret(&self) -> &Secret {
        let (Self::Token { token: secret, .. }
        | Self::App {
            private_key: secret,
            ..
        }) = self;
        secret
    }
}

impl Api {
    /// Reads the URL that the API's paths follow.
    pub fn base(&self) -> Result<Url, Error> {
        self.url.parse(base_url)
    }

    pub(crate) fn read(node: &Node<'_>, provider: Provider) -> Result<Self, Error> {
        let [
            token,
            header,
            headers,
            url,
            ca_file,
            rate,
            accounts,
            repo,
            org,
            hook_id,
            app_id,
            private_key,
        ] = node.fields([
            "token",
            "header",
            "headers",
            "url",
            "ca_file",
            "rate",
            "accounts",
            "repo",
            "org",
            "hook_id",
            "app_id",
            "private_key",
        ])?;
        accounts.only_for(provider, Provider::STRIPE)?;
        for key in [&repo, &org, &hook_id, &app_id, &private_key] {
            key.only_for(provider, Provider::GITHUB)?;
        }
        let credential = if app_id.is_set() || private_key.is_set() {
            if let Some(extra) = [&token, &repo, &org, &hook_id]
                .into_iter()
                .find(|key| key.is_set())
            {
                return Err(extra.error("an App needs only `app_id` and `private_key`"));
            }
            Credential::App {
                id: identifier(&app_id)?,
                private_key: Secret::read(&private_key)?,
            }
        } else {
            let header = header.optional(|node| node.parse(HeaderName::try_from))?;
            Credential::Token {
                token: Secret::read(&token)?,
                header,
            }
        };
        let hook = match (repo.is_set(), org.is_set()) {
            _ if app_id.is_set() => Some("/app/hook".to_owned()),
            (true, false) => Some(format!(
                "/repos/{}/hooks/{}",
                repo.parse(repository)?,
                identifier(&hook_id)?
            )),
            (false, true) => Some(format!(
                "/orgs/{}/hooks/{}",
                identifier(&org)?,
                identifier(&hook_id)?
            )),
            (false, false) if !hook_id.is_set() => None,
            _ => {
                return Err(
                    node.error("a hook needs `hook_id` and exactly one of `repo` and `org`")
                );
            }
        };
        Ok(Self {
            url: match provider.api() {
                Some(preset) if !url.is_set() => Secret::literal(preset.url),
                _ => Secret::read(&url)?.check(base_url)?,
            },
            credential,
            headers: read_headers(&headers)?,
            ca_file: ca_file.optional(Node::path)?,
            rate: rate.or(DEFAULT_RATE, Rate::read)?,
            accounts: accounts.or(Accounts::Seen, |node| {
                node.choice(&[
                    ("own", Accounts::Own),
                    ("connected", Accounts::OwnAndConnected),
                    ("connected_only", Accounts::Connected),
                ])
            })?,
            hook,
        })
    }
}

fn read_headers(node: &Node<'_>) -> Result<HeaderMap, Error> {
    let header = |(name, value): (&str, Node<'_>)| {
        let name = HeaderName::try_from(name).map_err(|_| node.error("not a valid header name"))?;
        Ok((name, value.parse(HeaderValue::try_from)?))
    };
    node.entries()?.into_iter().map(header).collect()
}

/// Fit for one segment of a path.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn identifier(node: &Node<'_>) -> Result<String, Error> {
    match node.value {
        Some(DeValue::Integer(_)) => Ok(node.integer(1..=i64::MAX)?.to_string()),
        _ => node.parse(|text| {
            is_segment(text)
                .then(|| text.to_owned())
                .ok_or("expected an id or a name")
        }),
    }
}

fn repository(text: &str) -> Result<&str, &'static str> {
    let fit = text
        .split_once('/')
        .is_some_and(|(owner, name)| is_segment(owner) && is_segment(name));
    fit.then_some(text).ok_or(r#"expected "owner/name""#)
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
    url.ok_or("expected a URL that starts with http:// or https:// and has no query")
}
