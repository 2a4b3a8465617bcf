//! Judges a request that has been read: a handshake, a refusal, or a delivery to publish.

use bytes::Bytes;
use hookwell_broker::{Delivery, Origin};
use hookwell_providers::{Answer, Event, Headers, Key, Request};
use hookwell_telemetry::TraceParent;
use jiff::Timestamp;

use crate::refusal::Refusal;

/// A source, with its secrets read.
pub(crate) struct Source {
    pub config: hookwell_config::Source,
    pub keys: Vec<Key>,
}

pub(crate) struct Received {
    pub method: &'static str,
    pub query: String,
    pub headers: Headers,
    pub body: Bytes,
    pub at: Timestamp,
}

pub(crate) enum Judged {
    Handshake(Answer),
    /// Every event's type is outside the allowlist.
    Unwanted,
    Wanted(Delivery),
}

impl Source {
    pub fn judge(&self, received: Received) -> Result<Judged, Refusal> {
        let Received {
            method,
            query,
            headers,
            body,
            at,
        } = received;
        let hookwell_config::Source {
            provider,
            tolerance,
            ..
        } = self.config;
        let request = Request {
            method,
            url: None,
            query: &query,
            headers: &headers,
            body: &body,
        };
        if let Some(answer) = provider.handshake(&request, &self.keys, at, tolerance) {
            return Ok(Judged::Handshake(answer?));
        }
        provider.verify(&request, &self.keys, at, tolerance)?;

        // A verified delivery is never thrown away for its shape.
        let mut events = self
            .config
            .identify(&request)
            .unwrap_or_else(|cause| vec![Event::unreadable(&body, cause)]);
        events
            .retain(|event| event.unreadable.is_some() || self.config.types.matches(&event.r#type));
        if events.is_empty() {
            return Ok(Judged::Unwanted);
        }
        let headers = provider.keep(headers);
        let mut delivery = Delivery::new(
            &self.config.name,
            Origin::Webhook,
            at,
            headers,
            body,
            events,
        )?;
        delivery.traceparent = TraceParent::new().to_string();
        Ok(Judged::Wanted(delivery))
    }
}
