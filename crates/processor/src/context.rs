//! What all of a processor's tasks share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use hookwell_broker::{Broker, PublishError, Wake};
use hookwell_ledger::reconcile::Subject;
use hookwell_ledger::{EffectId, Ledger, Woken};
use jiff::Timestamp;

use crate::effect::Effect;
use crate::meters::Meters;
use crate::outage::persist;
use crate::route::Router;

pub(crate) struct Context {
    pub ledger: Ledger,
    pub broker: Broker,
    pub router: Router,
    pub effects: HashMap<EffectId, Arc<Effect>>,
    /// What can be reconciled.
    pub subjects: Vec<Subject>,
    pub release: String,
    /// Of the queues' names.
    pub prefix: String,
    pub alerts: crate::upkeep::Alerts,
    pub retention: hookwell_config::Retention,
    pub meters: Arc<Meters>,
}

/// The message for a run that is to be claimed after `delay`.
pub(crate) fn wake(woken: &Woken, delay: Duration) -> Wake {
    let due_at = if delay.is_zero() {
        Ok(Timestamp::UNIX_EPOCH)
    } else {
        Timestamp::now().checked_add(delay)
    };
    Wake {
        run: woken.run.0,
        number: woken.number,
        issued_at: woken.issued_at.as_microsecond(),
        due_at: due_at.unwrap_or(Timestamp::MAX).as_microsecond(),
    }
}

impl Context {
    /// Wakes runs now. One whose effect this replica lacks is left to the sweep of a replica that has it.
    pub async fn wake(&self, runs: &[Woken]) -> Result<(), PublishError> {
        let publish = async |effect: &Arc<Effect>| {
            let own = runs
                .iter()
                .filter(|woken| woken.effect == effect.registered.id);
            let wakes: Vec<_> = own.map(|woken| wake(woken, Duration::ZERO)).collect();
            self.broker
                .publish_wakes(effect.queue(), &wakes, effect.wakes_per_message())
                .await
        };
        try_join_all(self.effects.values().map(publish))
            .await
            .map(drop)
    }

    /// For callers that hold no message: should the broker fail them, the sweep finds the runs.
    pub async fn wake_or_leave(&self, runs: &[Woken]) {
        if let Err(error) = self.wake(runs).await {
            tracing::warn!(%error, runs = runs.len(), "left runs for the sweep to wake");
        }
    }

    /// Returns once the broker has confirmed every wake.
    pub async fn publish(&self, effect: &Effect, wakes: &[Wake]) {
        persist("schedule retries", || {
            self.broker
                .publish_wakes(effect.queue(), wakes, effect.wakes_per_message())
        })
        .await;
    }
}
