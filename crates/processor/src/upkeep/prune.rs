//! Applies `[retention]`.

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::Retention;
use hookwell_ledger::prune::{Cursor, Stage};
use tokio::time::{Instant, sleep};

use super::ChoreError;
use crate::context::Context;

pub(super) fn interval(retention: &Retention) -> Duration {
    let shortest = retention.payloads.unwrap_or(Duration::MAX);
    (shortest / 10).clamp(Duration::from_secs(1), Duration::from_secs(300))
}

pub(super) async fn prune(cx: Arc<Context>) -> Result<(), ChoreError> {
    let Retention {
        payloads,
        events,
        keys,
        ..
    } = cx.retention;
    for (stage, age) in [
        (Stage::Payloads, payloads),
        (Stage::Events, events),
        (Stage::History, events),
        (Stage::EventKeys, keys),
        (Stage::RunKeys, keys),
        (Stage::ObjectVersions, keys),
    ] {
        let (mut cursor, mut started) = (Cursor::default(), Instant::now());
        while let Some(age) = age
            && cx.ledger.prune(stage, age, &mut cursor).await?
        {
            // Takes at most half of one connection's time.
            sleep(started.elapsed()).await;
            started = Instant::now();
        }
    }
    Ok(())
}
