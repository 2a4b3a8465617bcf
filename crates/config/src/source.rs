//! `[sources.NAME]`: one provider endpoint.

use std::time::Duration;

use hookwell_providers::{
    Event, Headers, Identity, Key, KeyOptions, Provider, Request, Unreadable,
};
use jiff::Timestamp;
use toml::de::DeValue;

use crate::custom::{Overrides, read_signature};
use crate::error::suggest;
use crate::node::Node;
use crate::{Api, Error, Patterns, Place, Reconcile, Secret};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub provider: Provider,
    /// At least one.
    pub secrets: Vec<SourceSecret>,
    pub verify_token: Option<Secret>,
    /// Less the verify token, which only ingest reads.
    pub(crate) key_options: KeyOptions,
    overrides: Option<Overrides>,
    pub types: Patterns,
    /// `None` where no timestamp is checked.
    pub tolerance: Option<Duration>,
    pub max_body: usize,
    /// Events older than this are ignored.
    pub start_at: Option<Timestamp>,
    pub livemode: Livemode,
    pub api: Option<Api>,
    pub reconcile: Option<Reconcile>,
    pub place: Place,
}

/// Which of Stripe's live and test events are performed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Livemode {
    /// Test events only until the source has had a live one.
    LiveOnceSeen,
    Only(bool),
    Both,
}

#[derive(Clone, Debug)]
pub struct SourceSecret {
    pub secret: Secret,
    pub until: Option<Timestamp>,
}

impl Source {
    /// Reads the secrets and prepares them, in the file's order. Each key knows its `until`.
    pub fn keys(&self) -> Result<Vec<Key>, Error> {
        let verify_token = self
            .verify_token
            .as_ref()
            .map(Secret::resolve)
            .transpose()?;
        let options = KeyOptions {
            verify_token,
            ..self.key_options.clone()
        };
        let key = |entry: &SourceSecret| {
            Ok(entry
                .secret
                .parse(|secret| self.provider.key(secret, &options))?
                .until(entry.until))
        };
        self.secrets.iter().map(key).collect()
    }

    /// Reads a secret, and prepares it as this source's provider would use it.
    pub fn key(&self, secret: &Secret) -> Result<Key, Error> {
        secret.parse(|secret| self.provider.key(secret, &self.key_options))
    }

    /// Whether verifying needs the public URL.
    pub fn signs_url(&self) -> bool {
        let custom = self.key_options.signature.as_ref();
        self.provider.defaults().signs_url
            || custom.is_some_and(|custom| custom.placeholders().any(|name| name == "url"))
    }

    /// The headers to store: all but credentials, signatures and those about the connection.
    pub fn keep(&self, mut headers: Headers) -> Headers {
        if let Some(custom) = &self.key_options.signature {
            headers.remove(&custom.header);
        }
        self.provider.keep(headers)
    }

