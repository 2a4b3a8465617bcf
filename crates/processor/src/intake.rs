//! Moves events from the broker into the ledger: store, wake the runs, and only then ack.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::vec::IntoIter;

use bytes::Bytes;
use hookwell_broker::{DecodeError, Delivery, Event, Lifecycle, Message, Origin, Subscription};
use hookwell_ledger::{Content, EventFacts, NewEvent, Woken};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::context::Context;
use crate::outage::{persist, persist_unless_final};

pub(crate) const PREFETCH: u16 = 64;

/// A transaction takes whole messages until it holds this many events or bytes of body. Every pooled connection keeps
/// buffers of several times the largest statement that it has sent.
const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1024 * 1024;

/// Messages, each with the number of `events` that came from it.
#[derive(Default)]
struct Batch {
    messages: Vec<(Message, usize)>,
    events: Vec<NewEvent>,
    bytes: usize,
}

pub(crate) async fn run(cx: Arc<Context>, mut inbox: Subscription, shutdown: CancellationToken) {
    let acks = TaskTracker::new();
    while let Some(messages) = shutdown
        .run_until_cancelled(inbox.next_batch(PREFETCH.into()))
        .await
    {
        let mut messages = messages.into_iter();
        while messages.len() > 0 {
            let started = std::time::Instant::now();
            let mut batch;
            (batch, messages) = fill_apart(cx.clone(), messages).await;
            let _spans = crate::spans::intake(&cx, &mut batch.events);
            let Some(woken) = shutdown.run_until_cancelled(store(&cx, &batch)).await else {
                break;
            };
            cx.meters.consumed(batch.messages.len(), started.elapsed());
            // The next batch is stored while this one's confirms are awaited. Prefetch bounds how many are.
            let (cx, messages) = (cx.clone(), batch.messages);
            acks.spawn(async move {
                persist("wake new runs", || cx.wake(&woken)).await;
                messages.into_iter().for_each(|(message, _)| message.ack());
            });
        }
    }
    crate::service::drain(acks).await;
}

/// A large body would hold up an async thread. `block_in_place` would move the runtime from thread to thread, each
/// with a heap of its own.
async fn fill_apart(
    cx: Arc<Context>,
    mut messages: IntoIter<Message>,
) -> (Batch, IntoIter<Message>) {
    let filled = tokio::task::spawn_blocking(move || (fill(&cx, &mut messages), messages));
    filled
        .await
        .unwrap_or_else(|error| resume_unwind(error.into_panic()))
}

/// Decompresses, parses and routes.
fn fill(cx: &Context, messages: &mut impl Iterator<Item = Message>) -> Batch {
    let mut batch = Batch::default();
    for message in messages {
        match decode(&message) {
            Ok(mut events) => {
                for event in events.iter_mut().filter(|event| !event.unreadable) {
                    cx.router.route_new(event);
                }
                batch.bytes += events
                    .iter()
                    .map(|event| event.content.body.len())
                    .sum::<usize>();
                batch.messages.push((message, events.len()));
                batch.events.append(&mut events);
            }
            Err(_) => message.reject(),
        }
        if batch.events.len() >= BATCH_EVENTS || batch.bytes >= BATCH_BYTES {
            break;
        }
    }
    batch
}

/// Holds on until everything is in the ledger. If Postgres refuses the batch's data, its events go in singly, and the
/// message of one that is still refused goes to quarantine.
async fn store(cx: &Context, batch: &Batch) -> Vec<Woken> {
    if let Ok(woken) = store_events(cx, &batch.events).await {
        return woken;
    }
    let mut woken = Vec::new();
    let mut events = batch.events.chunks(1);
    for (message, count) in &batch.messages {
        for event in events.by_ref().take(*count) {
            match store_events(cx, event).await {
                Ok(runs) => woken.extend(runs),
                Err(refusal) => crate::dead::quarantine(cx, message, &refusal.to_string()).await,
            }
        }
    }
    woken
}

async fn store_events(
    cx: &Context,
    events: &[NewEvent],
) -> Result<Vec<Woken>, hookwell_ledger::Error> {
    let mut stored = persist_unless_final("store events", || {
        cx.ledger.store(events, cx.router.considered())
    })
    .await?;
    cx.meters.stored(events, &stored.new);
    stored.woken.sort_unstable_by_key(|woken| woken.run);
    Ok(stored.woken)
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("the message holds no event")]
    Empty,
}

pub(crate) fn decode(message: &Message) -> Result<Vec<NewEvent>, Undecodable> {
    let mut events = Vec::new();
    for mut delivery in message.deliveries()? {
        let body = delivery.raw_body()?;
        for event in std::mem::take(&mut delivery.events) {
            events.push(new_event(&delivery, &body, event, message.redelivered()));
        }
    }
    if events.is_empty() {
        Err(Undecodable::Empty)
    } else {
        Ok(events)
    }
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
pub(crate) fn storable_time(micros: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros)
        .ok()
        .filter(|time| time.as_second() >= -62_135_596_800)
}
