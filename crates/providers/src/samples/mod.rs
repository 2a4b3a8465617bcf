//! Invented events, shaped like each provider's, for `hookwell send`.

pub(crate) mod github;
pub(crate) mod stripe;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Headers;

/// An unsigned event. Add the headers from [`Provider::sign`](crate::Provider::sign) to send it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The id in the provider's style, to sign with.
    pub event_id: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Sample {
    fn json(event_id: String, body: &Value) -> Self {
        Self {
            event_id,
            headers: Headers::from_iter([("content-type", "application/json")]),
            body: format!("{body:#}").into_bytes(),
        }
    }
}

pub(crate) fn standard(event_type: &str, id: &str, time: Timestamp) -> Sample {
    let noun = event_type.split('.').next().unwrap_or_default();
    let body = json!({
        "type": event_type,
        "timestamp": time,
        "data": { "id": format!("{noun}_{id}"), "email": "customer@example.com" },
    });
    Sample::json(format!("msg_{id}"), &body)
}
