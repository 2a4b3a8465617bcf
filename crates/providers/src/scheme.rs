//! What a provider's file implements. [`Provider`](crate::Provider) documents each method.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::verify::Check;
use crate::{
    Answer, ApiPreset, Event, Headers, Key, KeyError, KeyOptions, Rejection, Request, Sample,
    Unreadable, payload,
};

/// What a source gets unless its config says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Defaults {
    /// `None` where no timestamp is checked.
    pub tolerance: Option<Duration>,
    pub max_body: usize,
    /// The type that `hookwell send` uses when given none.
    pub sample_type: &'static str,
}

impl Defaults {
    pub(crate) const fn usual(sample_type: &'static str) -> Self {
        Self {
            tolerance: Some(Duration::from_secs(300)),
            max_body: 5 << 20,
            sample_type,
        }
    }
}

pub(crate) trait Scheme: Sync {
    fn name(&self) -> &'static str;

    fn defaults(&self) -> Defaults;

    fn key(&self, secret: &str, _: &KeyOptions) -> Result<Key, KeyError> {
        Key::shared(secret.as_bytes())
    }

    fn methods(&self) -> &'static [&'static str] {
        &["POST"]
    }

    fn handshake(&self, _: &Request<'_>, _: &Check<'_>) -> Option<Result<Answer, Rejection>> {
        None
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection>;

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable>;

    fn acknowledgement(&self) -> Answer {
        Answer::ok(Headers::new())
    }

    fn payload(&self, headers: &Headers, body: &[u8]) -> Result<Value, Unreadable> {
        if headers.is_form() {
            Ok(payload::form(body))
        } else {
            payload::json(body)
        }
    }

    fn object_pointer(&self, headers: &Headers, payload: &Value) -> &'static str;

    fn gives_time(&self) -> bool {
        true
    }

    fn gives_object_id(&self) -> bool {
        true
    }

    fn api(&self) -> Option<ApiPreset> {
        None
    }

    fn object_path(&self, _payload: &Value) -> Option<String> {
        None
    }

    fn account_headers(&self, _payload: &Value, _account: Option<&str>) -> Headers {
        Headers::new()
    }

    fn id_header(&self) -> Option<&'static str> {
        None
    }

    fn forwards(&self, _name: &str) -> bool {
        false
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        event_id: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError>;

    fn sample(&self, event_type: &str, id: &str, time: Timestamp) -> Sample;
}
