//! Retention, a batch at a time. Rows are deleted whole, so vacuum can reuse all their space. Unfinished and failed work is
//! never pruned, and does not stop the pruning of what is around it.

mod keys;
mod search_index;

use std::time::Duration;

use hookwell_model::EffectId;
use jiff::Timestamp;

use crate::connection::{Connection, column};
use crate::{Error, Ledger};

pub use keys::Configured;

const EVENTS_AT_ONCE: i64 = 2000;
const PAGES_AT_ONCE: i64 = 64;

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// Bodies and headers, and destinations' answers.
    Payloads,
    /// Events, with their runs and attempts.
    Events,
    /// Passes, closed findings, replays and the like.
    History,
    EventKeys,
    RunKeys,
    ObjectKeys,
}

/// How far a stage has come.
#[derive(Default)]
pub struct Cursor {
    /// An event's id, or for keys a page of their table.
    at: i64,
    /// The effects whose markers could not be deleted, and whose keys are therefore kept for now.
    pub passed_over: Vec<(EffectId, Error)>,
}

impl Ledger {
    /// Prunes the next batch of what is older than `age`. False once the stage is done.
    pub async fn prune(
        &self,
        stage: Stage,
        age: Duration,
        effects: &[Configured<'_>],
        cursor: &mut Cursor,
    ) -> Result<bool, Error> {
        let db = match stage {
            // These two read small tables whole.
            Stage::History | Stage::ObjectKeys => self.begin().await?,
            _ => self.begin_by_index().await?,
        };
        let sizes = &db.query(sql!("prune/pages"), &[]).await?[0];
        let cutoff = sizes
            .get::<_, Timestamp>("now")
            .checked_sub(age)
            .unwrap_or_default();
        let pages = [cursor.at, cursor.at + PAGES_AT_ONCE].map(|page| format!("({page},0)"));
        let mut turn_pages = |table| {
            cursor.at += PAGES_AT_ONCE;
            cursor.at < sizes.get(table)
        };
        let more = match stage {
            Stage::Payloads => {
                db.events_prune(
                    sql!("prune/payloads_next"),
                    sql!("prune/payloads"),
                    cutoff,
                    cursor,
                )
                .await?
            }
            Stage::Events => {
                db.events_prune(
                    sql!("prune/events_next"),
                    sql!("prune/events"),
                    cutoff,
                    cursor,
                )
                .await?
            }
            Stage::History => !db
                .search(sql!("prune/history"), &[&cutoff])
                .await?
                .is_empty(),
            Stage::EventKeys => {
                db.search(sql!("prune/event_keys"), &[&cutoff, &pages[0], &pages[1]])
                    .await?;
                turn_pages("event_keys")
            }
            Stage::RunKeys => {
                let more = turn_pages("run_keys");
                db.run_keys_prune(cutoff, &pages, effects, &mut cursor.passed_over)
                    .await
                    .map(|()| more)?
            }
            Stage::ObjectKeys => {
                let more = turn_pages("object_keys");
                db.objects_prune(cutoff, &pages, effects, &mut cursor.passed_over)
                    .await
                    .map(|()| more)?
            }
        };
        db.commit().await.map(|()| more)
    }
}

impl Connection {
    async fn events_prune(
        &self,
        next: &str,
        delete: &str,
        cutoff: Timestamp,
        cursor: &mut Cursor,
    ) -> Result<bool, Error> {
        // A replay must not choose runs while they are being pruned.
        self.execute(sql!("history/lock"), &[]).await?;
        let mut rows = self
            .search(next, &[&cutoff, &cursor.at, &EVENTS_AT_ONCE])
            .await?;
        cursor.at = rows.last().map_or(cursor.at, |last| last.get("id"));
        // Ids follow time closely enough that a batch with nothing old in it is the end.
        rows.retain(|row| row.get::<_, Option<bool>>("is_old") == Some(true));
        let old: Vec<i64> = column(&rows, |row| row.get("id"));
        if !old.is_empty() {
            let settled: Vec<i64> = column(
                &self.search(sql!("prune/settled"), &[&old, &cutoff]).await?,
                |row| row.get("id"),
            );
            self.search(delete, &[&settled]).await?;
        }
        Ok(!old.is_empty())
    }
}
