//! One effect's worker: takes wakes, claims their runs and starts an attempt for each.

mod attempt;
mod blockage;
mod limits;
mod progress;
mod record;
mod ticket;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use hookwell_broker::{Message, Queue, SettingsError, Subscription, Wake};
use hookwell_ledger::{Closed, RunId};
use jiff::Timestamp;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use progress::Progress;

use crate::context::Context;
use crate::effect::Effect;
use crate::outage::Outage;
use blockage::Blockage;
use record::Report;
use ticket::Ticket;

/// A subscription that stays silent this long has an empty queue.
const IDLE_AFTER: Duration = Duration::from_secs(1);

/// How long a free slot, or a result, waits for others to share a statement with.
const GATHER: Duration = Duration::from_millis(10);

/// How soon a worker that is held back notices that it no longer is.
const RECHECK: Duration = Duration::from_millis(500);

/// How often a blocked effect looks whether its database has been mended.
const RECHECK_BLOCKED: Duration = Duration::from_secs(2);

pub(crate) fn subscribe(cx: &Context, effect: &Effect) -> Result<Subscription, SettingsError> {
    // Enough to keep every slot busy even with one wake in each message.
    let prefetch = (effect.slots * 2).max(16) as u16;
    let inbox = cx
        .broker
        .subscribe(Queue::Runs(effect.queue().to_owned()), prefetch)?;
    effect
        .progress
        .set_subscription(Some(Box::new(inbox.probe())));
    Ok(inbox)
}

struct Worker {
    cx: Arc<Context>,
    effect: Arc<Effect>,
    /// None while the effect is paused or blocked.
    inbox: Option<Subscription>,
    /// Due wakes whose runs are still to be claimed.
    held: Vec<(Wake, Ticket)>,
    blockage: Blockage,
    slots: Arc<Semaphore>,
    reports: mpsc::Sender<Report>,
    attempts: TaskTracker,
    /// Tasks that hold messages until the broker confirms their successors.
    acks: TaskTracker,
}

pub(crate) async fn run(
    cx: Arc<Context>,
    effect: Arc<Effect>,
    inbox: Subscription,
    shutdown: CancellationToken,
) {
    cx.meters.introduce(&effect);
    let (reports, to_record) = mpsc::channel(effect.slots * 2);
    let acks = TaskTracker::new();
    acks.spawn(record::run(
        cx.clone(),
        effect.clone(),
        to_record,
        acks.clone(),
    ));
    let slots = Arc::new(Semaphore::new(effect.slots));
    let mut worker = Worker {
        cx,
        effect,
        inbox: Some(inbox),
        held: Vec::new(),
        blockage: Blockage::default(),
        slots,
        reports,
        attempts: TaskTracker::new(),
        acks,
    };

    let mut outage = None;
    // At once, so that the incident does not wait for the first event.
    shutdown.run_until_cancelled(worker.wait_unblocked()).await;
    while shutdown
        .run_until_cancelled(worker.gather_unblocked())
        .await
        .is_some()
    {
        // Not cancelled: a claim that committed unheard would cost its runs an attempt and a lease.
        match worker.start_attempts().await {
            Ok(Ok(())) => outage = None,
            Ok(Err(closed)) => _ = shutdown.run_until_cancelled(worker.wait_out(closed)).await,
            Err(error) => {
                outage
                    .get_or_insert_with(|| Outage::new("claim runs"))
                    .wait(error.to_string())
                    .await
            }
        }
    }

    worker.attempts.close();
    let _ = timeout(worker.effect.limits.lease, worker.attempts.wait()).await;
    drop(worker.reports);
    crate::service::drain(worker.acks).await;
}

impl Worker {
    async fn gather_unblocked(&mut self) {
        loop {
            self.gather().await;
            self.wait_unblocked().await;
            if !self.held.is_empty() {
                return;
            }
        }
    }

    /// Nothing is claimed meanwhile, so the runs spend no attempts.
    async fn wait_unblocked(&mut self) {
        while self.blockage.holds(&self.cx, &self.effect).await {
            self.unsubscribe();
            sleep(RECHECK_BLOCKED).await;
        }
    }

    /// Its wakes go back to the queue, for as long as it may be held back.
    fn unsubscribe(&mut self) {
        self.effect.progress.set_subscription(None);
        self.effect.progress.set_idle(false);
        self.inbox = None;
        self.held.clear();
    }

