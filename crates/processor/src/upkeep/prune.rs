//! Applies `[retention]`.

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::Retention;
use hookwell_ledger::Target;
use hookwell_ledger::prune::{Configured, Cursor, Stage};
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
    let effects: Vec<_> = (cx.effects.values())
        .map(|effect| Configured {
            effect: &effect.registered,
            markers: effect.action.target().and_then(Target::markers),
        })
        .collect();
    cx.ledger.markers_note(&effects).await?;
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
            && cx.ledger.prune(stage, age, &effects, &mut cursor).await?
        {
            // Takes at most half of one connection's time.
            sleep(started.elapsed()).await;
            started = Instant::now();
        }
        for (effect, error) in cursor.passed_over {
            let effect = cx.effects.get(&effect).map(|effect| &*effect.name);
            tracing::warn!(effect, %error, "cannot delete markers, so their keys are kept for now");
        }
    }
    Ok(())
}
