//! How far an effect's worker has come through its queue. The sweep uses it to tell a lost wake from a queued one.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

/// Says whether a subscription is live.
pub(crate) type Probe = Box<dyn Fn() -> bool + Send + Sync>;

#[derive(Default)]
pub(crate) struct Progress {
    idle: AtomicBool,
    /// The latest issue time among the wakes taken, in Unix microseconds.
    newest: AtomicI64,
    /// None while the effect is paused.
    subscription: Mutex<Option<Probe>>,
}

impl Progress {
    pub(crate) fn set_subscription(&self, probe: Option<Probe>) {
        *self
            .subscription
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = probe;
    }

    /// True also while the effect is paused, since it is then not meant to consume.
    pub(crate) fn is_consuming(&self) -> bool {
        self.subscription
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .is_none_or(|live| live())
    }

    pub(crate) fn set_idle(&self, idle: bool) {
        self.idle.store(idle, Ordering::Relaxed);
    }

    pub(crate) fn took(&self, issued_at: i64) {
        self.newest.fetch_max(issued_at, Ordering::Relaxed);
    }

    /// Queues are first in, first out, so a wake issued well before this time is not in the queue. None means that the
    /// queue is empty.
    pub(crate) fn reached(&self) -> Option<Timestamp> {
        let newest =
            Timestamp::from_microsecond(self.newest.load(Ordering::Relaxed)).unwrap_or_default();
        (!self.idle.load(Ordering::Relaxed)).then_some(newest)
    }
}
