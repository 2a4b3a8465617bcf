//! Routes stored events again: for a backfill, or because the replica that stored them lacked an effect.

use std::collections::HashSet;

use hookwell_ledger::{Error, Ledger, Routed, StoredEvent};
use hookwell_model::{Content, EventId};
use jiff::Timestamp;

use super::error::ChoreError;
use crate::effect::Effect;
use crate::route::Router;
use crate::wakes::Waker;

/// None once the body is pruned or erased.
async fn content(ledger: &Ledger, event: &StoredEvent) -> Result<Option<Content>, Error> {
    match &event.content {
        Some(content) => Ok(Some(content.clone())),
        None => ledger.content(event.id).await,
    }
}

/// The effect's run or placeholder, or the reason why it wants none.
fn route(
    router: &Router,
    effect: &Effect,
    event: &StoredEvent,
    content: &Content,
) -> Result<Routed, String> {
    let routed = router.route_again(effect, &event.facts, content);
    routed.unwrap_or_else(|fault| Ok(Routed::placeholder(effect.id(), &event.facts, fault)))
}

/// Creates the runs of one effect that events received since a time lack, and says how many.
pub(crate) async fn backfill(
    ledger: &Ledger,
    router: &Router,
    waker: &Waker,
    effect: &Effect,
    since: Timestamp,
    dry_run: bool,
) -> Result<u64, Error> {
    let id = effect.id();
    router.learn_live_sources(ledger).await?;
    let (mut after, mut matched) = (EventId(0), 0);
    // A dry run stores nothing, so it must remember which keys it has counted.
    let mut counted = HashSet::new();
    loop {
        let events = ledger
            .events_lacking(id, &effect.config.sources, since, after)
            .await?;
        let Some(last) = events.last() else {
            return Ok(matched);
        };
        after = last.id;
        let mut routed = Vec::new();
        for event in &events {
            if let Some(content) = content(ledger, event).await? {
                routed.extend(route(router, effect, event, &content).map(|run| (event.id, run)));
            }
        }
        let keys: Vec<_> = routed.iter().map(|(_, run)| run.key_hash()).collect();
        counted.extend(ledger.keys_taken(id, &keys).await?);
        matched += keys.into_iter().filter(|key| counted.insert(*key)).count() as u64;
        if !dry_run {
            waker.wake_or_leave(&ledger.backfill(&routed).await?).await;
            counted.clear();
        }
    }
}

/// During a rolling deploy, gives events the runs that only this replica's config asks for.
pub(super) async fn catch_up(
    ledger: &Ledger,
    router: &Router,
    waker: &Waker,
) -> Result<(), ChoreError> {
    loop {
        let missed = ledger
            .missed(router.considered(), &router.source_names())
            .await?;
        if missed.is_empty() {
            return Ok(());
        }
        router.learn_live_sources(ledger).await?;
        let (mut routed, mut ignored) = (Vec::new(), Vec::new());
        for (missing, event) in missed
            .iter()
            .filter_map(|missed| Some((missed.effect, missed.event.as_ref()?)))
        {
            let Some(content) = content(ledger, event).await? else {
                continue;
            };
            let effects = router
                .effects
                .iter()
                .filter(|effect| missing.is_none_or(|id| id == effect.id()));
            for effect in
                effects.filter(|effect| effect.config.sources.contains(&event.facts.source))
            {
                match route(router, effect, event, &content) {
                    Ok(run) => routed.push((event.id, run)),
                    Err(reason) if missing.is_none() => ignored.push((event.id, reason)),
                    Err(_) => {}
                }
            }
        }
        waker
            .wake(&ledger.catch_up(&missed, &routed, &ignored).await?)
            .await?;
    }
}
