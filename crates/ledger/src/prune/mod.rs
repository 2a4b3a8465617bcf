//! Retention, a small batch at a time. Unfinished and failed work is never pruned.

mod keys;

use std::time::Duration;

use hookwell_model::EffectId;
use jiff::Timestamp;

use crate::connection::column;
use crate::{Error, Ledger};
pub use keys::Configured;

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// Bodies and headers, and destinations' answers.
    Payloads,
    /// All that can be read of events and their runs. The rows stay, as hashes and outcomes.
    Events,
    /// Passes, closed findings, replays and the like.
    History,
    EventKeys,
    RunKeys,
    ObjectVersions,
}

/// How far a stage has come, oldest first.
#[derive(Default)]
pub struct Cursor {
    id: i64,
    time: Timestamp,
    /// The effects whose markers could not be deleted, and whose keys are therefore kept for now.
    pub passed_over: Vec<(EffectId, Error)>,
}

/// Each of these takes the cutoff and the cursor, and returns the next rows. `is_old` means dated before the cutoff.
const BODIES_NEXT: &str = "
    select event as id, received_at as dated, received_at < $1 as is_old from hookwell.bodies b, lateral (
        select received_at from hookwell.events where id = b.event offset 0) e
    where event > $2 and $3::timestamptz is not null order by event limit 500";
const EVENTS_NEXT: &str = "
    select id, received_at as dated, true as is_old from hookwell.events
    where not pruned and received_at < $1 and received_at >= $3 and (received_at, id) > ($3, $2) order by received_at, id limit 500";
const EVENT_KEYS_NEXT: &str = "
    select id, received_at as dated, received_at < $1 as is_old from hookwell.events
    where id > $2 and $3::timestamptz is not null order by id limit 500";
const RUN_KEYS_NEXT: &str = "
    select id, created_at as dated, created_at < $1 as is_old from hookwell.runs
    where id > $2 and $3::timestamptz is not null order by id limit 500";

/// Of the events `$1`, those whose work was all over before `$2`.
const SETTLED: &str = "
    select id from hookwell.events e where id = any($1)
        and not exists (select from hookwell.runs where event = e.id and (state > 'discarded' or completed_at >= $2) offset 0)
        and not exists (select from hookwell.run_links l join hookwell.runs r on r.id = l.run
            where l.event = e.id and r.state > 'discarded' offset 0)
        and not exists (select from hookwell.catch_ups c where c.event = e.id and c.effect is null)
        and not (unreadable and exists (select from hookwell.incidents
            where kind = 'unreadable_events' and subject = e.source and closed_at is null))";

/// Destinations' responses go with the bodies, since a response may repeat the request's data.
const BODIES_DELETE: &str = "
    with answers as (
        update hookwell.attempts set response = null
        where run = any(array(select id from hookwell.runs where event = any($1))) and response is not null
    )
    delete from hookwell.bodies where event = any($1)";

const EVENTS_PRUNE: &str = "
    with runs as (
        update hookwell.runs set pruned = true, key = null, last_error = null, note = null, release = null
        where event = any($1) and state <= 'discarded' returning id
    ), attempts as (delete from hookwell.attempts where run = any(array(select id from runs))),
    bodies as (delete from hookwell.bodies where event = any($1)),
    redeliveries as (delete from hookwell.redeliveries where event = any($1)),
    links as (delete from hookwell.run_links where event = any($1)),
    notes as (delete from hookwell.catch_ups where event = any($1))
    update hookwell.events set pruned = true, event_id = null, type = '', object_id = null, account = null, reason = null,
        traceparent = null, considered = '{}'
    where id = any($1)";

const EVENTS_DELETE: &str = "delete from hookwell.events where id = any($1) and pruned";

/// Keeps each subject's last scheduled pass that completed, and all later ones: its schedule and health are read from them.
const HISTORY_DELETE: &str = "
    with passes as (
        delete from hookwell.passes where id = any(array(
            select id from hookwell.passes p where finished_at < $1 and exists (
                select from hookwell.passes where kind = p.kind and subject = p.subject and id > p.id
                    and scheduled and state in ('clean', 'retried') and not dry_run)
            limit 2000)) returning 1
    ), findings as (
        delete from hookwell.findings where id = any(array(select id from hookwell.findings where closed_at < $1 limit 2000)) returning 1
    ), replays as (delete from hookwell.replays where finished_at < $1),
    rejections as (delete from hookwell.rejections where at < $1),
    tallies as (delete from hookwell.tallies where minute < now() - interval '31 days')
    select from passes union all select from findings";

impl Ledger {
    /// Prunes the next batch of what is older than `age`. False once the stage is done, or another replica is at it.
    pub async fn prune(
        &self,
        stage: Stage,
        age: Duration,
        effects: &[Configured<'_>],
        cursor: &mut Cursor,
    ) -> Result<bool, Error> {
        let db = self.begin().await?;
        if !db.try_lock("prune").await? {
            return db.commit().await.map(|()| false);
        }
        let now: Timestamp = db.query("select now()", &[]).await?[0].get("now");
        let cutoff = now.checked_sub(age).unwrap_or_default();
        let next = match stage {
            Stage::Payloads => BODIES_NEXT,
            Stage::Events => EVENTS_NEXT,
            Stage::EventKeys => EVENT_KEYS_NEXT,
            Stage::RunKeys => RUN_KEYS_NEXT,
            Stage::History => {
                let more = !db.search(HISTORY_DELETE, &[&cutoff]).await?.is_empty();
                return db.commit().await.map(|()| more);
            }
            Stage::ObjectVersions => {
                let more = db
                    .objects_prune(cutoff, effects, &mut cursor.passed_over)
                    .await?;
                return db.commit().await.map(|()| more);
            }
        };
        let mut rows = db
            .search(next, &[&cutoff, &cursor.id, &cursor.time])
            .await?;
        if let Some(last) = rows.last() {
            (cursor.id, cursor.time) = (last.get("id"), last.get("dated"));
        }
        // Ids follow time closely enough that a batch with nothing old in it is the end.
        rows.retain(|row| row.get("is_old"));
        let old: Vec<i64> = column(&rows, |row| row.get("id"));
        match stage {
            _ if old.is_empty() => {}
            Stage::EventKeys => drop(db.search(EVENTS_DELETE, &[&old]).await?),
            Stage::RunKeys => {
                db.runs_prune(&old, cutoff, effects, &mut cursor.passed_over)
                    .await?
            }
            _ => {
                let settled: Vec<i64> =
                    column(&db.search(SETTLED, &[&old, &cutoff]).await?, |row| {
                        row.get("id")
                    });
                let prune = if matches!(stage, Stage::Payloads) {
                    BODIES_DELETE
                } else {
                    EVENTS_PRUNE
                };
                db.search(prune, &[&settled]).await?;
            }
        }
        db.commit().await.map(|()| !old.is_empty())
    }
}
