//! Leases runs to a worker.

use std::time::Duration;

use crate::connection::column;
use crate::events::event_columns;
use crate::{Error, Hash, Ledger, Registered, RunId, StoredEvent};

/// A run that this worker has leased for one attempt.
pub struct Claimed {
    pub run: RunId,
    /// Counts every attempt ever made, and guards the result.
    pub attempt: i32,
    /// Counts the attempts since the last replay, this one included.
    pub spent: u32,
    pub idempotency_key: String,
    pub placeholder: bool,
    /// None if the event has been pruned away.
    pub event: Option<StoredEvent>,
}

/// The lateral joins keep each lookup on its primary key, whatever the statistics say.
const RUN_CLAIM: &str = concat!(
    "with claimed as (
        update hookwell.runs r
        set state = 'processing', attempt_count = attempt_count + 1, last_attempt_at = clock_timestamp(),
            due_at = clock_timestamp() + make_interval(secs => $4)
        from unnest($2::int8[], $3::int4[]) as w (run, number)
        where r.id = w.run and r.wake = w.number and r.effect + 0 = $1 and r.state in ('received', 'retry_scheduled')
        returning r.id, r.event, r.attempt_count, r.budget_from, r.generation, r.key_hash, r.placeholder
    )
    select c.id, c.attempt_count, c.attempt_count - c.budget_from, c.generation, c.key_hash, c.placeholder, ",
    event_columns!(),
    " from claimed c
    left join lateral (select * from hookwell.events where id = c.event offset 0) e on true
    left join lateral (select * from hookwell.bodies where event = c.event offset 0) b on true
    order by c.id"
);

impl Ledger {
    /// Leases those of the runs whose wake number is current. The other messages are stale or doubled.
    pub async fn claim(
        &self,
        effect: &Registered,
        wakes: &[(RunId, i32)],
        lease: Duration,
    ) -> Result<Vec<Claimed>, Error> {
        let (runs, numbers) = (column(wakes, |wake| wake.0.0), column(wakes, |wake| wake.1));
        let rows = self
            .connect()
            .await?
            .query(
                RUN_CLAIM,
                &[&effect.id.0, &runs, &numbers, &lease.as_secs_f64()],
            )
            .await?;
        if let Some(row) = rows.last() {
            self.saw_row(row.get(0));
        }
        let claimed = rows.iter().map(|row| Claimed {
            run: RunId(row.get(0)),
            attempt: row.get(1),
            spent: row.get::<_, i32>(2).unsigned_abs(),
            idempotency_key: Hash::stored(row.get(4))
                .idempotency_key(&effect.first_name, row.get(3)),
            placeholder: row.get(5),
            event: StoredEvent::from_row(row),
        });
        Ok(claimed.collect())
    }
}
