//! Whether the processor can do its job now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hookwell_broker::Broker;
use hookwell_ledger::Ledger;
use tokio::time::{sleep, timeout};

use crate::progress::Probe;

const PING_EVERY: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Readiness {
    broker: Broker,
    probes: Vec<(String, Probe)>,
    ledger_away: AtomicBool,
}

impl Readiness {
    /// Each probe says whether the named queue is being consumed.
    pub fn new(broker: Broker, probes: Vec<(String, Probe)>) -> Self {
        Self {
            broker,
            probes,
            ledger_away: AtomicBool::new(false),
        }
    }

    /// Each part that is not ready.
    pub fn missing(&self) -> Vec<String> {
        let mut missing = Vec::new();
        if self.ledger_away.load(Ordering::Relaxed) {
            missing.push("the ledger is away".to_owned());
        }
        missing.extend(self.broker.status().err().map(|error| error.to_string()));
        let troubled = self.broker.troubled_queues();
        for (queue, cause) in &troubled {
            missing.push(format!("queue {queue} cannot be used: {cause}"));
        }
        for (queue, consumed) in &self.probes {
            if !consumed() && !troubled.contains_key(queue) {
                missing.push(format!("queue {queue} is not being consumed"));
            }
        }
        missing
    }

    pub async fn watch_ledger(self: Arc<Self>, ledger: Ledger) {
        loop {
            sleep(PING_EVERY).await;
            let answered = matches!(timeout(PING_TIMEOUT, ledger.ping()).await, Ok(Ok(())));
            self.ledger_away.store(!answered, Ordering::Relaxed);
        }
    }
}
