//! An operator's replays. Each takes the runs that matched when it began, and lets them in a few at a time.

use hookwell_model::{ReplayId, RunState};

use super::woken;
use crate::browse::{Conditions, RunFilter};
use crate::connection::{Connection, column};
use crate::text::storable;
use crate::{Error, Ledger, Woken};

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

/// How many of a replay's runs are queued at once for each effect, so that new events do not wait behind all of them.
const WINDOW: i64 = 1000;

/// Whether run `r` is as its row `q` in the replay remembers it.
macro_rules! unchanged {
    () => {
        "q.replay = $1 and r.id = q.run and r.attempt_count = q.attempt_count"
    };
}

macro_rules! run_replay {
    ($states:literal, $set:literal) => {
        concat!(
            "update hookwell.runs r set wake = wake + 1, due_at = clock_timestamp()", $set,
            " from hookwell.replay_runs q where q.started and q.run = any($2) and r.id = any($2) and ", unchanged!(),
            " and r.state = q.state and r.state in ", $states,
            " returning r.id, r.effect, r.wake, clock_timestamp() as issued_at"
        )
    };
}

const RUN_REVIVE: &str = run_replay!(
    "('failed', 'dead_letter')",
    ", state = 'received', budget_from = r.attempt_count, queued_at = now(), completed_at = null"
);
const RUN_RETRY_NOW: &str = run_replay!("('retry_scheduled')", "");
const RUN_REPEAT: &str = run_replay!(
    "('processed') and exists (select from hookwell.bodies where event = r.event)",
    ", state = 'received', generation = generation + 1, budget_from = r.attempt_count, queued_at = now(), completed_at = null"
);

/// Takes back the replay of runs that have had no attempt yet.
const RUN_RESTORE: &str = concat!(
    "update hookwell.runs r set state = q.state, generation = generation - (q.state = 'processed')::int,
        due_at = null, completed_at = coalesce(last_attempt_at, created_at)
    from hookwell.replay_runs q where q.started and q.restorable and ",
    unchanged!(),
    " and r.state in ('received', 'waiting') and q.state <> 'retry_scheduled'"
);

