//! What one attempt works on.

use hookwell_config::{Masks, Scope};
use hookwell_ledger::Claimed;
use hookwell_providers::Provider;
use hookwell_runtime::{TraceParent, Traces};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::Outcome;

/// An expression's budget grows with its event. Up to this size, it is spent in a few milliseconds.
const SMALL_EVENT: usize = 32 * 1024;

pub struct Job<'a> {
    pub run: &'a Claimed,
    pub provider: Provider,
    /// The event, as expressions see it.
    pub scope: Scope,
    /// Whether `scope` holds the provider's current object in place of the event's.
    pub fetched: bool,
    pub trace: TraceParent,
    pub traces: &'a Traces,
    /// Hide the config's secrets in what the destination says.
    pub masks: &'a Masks,
    pub deadline: Instant,
}

impl Job<'_> {
    /// Does work that reads the payload. For a large event, the thread's other tasks move elsewhere first.
    pub fn evaluate<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.scope.size() <= SMALL_EVENT {
            work()
        } else {
            tokio::task::block_in_place(work)
        }
    }
}

/// Waits for a share of what an effect's runs have in common, but leaves most of the attempt's time for its work.
pub async fn share(
    of: &Semaphore,
    permits: u32,
    deadline: Instant,
) -> Result<SemaphorePermit<'_>, Outcome> {
    let patience = deadline.duration_since(Instant::now()) / 4;
    match timeout(patience, of.acquire_many(permits)).await {
        Ok(Ok(share)) => Ok(share),
        _ => Err(Outcome::not_started("it waited too long behind other runs")),
    }
}
