//! Turns identified events into the message that intake reads.

use bytes::Bytes;
use hookwell_providers::Headers;
use jiff::Timestamp;

use crate::{Delivery, Event, Header, Lifecycle, Origin, PublishError};

impl Delivery {
    /// `headers` must be fit to store. See [`set_raw_body`](Self::set_raw_body) for what a large body costs.
    pub fn new(
        source: &str,
        origin: Origin,
        received_at: Timestamp,
        headers: Headers,
        body: Bytes,
        events: Vec<hookwell_providers::Event>,
    ) -> Result<Self, PublishError> {
        let header = |(name, value): (String, Vec<u8>)| Header {
            name,
            value: value.into(),
        };
        let mut delivery = Self {
            id: fastrand::i64(..),
            source: source.to_owned(),
            origin: origin.into(),
            received_at: received_at.as_microsecond(),
            headers: headers.into_iter().map(header).collect(),
            events: events.into_iter().map(message).collect(),
            ..Self::default()
        };
        // The elements of a batch hold all that is kept of it.
        if delivery.events.iter().any(|event| event.body.is_none()) {
            delivery.set_raw_body(body)?;
        }
        Ok(delivery)
    }
}

fn message(event: hookwell_providers::Event) -> Event {
    let lifecycle = match event.lifecycle {
        hookwell_providers::Lifecycle::Created => Lifecycle::Created,
        hookwell_providers::Lifecycle::Changed => Lifecycle::Unspecified,
        hookwell_providers::Lifecycle::Deleted => Lifecycle::Deleted,
    };
    Event {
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
