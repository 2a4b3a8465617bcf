//! The handle through which a service publishes and subscribes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lapin::Connection;
use prost::Message as _;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::connection::{self, Endpoint};
use crate::error::LinkError;
use crate::publisher::{self, Job, Outgoing, Receipt};
use crate::topology::{Routes, short};
use crate::{
    Deliveries, Delivery, Kind, Message, PublishError, Queue, Rejection, Rejections, SettingsError,
    Subscription, Topology, Wake, Wakes, ladder,
};

/// RabbitMQ's default limit since 4.0. A larger message closes the channel, failing its neighbours.
const MAX_MESSAGE: usize = 16 * 1024 * 1024;
/// Bytes that may await a confirm. lapin's own send queue has no bound.
const UNCONFIRMED_BYTES: usize = 128 * 1024 * 1024;
/// Charged for each message, so that the same budget bounds their number.
const MESSAGE_OVERHEAD: usize = 2048;
/// How many wakes are sent before their confirms are awaited.
const WAKES_AT_ONCE: usize = 1024;

/// What a [`Broker`] connects to and declares.
#[derive(Clone, PartialEq)]
pub struct Settings {
    /// Nodes of one cluster. The next is tried when one fails.
    pub urls: Vec<String>,
    /// Further certificate authorities to trust for `amqps`, as PEM.
    pub ca_pem: Option<String>,
    pub prefix: String,
    pub confirm_timeout: Duration,
    pub topology: Topology,
}

/// RabbitMQ, through connections that are kept open in the background. Cheap to clone, and usable
/// from any runtime. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Broker {
    shared: Arc<Shared>,
    jobs: mpsc::UnboundedSender<Job>,
    budget: Arc<Semaphore>,
    confirm_timeout: Duration,
    _close_on_drop: Arc<DropGuard>,
}

/// What the background tasks share.
pub(crate) struct Shared {
    pub endpoint: Endpoint,
    pub routes: Routes,
    pub status: watch::Sender<Result<(), PublishError>>,
    /// Opened on first use. The broker stops reading a connection that publishes during an alarm,
    /// which would stop acks too.
    pub consuming: Mutex<Option<Arc<Connection>>>,
    pub stop: CancellationToken,
    pub tasks: TaskTracker,
    pub runtime: Handle,
}

impl Settings {
    /// Reads the URLs and certificates that the config names.
    pub fn read(
        config: &hookwell_config::Broker,
        topology: Topology,
    ) -> Result<Self, hookwell_config::Error> {
        Ok(Self {
            urls: config.urls()?,
            ca_pem: config.ca_pem()?,
            prefix: config.prefix.clone(),
            confirm_timeout: config.confirm_timeout,
            topology,
        })
    }

    /// Connects to each node once, and declares nothing. Gives each node's address, and why it cannot be used.
    pub async fn probe(&self) -> Result<Vec<(String, Result<(), LinkError>)>, SettingsError> {
        let mut nodes = Vec::new();
        for url in self.urls.chunks(1) {
            let node = Endpoint::new(url, self.ca_pem.clone())?;
            let reached = async {
                connection::close(&node.connect("hookwell check").await?).await;
                Ok(())
            };
            nodes.push((node.to_string(), reached.await));
        }
        Ok(nodes)
    }
}

impl Broker {
    /// Returns at once, and connects in the background on the current tokio runtime.
    pub fn new(settings: Settings) -> Result<Self, SettingsError> {
        let shared = Arc::new(Shared {
            endpoint: Endpoint::new(&settings.urls, settings.ca_pem)?,
            routes: Routes::new(&settings.prefix, settings.topology)?,
            status: watch::Sender::new(Err(PublishError::Away)),
            consuming: Mutex::default(),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
        });
        let (jobs, queued) = mpsc::unbounded_channel();
        shared
            .tasks
            .spawn(publisher::supervise(shared.clone(), queued));
        Ok(Self {
            jobs,
            budget: Arc::new(Semaphore::new(UNCONFIRMED_BYTES)),
            confirm_timeout: settings.confirm_timeout,
            _close_on_drop: Arc::new(shared.stop.clone().drop_guard()),
            shared,
        })
    }

    /// Whether publishing can work now; if not, `Away` or `Blocked`.
    pub fn status(&self) -> Result<(), PublishError> {
        *self.shared.status.borrow()
    }

    /// Waits up to `limit` for publishing to be possible.
    pub async fn wait_ready(&self, limit: Duration) -> Result<(), PublishError> {
        let _ = timeout(
            limit,
            self.shared.status.subscribe().wait_for(Result::is_ok),
        )
        .await;
        self.status()
    }

    pub fn is_ready(&self) -> bool {
        self.status().is_ok()
    }