/// A run that waits for a prerequisite counts as tried, since that may take a day. One that waits for its turn, or was
/// deferred, does not.
const REPLAY_COUNT_TRIED: &str = concat!(
    "with tried as (
        delete from hookwell.replay_runs q where replay = $1 and started and not exists (
            select from hookwell.runs r where r.id = q.run and (r.state = 'processing'
                or (r.state = 'retry_scheduled' and r.attempt_count = r.budget_from) or (",
    unchanged!(),
    " and (r.state in ('received', 'retry_scheduled') or (r.state = 'waiting' and r.after_effect is null)))) offset 0)
        returning coalesce((select r.state = 'superseded' or (r.state = 'processed' and r.attempt_count > q.attempt_count)
            from hookwell.runs r where r.id = q.run), true) as done
    )
    update hookwell.replays set tried = tried + (select count(*) from tried),
        succeeded = succeeded + (select count(*) from tried where done)
    where id = $1"
);

const REPLAY_LET_IN: &str = "
    update hookwell.replay_runs q set started = true
    from hookwell.effects f, lateral (
        select run from hookwell.replay_runs where replay = $1 and not started and effect = f.id order by run
        limit greatest($2 - (select count(*) from hookwell.replay_runs where replay = $1 and started and effect = f.id), 0)
    ) next
    where q.replay = $1 and not q.started and q.effect = f.id and q.run = next.run
    returning q.run";

const REPLAY_DISOWN: &str = "
    update hookwell.replay_runs set restorable = false where replay = $1 and started and run = any($2) and run <> all($3)";

const REPLAY_END: &str = "
    update hookwell.replays set state = $2, finished_at = now()
    where id = $1 and not exists (select from hookwell.replay_runs where replay = $1)";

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
}

impl Ledger {
    pub async fn replay_count(&self, replay: Replay, filter: &RunFilter) -> Result<u64, Error> {
        let db = self.connect().await?;
        let rows = replay
            .conditions(&db, filter)
            .await?
            .search(&db, "select count(*) from hookwell.runs r", "")
            .await?;
        Ok(rows[0].get::<_, i64>("count").unsigned_abs())
    }

    /// Notes the runs that match now, and lets the first in. `described` is the filter, for people.
    pub async fn replay_begin(
        &self,
        replay: Replay,
        filter: &RunFilter,
        described: &str,
    ) -> Result<(ReplayId, Vec<Woken>), Error> {
        let db = self.begin().await?;
        let rows = db
            .query(
                "insert into hookwell.replays (filter) values ($1) returning id",
                &[&storable(described)],
            )
            .await?;
        let id: i64 = rows[0].get("id");
        let note = format!(
            "with noted as (insert into hookwell.replay_runs (replay, run, effect, state, attempt_count)
                select {id}, r.id, r.effect, r.state, r.attempt_count from hookwell.runs r"
        );
        let count = format!(
            "returning 1) update hookwell.replays set matched = (select count(*) from noted) where id = {id}"
        );
        replay
            .conditions(&db, filter)
            .await?
            .search(&db, &note, &count)
            .await?;
        let woken = db.replay_advance(id).await?;
        db.commit().await.map(|()| (ReplayId(id), woken))
    }

    /// Moves on each running replay that no other replica is moving.
    pub async fn replays_advance(&self) -> Result<Vec<Woken>, Error> {
        const RUNNING: &str = "select id from hookwell.replays where finished_at is null";
        let mut woken = Vec::new();
        let running = self.query(RUNNING, &[]).await?;
        for id in column(&running, |row| row.get::<_, i64>("id")) {
            let db = self.begin().await?;
            let lock = "select from hookwell.replays where id = $1 and finished_at is null for update skip locked";
            if db.execute(lock, &[&id]).await? > 0 {
                woken.extend(db.replay_advance(id).await?);
            }
            db.commit().await?;
        }
        Ok(woken)
    }

    /// Runs that have not been attempted go back to the state that they had.
    pub async fn replay_cancel(&self, ReplayId(id): ReplayId) -> Result<(), Error> {
        let db = self.begin().await?;
        if db
            .execute(
                "select from hookwell.replays where id = $1 and finished_at is null for update",
                &[&id],
            )
            .await?
            > 0
        {
            db.search(REPLAY_COUNT_TRIED, &[&id]).await?;
            db.search(RUN_RESTORE, &[&id]).await?;
            db.search("delete from hookwell.replay_runs where replay = $1", &[&id])
                .await?;
            db.search(REPLAY_END, &[&id, &"cancelled"]).await?;
        }
        db.commit().await
    }
}

impl Connection {
    /// Planned afresh each time, since `replay_runs` is either empty or large.
    async fn replay_advance(&self, id: i64) -> Result<Vec<Woken>, Error> {
        self.search(REPLAY_COUNT_TRIED, &[&id]).await?;
        let runs: Vec<i64> = column(&self.search(REPLAY_LET_IN, &[&id, &WINDOW]).await?, |row| {
            row.get("run")
        });
        let mut replayed = Vec::new();
        for statement in [RUN_REVIVE, RUN_RETRY_NOW, RUN_REPEAT] {
            replayed.extend(
                self.search(statement, &[&id, &runs])
                    .await?
                    .iter()
                    .map(woken),
            );
        }
        if replayed.len() < runs.len() {
            self.search(
                REPLAY_DISOWN,
                &[&id, &runs, &column(&replayed, |woken| woken.run.0)],
            )
            .await?;
        }
        self.search(REPLAY_END, &[&id, &"done"]).await?;
        replayed.sort_unstable_by_key(|woken| woken.run);
        Ok(replayed)
    }
}
