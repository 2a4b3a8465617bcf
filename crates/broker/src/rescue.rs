//! Brings events back from the dead and unrouted queues.
//!
//! Both services do this. A policy's `message-ttl` or `delivery-limit` moves events to the dead queue even while no
//! processor runs, and then applies there too, where it would destroy them.

use futures_util::future::join_all;
use tracing::warn;

use crate::{Backoff, Broker, Kind, Message, Queue, Subscription};

/// The queues to give to [`Broker::rescue`].
pub const RESCUED: [Queue; 2] = [Queue::Dead, Queue::Unrouted];
pub const RESCUE_PREFETCH: u16 = 32;

impl Broker {
    /// Keeps moving messages from `inbox` to the events queue, except wakes and rejection reports. Intake quarantines
    /// any that turn out not to be events.
    pub async fn rescue(&self, mut inbox: Subscription) {
        loop {
            let messages = inbox.next_batch(RESCUE_PREFETCH.into()).await;
            join_all(messages.into_iter().map(|message| self.rescue_one(message))).await;
        }
    }

    async fn rescue_one(&self, message: Message) {
        // A wake can be dropped: the ledger has its run, and the sweep wakes that again if it is unfinished.
        let wake = message.kind() == Some(Kind::Wakes) && message.wakes().is_ok();
        if wake || message.kind() == Some(Kind::Rejections) {
            return message.ack();
        }
        let mut backoff = None;
        // The bytes are not decoded, so fields added by a newer release survive.
        while let Err(error) = self.publish_encoded(message.bytes().clone()).await {
            if backoff.is_none() {
                warn!(%error, "cannot return events to their queue; trying again");
            }
            backoff.get_or_insert_with(Backoff::new).wait().await;
            if message.is_stale() {
                return;
            }
        }
        message.ack();
    }
}