    /// Publishes to the events queue, and awaits the confirm. Deliveries that arrive while confirms
    /// are outstanding share a message.
    pub async fn publish_delivery(&self, delivery: Delivery) -> Result<(), PublishError> {
        let deliveries = vec![delivery];
        let encoded = Deliveries { deliveries }.encode_to_vec();
        let cost = cost(&encoded)?;
        self.submit(cost, |receipt| Job::Delivery(encoded, receipt))
            .await
    }

    /// Publishes an effect's wakes, and awaits every confirm. Up to `share` of those that are due share a message. One that
    /// is not yet due takes a hop on the retry ladder, and so may reach its effect's queue early: publish it again.
    pub async fn publish_wakes(
        &self,
        effect: &str,
        wakes: &[Wake],
        share: usize,
    ) -> Result<(), PublishError> {
        let now = ladder::now();
        let (due, later): (Vec<Wake>, Vec<Wake>) =
            wakes.iter().partition(|wake| wake.due_at <= now);
        let groups = due.chunks(share.max(1)).chain(later.chunks(1));
        let mut messages = groups
            .map(|wakes| self.route_wakes(effect, wakes, now))
            .collect::<Result<Vec<_>, _>>()?;
        while !messages.is_empty() {
            let rest = messages.split_off(messages.len().min(WAKES_AT_ONCE));
            self.publish(std::mem::replace(&mut messages, rest)).await?;
        }
        Ok(())
    }

    /// Publishes a consumed message's bytes to the events queue, with fresh properties. They are
    /// not decoded, so fields added by a newer release survive. The original is still to be settled.
    pub async fn republish(&self, message: &Message) -> Result<(), PublishError> {
        self.publish_encoded(message.bytes().clone()).await
    }

    /// Publishes already encoded [`Deliveries`] to the events queue.
    pub async fn publish_encoded(&self, deliveries: Bytes) -> Result<(), PublishError> {
        let message = Outgoing::deliveries(&self.shared.routes, deliveries);
        self.publish(vec![message]).await
    }

    pub async fn publish_rejections(&self, rejections: Vec<Rejection>) -> Result<(), PublishError> {
        let message = Outgoing {
            exchange: self.shared.routes.rejections.exchange.clone(),
            key: Default::default(),
            kind: Kind::Rejections,
            bytes: Rejections { rejections }.encode_to_vec().into(),
        };
        self.publish(vec![message]).await
    }

    /// Consumes a queue, with at most `prefetch` messages unsettled. Returns at once, and fails only
    /// for a name that no queue can have.
    pub fn subscribe(&self, queue: Queue, prefetch: u16) -> Result<Subscription, SettingsError> {
        Subscription::start(self.shared.clone(), queue, prefetch)
    }

    /// Ends every subscription, sends the acks already made, awaits outstanding confirms briefly,
    /// and closes the connections.
    pub async fn close(&self) {
        self.shared.stop.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        if let Some(consuming) = self.shared.consuming.lock().await.take() {
            connection::close(&consuming).await;
        }
    }

    fn route_wakes(
        &self,
        effect: &str,
        wakes: &[Wake],
        now: i64,
    ) -> Result<Outgoing, PublishError> {
        let routes = &self.shared.routes;
        let exchange = match ladder::next_hop(wakes[0].due_at, now) {
            Some(rung) => &routes.rungs[rung].exchange,
            None => &routes.runs_exchange,
        };
        Ok(Outgoing {
            exchange: exchange.clone(),
            key: short(effect.to_owned()).map_err(|_| PublishError::Unroutable)?,
            kind: Kind::Wakes,
            bytes: Wakes {
                wakes: wakes.to_vec(),
            }
            .encode_to_vec()
            .into(),
        })
    }

    async fn publish(&self, messages: Vec<Outgoing>) -> Result<(), PublishError> {
        let costs = messages.iter().map(|message| cost(&message.bytes));
        let cost = costs.sum::<Result<_, _>>()?;
        self.submit(cost, |receipt| Job::Messages(messages, receipt))
            .await
    }

    async fn submit(
        &self,
        cost: u32,
        job: impl FnOnce(Receipt) -> Job,
    ) -> Result<(), PublishError> {
        self.status()?;
        let permit = self.budget.clone().try_acquire_many_owned(cost);
        let permit = permit.map_err(|_| PublishError::Overloaded)?;
        let (reply, outcome) = oneshot::channel();
        let job = job(Receipt::new(reply, permit));
        self.jobs.send(job).map_err(|_| PublishError::Away)?;
        match timeout(self.confirm_timeout, outcome).await {
            Ok(outcome) => outcome.unwrap_or(Err(PublishError::Away)),
            Err(_) => self.status().and(Err(PublishError::Timeout)),
        }
    }
}

fn cost(message: &[u8]) -> Result<u32, PublishError> {
    if message.len() > MAX_MESSAGE {
        return Err(PublishError::TooLarge);
    }
    Ok((message.len() + MESSAGE_OVERHEAD) as u32)
}
