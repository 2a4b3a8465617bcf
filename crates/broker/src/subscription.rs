//! Consuming one queue, across lost channels, lost connections and the queue's deletion.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lapin::options::{BasicConsumeOptions, BasicQosOptions, QueueDeclareOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::{Channel, Connection, Consumer};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{debug, warn};

use crate::connection::{ANSWER_TIMEOUT, CLOSE_TIMEOUT, HEARTBEAT_SECONDS, SETUP_TIMEOUT};
use crate::error::LinkError;
use crate::inspector::Purpose;
use crate::settle::{Settlement, Settler};
use crate::shared::Shared;
use crate::topology::QueueRoute;
use crate::window::Window;
use crate::{Backoff, Message, Queue, SettingsError};

const TICK: Duration = Duration::from_millis(500);
/// The broker does not tell a consumer that its queue has lost its leader. So after this many ticks without a message, the
/// queue is asked whether it has consumers.
const QUIET_TICKS: u32 = 10;
/// A busy leader's answer can be "none" too, so only this many in a row count.
const DENIALS: u32 = 6;
/// A queue can lose deliveries or acks when its leader changes, and notices only at a later delivery. If it lost a whole
/// prefetch there is none, and the queue looks empty. So a consumer that has held nothing for this many ticks is replaced.
const IDLE_TICKS: u32 = 60;
/// How long a consumer waits for the one that it replaces to be gone, if that one was closed, and how often it looks.
const HANDOVER: Duration = Duration::from_secs(2);
const HANDOVER_LOOK: Duration = Duration::from_millis(10);
/// The same, if that one may be frozen or cut off. A consumer that outlasts this is alive, and will not go.
const TAKEOVER: Duration = Duration::from_secs(4 * HEARTBEAT_SECONDS as u64);
/// A whole prefetch of large messages may be on its way when a consumer is replaced.
const DISCARDING: Duration = Duration::from_secs(60);

/// Who else consumes a queue. Until it has taken back a lost consumer's messages, it hands out later ones ahead of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consumers {
    /// Any number, so the order of messages does not matter.
    Many,
    /// One at a time, and this is the first.
    First,
    /// One at a time, and this one waits until the one before is gone.
    Next,
}

/// The messages of one queue. Dropping it sends the dispositions already made and closes its channel,
/// which returns every other message to the queue; so drop it after the work in hand is settled.
pub struct Subscription {
    messages: mpsc::Receiver<Message>,
    subscribed: Arc<AtomicBool>,
    _stop_on_drop: DropGuard,
}

impl Subscription {
    pub(crate) fn start(
        shared: Arc<Shared>,
        queue: Queue,
        prefetch: u16,
        consumers: Consumers,
    ) -> Result<Self, SettingsError> {
        // To the broker, zero means no limit.
        let prefetch = prefetch.max(1);
        // One spare place, so that a full buffer does not hide the consumer's end.
        let (sender, messages) = mpsc::channel(usize::from(prefetch) + 1);
        let feeder = Feeder {
            route: shared.routes.to(&queue)?,
            repairs_topology: queue == Queue::Unrouted,
            prefetch,
            consumers,
            messages: sender,
            subscribed: Arc::default(),
            stop: shared.stop.child_token(),
            shared: shared.clone(),
        };
        let subscription = Self {
            messages,
            subscribed: feeder.subscribed.clone(),
            _stop_on_drop: feeder.stop.clone().drop_guard(),
        };
        shared.tasks.spawn_on(feeder.supervise(), &shared.runtime);
        Ok(subscription)
    }

    /// Waits for one message, then takes those that are ready, up to `max`. Cancel-safe. Never
    /// empty: once the broker is closed, it waits forever.
    pub async fn next_batch(&mut self, max: usize) -> Vec<Message> {
        let mut batch = Vec::new();
        while batch.is_empty() {
            if self.messages.recv_many(&mut batch, max.max(1)).await == 0 {
                std::future::pending::<()>().await;
            }
            batch.retain(|message| !message.is_stale());
        }
        batch
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscribed.load(Ordering::Relaxed)
    }

    /// [`is_subscribed`](Self::is_subscribed), for a readiness check that runs elsewhere.
    pub fn probe(&self) -> impl Fn() -> bool + Clone + Send + Sync + use<> {
        let subscribed = self.subscribed.clone();
        move || subscribed.load(Ordering::Relaxed)
    }
}

