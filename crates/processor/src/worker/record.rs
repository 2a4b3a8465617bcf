//! Records attempts in batches, and only then settles their messages.

use std::sync::Arc;

use hookwell_broker::Message;
use hookwell_ledger::{Attempt, Verdict};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::context::{Context, wake};
use crate::effect::Effect;
use crate::outage::persist;

pub(super) struct Report {
    pub attempt: Attempt,
    pub verdict: Verdict,
    pub message: Message,
}

/// Runs until every sender is gone.
pub(super) async fn run(
    cx: Arc<Context>,
    effect: Arc<Effect>,
    mut reports: mpsc::Receiver<Report>,
    acks: TaskTracker,
) {
    let mut batch = Vec::new();
    while reports.recv_many(&mut batch, usize::MAX).await > 0 {
        let results: Vec<_> = batch
            .iter()
            .map(|report| (&report.attempt, report.verdict))
            .collect();
        let finished = persist("record attempts", || cx.ledger.finish(&results)).await;
        let (mut retries, mut retried) = (Vec::new(), Vec::new());
        for Report {
            attempt,
            verdict,
            message,
        } in batch.drain(..)
        {
            match (verdict, finished.retries.get(&attempt.run)) {
                (Verdict::Retry(delay), Some(woken)) => {
                    retries.push(wake(woken, delay));
                    retried.push(message);
                }
                (Verdict::Failed | Verdict::DeadLetter, _)
                    if finished.ended.contains(&attempt.run) =>
                {
                    message.reject()
                }
                _ => message.ack(),
            }
        }
        if !retries.is_empty() {
            let (cx, effect) = (cx.clone(), effect.clone());
            acks.spawn(async move {
                cx.publish(&effect, &retries).await;
                retried.into_iter().for_each(Message::ack);
            });
        }
    }
}
