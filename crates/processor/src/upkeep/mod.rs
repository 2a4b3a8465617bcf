//! Chores that every replica does, in bounded batches. Row locks and guards keep replicas out of each other's way.

mod sweep;

use std::sync::Arc;
use std::time::Duration;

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

/// After an outage, workers get this long to record what they hold before any chore judges it.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(3);

pub(crate) fn start(cx: &Arc<Context>, tasks: &mut JoinSet<()>, shutdown: &CancellationToken) {
    tasks.spawn(repeat(
        "sweep",
        Duration::from_secs(1),
        cx.clone(),
        shutdown.clone(),
        sweep::sweep,
    ));
    tasks.spawn(repeat(
        "heartbeat",
        Duration::from_secs(20),
        cx.clone(),
        shutdown.clone(),
        heartbeat,
    ));
}

async fn heartbeat(cx: Arc<Context>) -> Result<(), ChoreError> {
    Ok(cx.ledger.effects_seen(cx.router.considered()).await?)
}

async fn repeat<F: Future<Output = Result<(), ChoreError>>>(
    name: &str,
    every: Duration,
    cx: Arc<Context>,
    shutdown: CancellationToken,
    chore: impl Fn(Arc<Context>) -> F,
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
