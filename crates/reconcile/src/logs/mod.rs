//! A pass over a provider's event log: works out the span of time to read, and has the provider's module read it.

mod described;
mod github;
mod recovery;
mod stripe;

use std::time::Duration;

use hookwell_config::{Log, Reconcile};
use jiff::Timestamp;

use self::recovery::Recovery;
use crate::pass::{ActivePass, PassError};

/// Gives the time up to which the log has now been read, unless the pass has left a gap before its span.
pub(crate) async fn recover(
    active: &ActivePass<'_>,
    settings: &Reconcile,
) -> Result<Option<Timestamp>, PassError> {
    let (pass, source) = (&active.pass, active.source);
    let earlier = |time: Timestamp, by: Duration| time.checked_sub(by).unwrap_or(Timestamp::MIN);
    let mark = active.ledger.watermark(&source.name).await?;
    let first_seen = mark
        .as_ref()
        .map_or(pass.started_at, |mark| mark.first_seen_at);
    let unread = mark
        .and_then(|mark| mark.read_up_to)
        .unwrap_or(first_seen)
        .max(first_seen);
    let usual = earlier(unread, settings.overlap)
        .max(first_seen)
        .max(source.start_at.unwrap_or(Timestamp::MIN));
    // Providers count whole seconds.
    let from = Timestamp::from_second(pass.since.unwrap_or(usual).as_second()).unwrap_or(usual);
    let to = earlier(pass.started_at, settings.grace);

    let keeps = match &settings.log {
        Log::Stripe => Some(stripe::KEEPS),
        Log::GitHub { .. } => Some(github::KEEPS),
        Log::Described(log) => log.keeps,
    };
    if !pass.dry_run
        && keeps.is_some_and(|keeps| unread.max(usual) < earlier(pass.started_at, keeps))
    {
        active.ledger.gap_report(&source.name).await?;
    }
    let mut recovery = Recovery::new(active, from, to);
    match &settings.log {
        Log::Stripe => stripe::read(&mut recovery).await?,
        Log::GitHub { hook } => github::read(&mut recovery, hook).await?,
        Log::Described(log) => described::read(&mut recovery, log).await?,
    }
    let kept_from = keeps.map_or(from, |keeps| earlier(pass.started_at, keeps));
    recovery.check_against_webhooks(from.max(kept_from)).await?;
    Ok((from <= usual).then_some(to))
}
