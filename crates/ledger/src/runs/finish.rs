//! Ends attempts. Each transition holds only while the run is still processing under that attempt's number.

use std::collections::{HashMap, HashSet};

use hookwell_model::{EffectId, Fault, OutcomeKind, RunId, Verdict};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::woken;
use crate::connection::{Connection, column};
use crate::text::storable;
use crate::{Error, Ledger, Woken};

#[derive(Clone, Debug)]
pub struct Attempt {
    pub run: RunId,
    pub number: i32,
    pub outcome: OutcomeKind,
    pub fault: Option<Fault>,
    pub status: Option<u16>,
    /// How many rows a SQL effect's statement changed or returned.
    pub rows: Option<u64>,
    /// The start of the destination's answer.
    pub response: Option<String>,
    pub release: Option<String>,
    pub trace_id: Option<String>,
}

/// The runs whose transitions were applied. A run in neither collection was taken over by a later attempt.
#[derive(Default)]
pub struct Finished {
    pub ended: HashSet<RunId>,
    pub retries: HashMap<RunId, Woken>,
}

/// A transition out of `processing` that also records the attempt.
macro_rules! transition {
    ($set:literal) => {
        concat!(
            "with finished as (
                update hookwell.runs r
                set last_error = coalesce(a.error, r.last_error), release = coalesce(a.release, r.release),
                    turn_until = case when r.ordered and a.outcome = 'unknown' then r.due_at end, ",
            $set,
            " from unnest($1::int8[], $2::int4[], $3::text[], $4::int2[], $5::text[], $6::text[], $7::text[], $8::text[],
                            $9::float8[], $10::int8[])
                    as a (run, number, outcome, status, error, response, release, trace_id, delay, row_count)
                where r.id = a.run and r.attempt_count = a.number and r.state = 'processing'
                returning r.effect, r.wake, r.last_attempt_at, a.*
            ), recorded as (
                insert into hookwell.attempts (run, number, started_at, finished_at, outcome, status, error, response,
                                               release, row_count, trace_id)
                select run, number, last_attempt_at, clock_timestamp(), outcome, status, error, response, release, row_count,
                       trace_id
                from finished
            )
            select run as id, effect, wake, clock_timestamp() as issued_at from finished"
        )
    };
}

pub(crate) const RUN_SUCCEED: &str = transition!(
    "state = 'processed', performed = true, due_at = null, completed_at = clock_timestamp()"
);
const RUN_SCHEDULE_RETRY: &str = transition!(
    "state = 'retry_scheduled', wake = wake + 1, due_at = clock_timestamp() + make_interval(secs => a.delay)"
);
const RUN_DEFER: &str = transition!(
    "state = 'retry_scheduled', wake = wake + 1, due_at = clock_timestamp(), budget_from = budget_from + 1"
);
const RUN_FAIL: &str =
    transition!("state = 'failed', due_at = null, completed_at = clock_timestamp()");
const RUN_DEAD_LETTER: &str =
    transition!("state = 'dead_letter', due_at = null, completed_at = clock_timestamp()");

/// The parameters of a transition.
pub(crate) fn columns<'a>(
    results: &'a [(&'a Attempt, Verdict)],
    row_counts: Vec<Option<i64>>,
) -> [Box<dyn ToSql + Send + Sync + 'a>; 10] {
    [
        Box::new(column(results, |(a, _)| a.run.0)),
        Box::new(column(results, |(a, _)| a.number)),
        Box::new(column(results, |(a, _)| a.outcome.as_str())),
        Box::new(column(results, |(a, _)| a.status.map(u16::cast_signed))),
        Box::new(column(results, |(a, _)| {
            a.fault.as_ref().map(|fault| storable(&fault.message))
        })),
        Box::new(column(results, |(a, _)| {
            a.response.as_deref().map(storable)
        })),
        Box::new(column(results, |(a, _)| a.release.as_deref().map(storable))),
        Box::new(column(results, |(a, _)| a.trace_id.as_deref())),
        Box::new(column(results, |(_, verdict)| {
            verdict.delay().map(|delay| delay.as_secs_f64())
        })),
        Box::new(row_counts),
    ]
}

impl Connection {
    async fn transition(
        &self,
        sql: &'static str,
        results: &[(&Attempt, Verdict)],
        applies: impl Fn(Verdict) -> bool,
    ) -> Result<Vec<Row>, Error> {
        let mut chosen: Vec<_> = results
            .iter()
            .copied()
            .filter(|(_, verdict)| applies(*verdict))
            .collect();
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        chosen.sort_unstable_by_key(|(attempt, _)| attempt.run);
        let row_counts = column(&chosen, |(a, _)| a.rows.map(u64::cast_signed));
        let columns = columns(&chosen, row_counts);
        self.query(sql, &columns.each_ref().map(|column| &**column as _))
            .await
    }
}

impl Ledger {
    /// Records attempts and moves their runs on. Safe to repeat after an error.
    pub async fn finish(&self, results: &[(&Attempt, Verdict)]) -> Result<Finished, Error> {
        let all_processed = results
            .iter()
            .all(|(_, verdict)| *verdict == Verdict::Processed);
        let db = if all_processed {
            self.connect().await?
        } else {
            self.begin().await?
        };
        let processed = db
            .transition(RUN_SUCCEED, results, |verdict| {
                verdict == Verdict::Processed
            })
            .await?;
        let mut finished = Finished::default();
        finished
            .ended
            .extend(processed.iter().map(|row| row.get::<_, RunId>("id")));
        if all_processed {
            return Ok(finished);
        }
        let mut retries = db
            .transition(RUN_SCHEDULE_RETRY, results, |verdict| {
                matches!(verdict, Verdict::Retry(_))
            })
            .await?;
        retries.extend(
            db.transition(RUN_DEFER, results, |verdict| verdict == Verdict::Defer)
                .await?,
        );
        finished
            .retries
            .extend(retries.iter().map(woken).map(|woken| (woken.run, woken)));

        let mut dead = db
            .transition(RUN_FAIL, results, |verdict| verdict == Verdict::Failed)
            .await?;
        dead.extend(
            db.transition(RUN_DEAD_LETTER, results, |verdict| {
                verdict == Verdict::DeadLetter
            })
            .await?,
        );
        let dead: HashMap<RunId, EffectId> = dead
            .iter()
            .map(|row| (row.get("id"), row.get("effect")))
            .collect();
        let causes = results.iter().filter_map(|(attempt, _)| {
            Some((
                *dead.get(&attempt.run)?,
                attempt.fault.as_ref()?.cause.as_str(),
                attempt.run,
            ))
        });
        db.incidents_file(causes.collect()).await?;
        finished.ended.extend(dead.keys());
        db.commit().await?;
        Ok(finished)
    }
}
