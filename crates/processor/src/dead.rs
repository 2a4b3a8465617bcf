//! Drains the dead and unrouted queues, so that nothing is left where nobody looks.

use std::sync::Arc;

use hookwell_broker::{Kind, Message, Subscription};
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::intake;
use crate::outage::persist;

pub(crate) const PREFETCH: u16 = 32;

pub(crate) async fn run(cx: Arc<Context>, mut inbox: Subscription, shutdown: CancellationToken) {
    let drain = async {
        loop {
            for message in inbox.next_batch(PREFETCH.into()).await {
                rescue(&cx, &message).await;
                message.ack();
            }
        }
    };
    shutdown.run_until_cancelled(drain).await;
}

async fn rescue(cx: &Context, message: &Message) {
    // The ledger already holds a wake's run: as dead, or as unfinished and so the sweep's.
    let wake = message.kind() == Some(Kind::Wakes) && message.wakes().is_ok();
    if wake || message.kind() == Some(Kind::Rejections) {
        return;
    }
    match tokio::task::block_in_place(|| intake::decode(message)) {
        Ok(_) => persist("return events to intake", || cx.broker.republish(message)).await,
        Err(cause) => quarantine(cx, message, &cause.to_string()).await,
    }
}

pub(crate) async fn quarantine(cx: &Context, message: &Message, cause: &str) {
    persist("quarantine a message", || {
        cx.ledger.quarantine(message.bytes(), cause)
    })
    .await;
    tracing::error!(
        cause,
        bytes = message.bytes().len(),
        "quarantined a message"
    );
}
