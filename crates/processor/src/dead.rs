//! Keeps messages that cannot be used where a person can see them.

use hookwell_broker::Message;

use crate::context::Context;
use crate::outage::persist;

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
