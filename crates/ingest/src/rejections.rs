//! Reports refused requests through the broker: one small message a second at most, however many there are.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hookwell_broker::Rejection;
use jiff::Timestamp;

use crate::handler::Current;
use crate::refusal::Refusal;

const EVERY: Duration = Duration::from_secs(1);

/// A configured source and a fixed word, so a sender cannot make more of these.
type Kind = (Option<Arc<str>>, &'static str);

#[derive(Default)]
pub(crate) struct Rejections(Mutex<HashMap<Kind, Rejection>>);

impl Rejections {
    pub fn note(&self, source: Option<&Arc<str>>, refusal: &Refusal, peer: Option<SocketAddr>) {
        let (status, label) = refusal.kind();
        let latest = Rejection {
            at: Timestamp::now().as_microsecond(),
            source: source.map(|name| name.to_string()),
            status: status.as_u16().into(),
            cause: refusal.to_string(),
            peer: peer.map(|peer| peer.ip().to_string()),
            count: 1,
        };
        let mut pending = self.pending();
        let entry = pending.entry((source.cloned(), label)).or_default();
        *entry = Rejection {
            count: entry.count + 1,
            ..latest
        };
    }

    /// While the broker is away the counts go on growing, so its outage is reported too.
    pub async fn report(&self, current: &Current) {
        loop {
            tokio::time::sleep(EVERY).await;
            let broker = current.borrow().broker.clone();
            if broker.is_ready() {
                let due: Vec<_> = self
                    .pending()
                    .drain()
                    .map(|(_, rejection)| rejection)
                    .collect();
                if !due.is_empty() {
                    let _ = broker.publish_rejections(due).await;
                }
            }
        }
    }

    fn pending(&self) -> MutexGuard<'_, HashMap<Kind, Rejection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
