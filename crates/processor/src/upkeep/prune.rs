//! Applies `[retention]`.

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::Retention;
use hookwell_ledger::prune::{Configured, Cursor, Stage};
use hookwell_ledger::{Ledger, Target};
use tokio::time::{Instant, sleep};

use super::error::ChoreError;
use crate::effect::Effect;

pub(super) fn interval(retention: &Retention) -> Duration {
    let shortest = retention.payloads.unwrap_or(Duration::MAX);
    (shortest / 10).clamp(Duration::from_secs(1), Duration::from_secs(300))
}

pub(super) async fn prune(
    ledger: &Ledger,
    effects: &[Arc<Effect>],
    retention: &Retention,
) -> Result<(), ChoreError> {
    let Retention {
        payloads,
        events,
        keys,
        ..
    } = *retention;
    let configured: Vec<_> = effects
        .iter()
        .map(|effect| Configured {
            effect: &effect.registered,
            markers: effect.destination.target().and_then(Target::markers),
        })
        .collect();
    ledger.markers_note(&configured).await?;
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
            && ledger.prune(stage, age, &configured, &mut cursor).await?
        {
            // Resting as long as it worked, pruning takes at most half of one connection's time.
            sleep(started.elapsed()).await;
            started = Instant::now();
        }
        for (id, error) in cursor.passed_over {
            let effect = effects
                .iter()
                .find(|effect| effect.id() == id)
                .map(|effect| &*effect.name);
            tracing::warn!(effect, %error, "cannot delete markers, so their keys are kept for now");
        }
    }
    Ok(())
}
