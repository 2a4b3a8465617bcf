//! Whether the processor can do its job now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hookwell_broker::Broker;
use hookwell_ledger::Ledger;
use tokio::time::{sleep, timeout};

const PING_EVERY: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Probe = Box<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Readiness {
    broker: Broker,
    probes: Vec<Probe>,
    ledger_away: AtomicBool,
}

impl Readiness {
    /// Each probe says whether a queue is being consumed.
    pub fn new(broker: Broker, probes: Vec<Probe>) -> Self {
        Self {
            broker,
            probes,
            ledger_away: AtomicBool::new(false),
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let Self { broker, probes, .. } = self;
        if self.ledger_away.load(Ordering::Relaxed) {
            return Err("the ledger is away".to_owned());
        }
        broker.status().map_err(|error| error.to_string())?;
        probes
            .iter()
            .all(|consumed| consumed())
            .then_some(())
            .ok_or_else(|| "not every queue is being consumed".to_owned())
    }

    pub async fn watch_ledger(self: Arc<Self>, ledger: Ledger) {
        loop {
            sleep(PING_EVERY).await;
            let answered = matches!(timeout(PING_TIMEOUT, ledger.ping()).await, Ok(Ok(())));
            self.ledger_away.store(!answered, Ordering::Relaxed);
        }
    }
}
