//! Makes one attempt of a claimed run: loads its event, waits for the rate, and calls the destination.

mod fetch;
mod limits;

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::Masks;
use hookwell_destinations::{Job, Outcome, share};
use hookwell_ledger::{Attempt, Claimed, Ledger, StoredEvent};
use hookwell_model::{Content, Fault, OutcomeKind};
use hookwell_runtime::TraceParent;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

pub(crate) use self::fetch::Fetcher;
pub(crate) use self::limits::BreakerFeed;
use crate::effect::Effect;
use crate::meters::Meters;
use crate::record::{Report, verdict};
use crate::route::{Router, scope};
use crate::wakes::{Ticket, Waker};

/// The end of a lease is kept for recording the result.
const RECORDING_TIME: Duration = Duration::from_secs(1);

/// Large bodies do not come with their claim. An effect holds at most this much of them at once.
pub(crate) const LARGE_BODY_BYTES: u32 = 64 * 1024 * 1024;

/// Makes one effect's attempts. Rare steps are boxed, so that they do not enlarge every attempt's future.
pub(crate) struct Attempter {
    pub effect: Arc<Effect>,
    pub ledger: Ledger,
    pub router: Arc<Router>,
    pub waker: Waker,
    pub meters: Arc<Meters>,
    pub fetcher: Fetcher,
    pub breaker: BreakerFeed,
    pub large_bodies: Semaphore,
    pub masks: Masks,
    pub release: String,
    /// The name of the effect's queue, for spans.
    pub queue: String,
}

impl Attempter {
    pub async fn attempt(&self, run: Claimed, lease_ends: Instant, ticket: Ticket) -> Report {
        let effect = &*self.effect;
        let mut span = crate::spans::attempt(&self.meters.traces, &self.queue, effect, &run);
        let trace = span.place();
        // It starts as `Processed`, because a SQL effect stores this row in the transaction that does its work.
        let mut attempt = Attempt {
            run: run.run,
            number: run.attempt,
            outcome: OutcomeKind::Processed,
            fault: None,
            status: None,
            rows: None,
            response: None,
            release: Some(self.release.clone()),
            trace_id: Some(trace.trace_id()),
        };
        let deadline = (Instant::now() + effect.config.timeout).min(lease_ends - RECORDING_TIME);
        let outcome = match self.prepare(&run, trace, deadline).await {
            Ok((job, _memory)) => effect.destination.perform(&job, &mut attempt).await,
            Err(outcome) => outcome,
        };
        attempt.outcome = outcome.kind();
        self.meters.attempted(effect, attempt.outcome);
        outcome.fault().inspect(|fault| span.fail(&fault.cause));
        drop(span);
        // After its lease, an attempt's news of the destination may be out of date.
        if Instant::now() < lease_ends {
            self.breaker
                .report(&self.ledger, effect, &outcome, attempt.status.is_some())
                .await;
        }
        let verdict = verdict(&effect.config.retry, &outcome, run.spent);
        if let Some((fault, verdict)) = outcome.fault().zip(verdict) {
            tracing::warn!(effect = &*effect.name, run = %run.run, attempt = run.attempt, cause = fault.cause, ?verdict, trace_id = attempt.trace_id, "an attempt failed");
            attempt.fault = Some(Fault::new(
                &fault.cause,
                self.masks.apply(fault.message.clone()),
            ));
        }
        let performed = run.event.filter(|_| !run.placeholder);
        Report {
            attempt,
            verdict,
            object: run.object,
            had_turn: run.turn.is_some(),
            received_at: performed.map(|event| event.received_at),
            ticket,
        }
    }

    /// The job for the destination, or else the outcome of an attempt that ends before it gets there.
    async fn prepare<'a>(
        &'a self,
        run: &'a Claimed,
        trace: TraceParent,
        deadline: Instant,
    ) -> Result<(Job<'a>, Option<SemaphorePermit<'a>>), Outcome> {
        let event = run.event.as_ref().ok_or_else(body_gone)?;
        let content = timeout_at(deadline, self.content(event, deadline)).await;
        let (content, memory) = content.map_err(|_| too_late())??;
        if run.placeholder {
            return Err(Box::pin(self.reroute(run, event, &content)).await);
        }
        let provider = self
            .router
            .provider(&event.facts.source)
            .map_err(Outcome::Error)?;
        let mut job = Job {
            run,
            provider,
            scope: scope(provider, &event.facts, &content),
            fetched: false,
            trace,
            traces: &self.meters.traces,
            masks: &self.masks,
            deadline,
        };
        if let Some(current) = self.fetcher.current(&job, &event.facts).await? {
            (job.scope, job.fetched) = (current, true);
        }
        let paced = timeout_at(deadline, limits::pace(&self.ledger, &self.effect)).await;
        paced.map_err(|_| too_late())?.map_err(ledger_away)?;
        // A process that was frozen past its lease must not send when it resumes.
        if Instant::now() >= deadline {
            return Err(too_late());
        }
        Ok((job, memory))
    }

    /// The event's headers and body. A large body is read only when the effect's share of memory has room for it.
    async fn content(
        &self,
        event: &StoredEvent,
        deadline: Instant,
    ) -> Result<(Content, Option<SemaphorePermit<'_>>), Outcome> {
        if let Some(content) = &event.content {
            return Ok((content.clone(), None));
        }
        let size = event.size.ok_or_else(body_gone)?;
        let memory = share(&self.large_bodies, size.min(LARGE_BODY_BYTES), deadline).await?;
        let content = Box::pin(self.ledger.content(event.id))
            .await
            .map_err(ledger_away)?;
        Ok((content.ok_or_else(body_gone)?, Some(memory)))
    }

    /// A placeholder is never performed: its event goes through routing again, and so through the unique key.
    async fn reroute(&self, run: &Claimed, event: &StoredEvent, content: &Content) -> Outcome {
        let routed = match self.router.route_again(&self.effect, &event.facts, content) {
            Ok(routed) => routed,
            Err(fault) => return Outcome::GaveUp(fault),
        };
        let routed = routed.as_ref().map_err(String::as_str);
        match self.ledger.placeholder_replace(run, event.id, routed).await {
            Ok(woken) => self.waker.wake_or_leave(&woken).await,
            Err(error) => return ledger_away(error),
        }
        Outcome::Recorded
    }
}

fn body_gone() -> Outcome {
    Outcome::GaveUp(Fault::new(
        "body gone",
        "the event's body has been pruned or erased",
    ))
}

fn too_late() -> Outcome {
    Outcome::Error(Fault::new(
        "timeout",
        "the attempt's time ran out before it could start",
    ))
}

fn ledger_away(error: hookwell_ledger::Error) -> Outcome {
    Outcome::Error(Fault::new("ledger unavailable", error))
}
