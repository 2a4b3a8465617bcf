//! Turns the broker's deliveries into events for the ledger.

use bytes::Bytes;
use hookwell_broker::{DecodeError, Delivery, Event, Lifecycle, Message, Origin};
use hookwell_ledger::NewEvent;
use hookwell_model::{Content, EventFacts};
use jiff::Timestamp;

/// Why a message, or one delivery in it, goes to quarantine.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unfit {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("the message holds no event")]
    Empty,
    #[error("reading or routing it crashed")]
    Panicked,
    #[error("the processor stopped {0} times while it was storing this delivery")]
    KeepsKilling(i32),
    #[error(transparent)]
    Refused(#[from] hookwell_ledger::Error),
}

pub(super) fn deliveries(message: &Message) -> Result<Vec<Delivery>, Unfit> {
    let deliveries = message.deliveries()?;
    let has_events = deliveries
        .iter()
        .any(|delivery| !delivery.events.is_empty());
    has_events.then_some(deliveries).ok_or(Unfit::Empty)
}

pub(super) fn events(mut delivery: Delivery, redelivered: bool) -> Result<Vec<NewEvent>, Unfit> {
    let (body, events) = (delivery.raw_body()?, std::mem::take(&mut delivery.events));
    Ok(events
        .into_iter()
        .map(|event| new_event(&delivery, &body, event, redelivered))
        .collect())
}

fn new_event(delivery: &Delivery, body: &Bytes, event: Event, redelivered: bool) -> NewEvent {
    let rank = match event.lifecycle() {
        Lifecycle::Created => 0,
        Lifecycle::Unspecified => 1,
        Lifecycle::Deleted => 2,
    };
    NewEvent {
        facts: EventFacts {
            source: delivery.source.clone(),
            event_id: event.id,
            kind: event.r#type,
            object_id: event.object_id,
            account: event.account,
            time: event.time.and_then(storable_time),
            rank,
            livemode: event.livemode,
            reconciled: delivery.origin() == Origin::Reconciliation,
            traceparent: Some(delivery.traceparent.clone()).filter(|parent| !parent.is_empty()),
        },
        content: Content {
            headers: delivery
                .headers
                .iter()
                .map(|header| (header.name.clone(), header.value.clone()))
                .collect(),
            body: event.body.unwrap_or_else(|| body.clone()),
        },
        variant: None,
        content_digest: None,
        delivery: delivery.id,
        received_at: storable_time(delivery.received_at).unwrap_or_else(Timestamp::now),
        unreadable: event.unreadable.is_some(),
        reason: event.unreadable,
        unknown_source: false,
        redelivered,
        runs: Vec::new(),
    }
}

/// Postgres's range starts later than jiff's, and a time before the year 1 is nonsense anyway.
pub(super) fn storable_time(micros: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros)
        .ok()
        .filter(|time| time.as_second() >= -62_135_596_800)
}
