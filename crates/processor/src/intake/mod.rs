//! Moves events from the broker into the ledger: store, wake the runs, and only then ack.

mod decode;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::vec::IntoIter;

use hookwell_broker::{Deliveries, Delivery, Message, Subscription};
use hookwell_ledger::{NewEvent, Woken};
use prost::Message as _;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::decode::Unfit;
pub(crate) use self::decode::storable_time;
use crate::context::Context;
use crate::outage::{persist, persist_unless_final};

pub(crate) const PREFETCH: u16 = 64;

/// A transaction takes whole messages until it holds this many events or bytes of body. Every pooled connection keeps
/// buffers of several times the largest statement that it has sent.
const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1024 * 1024;

/// A message that has come back this often may be what kills its consumers, or only have been beside one that does.
const SUSPECT_RETURNS: i64 = 3;
/// A delivery that was alone in intake for this many deaths is to blame.
const MOST_DEATHS: i32 = 3;

#[derive(Default)]
struct Batch {
    messages: Vec<Message>,
    events: Vec<NewEvent>,
    bytes: usize,
    /// The message that ended the batch, because its deliveries must go in one at a time.
    suspect: Option<Message>,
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
            let Some((woken, stored)) = shutdown.run_until_cancelled(store_batch(&cx, batch)).await
            else {
                break;
            };
            cx.meters.consumed(stored.len(), started.elapsed());
            // The next batch is stored while this one's confirms are awaited. Prefetch bounds how many are.
            let cx = cx.clone();
            acks.spawn(async move {
                persist("wake new runs", || cx.wake(&woken)).await;
                stored.into_iter().for_each(Message::ack);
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

fn fill(cx: &Context, messages: &mut impl Iterator<Item = Message>) -> Batch {
    let mut batch = Batch::default();
    for message in messages {
        let routed = || route(cx, decode::deliveries(&message)?, message.redelivered());
        let Some(Ok(mut events)) = (message.returns() < SUSPECT_RETURNS).then(routed) else {
            batch.suspect = Some(message);
            break;
        };
        batch.bytes += events
            .iter()
            .map(|event| event.content.body.len())
            .sum::<usize>();
        batch.messages.push(message);
        batch.events.append(&mut events);
        if batch.events.len() >= BATCH_EVENTS || batch.bytes >= BATCH_BYTES {
            break;
        }
    }
    batch
}

/// Decompresses, parses and routes. None of that changes anything, so a panic in it leaves nothing half done.
fn route(
    cx: &Context,
    deliveries: Vec<Delivery>,
    redelivered: bool,
) -> Result<Vec<NewEvent>, Unfit> {
    let route = || {
        let mut events = Vec::new();
        for delivery in deliveries {
            events.append(&mut decode::events(delivery, redelivered)?);
        }
        events
            .iter_mut()
            .filter(|event| !event.unreadable)
            .for_each(|event| cx.router.route_new(event));
        Ok(events)
    };
    catch_unwind(AssertUnwindSafe(route)).unwrap_or(Err(Unfit::Panicked))
}

/// Holds on until everything is in the ledger, and gives the runs to wake and the messages to ack.
async fn store_batch(cx: &Context, batch: Batch) -> (Vec<Woken>, Vec<Message>) {
    let (mut woken, mut messages) = (Vec::new(), batch.messages);
    let is_refused = store(cx, batch.events, &mut woken).await.is_err();
    let first_in_doubt = if is_refused { 0 } else { messages.len() };
    messages.extend(batch.suspect);
    for message in &messages[first_in_doubt..] {
        store_singly(cx, message, &mut woken).await;
    }
    woken.sort_unstable_by_key(|woken| woken.run);
    (woken, messages)
}

/// Deliveries of many senders share a message, so only the one that is at fault goes to quarantine.
async fn store_singly(cx: &Context, message: &Message, woken: &mut Vec<Woken>) {
    let deliveries = match decode::deliveries(message) {
        Ok(deliveries) => deliveries,
        Err(cause) => return quarantine(cx, message.bytes(), &cause).await,
    };
    for delivery in &deliveries {
        if let Err(cause) = store_delivery(cx, delivery, message.redelivered(), woken).await {
            // The message's own bytes keep the fields that a newer release may have added.
            let alone = (deliveries.len() > 1).then(|| {
                Deliveries {
                    deliveries: vec![delivery.clone()],
                }
                .encode_to_vec()
            });
            quarantine(cx, alone.as_deref().unwrap_or(message.bytes()), &cause).await;
        }
        persist("finish a delivery", || cx.ledger.intake_tried(delivery.id)).await;
    }
}

async fn store_delivery(
    cx: &Context,
    delivery: &Delivery,
    redelivered: bool,
    woken: &mut Vec<Woken>,
) -> Result<(), Unfit> {
    let deaths = persist("begin on a delivery", || cx.ledger.intake_try(delivery.id)).await;
    if deaths >= MOST_DEATHS {
        return Err(Unfit::KeepsKilling(deaths));
    }
    let mut outcome = Ok(());
    for event in block_in_place(|| route(cx, vec![delivery.clone()], redelivered))? {
        outcome = outcome.and(store(cx, vec![event], woken).await);
    }
    Ok(outcome?)
}

/// An event whose id another event has is stored under an id of its own.
async fn store(
    cx: &Context,
    mut events: Vec<NewEvent>,
    woken: &mut Vec<Woken>,
) -> Result<(), hookwell_ledger::Error> {
    while !events.is_empty() {
        cx.router
            .ignore_tests_of_live_sources(&cx.ledger, &mut events)
            .await;
        let stored = persist_unless_final("store events", || {
            cx.ledger.store(&events, cx.router.considered())
        })
        .await?;
        cx.meters.stored(&events, &stored.new);
        woken.extend(stored.woken);
        let others = events
            .into_iter()
            .enumerate()
            .filter(|(index, _)| stored.id_taken.contains(index));
        events = others
            .map(|(_, event)| block_in_place(|| cx.router.route_as_variant(event)))
            .collect();
    }
    Ok(())
}

async fn quarantine(cx: &Context, message: &[u8], cause: &Unfit) {
    let cause = cause.to_string();
    persist("quarantine a message", || {
        cx.ledger.quarantine(message, &cause)
    })
    .await;
    tracing::error!(cause, bytes = message.len(), "quarantined a message");
}
