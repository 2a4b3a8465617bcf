//! Judges a request that has been read: a handshake, a refusal, or a delivery to publish.

use bytes::Bytes;
use hookwell_broker::{Delivery, Header, Lifecycle, Origin};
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
        let mut events = provider
            .identify(&request)
            .unwrap_or_else(|cause| vec![Event::unreadable(&body, cause)]);
        events
            .retain(|event| event.unreadable.is_some() || self.config.types.matches(&event.r#type));
        if events.is_empty() {
            return Ok(Judged::Unwanted);
        }
        let headers = provider
            .keep(headers)
            .into_iter()
            .map(|(name, value)| Header {
                name,
                value: value.into(),
            });
        let mut delivery = Delivery {
            id: fastrand::i64(..),
            source: self.config.name.clone(),
            origin: Origin::Webhook.into(),
            received_at: at.as_microsecond(),
            headers: headers.collect(),
            traceparent: TraceParent::new().to_string(),
            events: events.into_iter().map(message).collect(),
            ..Delivery::default()
        };
        delivery.set_raw_body(body)?;
        Ok(Judged::Wanted(delivery))
    }
}

fn message(event: Event) -> hookwell_broker::Event {
    let lifecycle = match event.lifecycle {
        hookwell_providers::Lifecycle::Created => Lifecycle::Created,
        hookwell_providers::Lifecycle::Changed => Lifecycle::Unspecified,
        hookwell_providers::Lifecycle::Deleted => Lifecycle::Deleted,
    };
    hookwell_broker::Event {
        id: event.id,
        r#type: event.r#type,
        object_id: event.object_id,
        account: event.account,
        time: event.time.map(|time| time.as_microsecond()),
        lifecycle: lifecycle.into(),
        livemode: event.livemode,
        body: event.body.map(Bytes::from),
        unreadable: event.unreadable.map(|cause| cause.to_string()),
    }
}
