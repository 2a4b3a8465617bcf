//! An operator's replays.

use super::woken;
use crate::browse::{Conditions, RunFilter};
use crate::connection::Connection;
use crate::{Error, Ledger, RunId, RunState, Woken};

/// Which runs a replay takes, and so what it does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// `failed` and `dead_letter` runs get a new budget under the same idempotency key.
    Revive,
    /// `retry_scheduled` runs are tried now.
    RetryNow,
    /// `processed` runs are performed again, under a new idempotency key.
    Repeat,
}

const RUN_REVIVE: &str = "
    update hookwell.runs
    set state = 'received', budget_from = attempt_count, wake = wake + 1, due_at = clock_timestamp(), completed_at = null
    where id = any($1) and state in ('failed', 'dead_letter')
    returning id, effect, wake, clock_timestamp()";

const RUN_RETRY_NOW: &str = "
    update hookwell.runs set wake = wake + 1, due_at = clock_timestamp()
    where id = any($1) and state = 'retry_scheduled'
    returning id, effect, wake, clock_timestamp()";

const RUN_REPEAT: &str = "
    update hookwell.runs
    set state = 'received', generation = generation + 1, budget_from = attempt_count, wake = wake + 1,
        due_at = clock_timestamp(), completed_at = null
    where id = any($1) and state = 'processed'
    returning id, effect, wake, clock_timestamp()";

const BATCH: i64 = 1000;

impl Replay {
    /// None if runs in that state cannot be replayed.
    pub fn of(state: Option<RunState>) -> Option<Self> {
        match state {
            None | Some(RunState::Failed | RunState::DeadLetter) => Some(Self::Revive),
            Some(RunState::RetryScheduled) => Some(Self::RetryNow),
            Some(RunState::Processed) => Some(Self::Repeat),
            Some(_) => None,
        }
    }

    async fn conditions(self, db: &Connection, filter: &RunFilter) -> Result<Conditions, Error> {
        let mut conditions = filter.conditions(db).await?;
        match self {
            Self::Revive => conditions.require("r.state in ('failed', 'dead_letter')"),
            Self::RetryNow => {}
            // Without its body, a processed run could only become a failed one.
            Self::Repeat => {
                conditions.require("exists (select from hookwell.bodies where event = r.event)")
            }
        }
        Ok(conditions)
    }

    fn statement(self) -> &'static str {
        match self {
            Self::Revive => RUN_REVIVE,
            Self::RetryNow => RUN_RETRY_NOW,
            Self::Repeat => RUN_REPEAT,
        }
    }
}

impl Ledger {
    pub async fn replay_count(&self, replay: Replay, filter: &RunFilter) -> Result<u64, Error> {
        let db = self.connect().await?;
        let rows = replay
            .conditions(&db, filter)
            .await?
            .search(&db, "select count(*) from hookwell.runs r", "")
            .await?;
        Ok(rows[0].get::<_, i64>(0).unsigned_abs())
    }

    /// Replays the next batch of matching runs, oldest first, and moves `after` past it. None when no run is left.
    pub async fn replay_batch(
        &self,
        replay: Replay,
        filter: &RunFilter,
        after: &mut RunId,
    ) -> Result<Option<Vec<Woken>>, Error> {
        let db = self.connect().await?;
        let mut conditions = replay.conditions(&db, filter).await?;
        conditions.bind("r.id > ?", Some(after.0));
        let rows = conditions
            .search(
                &db,
                "select r.id from hookwell.runs r",
                &format!("order by r.id limit {BATCH}"),
            )
            .await?;
        let ids: Vec<i64> = rows.iter().map(|row| row.get(0)).collect();
        let Some(last) = ids.last() else {
            return Ok(None);
        };
        let mut replayed: Vec<_> = db
            .query(replay.statement(), &[&ids])
            .await?
            .iter()
            .map(woken)
            .collect();
        replayed.sort_unstable_by_key(|woken| woken.run);
        *after = RunId(*last);
        Ok(Some(replayed))
    }
}
