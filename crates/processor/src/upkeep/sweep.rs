//! Wakes the runs whose worker died or whose message was lost.

use std::time::Duration;

use hookwell_destinations::Outcome;
use hookwell_ledger::{Attempt, Expired, Ledger};
use hookwell_model::{Fault, Verdict};

use super::error::ChoreError;
use crate::effect::Effect;
use crate::record::verdict;
use crate::wakes::Waker;

/// How long a wake may be on its way before it counts as lost.
const GRACE: Duration = Duration::from_secs(5);
const BATCH: i64 = 2000;

pub(super) async fn sweep(ledger: &Ledger, waker: &Waker) -> Result<(), ChoreError> {
    // Without the broker, new wake numbers would void messages that are safe and replace them with nothing.
    if !waker.broker.is_ready() {
        return Ok(());
    }
    for effect in waker.effects.iter() {
        expire_leases(ledger, waker, effect).await?;
        let lost = ledger
            .rewake(effect.id(), effect.progress.reached(), GRACE, BATCH)
            .await?;
        if !lost.is_empty() {
            tracing::info!(
                effect = &*effect.name,
                runs = lost.len(),
                "waking overdue runs"
            );
            waker.wake(&lost).await?;
        }
    }
    Ok(())
}

/// Looks again at `waiting` runs, in case what they waited for ended without waking them.
pub(super) async fn reexamine_held(ledger: &Ledger, waker: &Waker) -> Result<(), ChoreError> {
    for effect in waker.effects.iter().filter(|_| waker.broker.is_ready()) {
        waker
            .wake(&ledger.reexamine_held(effect.id(), BATCH).await?)
            .await?;
    }
    Ok(())
}

async fn expire_leases(ledger: &Ledger, waker: &Waker, effect: &Effect) -> Result<(), ChoreError> {
    let expired = ledger.expired_leases(effect.id(), BATCH).await?;
    if expired.is_empty() {
        return Ok(());
    }
    tracing::warn!(
        effect = &*effect.name,
        runs = expired.len(),
        "leases expired"
    );
    let outcome = Outcome::Unknown(Fault::new(
        "lease expired",
        "the lease expired before the worker reported back",
    ));
    let attempts: Vec<_> = expired
        .iter()
        .map(|lease| abandoned(lease, &outcome))
        .collect();
    let results = attempts
        .iter()
        .zip(&expired)
        .filter_map(|(attempt, lease)| {
            match verdict(&effect.config.retry, &outcome, lease.spent)? {
                // The run has waited long enough, for its lease to end.
                Verdict::Retry(_) => Some((attempt, Verdict::Retry(Duration::ZERO))),
                last => Some((attempt, last)),
            }
        });
    let results: Vec<_> = results.collect();
    let retries: Vec<_> = ledger
        .finish(&results)
        .await?
        .retries
        .into_values()
        .collect();
    Ok(waker.wake(&retries).await?)
}

fn abandoned(lease: &Expired, outcome: &Outcome) -> Attempt {
    Attempt {
        run: lease.run,
        number: lease.attempt,
        outcome: outcome.kind(),
        fault: outcome.fault().cloned(),
        status: None,
        rows: None,
        response: None,
        release: None,
        trace_id: None,
    }
}
