//! Records attempts in batches, wakes what waited for them, and only then settles their messages.

use std::sync::Arc;

use hookwell_ledger::{Attempt, Finished, Hash, Outcome, RunState, Verdict, Woken};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::GATHER;
use super::ticket::Ticket;
use crate::context::{Context, wake};
use crate::effect::Effect;
use crate::outage::persist;

/// A busy worker waits a moment for this many results, since each statement costs the ledger as much as several rows.
const FULL_BATCH: usize = 96;

pub(super) struct Report {
    pub attempt: Attempt,
    /// None if the attempt's own transaction has recorded it.
    pub verdict: Option<Verdict>,
    pub object: Option<Hash>,
    pub had_turn: bool,
    /// Of its event. None for a placeholder, which performs nothing.
    pub received_at: Option<jiff::Timestamp>,
    pub ticket: Ticket,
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
        // With `concurrency`, the next attempts wait for this very statement.
        if (2..FULL_BATCH).contains(&batch.len()) && effect.config.concurrency.is_none() {
            let fill = async {
                while batch.len() < FULL_BATCH
                    && reports.recv_many(&mut batch, usize::MAX).await > 0
                {}
            };
            let _ = tokio::time::timeout(GATHER, fill).await;
        }
        let results: Vec<_> = batch
            .iter()
            .filter_map(|report| Some((&report.attempt, report.verdict?)))
            .collect();
        let finished = match results.is_empty() {
            true => Finished::default(),
            false => persist("record attempts", || cx.ledger.finish(&results)).await,
        };
        effect.recorded.notify_one();
        let released = release_held(&cx, &effect, &batch).await;

        let (mut retries, mut retried) = (Vec::new(), Vec::new());
        for Report {
            attempt,
            verdict,
            ticket,
            received_at,
            ..
        } in batch.drain(..)
        {
            let held = finished.ended.contains(&attempt.run);
            let state = match verdict {
                None => received_at.map(|_| RunState::Processed),
                Some(verdict) => verdict.final_state().filter(|_| held),
            };
            state.inspect(|state| cx.meters.ended(&effect, *state, received_at));
            match (verdict, finished.retries.get(&attempt.run)) {
                (Some(verdict), Some(woken)) if let Some(delay) = verdict.delay() => {
                    retries.push(wake(woken, delay));
                    retried.push(ticket);
                }
                (Some(Verdict::Failed | Verdict::DeadLetter), _) if held => ticket.reject(),
                _ => ticket.ack(),
            }
        }
        if !retries.is_empty() || !released.is_empty() {
            let (cx, effect) = (cx.clone(), effect.clone());
            acks.spawn(async move {
                tokio::join!(cx.publish(&effect, &retries), cx.wake_or_leave(&released));
                retried.into_iter().for_each(Ticket::ack);
            });
        }
    }
}

async fn release_held(cx: &Context, effect: &Effect, batch: &[Report]) -> Vec<Woken> {
    let objects = |of: fn(&Report) -> bool| {
        batch
            .iter()
            .filter(move |report| of(report))
            .filter_map(|report| report.object)
    };
    let turns: Vec<_> = objects(|report| report.had_turn).collect();
    let processed: Vec<_> = objects(|report| report.attempt.outcome == Outcome::Processed)
        .filter(|_| effect.has_dependants)
        .collect();
    if turns.is_empty() && processed.is_empty() {
        return Vec::new();
    }
    persist("wake held runs", || {
        cx.ledger
            .release_held(effect.registered.id, &turns, &processed)
    })
    .await
}
