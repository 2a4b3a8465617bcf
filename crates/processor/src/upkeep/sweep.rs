//! Wakes the runs whose worker died or whose message was lost.

use std::sync::Arc;
use std::time::Duration;

use hookwell_ledger::{Attempt, Expired, Fault, Outcome, Verdict};

use super::ChoreError;
use crate::context::Context;
use crate::effect::Effect;
use crate::retry;

/// How long a wake may be on its way before it counts as lost.
const GRACE: Duration = Duration::from_secs(5);
const BATCH: i64 = 2000;

pub(super) async fn sweep(cx: Arc<Context>) -> Result<(), ChoreError> {
    // Without the broker, new wake numbers would void messages that are safe and replace them with nothing.
    if !cx.broker.is_ready() {
        return Ok(());
    }
    for effect in cx.effects.values() {
        expire_leases(&cx, effect).await?;
        let lost = cx
            .ledger
            .rewake(
                effect.registered.id,
                effect.progress.reached(),
                GRACE,
                BATCH,
            )
            .await?;
        if !lost.is_empty() {
            tracing::info!(
                effect = &*effect.name,
                runs = lost.len(),
                "waking overdue runs"
            );
            cx.wake(&lost).await?;
        }
    }
    Ok(())
}

pub(super) async fn reexamine_held(cx: Arc<Context>) -> Result<(), ChoreError> {
    for effect in cx.effects.keys().filter(|_| cx.broker.is_ready()) {
        cx.wake(&cx.ledger.reexamine_held(*effect, BATCH).await?)
            .await?;
    }
    Ok(())
}

async fn expire_leases(cx: &Context, effect: &Effect) -> Result<(), ChoreError> {
    let expired = cx
        .ledger
        .expired_leases(effect.registered.id, BATCH)
        .await?;
    if expired.is_empty() {
        return Ok(());
    }
    tracing::warn!(
        effect = &*effect.name,
        runs = expired.len(),
        "leases expired"
    );
    let attempts: Vec<_> = expired.iter().map(abandoned).collect();
    let verdicts = expired.iter().map(|lease| {
        match retry::verdict(&effect.config.retry, Outcome::Unknown, lease.spent, None) {
            // The lease was wait enough.
            Verdict::Retry(_) => Verdict::Retry(Duration::ZERO),
            last => last,
        }
    });
    let results: Vec<_> = attempts.iter().zip(verdicts).collect();
    let retries: Vec<_> = cx
        .ledger
        .finish(&results)
        .await?
        .retries
        .into_values()
        .collect();
    Ok(cx.wake(&retries).await?)
}

fn abandoned(lease: &Expired) -> Attempt {
    Attempt {
        run: lease.run,
        number: lease.attempt,
        outcome: Outcome::Unknown,
        fault: Some(Fault::new(
            "lease expired",
            "the lease expired before the worker reported back",
        )),
        status: None,
        rows: None,
        response: None,
        release: None,
        trace_id: None,
    }
}