    /// The events in a verified delivery.
    pub fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        let events = self.provider.identify(request);
        let Some(overrides) = &self.overrides else {
            return events;
        };
        let mut events =
            events.unwrap_or_else(|cause| vec![Event::unreadable(request.body, cause)]);
        let headers = self.keep(request.headers.clone());
        for event in events
            .iter_mut()
            .filter(|event| event.unreadable.is_none() || overrides.id.is_some())
        {
            let element = event.body.take();
            let body = element.as_deref().unwrap_or(request.body);
            if let Err(cause) = overrides.apply(self, event, &headers, body) {
                *event = Event::unreadable(body, cause);
            }
            event.body = element;
        }
        Ok(events)
    }

    /// What tells an event from others besides its id. Nothing does if the config says what the id is.
    pub fn identity(&self, headers: &Headers, body: &[u8]) -> Identity {
        match &self.overrides {
            Some(overrides) if overrides.id.is_some() => Identity::default(),
            _ => self.provider.identity(headers, body),
        }
    }

    pub(crate) fn has_time(&self) -> bool {
        self.provider.gives_time()
            || self
                .overrides
                .as_ref()
                .is_some_and(|event| event.time.is_some())
    }

    pub(crate) fn has_object_id(&self) -> bool {
        self.provider.gives_object_id()
            || self
                .overrides
                .as_ref()
                .is_some_and(|event| event.object_id.is_some())
    }

    pub(crate) fn read(name: &str, node: &Node<'_>) -> Result<Self, Error> {
        let name = node.check_name(name)?;
        let [
            provider,
            secrets,
            endpoint_id,
            types,
            tolerance,
            max_body,
            start_at,
            livemode,
            api,
            reconcile,
            verify_token,
            signature,
            event,
        ] = node.fields([
            "provider",
            "secrets",
            "endpoint_id",
            "types",
            "tolerance",
            "max_body",
            "start_at",
            "livemode",
            "api",
            "reconcile",
            "verify_token",
            "signature",
            "event",
        ])?;
        let provider = provider.parse(find_provider)?;
        let mut defaults = provider.defaults();
        verify_token.only_for(provider, Provider::META)?;
        if provider == Provider::META && !verify_token.is_set() {
            return Err(node.error(r#"Meta sends nothing before its handshake is answered; add verify_token = { env = "META_VERIFY_TOKEN" }"#));
        }
        signature.only_for(provider, Provider::CUSTOM)?;
        let signature = (provider == Provider::CUSTOM)
            .then(|| read_signature(&signature))
            .transpose()?;
        if signature
            .as_ref()
            .is_some_and(|custom| custom.timestamp_header.is_some())
        {
            (defaults.timestamped, defaults.tolerance) =
                (true, Provider::STANDARD.defaults().tolerance);
        }
        if signature.is_some() && !event.get("id").is_set() {
            return Err(event.error(
                r#"needs to know what identifies an event, such as { id = "payload.id" }"#,
            ));
        }
        if endpoint_id.is_set() && provider != Provider::STANDARD {
            return Err(endpoint_id.error("only the `standard` provider has an endpoint id"));
        }
        if tolerance.is_set() && !defaults.timestamped {
            return Err(tolerance.error(format!("{} signs no timestamp to check", provider.name())));
        }
        if livemode.is_set() && provider != Provider::STRIPE {
            return Err(livemode.error("only Stripe's events say which mode they are of"));
        }
        let (types, api) = (
            Patterns::read(&types)?.for_provider(provider),
            api.optional(|api| Api::read(api, provider))?,
        );
        let source = Self {
            name,
            provider,
            secrets: secrets.list(SourceSecret::read)?,
            key_options: KeyOptions {
                endpoint_id: endpoint_id.optional(read_endpoint_id)?,
                verify_token: None,
                signature,
            },
            verify_token: verify_token.optional(Secret::read)?,
            overrides: event.optional(Overrides::read)?,
            tolerance: tolerance
                .optional(|node| node.duration("1s", "3650d"))?
                .or(defaults.tolerance),
            max_body: max_body.or(defaults.max_body, |node| node.size("1B", "512MiB"))?,
            start_at: start_at.optional(read_time)?,
            livemode: livemode.or(Livemode::LiveOnceSeen, |node| match node.as_str() {
                Some("both") => Ok(Livemode::Both),
                _ => node
                    .flag()
                    .map(Livemode::Only)
                    .map_err(|_| node.expected(r#"true, false or "both""#)),
            })?,
            reconcile: reconcile
                .feature(|node| Reconcile::read(node, provider, api.as_ref(), &types))?,
            types,
            api,
            place: node.place(),
        };
        if source.secrets.is_empty() {
            return Err(
                secrets.error(r#"needs at least one secret, such as [{ env = "WEBHOOK_SECRET" }]"#)
            );
        }
        for entry in source
            .secrets
            .iter()
            .filter(|entry| entry.secret.is_literal())
        {
            source.key(&entry.secret)?;
        }
        Ok(source)
    }
}

impl SourceSecret {
    fn read(node: &Node<'_>) -> Result<Self, Error> {
        if node.value.is_some_and(DeValue::is_table) {
            node.fields(["env", "file", "value", "until"])?;
        }
        Ok(Self {
            secret: Secret::read_among_other_keys(node)?,
            until: node.get("until").optional(read_time)?,
        })
    }
}

fn find_provider(name: &str) -> Result<Provider, String> {
    Provider::find(name).ok_or_else(|| {
        let names: Vec<_> = Provider::ALL
            .iter()
            .map(|provider| provider.name())
            .collect();
        format!("unknown provider; {}", suggest(name, &names))
    })
}

fn read_endpoint_id(node: &Node<'_>) -> Result<String, Error> {
    match node.text()? {
        id if id.contains('.') => Err(node.error("an endpoint id has no `.`")),
        id => Ok(id.to_owned()),
    }
}

fn read_time(node: &Node<'_>) -> Result<Timestamp, Error> {
    let text = match node.value {
        Some(DeValue::Datetime(time)) => time.to_string(),
        _ => node.as_str().unwrap_or_default().to_owned(),
    };
    text.parse()
        .map_err(|_| node.error("expected a time with its offset, such as 2027-01-31T00:00:00Z"))
}
