//! Chores, in bounded batches. A leader does each for all replicas, and row locks keep it safe should two overlap.

mod alerts;
mod lost_queues;
mod prune;
mod sweep;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_config::Retention;
use hookwell_ledger::reconcile::Subject;
use hookwell_ledger::{Error, Ledger};
use hookwell_model::RunId;
use hookwell_runtime::{Tasks, persist};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

pub(crate) use self::alerts::Alerts;
pub(crate) use self::lost_queues::LostQueues;
use crate::pulse::{Role, Standing};
use crate::reroute;
use crate::store::Store;
use crate::wakes::Waker;

const SECOND: Duration = Duration::from_secs(1);
/// After an outage, workers get this long to record what they hold before any chore judges it.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(3);

/// After a vacuum, this many times its duration passes before the next.
const VACUUM_REST: u32 = 10;

/// One round of a chore.
type Round = fn(&Upkeep) -> BoxFuture<'_, Result<(), Error>>;

pub(crate) struct Upkeep {
    pub ledger: Ledger,
    pub store: Store,
    pub waker: Waker,
    pub standing: watch::Receiver<Standing>,
    pub alerts: Alerts,
    pub lost_queues: LostQueues,
    pub retention: Retention,
    /// The sources and checks that this config reconciles.
    pub subjects: Vec<Subject>,
    /// The waiting run that was reviewed last.
    pub reviewed: AtomicI64,
    /// The newest run at the last vacuum.
    pub vacuumed: AtomicI64,
}

impl Upkeep {
    /// Each chore's name, whose it is, the pause between its rounds, and its round. One with no role is every replica's.
    fn chores(&self) -> Vec<(&'static str, Option<Role>, Duration, Round)> {
        let (sweep, upkeep) = (Some(Role::Sweep), Some(Role::Upkeep));
        vec![
            ("sweep", sweep, SECOND, |it| {
                sweep::sweep(&it.store, &it.waker).boxed()
            }),
            ("waiting runs", sweep, 2 * SECOND, |it| {
                it.review_waiting().boxed()
            }),
            ("catch up", sweep, SECOND, |it| {
                reroute::catch_up(&it.store, &it.waker).boxed()
            }),
            ("replays", sweep, SECOND / 2, |it| {
                it.advance_replays().boxed()
            }),
            ("lost queues", Some(Role::Intake), 2 * SECOND, |it| {
                it.lost_queues.look(&it.ledger, &it.waker.broker).boxed()
            }),
            ("incidents", upkeep, SECOND, |it| {
                it.watch_incidents().boxed()
            }),
            ("erasures", upkeep, 2 * SECOND, |it| {
                it.finish_erasures().boxed()
            }),
            ("alerts", upkeep, SECOND, |it| {
                it.alerts.send(&it.ledger, &it.store.meters).boxed()
            }),
            (
                "prune",
                upkeep,
                prune::interval(self.retention.payloads, 300 * SECOND),
                |it| prune::history(&it.ledger, &it.waker.effects, &it.retention).boxed(),
            ),
            (
                "prune keys",
                upkeep,
                prune::interval(self.retention.keys, 3600 * SECOND),
                |it| prune::keys(&it.ledger, &it.waker.effects, &it.retention).boxed(),
            ),
            (
                "rebuild the search index",
                upkeep,
                prune::interval(self.retention.payloads, 3600 * SECOND),
                |it| it.ledger.search_index_rebuild().boxed(),
            ),
            ("vacuum", upkeep, SECOND / 2, |it| it.vacuum().boxed()),
            ("measure", None, 2 * SECOND, |it| it.measure().boxed()),
        ]
    }

    pub fn start(self, tasks: &Tasks) {
        self.alerts.introduce(&self.store.meters);
        let upkeep = Arc::new(self);
        for (name, role, pause, round) in upkeep.chores() {
            tasks.spawn_until_stopped(upkeep.clone().repeat(name, role, pause, round));
        }
    }

    async fn repeat(
        self: Arc<Self>,
        name: &str,
        role: Option<Role>,
        pause: Duration,
        round: Round,
    ) {
        loop {
            sleep(pause).await;
            if role.is_some_and(|role| !self.standing.borrow().leads(role)) {
                continue;
            }
            if let Err(error) = round(&self).await {
                tracing::warn!(chore = name, %error, "upkeep failed");
                persist("reach the ledger", || self.ledger.ping()).await;
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn review_waiting(&self) -> Result<(), Error> {
        let (released, last) = self
            .ledger
            .waiting_review(RunId(self.reviewed.load(Ordering::Relaxed)))
            .await?;
        self.reviewed.store(last.0, Ordering::Relaxed);
        self.waker.wake(&released).await;
        Ok(())
    }

    async fn vacuum(&self) -> Result<(), Error> {
        let (since, began) = (RunId(self.vacuumed.load(Ordering::Relaxed)), Instant::now());
        if let Some(last) = self.ledger.live_runs_vacuum(since).await? {
            self.vacuumed.store(last.0, Ordering::Relaxed);
            // Indexes that a past backlog has left large make each one slow.
            sleep(began.elapsed() * VACUUM_REST).await;
        }
        Ok(())
    }

    async fn advance_replays(&self) -> Result<(), Error> {
        self.waker.wake(&self.ledger.replays_advance().await?).await;
        Ok(())
    }

    async fn finish_erasures(&self) -> Result<(), Error> {
        while self.ledger.erasures_finish().await? {}
        Ok(())
    }

    async fn watch_incidents(&self) -> Result<(), Error> {
        // This comes first. After a long outage of the ledger, the replica's own effects would seem to be in no config.
        self.ledger
            .effects_seen(self.store.router.considered())
            .await?;
        self.ledger.incidents_watch().await
    }

    async fn measure(&self) -> Result<(), Error> {
        let meters = &self.store.meters;
        meters.take_turnover(&self.ledger, &self.waker.effects);
        meters.tallies.flush(&self.ledger).await?;
        meters
            .gauges
            .observe(self.ledger.status().await?, &self.subjects);
        Ok(())
    }
}
