//! Chores that every replica does, in bounded batches. Row locks and guards keep replicas out of each other's way.

mod sweep;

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
    let chores: [(_, _, Chore); _] = [
        ("sweep", 1, |cx| sweep::sweep(cx).boxed()),
        ("held runs", 2, |cx| sweep::reexamine_held(cx).boxed()),
        ("catch up", 1, |cx| crate::reroute::catch_up(cx).boxed()),
        ("heartbeat", 5, |cx| heartbeat(cx).boxed()),
    ];
    for (name, seconds, chore) in chores {
        tasks.spawn(repeat(
            name,
            Duration::from_secs(seconds),
            cx.clone(),
            shutdown.clone(),
            chore,
        ));
    }
}

async fn heartbeat(cx: Arc<Context>) -> Result<(), ChoreError> {
    cx.ledger.effects_seen(cx.router.considered()).await?;
    Ok(cx.ledger.unconfigured_effects_report().await?)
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
