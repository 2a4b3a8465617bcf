//! One attempt of a claimed run.

use std::time::Duration;

use hookwell_ledger::{Attempt, Claimed, Content, Fault, Outcome, StoredEvent, Verdict};
use hookwell_runtime::TraceParent;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::limits;
use crate::actions::{Ended, Job, share};
use crate::context::Context;
use crate::effect::{Effect, LARGE_BODY_BYTES};
use crate::retry;

/// The end of a lease is kept for recording the result.
const RECORDING_TIME: Duration = Duration::from_secs(1);

/// With no verdict if the ledger already has the result. Rare steps are boxed, or every attempt would copy their size.
pub(super) async fn make(
    cx: &Context,
    effect: &Effect,
    run: &Claimed,
    lease_ends: Instant,
) -> (Attempt, Option<Verdict>) {
    let mut span = crate::spans::attempt(cx, effect, run);
    let trace = span.place();
    let mut attempt = Attempt {
        run: run.run,
        number: run.attempt,
        outcome: Outcome::Processed,
        fault: None,
        status: None,
        rows: None,
        response: None,
        release: Some(cx.release.clone()),
        trace_id: Some(trace.trace_id()),
    };
    let deadline = (Instant::now() + effect.config.timeout).min(lease_ends - RECORDING_TIME);
    let ended = perform(cx, effect, run, &mut attempt, trace, deadline)
        .await
        .unwrap_or_else(|ended| ended);
    cx.meters.attempted(effect, ended.outcome);
    ended.fault.iter().for_each(|fault| span.fail(&fault.cause));
    drop(span);
    // What a worker learns after its lease has ended is old news.
    if Instant::now() < lease_ends && !ended.deferred {
        limits::report(cx, effect, &ended, attempt.status.is_some()).await;
    }
    if ended.recorded {
        return (attempt, None);
    }
    let verdict = match ended.deferred {
        true => Verdict::Defer,
        false => retry::verdict(
            &effect.config.retry,
            ended.outcome,
            run.spent,
            ended.retry_after,
        ),
    };
    if let Some(fault) = &ended.fault {
        tracing::warn!(effect = &*effect.name, run = %run.run, attempt = run.attempt, cause = fault.cause, ?verdict, trace_id = attempt.trace_id, "an attempt failed");
    }
    (
        Attempt {
            outcome: ended.outcome,
            fault: ended
                .fault
                .map(|fault| Fault::new(fault.cause, effect.masks.apply(fault.message))),
            ..attempt
        },
        Some(verdict),
    )
}

async fn perform(
    cx: &Context,
    effect: &Effect,
    run: &Claimed,
    attempt: &mut Attempt,
    trace: TraceParent,
    deadline: Instant,
) -> Result<Ended, Ended> {
    let event = run.event.as_ref().ok_or_else(body_gone)?;
    let (content, _memory) = timeout_at(deadline, content(cx, effect, event, deadline))
        .await
        .map_err(|_| too_late())??;
    if run.placeholder {
        return Box::pin(reroute(cx, effect, run, event, &content)).await;
    }
    let provider = cx
        .router
        .provider(&event.facts.source)
        .map_err(Ended::error)?;
    let scope = crate::route::scope(provider, &event.facts, &content);
    let mut job = Job {
        run,
        provider,
        scope,
        fetched: false,
        trace,
        traces: &cx.meters.traces,
        masks: &effect.masks,
        deadline,
    };
    if let Some(current) = effect.action.fetcher.current(&job, &event.facts).await? {
        (job.scope, job.fetched) = (current, true);
    }
    timeout_at(deadline, limits::pace(cx, effect))
        .await
        .map_err(|_| too_late())?
        .map_err(ledger_away)?;
    // A process that was frozen past its lease must not act on waking.
    if Instant::now() >= deadline {
        return Err(too_late());
    }
    effect.action.perform(&job, attempt).await
}

/// Large bodies are read only as the effect's share of memory allows.
async fn content<'a>(
    cx: &Context,
    effect: &'a Effect,
    event: &StoredEvent,
    deadline: Instant,
) -> Result<(Content, Option<SemaphorePermit<'a>>), Ended> {
    if let Some(content) = &event.content {
        return Ok((content.clone(), None));
    }
    let size = event.size.ok_or_else(body_gone)?;
    let memory = share(&effect.large_bodies, size.min(LARGE_BODY_BYTES), deadline).await?;
    let content = Box::pin(cx.ledger.content(event.id))
        .await
        .map_err(ledger_away)?;
    Ok((content.ok_or_else(body_gone)?, Some(memory)))
}

/// A placeholder is never performed: its event goes through routing again, and so through the unique key.
async fn reroute(
    cx: &Context,
    effect: &Effect,
    run: &Claimed,
    event: &StoredEvent,
    content: &Content,
) -> Result<Ended, Ended> {
    let routed = cx
        .router
        .route_again(effect, &event.facts, content)
        .map_err(Ended::gave_up)?;
    let replaced =
        cx.ledger
            .placeholder_replace(run, event.id, routed.as_ref().map_err(String::as_str));
    cx.wake_or_leave(&replaced.await.map_err(ledger_away)?)
        .await;
    Ok(Ended::recorded())
}

fn body_gone() -> Ended {
    Ended::gave_up(Fault::new(
        "body gone",
        "the event's body has been pruned or erased",
    ))
}

fn too_late() -> Ended {
    Ended::error(Fault::new(
        "timeout",
        "the attempt's time ran out before it could start",
    ))
}

fn ledger_away(error: hookwell_ledger::Error) -> Ended {
    Ended::error(Fault::new("ledger unavailable", error))
}
