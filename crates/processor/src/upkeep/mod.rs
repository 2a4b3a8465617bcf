//! Chores that every replica does, in bounded batches. Row locks and guards keep replicas out of each other's way.

mod alerts;
mod error;
mod prune;
mod reroute;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_config::Retention;
use hookwell_ledger::Ledger;
use hookwell_ledger::reconcile::Subject;
use hookwell_runtime::{Tasks, persist};
use tokio::time::sleep;

pub(crate) use self::alerts::Alerts;
use self::error::ChoreError;
pub(crate) use self::reroute::backfill;
use crate::meters::Meters;
use crate::route::Router;
use crate::wakes::Waker;

const SECOND: Duration = Duration::from_secs(1);
/// After an outage, workers get this long to record what they hold before any chore judges it.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(3);

/// One round of a chore.
type Round = fn(&Upkeep) -> BoxFuture<'_, Result<(), ChoreError>>;

pub(crate) struct Upkeep {
    pub ledger: Ledger,
    pub router: Arc<Router>,
    pub waker: Waker,
    pub meters: Arc<Meters>,
    pub alerts: Alerts,
    pub retention: Retention,
    /// The sources and checks that this config reconciles.
    pub subjects: Vec<Subject>,
}

impl Upkeep {
    /// Each chore's name, the pause between its rounds, and its round.
    fn chores(&self) -> Vec<(&'static str, Duration, Round)> {
        vec![
            ("sweep", SECOND, |it| {
                sweep::sweep(&it.ledger, &it.waker).boxed()
            }),
            ("held runs", 2 * SECOND, |it| {
                sweep::reexamine_held(&it.ledger, &it.waker).boxed()
            }),
            ("catch up", SECOND, |it| {
                reroute::catch_up(&it.ledger, &it.router, &it.waker).boxed()
            }),
            ("replays", SECOND / 2, |it| it.advance_replays().boxed()),
            ("incidents", SECOND, |it| it.watch_incidents().boxed()),
            ("erasures", 2 * SECOND, |it| it.finish_erasures().boxed()),
            ("alerts", SECOND, |it| {
                it.alerts.send(&it.ledger, &it.meters).boxed()
            }),
            ("prune", prune::interval(&self.retention), |it| {
                prune::prune(&it.ledger, &it.router.effects, &it.retention).boxed()
            }),
            ("measure", 2 * SECOND, |it| it.measure().boxed()),
        ]
    }

    pub fn start(self, tasks: &Tasks) {
        let upkeep = Arc::new(self);
        for (name, pause, round) in upkeep.chores() {
            tasks.spawn_until_stopped(upkeep.clone().repeat(name, pause, round));
        }
    }

    async fn repeat(self: Arc<Self>, name: &str, pause: Duration, round: Round) {
        loop {
            sleep(pause).await;
            if let Err(error) = round(&self).await {
                tracing::warn!(chore = name, %error, "upkeep failed");
                persist("reach the ledger", || self.ledger.ping()).await;
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn advance_replays(&self) -> Result<(), ChoreError> {
        Ok(self
            .waker
            .wake(&self.ledger.replays_advance().await?)
            .await?)
    }

    async fn finish_erasures(&self) -> Result<(), ChoreError> {
        while self.ledger.erasures_finish().await? {}
        Ok(())
    }

    async fn watch_incidents(&self) -> Result<(), ChoreError> {
        // This comes first. After a long outage of the ledger, the replica's own effects would seem to be in no config.
        self.ledger.effects_seen(self.router.considered()).await?;
        Ok(self.ledger.incidents_watch().await?)
    }

    async fn measure(&self) -> Result<(), ChoreError> {
        self.meters.tallies.flush(&self.ledger).await?;
        self.meters
            .observe(self.ledger.status().await?, &self.subjects);
        Ok(())
    }
}
