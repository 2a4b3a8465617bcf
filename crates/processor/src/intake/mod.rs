//! Moves events from the broker into the ledger: store, wake the runs, and only then ack.

mod decode;
pub(crate) mod rejections;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::vec::IntoIter;

use hookwell_broker::{Deliveries, Delivery, Message, Subscription};
use hookwell_ledger::{Error, Ledger, NewEvent, Woken};
use hookwell_runtime::{Tasks, persist, persist_unless};
use prost::Message as _;
use tokio::task::block_in_place;

use self::decode::Unfit;
use crate::meters::Meters;
use crate::route::Router;
use crate::wakes::Waker;

pub(crate) const PREFETCH: u16 = 64;

/// A transaction takes whole messages until it holds this many events or bytes of body. Every pooled connection keeps
/// buffers of several times the largest statement that it has sent.
const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1024 * 1024;

/// A message that has been redelivered this often may be crashing processors, so its deliveries are stored one at a time.
const SUSPECT_RETURNS: i64 = 3;
/// A delivery is quarantined once this many processors have died while storing it alone.
const MOST_DEATHS: i32 = 3;

#[derive(Default)]
struct Batch {
    messages: Vec<Message>,
    events: Vec<NewEvent>,
    bytes: usize,
    /// The message that ended the batch, because its deliveries must go in one at a time.
    suspect: Option<Message>,
}

pub(crate) struct Intake {
    pub ledger: Ledger,
    pub router: Arc<Router>,
    pub waker: Waker,
    pub meters: Arc<Meters>,
    /// The events queue's name, for spans.
    pub queue: String,
}

impl Intake {
    pub async fn run(self, mut inbox: Subscription, tasks: Tasks) {
        let (stop, acks) = (&tasks.stop, tasks.group());
        while let Some(messages) = stop
            .run_until_cancelled(inbox.next_batch(PREFETCH.into()))
            .await
        {
            let mut messages = messages.into_iter();
            while messages.len() > 0 {
                let started = std::time::Instant::now();
                let mut batch;
                (batch, messages) = fill_on_blocking_thread(self.router.clone(), messages).await;
                let _spans =
                    crate::spans::intake(&self.meters.traces, &self.queue, &mut batch.events);
                let Some((woken, stored)) = stop.run_until_cancelled(self.store_batch(batch)).await
                else {
                    break;
                };
                self.meters.consumed(stored.len(), started.elapsed());
                // The next batch is stored while this one's confirms are awaited. Prefetch bounds how many are.
                let waker = self.waker.clone();
                acks.spawn(async move {
                    persist("wake new runs", || waker.wake(&woken)).await;
                    stored.into_iter().for_each(Message::ack);
                });
            }
        }
        acks.drain().await;
    }

    /// Holds on until everything is in the ledger, and gives the runs to wake and the messages to ack.
    async fn store_batch(&self, batch: Batch) -> (Vec<Woken>, Vec<Message>) {
        let (mut woken, mut messages) = (Vec::new(), batch.messages);
        let is_refused = self.store(batch.events, &mut woken).await.is_err();
        let first_in_doubt = if is_refused { 0 } else { messages.len() };
        messages.extend(batch.suspect);
        for message in &messages[first_in_doubt..] {
            self.store_singly(message, &mut woken).await;
        }
        woken.sort_unstable_by_key(|woken| woken.run);
        (woken, messages)
    }

    /// Deliveries of many senders share a message, so only the one that is at fault goes to quarantine.
    async fn store_singly(&self, message: &Message, woken: &mut Vec<Woken>) {
        let deliveries = match decode::deliveries(message) {
            Ok(deliveries) => deliveries,
            Err(cause) => return self.quarantine(message.bytes(), &cause).await,
        };
        for delivery in &deliveries {
            if let Err(cause) = self
                .store_delivery(delivery, message.redelivered(), woken)
                .await
            {
                // The message's own bytes keep the fields that a newer release may have added.
                let alone = (deliveries.len() > 1).then(|| {
                    Deliveries {
                        deliveries: vec![delivery.clone()],
                    }
                    .encode_to_vec()
                });
                self.quarantine(alone.as_deref().unwrap_or(message.bytes()), &cause)
                    .await;
            }
            persist("finish a delivery", || {
                self.ledger.intake_tried(delivery.id)
            })
            .await;
        }
    }

    async fn store_delivery(
        &self,
        delivery: &Delivery,
        redelivered: bool,
        woken: &mut Vec<Woken>,
    ) -> Result<(), Unfit> {
        let deaths = persist("begin on a delivery", || {
            self.ledger.intake_try(delivery.id)
        })
        .await;
        if deaths >= MOST_DEATHS {
            return Err(Unfit::KeepsKilling(deaths));
        }
        let mut outcome = Ok(());
        for event in block_in_place(|| route(&self.router, vec![delivery.clone()], redelivered))? {
            outcome = outcome.and(self.store(vec![event], woken).await);
        }
        Ok(outcome?)
    }

    /// Stores events with their runs in one transaction. One whose id belongs to a different event goes round again,
    /// under an id of its own.
    async fn store(&self, mut events: Vec<NewEvent>, woken: &mut Vec<Woken>) -> Result<(), Error> {
        while !events.is_empty() {
            self.router
                .ignore_tests_of_live_sources(&self.ledger, &mut events)
                .await;
            let stored = persist_unless(Error::is_data, "store events", || {
                self.ledger.store(&events, self.router.considered())
            })
            .await?;
            self.meters.stored(&events, &stored.new);
            woken.extend(stored.woken);
            let others = events
                .into_iter()
                .enumerate()
                .filter(|(index, _)| stored.id_taken.contains(index));
            events = others
                .map(|(_, event)| block_in_place(|| self.router.route_as_variant(event)))
                .collect();
        }
        Ok(())
    }

    async fn quarantine(&self, message: &[u8], cause: &Unfit) {
        let cause = cause.to_string();
        persist("quarantine a message", || {
            self.ledger.quarantine(message, &cause)
        })
        .await;
        tracing::error!(cause, bytes = message.len(), "quarantined a message");
    }
}

/// A large body would hold up an async thread. `block_in_place` costs more
/// memory here, because it moves the runtime from thread to thread and each has a heap of its own.
async fn fill_on_blocking_thread(
    router: Arc<Router>,
    mut messages: IntoIter<Message>,
) -> (Batch, IntoIter<Message>) {
    let filled = tokio::task::spawn_blocking(move || (fill(&router, &mut messages), messages));
    filled
        .await
        .unwrap_or_else(|error| resume_unwind(error.into_panic()))
}

/// Routes messages until the batch is full, or one is met that must be stored alone.
fn fill(router: &Router, messages: &mut impl Iterator<Item = Message>) -> Batch {
    let mut batch = Batch::default();
    for message in messages {
        let routed = || route(router, decode::deliveries(&message)?, message.redelivered());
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
    router: &Router,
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
            .for_each(|event| router.route_new(event));
        Ok(events)
    };
    catch_unwind(AssertUnwindSafe(route)).unwrap_or(Err(Unfit::Panicked))
}
