//! One wake's part in settling the message that it shares with others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use hookwell_broker::{Message, Wake};

/// If any ticket is dropped unsettled, the whole message returns to its queue. Its other wakes then claim nothing.
pub(crate) struct Ticket(Arc<Shared>);

struct Shared {
    message: Option<Message>,
    unsettled: AtomicUsize,
    rejected: AtomicBool,
}

impl Ticket {
    /// The message's wakes, each with its ticket. A message that holds none is rejected.
    pub fn split(message: Message) -> impl Iterator<Item = (Wake, Ticket)> {
        let wakes = message.wakes().unwrap_or_default();
        let shared = Arc::new(Shared {
            message: Some(message),
            unsettled: wakes.len().into(),
            rejected: wakes.is_empty().into(),
        });
        wakes
            .into_iter()
            .map(move |wake| (wake, Ticket(shared.clone())))
    }

    pub fn ack(self) {
        self.0.unsettled.fetch_sub(1, Ordering::Relaxed);
    }

    /// The message goes to the dead-letter exchange, once its other wakes are settled.
    pub fn reject(self) {
        self.0.rejected.store(true, Ordering::Relaxed);
        self.ack();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        match self
            .message
            .take()
            .filter(|_| *self.unsettled.get_mut() == 0)
        {
            Some(message) if *self.rejected.get_mut() => message.reject(),
            Some(message) => message.ack(),
            None => {}
        }
    }
}