/// The broker's answer comes behind the messages that it has already sent, which would pile up in the consumer.
async fn close(channel: &Channel, consumer: &mut Consumer) -> lapin::Result<()> {
    let discard = async {
        while let Some(Ok(_)) = consumer.next().await {}
        std::future::pending().await
    };
    tokio::select! {
        closed = channel.close(REPLY_SUCCESS, "OK".into()) => closed,
        never = discard => never,
    }
}

/// The task behind a subscription.
struct Feeder {
    shared: Arc<Shared>,
    route: QueueRoute,
    /// An unrouted message may mean that a queue nobody consumes, such as a rung, was deleted.
    repairs_topology: bool,
    prefetch: u16,
    consumers: Consumers,
    messages: mpsc::Sender<Message>,
    subscribed: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl Feeder {
    async fn supervise(self) {
        let queue = self.route.queue.as_str();
        let mut backoff = Backoff::new();
        let mut reported = false;
        let (mut prefetch, mut patience) = (self.prefetch, Duration::ZERO);
        if self.consumers == Consumers::Next {
            patience = TAKEOVER;
        }
        while let Some(opened) = self
            .stop
            .run_until_cancelled(self.open_when_declared(prefetch, patience))
            .await
        {
            let outcome = match opened {
                Ok((channel, mut consumer)) => {
                    debug!(queue, "subscribed");
                    patience = self.patience(TAKEOVER);
                    backoff.reset();
                    reported = false;
                    self.subscribed.store(true, Ordering::Relaxed);
                    let outcome = self
                        .feed(
                            &channel,
                            &mut consumer,
                            Window::new(self.prefetch, prefetch),
                        )
                        .await;
                    self.subscribed
                        .store(matches!(outcome, Ok(Some(_))), Ordering::Relaxed);
                    // If this fails, the channel is closed already or goes with its connection.
                    let closing = close(&channel, &mut consumer);
                    if matches!(outcome, Ok(Some(_))) {
                        self.stop
                            .run_until_cancelled(timeout(DISCARDING, closing))
                            .await;
                    } else {
                        let _ = timeout(CLOSE_TIMEOUT, closing).await;
                    }
                    outcome
                }
                Err(error) => Err(error),
            };
            if let Ok(Some(next)) = outcome {
                debug!(queue, prefetch = next, "replacing the consumer");
                (prefetch, patience) = (next, self.patience(HANDOVER));
                continue;
            }
            self.subscribed.store(false, Ordering::Relaxed);
            if let Err(error) = outcome
                && !std::mem::replace(&mut reported, true)
            {
                warn!(queue, %error, "not consuming; subscribing again");
            }
            self.stop.run_until_cancelled(backoff.wait()).await;
        }
        self.subscribed.store(false, Ordering::Relaxed);
    }

    /// How long to wait for an earlier consumer to go. Where there are many, the others never do.
    fn patience(&self, if_alone: Duration) -> Duration {
        match self.consumers {
            Consumers::Many => Duration::ZERO,
            Consumers::First | Consumers::Next => if_alone,
        }
    }

    async fn open_when_declared(
        &self,
        prefetch: u16,
        patience: Duration,
    ) -> Result<(Channel, Consumer), LinkError> {
        self.shared.declared().await;
        self.shared.inspect(&self.route, Purpose::Check).await?;
        let opened = timeout(SETUP_TIMEOUT, self.open(prefetch, patience)).await;
        if opened.is_err() {
            // Its node does not answer, so the next try follows the publisher to one that does.
            self.shared.consuming.lock().await.take();
        }
        opened?
    }

    async fn open(
        &self,
        prefetch: u16,
        patience: Duration,
    ) -> Result<(Channel, Consumer), LinkError> {
        let channel = self.connection().await?.create_channel().await?;
        self.route.declare(&channel).await?;
        self.await_no_consumer(&channel, patience).await?;
        channel
            .basic_qos(prefetch, BasicQosOptions::default())
            .await?;
        // Outranks a format 1 processor that is still subscribed: it cannot store events, and would hold them until it stops.
        let mut arguments = FieldTable::default();
        arguments.insert("x-priority".into(), lapin::types::AMQPValue::LongInt(1));
        let queue = self.route.queue.clone();
        let consume = async move {
            let options = BasicConsumeOptions::default();
            let consumer = channel.basic_consume(queue, "hookwell".into(), options, arguments);
            consumer.await.map(|consumer| (channel, consumer))
        };
        // If this call is dropped midway, lapin keeps the consumer for good, with all that the broker sends it. A task
        // of its own sees the call through, and then drops a consumer that nobody wants, which ends it.
        Ok(tokio::spawn(consume)
            .await
            .map_err(|_| LinkError::Closed)??)
    }

    async fn connection(&self) -> Result<Arc<Connection>, LinkError> {
        let mut current = self.shared.consuming.lock().await;
        if let Some(connection) = current.as_ref().filter(|it| it.status().connected()) {
            return Ok(connection.clone());
        }
        let connection = self.shared.endpoint.connect("hookwell consumer").await?;
        Ok(current.insert(Arc::new(connection)).clone())
    }

    /// A busy leader answers "none" if it is short of time, so only a second such answer counts.
    async fn await_no_consumer(
        &self,
        channel: &Channel,
        patience: Duration,
    ) -> Result<(), LinkError> {
        let since = Instant::now();
        while since.elapsed() < patience
            && (self.has_consumers(channel).await? || self.has_consumers(channel).await?)
        {
            sleep(HANDOVER_LOOK.max(since.elapsed() / 20)).await;
        }
        Ok(())
    }

    async fn has_consumers(&self, channel: &Channel) -> Result<bool, LinkError> {
        let passive = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        let asked = channel.queue_declare(self.route.queue.clone(), passive, FieldTable::default());
        Ok(timeout(ANSWER_TIMEOUT, asked).await??.consumer_count() > 0)
    }

    async fn repair(&self) -> Result<(), LinkError> {
        let connection = self.connection().await?;
        Ok(timeout(SETUP_TIMEOUT, self.shared.routes.declare(&connection)).await??)
    }

    /// Passes messages on and dispositions back, until the channel fails or the subscription ends. Gives a
    /// prefetch if another consumer is to take this one's place.
    async fn feed(
        &self,
        channel: &Channel,
        consumer: &mut Consumer,
        mut window: Window,
    ) -> Result<Option<u16>, LinkError> {
        let (settle, mut settlements) = mpsc::unbounded_channel();
        let mut settler = Settler::default();
        let mut settled = Vec::new();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut stopped = pin!(self.stop.cancelled());
        let mut needs_repair = false;
        let (mut quiet, mut idle) = (0, 0);
        loop {
            let next = async { (self.messages.reserve().await, consumer.next().await) };
            tokio::select! {
                biased;
                () = &mut stopped => break,
                _ = ticks.tick() => {
                    if !channel.status().connected() {
                        return Err(LinkError::Closed);
                    }
                    settler.tick().send(channel).await?;
                    if std::mem::take(&mut needs_repair) {
                        self.stop.run_until_cancelled(self.repair()).await.transpose()?;
                    }
                    idle = if window.is_empty() { idle + 1 } else { 0 };
                    if idle >= IDLE_TICKS {
                        return Ok(Some(window.prefetch()));
                    }
                    quiet += 1;
                    if quiet >= QUIET_TICKS + DENIALS {
                        return Err(LinkError::NoLeader);
                    }
                    if quiet >= QUIET_TICKS {
                        let asked = self.stop.run_until_cancelled(self.has_consumers(channel));
                        if asked.await.transpose()? == Some(true) {
                            quiet = 0;
                        }
                    }
                }
                (place, consumed) = next => {
                    let consumed = consumed.ok_or(LinkError::Cancelled)??;
                    let Ok(place) = place else { break };
                    (quiet, idle) = (0, 0);
                    needs_repair = self.repairs_topology;
                    settler.delivered(consumed.delivery_tag);
                    if window.admits(consumed.delivery_tag, consumed.data.len()) {
                        place.send(Message::new(consumed, settle.clone()));
                    }
                }
                _ = settlements.recv_many(&mut settled, self.prefetch.into()) => {
                    settled.iter().for_each(|it: &Settlement| window.settled(it.tag));
                    settler.settle(settled.drain(..)).send(channel).await?;
                    if let Some(prefetch) = window.resized() {
                        return Ok(Some(prefetch));
                    }
                }
            }
        }
        let last = settler.settle(std::iter::from_fn(|| settlements.try_recv().ok()));
        timeout(CLOSE_TIMEOUT, last.send(channel)).await??;
        Ok(None)
    }
}
