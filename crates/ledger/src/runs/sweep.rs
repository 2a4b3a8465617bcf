//! Finds runs that no message will wake.

use std::time::Duration;

use hookwell_model::{EffectId, RunId};
use jiff::Timestamp;

use super::woken;
use crate::{Error, Ledger, Woken};

/// An attempt whose worker never reported back.
pub struct Expired {
    pub run: RunId,
    pub attempt: i32,
    /// Attempts since the last replay.
    pub spent: u32,
}

const RUNS_EXPIRED: &str = "
    select id, attempt_count, attempt_count - budget_from as spent from hookwell.runs
    where effect = $1 and state = 'processing' and due_at < now() order by due_at limit $2";

const RUN_REWAKE: &str = "
    update hookwell.runs set wake = wake + 1, due_at = clock_timestamp()
    where state in ('received', 'retry_scheduled') and id = any(array(
        select id from hookwell.runs
        where effect = $1 and state in ('received', 'retry_scheduled')
          and due_at < least($2, now()) - make_interval(secs => $3)
        limit $4 for update skip locked
    ))
    returning id, effect, wake, clock_timestamp() as issued_at";

impl Ledger {
    pub async fn expired_leases(
        &self,
        effect: EffectId,
        limit: i64,
    ) -> Result<Vec<Expired>, Error> {
        let rows = self.query(RUNS_EXPIRED, &[&effect.0, &limit]).await?;
        let expired = rows.iter().map(|row| Expired {
            run: row.get("id"),
            attempt: row.get("attempt_count"),
            spent: row.get::<_, i32>("spent").unsigned_abs(),
        });
        Ok(expired.collect())
    }

    /// Issues new wake numbers to runs that were due `grace` before the point that their workers have reached:
    /// `reached`, or the present if they are idle.
    pub async fn rewake(
        &self,
        effect: EffectId,
        reached: Option<Timestamp>,
        grace: Duration,
        limit: i64,
    ) -> Result<Vec<Woken>, Error> {
        let db = self.connect().await?;
        Ok(db
            .query(
                RUN_REWAKE,
                &[&effect.0, &reached, &grace.as_secs_f64(), &limit],
            )
            .await?
            .iter()
            .map(woken)
            .collect())
    }
}