    /// Waits until there is a free slot and a due wake for it.
    async fn gather(&mut self) {
        // Each claim costs the ledger a commit, so a busy worker lets a good part of its slots come free first.
        let (window, closed) = (self.window(), self.effect.slots - self.window());
        let _ = timeout(
            GATHER,
            self.slots
                .acquire_many((closed + window.div_ceil(2)) as u32),
        )
        .await
        .map(drop);
        drop(self.slots.acquire_many(closed as u32 + 1).await);
        if let Some(inbox) = self
            .inbox
            .as_mut()
            .filter(|_| !self.held.is_empty() && self.held.len() < window)
            && let Some(messages) = inbox.next_batch(window).now_or_never()
        {
            self.sort(messages);
        }
        while self.held.is_empty() {
            let Some(inbox) = &mut self.inbox else {
                self.resume().await;
                continue;
            };
            let subscribed = inbox.is_subscribed();
            match timeout(IDLE_AFTER, inbox.next_batch(window)).await {
                Ok(messages) => self.sort(messages),
                Err(_) => self
                    .effect
                    .progress
                    .set_idle(subscribed && inbox.is_subscribed()),
            }
        }
    }

    /// How many of its slots the effect can make use of now.
    fn window(&self) -> usize {
        self.effect
            .action
            .window()
            .filter(|_| self.effect.config.concurrency.is_none())
            .unwrap_or(self.effect.slots)
    }

    async fn wait_out(&mut self, closed: Closed) {
        match closed {
            Closed::For(wait) => {
                _ = timeout(wait.min(RECHECK), self.effect.recorded.notified()).await
            }
            Closed::Paused => self.unsubscribe(),
        }
    }

    async fn resume(&mut self) {
        sleep(RECHECK).await;
        if matches!(
            self.cx.ledger.is_paused(self.effect.registered.id).await,
            Ok(false)
        ) {
            self.inbox = subscribe(&self.cx, &self.effect).ok();
        }
    }

    /// Keeps the wakes that are due, and sends the others on their next hop through the retry ladder.
    fn sort(&mut self, messages: Vec<Message>) {
        self.effect.progress.set_idle(false);
        let now = Timestamp::now().as_microsecond();
        let (mut early, mut tickets) = (Vec::new(), Vec::new());
        for (wake, ticket) in messages.into_iter().flat_map(ticket::split) {
            if wake.due_at > now {
                self.effect.progress.took(wake.issued_at);
                early.push(wake);
                tickets.push(ticket);
            } else {
                self.held.push((wake, ticket));
            }
        }
        if !early.is_empty() {
            let (cx, effect) = (self.cx.clone(), self.effect.clone());
            self.acks.spawn(async move {
                cx.publish(&effect, &early).await;
                tickets.into_iter().for_each(Ticket::ack);
            });
        }
    }

    async fn start_attempts(&mut self) -> Result<Result<(), Closed>, hookwell_ledger::Error> {
        let room = self
            .slots
            .available_permits()
            .saturating_sub(self.effect.slots - self.window());
        let wakes: Vec<_> = self
            .held
            .iter()
            .take(room.max(1))
            .map(|(wake, _)| (RunId(wake.run), wake.number))
            .collect();
        let effect = &self.effect;
        let lease_ends = Instant::now() + effect.limits.lease;
        let plain = !effect.takes_turns() && effect.prerequisite.is_none();
        let claim = match self
            .cx
            .ledger
            .claim(&effect.registered, &wakes, &effect.limits, plain)
            .await?
        {
            Ok(claim) => claim,
            Err(closed) => return Ok(Err(closed)),
        };
        effect.failing.fetch_or(claim.failing, Ordering::Relaxed);
        if !claim.released.is_empty() {
            let cx = self.cx.clone();
            self.acks
                .spawn(async move { cx.wake_or_leave(&claim.released).await });
        }
        let mut claimed: HashMap<_, _> = claim.runs.into_iter().map(|run| (run.run, run)).collect();
        for (wake, ticket) in self.held.drain(..claim.examined) {
            self.effect.progress.took(wake.issued_at);
            // A wake that claimed nothing is stale or doubled, or its run is parked, superseded or leased.
            let Some(run) = claimed.remove(&RunId(wake.run)) else {
                ticket.ack();
                continue;
            };
            let slot = self.slots.clone().acquire_owned().await;
            let (cx, effect, reports) =
                (self.cx.clone(), self.effect.clone(), self.reports.clone());
            self.attempts.spawn(async move {
                let (attempt, verdict) = attempt::make(&cx, &effect, &run, lease_ends).await;
                let (object, had_turn) = (run.object, run.turn.is_some());
                let received_at = run
                    .event
                    .as_ref()
                    .filter(|_| !run.placeholder)
                    .map(|event| event.received_at);
                drop(run);
                let _ = reports
                    .send(Report {
                        attempt,
                        verdict,
                        object,
                        had_turn,
                        received_at,
                        ticket,
                    })
                    .await;
                drop(slot);
            });
        }
        Ok(Ok(()))
    }
}
