//! The providers by name, and all that can be asked of one.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::scheme::Scheme;
use crate::verify::Check;
use crate::{
    Answer, ApiPreset, Defaults, Event, Headers, Identity, Json, Key, KeyError, KeyOptions,
    Rejection, Request, Sample, Signed, Unreadable, schemes,
};

/// One sender's way of signing and shaping webhooks.
#[derive(Clone, Copy)]
pub struct Provider(&'static dyn Scheme);

impl Provider {
    pub const STRIPE: Self = Self(&schemes::stripe::Stripe);
    pub const GITHUB: Self = Self(&schemes::github::GitHub);
    /// Standard Webhooks, which is also how Hookwell signs by default.
    pub const STANDARD: Self = Self(&schemes::standard::Standard);
    pub const META: Self = Self(&schemes::meta::Meta);
    pub const CUSTOM: Self = Self(&schemes::custom::Custom);
    pub const ALL: &[Self] = &[
        Self::STRIPE,
        Self::GITHUB,
        Self::STANDARD,
        Self(&schemes::shopify::Shopify),
        Self(&schemes::slack::Slack),
        Self(&schemes::paddle::Paddle),
        Self(&schemes::twilio::Twilio),
        Self(&schemes::gitlab::GitLab),
        Self(&schemes::square::SQUARE),
        Self(&schemes::adyen::Adyen),
        Self(&schemes::sendgrid::SENDGRID),
        Self(&schemes::hubspot::HubSpot),
        Self(&schemes::linear::Linear),
        Self(&schemes::zoom::Zoom),
        Self::META,
        Self(&schemes::discord::Discord),
        Self::CUSTOM,
    ];

    pub fn find(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|provider| provider.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.0.preset().name
    }

    pub fn defaults(self) -> Defaults {
        self.0.preset().defaults
    }

    /// Prepares a secret for verifying and signing.
    pub fn key(self, secret: &str, options: &KeyOptions) -> Result<Key, KeyError> {
        let mut key = self.0.key(secret, options)?;
        key.options = options.clone();
        Ok(key)
    }

    /// The HTTP methods that the provider calls with.
    pub fn methods(self) -> &'static [&'static str] {
        self.0.methods()
    }

    /// The answer, if this request is a handshake rather than a delivery.
    ///
    /// Comes before [`verify`](Self::verify), as not every handshake is signed. One that should be
    /// is verified here.
    pub fn handshake(
        self,
        request: &Request<'_>,
        keys: &[Key],
        now: Timestamp,
        tolerance: Option<Duration>,
    ) -> Option<Result<Answer, Rejection>> {
        self.0.handshake(
            request,
            &Check {
                keys,
                now,
                tolerance,
            },
        )
    }

    /// The index of the key that signed the request. With no `tolerance`, any timestamp passes.
    pub fn verify(
        self,
        request: &Request<'_>,
        keys: &[Key],
        now: Timestamp,
        tolerance: Option<Duration>,
    ) -> Result<usize, Rejection> {
        self.0.verify(
            request,
            &Check {
                keys,
                now,
                tolerance,
            },
        )
    }

    /// The events in a verified delivery. On an error, store [`Event::unreadable`] instead.
    pub fn identify(self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        self.0.identify(request)
    }

    /// What tells a stored event from others, besides its id.
    pub fn identity(self, headers: &Headers, body: &[u8]) -> Identity {
        self.0.identity(headers, body)
    }

    /// Whether its types have the form `name.action`, as in `issues.opened`, where the provider subscribes by name
    /// alone.
    pub fn has_actions(self) -> bool {
        self.0.has_actions()
    }

    /// For a provider whose events each carry one property of their object: the field that names it.
    pub fn property_field(self) -> Option<&'static str> {
        self.0.property_field()
    }

    /// The headers to store: all but credentials, signatures and those about the connection.
    pub fn keep(self, headers: Headers) -> Headers {
        headers.into_storable()
    }

    /// The response that tells the provider that its delivery has been accepted.
    pub fn acknowledgement(self, request: &Request<'_>) -> Answer {
        self.0.acknowledgement(request)
    }

    /// The whole body parsed, from JSON or a form.
    pub fn payload(self, headers: &Headers, body: &[u8]) -> Result<Json, Unreadable> {
        self.0.payload(headers, body)
    }

    /// The JSON pointer to where the event's object belongs in `payload`.
    pub fn object_pointer(self, headers: &Headers, payload: &Json) -> &'static str {
        self.0.object_pointer(headers, payload)
    }

    /// Whether its events say when they happened.
    pub fn gives_time(self) -> bool {
        self.0.gives_time()
    }

    pub fn gives_object_id(self) -> bool {
        self.0.gives_object_id()
    }

    pub fn api(self) -> Option<ApiPreset> {
        self.0.api()
    }

    /// Where, after the API's URL, the event's object can be read.
    pub fn object_path(self, payload: &Json) -> Option<String> {
        self.0.object_path(payload)
    }

    /// The headers that make an API request act for the event's account.
    pub fn account_headers(self, payload: &Json, account: Option<&str>) -> Headers {
        self.0.account_headers(payload, account)
    }

    /// The header that carries the event id, if the body does not.
    pub fn id_header(self) -> Option<&'static str> {
        self.0.id_header()
    }

    /// A payload that has `object` where this provider's events have theirs.
    pub fn envelope(self, event: &Event, object: Json) -> Json {
        let usual = self.0.preset().shape.object.first().copied();
        let pointer =
            usual.unwrap_or_else(|| self.object_pointer(&Headers::new(), &Json::default()));
        let steps = pointer.rsplit('/').filter(|step| !step.is_empty());
        let payload = steps.fold(object, |inner, step| Json::object([(step, &inner)]));
        if pointer.is_empty() {
            return payload;
        }
        let about = [
            ("id", json!(event.id)),
            ("object", json!("event")),
            ("type", json!(event.r#type)),
            ("created", json!(event.time.map(|time| time.as_second()))),
        ];
        about
            .into_iter()
            .fold(payload, |payload, (name, value)| match payload.get(name) {
                Some(_) => payload,
                None => payload
                    .with_field(name, Some(&value.into()))
                    .unwrap_or(payload),
            })
    }

    /// Whether a kept header describes the event, and so goes on to destinations.
    ///
    /// False for `content-type`, which belongs to whichever body is sent.
    pub fn forwards(self, name: &str) -> bool {
        self.0.forwards(name)
    }

    /// How the provider would sign `request`.
    ///
    /// Where the provider carries the event id in a header, that header is set too.
    pub fn sign(
        self,
        key: &Key,
        request: &Request<'_>,
        event_id: &str,
        time: Timestamp,
    ) -> Result<Signed, KeyError> {
        let mut signed = self.0.prepare(key, request, time)?;
        let prepared = Request {
            query: signed.query.as_deref().unwrap_or(request.query),
            body: signed.body.as_deref().unwrap_or(request.body),
            ..*request
        };
        signed.headers = self.0.sign(key, &prepared, event_id, time)?;
        Ok(signed)
    }

    /// An invented, unsigned event. Its ids are made from `id`, which should be random letters and
    /// digits.
    pub fn sample(self, event_type: &str, id: &str, time: Timestamp) -> Sample {
        self.0.sample(event_type, id, time)
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Provider {}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
