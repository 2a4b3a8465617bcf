//! Publishes wakes: the messages that tell an effect's worker to look at a run.

mod ticket;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use hookwell_broker::{Broker, PublishError, Wake};
use hookwell_ledger::Woken;
use hookwell_runtime::persist;
use jiff::Timestamp;

pub(crate) use self::ticket::Ticket;
use crate::effect::{Effect, Effects};

#[derive(Clone)]
pub(crate) struct Waker {
    pub broker: Broker,
    pub effects: Effects,
}

impl Waker {
    /// Wakes runs now. One whose effect this replica lacks is left to the sweep of a replica that has it.
    pub async fn wake(&self, runs: &[Woken]) -> Result<(), PublishError> {
        let publish = async |effect: &Arc<Effect>| {
            let own = runs.iter().filter(|woken| woken.effect == effect.id());
            let wakes: Vec<_> = own.map(|woken| wake(woken, Duration::ZERO)).collect();
            self.publish(effect, &wakes).await
        };
        try_join_all(self.effects.iter().map(publish))
            .await
            .map(drop)
    }

    /// For callers that hold no message: should the broker fail them, the sweep finds the runs.
    pub async fn wake_or_leave(&self, runs: &[Woken]) {
        if let Err(error) = self.wake(runs).await {
            tracing::warn!(%error, runs = runs.len(), "left runs for the sweep to wake");
        }
    }

    /// Sends wakes through the retry ladder. The messages that they replace are acked once the broker has confirmed them.
    pub async fn wake_later(&self, effect: &Effect, wakes: Vec<(Wake, Ticket)>) {
        let (wakes, replaced): (Vec<_>, Vec<_>) = wakes.into_iter().unzip();
        persist("schedule retries", || self.publish(effect, &wakes)).await;
        replaced.into_iter().for_each(Ticket::ack);
    }

    async fn publish(&self, effect: &Effect, wakes: &[Wake]) -> Result<(), PublishError> {
        self.broker
            .publish_wakes(effect.queue(), wakes, effect.wakes_per_message())
            .await
    }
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
