//! An effect's `http` table.

use std::path::PathBuf;

use hookwell_providers::{Headers, Key, KeyError, KeyOptions, Provider};
use http::{HeaderName, HeaderValue, Method};

use crate::node::Node;
use crate::{Error, Expression, Secret, Source, Template, UrlTemplate};

#[derive(Clone, Debug)]
pub struct Http {
    /// See [`Http::url_template`].
    pub url: Secret,
    pub method: Method,
    pub headers: Vec<(HeaderName, Header)>,
    /// Sent as JSON, in place of the original bytes.
    pub body: Option<Expression>,
    pub bearer: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    /// See [`Http::signer`].
    pub signing_secret: Option<Secret>,
    pub sign: Sign,
    /// Success, besides 2xx.
    pub success_on: Vec<u16>,
    /// Shares no status with `success_on`.
    pub give_up_on: Vec<u16>,
}

/// The value of a configured header.
#[derive(Clone, Debug)]
pub enum Header {
    Template(Template),
    Secret(Secret),
}

/// Whose way a request is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Standard,
    Provider,
}

impl Http {
    /// Reads the URL and compiles it.
    pub fn url_template(&self) -> Result<UrlTemplate, Error> {
        self.url.parse(UrlTemplate::compile)
    }

    /// Reads the signing secret, if there is one: who signs events that came from `source`, and
    /// with what.
    pub fn signer(&self, source: &Source) -> Result<Option<(Provider, Key)>, Error> {
        let Some(secret) = &self.signing_secret else {
            return Ok(None);
        };
        let (provider, options) = match self.sign {
            Sign::Standard => (Provider::STANDARD, &KeyOptions::default()),
            Sign::Provider => (source.provider, &source.key_options),
        };
        let key = secret.parse(|secret| match provider.key(secret, options)? {
            key if key.can_sign() => Ok(key),
            _ => Err(KeyError::CannotSign),
        })?;
        Ok(Some((provider, key)))
    }

    pub(crate) fn read(node: &Node<'_>, sources: &[&Source]) -> Result<Self, Error> {
        let [
            url,
            method,
            headers,
            body,
            bearer,
            ca_file,
            signing_secret,
            sign,
            success_on,
            give_up_on,
        ] = node.fields([
            "url",
            "method",
            "headers",
            "body",
            "bearer",
            "ca_file",
            "signing_secret",
            "sign",
            "success_on",
            "give_up_on",
        ])?;
        let success_on = success_on.list(|status| status.integer(200..=599))?;
        let http = Self {
            url: Secret::read(&url)?.check(UrlTemplate::compile)?,
            method: method.or(Method::POST, |node| node.parse(parse_method))?,
            headers: read_headers(&headers)?,
            body: body.optional(Expression::read)?,
            bearer: bearer.optional(|node| Secret::read(node)?.check(header_value))?,
            ca_file: ca_file.optional(Node::path)?,
            signing_secret: signing_secret.optional(Secret::read)?,
            sign: sign.or(Sign::Standard, |node| node.parse(parse_sign))?,
            give_up_on: read_give_up_on(&give_up_on, &success_on)?,
            success_on,
        };
        if sign.is_set() && http.signing_secret.is_none() {
            return Err(sign.error("needs a `signing_secret`"));
        }
        if bearer.is_set() && http.headers.iter().any(|(name, _)| name == "authorization") {
            return Err(bearer.error("`headers` sets Authorization too; keep one"));
        }
        if http.signing_secret.as_ref().is_some_and(Secret::is_literal) {
            for source in sources {
                http.signer(source)?;
            }
        }
        Ok(http)
    }
}

fn parse_method(name: &str) -> Result<Method, &'static str> {
    [
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::GET,
    ]
    .into_iter()
    .find(|method| method.as_str().eq_ignore_ascii_case(name))
    .ok_or("expected POST, PUT, PATCH, DELETE or GET")
}

fn parse_sign(name: &str) -> Result<Sign, &'static str> {
    match name {
        "standard" => Ok(Sign::Standard),
        "provider" => Ok(Sign::Provider),
        _ => Err(r#"expected "standard" or "provider""#),
    }
}

fn header_value(text: &str) -> Result<HeaderValue, &'static str> {
    HeaderValue::from_str(text).map_err(|_| "a header cannot hold control characters")
}

fn read_give_up_on(node: &Node<'_>, success_on: &[u16]) -> Result<Vec<u16>, Error> {
    if !node.is_set() {
        return Ok([410, 422]
            .into_iter()
            .filter(|status| !success_on.contains(status))
            .collect());
    }
    node.list(|item| match item.integer(300..=599)? {
        status if success_on.contains(&status) => {
            Err(item.error(format!("{status} is in `success_on` too")))
        }
        status => Ok(status),
    })
}

fn read_headers(node: &Node<'_>) -> Result<Vec<(HeaderName, Header)>, Error> {
    let mut headers = Vec::new();
    for (name, value) in node.entries()? {
        // Blames the table: a key such as "Authorization: Bearer …" must not be shown.
        let name = HeaderName::try_from(name).map_err(|_| {
            crate::Place {
                key: node.place().key,
                ..value.place()
            }
            .error("not a valid header name; use letters, digits and `-`")
        })?;
        let text = name.as_str();
        if Headers::is_hop_by_hop(text)
            || text.starts_with("hookwell-")
            || text == "idempotency-key"
        {
            return Err(value.error("Hookwell sets this header itself"));
        }
        if headers.iter().any(|(earlier, _)| *earlier == name) {
            return Err(value.error("this header is set twice"));
        }
        let value = match value.as_str() {
            Some(_) => Header::Template(value.parse(Template::compile)?),
            None => Header::Secret(Secret::read(&value)?.check(header_value)?),
        };
        headers.push((name, value));
    }
    Ok(headers)
}
