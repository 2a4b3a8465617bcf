//! Chores that every replica does, in bounded batches. Row locks and guards keep replicas out of each other's way.

mod alerts;
mod prune;
mod sweep;

pub(crate) use alerts::Alerts;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::context::Context;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ChoreError {
    #[error(transparent)]
    Ledger(#[from] hookwell_ledger::Error),
    #[error(transparent)]
    Broker(#[from] hookwell_broker::PublishError),
}

type Chore = fn(Arc<Context>) -> BoxFuture<'static, Result<(), ChoreError>>;

/// After an outage, workers get this long to record what they hold before any chore judges it.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(3);

pub(crate) fn start(cx: &Arc<Context>, tasks: &mut JoinSet<()>, shutdown: &CancellationToken) {
    let second = Duration::from_secs(1);
    let chores: [(_, _, Chore); _] = [
        ("sweep", second, |cx| sweep::sweep(cx).boxed()),
        ("held runs", 2 * second, |cx| {
            sweep::reexamine_held(cx).boxed()
        }),
        ("catch up", second, |cx| {
            crate::reroute::catch_up(cx).boxed()
        }),
        ("replays", second / 2, |cx| advance_replays(cx).boxed()),
        ("incidents", second, |cx| watch_incidents(cx).boxed()),
        ("erasures", 2 * second, |cx| finish_erasures(cx).boxed()),
        ("alerts", second, |cx| alerts::send(cx).boxed()),
        ("prune", prune::interval(&cx.retention), |cx| {
            prune::prune(cx).boxed()
        }),
        ("measure", 2 * second, |cx| measure(cx).boxed()),
    ];
    for (name, every, chore) in chores {
        tasks.spawn(repeat(name, every, cx.clone(), shutdown.clone(), chore));
    }
}

async fn advance_replays(cx: Arc<Context>) -> Result<(), ChoreError> {
    Ok(cx.wake(&cx.ledger.replays_advance().await?).await?)
}

async fn finish_erasures(cx: Arc<Context>) -> Result<(), ChoreError> {
    while cx.ledger.erasures_finish().await? {}
    Ok(())
}

async fn watch_incidents(cx: Arc<Context>) -> Result<(), ChoreError> {
    // First, or after a long outage of the ledger its own effects would seem to be in no config.
    cx.ledger.effects_seen(cx.router.considered()).await?;
    Ok(cx.ledger.incidents_watch().await?)
}

async fn measure(cx: Arc<Context>) -> Result<(), ChoreError> {
    cx.meters.tallies.flush(&cx.ledger).await?;
    cx.meters.observe(cx.ledger.status().await?, &cx.subjects);
    Ok(())
}

async fn repeat(
    name: &str,
    every: Duration,
    cx: Arc<Context>,
    shutdown: CancellationToken,
    chore: Chore,
) {
    let rounds = async {
        loop {
            sleep(every).await;
            if let Err(error) = chore(cx.clone()).await {
                tracing::warn!(chore = name, %error, "upkeep failed");
                crate::outage::persist("reach the ledger", || cx.ledger.ping()).await;
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    };
    shutdown.run_until_cancelled(rounds).await;
}
