//! An attempt's part in the limits that all replicas share: the rate, the breaker and `Retry-After`.

use std::sync::atomic::Ordering;

use hookwell_ledger::Outcome;
use tokio::time::{Instant, sleep};

use crate::actions::Ended;
use crate::context::Context;
use crate::effect::Effect;

/// A send that has missed its place takes a new one, at most this often.
const RESERVATIONS: usize = 5;

/// Waits for the attempt's place in the effect's rate.
pub(super) async fn pace(cx: &Context, effect: &Effect) -> Result<(), hookwell_ledger::Error> {
    let Some((rate, spacing)) = effect.config.rate.zip(effect.limits.spacing) else {
        return Ok(());
    };
    for _ in 0..RESERVATIONS {
        let asked = Instant::now();
        let wait = Box::pin(cx.ledger.send_reserve(effect.registered.id, spacing)).await?;
        sleep(wait).await;
        // The spacing has a tenth of the period to spare: half for lateness here, half for the way there.
        if asked.elapsed() <= wait + rate.period / 20 {
            break;
        }
    }
    Ok(())
}

/// Tells every replica how the destination is doing. Any answer that settles a run shows it to be up.
pub(super) async fn report(cx: &Context, effect: &Effect, ended: &Ended, answered: bool) {
    let id = effect.registered.id;
    let reported = match ended.outcome {
        Outcome::Error | Outcome::Unknown
            if effect.limits.breaker.is_some() || ended.slows_effect =>
        {
            effect.failing.store(true, Ordering::Relaxed);
            let slow_for = ended
                .retry_after
                .filter(|_| ended.slows_effect)
                .unwrap_or_default();
            Box::pin(cx.ledger.effect_failed(
                id,
                &effect.limits,
                slow_for.min(effect.config.retry.max),
            ))
            .await
        }
        Outcome::Processed | Outcome::GaveUp
            if (answered || ended.outcome == Outcome::Processed)
                && effect.failing.swap(false, Ordering::Relaxed) =>
        {
            Box::pin(cx.ledger.effect_recovered(id)).await
        }
        _ => Ok(()),
    };
    if let Err(error) = reported {
        tracing::debug!(%error, "cannot update the breaker");
    }
}
