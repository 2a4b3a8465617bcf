//! Leases runs to a worker.

use hookwell_model::{Hash, RunId};

use super::order::Sorted;
use crate::connection::{Connection, column};
use crate::events::event_columns;
use crate::{Closed, Error, Ledger, Limits, Registered, StoredEvent, Woken};

/// The result of claiming a batch of wakes.
#[derive(Default)]
pub struct Claim {
    pub runs: Vec<Claimed>,
    /// How many of the wakes, from the first, were dealt with. The effect's limits hold back the rest.
    pub examined: usize,
    /// Held runs that turned out to be free.
    pub released: Vec<Woken>,
    /// The effect's last attempt, on whichever replica, failed.
    pub failing: bool,
}

/// A run that this worker has leased for one attempt.
pub struct Claimed {
    pub run: RunId,
    /// Counts every attempt ever made, and guards the result.
    pub attempt: i32,
    /// Counts the attempts since the last replay, this one included.
    pub spent: u32,
    pub idempotency_key: String,
    pub placeholder: bool,
    pub object: Option<Hash>,
    /// Set if the run keeps order, and so holds its object's turn.
    pub turn: Option<Turn>,
    /// None if the event has been pruned away.
    pub event: Option<StoredEvent>,
}

/// A run's exclusive hold on its object.
#[derive(Clone)]
pub struct Turn {
    /// Rises with every attempt for the object.
    pub sequence: i64,
    /// Another run of the same version has started, so either payload may be the stale one.
    pub tied: bool,
    /// The key of the object's marker in a user's database.
    pub(crate) fence: String,
}

/// Unless the runs have been `sorted`, those that keep order are left alone.
/// The lateral joins and the `+ 0` keep each lookup on its primary key, whatever the statistics say.
const RUN_CLAIM: &str = concat!(
    "with claimed as (
        update hookwell.runs r
        set state = 'processing', attempt_count = attempt_count + 1, last_attempt_at = clock_timestamp(),
            due_at = clock_timestamp() + make_interval(secs => $5), tied = r.tied or w.tied, after_effect = null
        from unnest($2::int8[], $3::int4[], $4::bool[]) as w (run, number, tied)
        where r.id = w.run and r.wake = w.number and r.effect + 0 = $1 and r.state in ('received', 'retry_scheduled')
          and ($6 or not (r.ordered or r.after_effect is not null))
        returning r.id, r.event, r.attempt_count, r.budget_from, r.generation, r.key_hash, r.placeholder, r.object_hash,
                  r.ordered, r.tied
    )
    select c.id, c.attempt_count, c.attempt_count - c.budget_from as spent, c.generation, c.key_hash, c.placeholder,
           c.object_hash, c.ordered, c.tied, ",
    event_columns!(),
    " from claimed c
    left join lateral (select * from hookwell.events where id = c.event offset 0) e on true
    left join lateral (select * from hookwell.bodies where event = c.event offset 0) b on true"
);

impl Ledger {
    /// Leases those of the runs whose wake number is current, as far as the effect's limits and order allow.
    /// `plain` says that its runs are not expected to keep order, which makes the claim a single statement.
    pub async fn claim(
        &self,
        effect: &Registered,
        wakes: &[(RunId, i32)],
        limits: &Limits,
        plain: bool,
    ) -> Result<Result<Claim, Closed>, Error> {
        let db = self.connect().await?;
        let gate = db.gate_read(effect.id).await?;
        if let Err(closed) = gate.allowance(limits, 0) {
            return Ok(Err(closed));
        }
        let shared = gate.spans_replicas(limits);
        let mut claim = Claim {
            examined: wakes.len(),
            failing: gate.failures > 0,
            ..Claim::default()
        };
        if plain && !shared {
            claim.runs = db.runs_claim(effect, wakes, limits, None).await?;
        }
        drop(db);
        if let Some(last) = wakes.last() {
            self.saw_row(last.0.0);
        }
        if claim.runs.len() == wakes.len() {
            return Ok(Ok(claim));
        }
        // After a plain claim, the wakes that remain are stale, or their runs were created under a config that kept order.
        match self
            .claim_in_order(effect, wakes, limits, shared, &mut claim)
            .await
        {
            Ok(open) => Ok(open.map(|()| claim)),
            Err(error) if claim.runs.is_empty() => Err(error),
            Err(_) => Ok(Ok(claim)),
        }
    }

    async fn claim_in_order(
        &self,
        effect: &Registered,
        wakes: &[(RunId, i32)],
        limits: &Limits,
        shared: bool,
        claim: &mut Claim,
    ) -> Result<Result<(), Closed>, Error> {
        let db = self.begin().await?;
        if shared {
            match db.gate_lock(effect.id, limits).await? {
                Ok(allowance) => claim.examined = allowance.min(wakes.len()),
                Err(closed) => return db.commit().await.map(|()| Err(closed)),
            }
        }
        let wakes = &wakes[..claim.examined];
        let sorted = db.runs_sort(effect.id, wakes, limits.after_timeout).await?;
        let ((), runs) = futures_util::try_join!(
            db.objects_advance(effect.id, &sorted.advanced),
            db.runs_claim(effect, wakes, limits, Some(&sorted))
        )?;
        if shared && !runs.is_empty() {
            db.gate_count(effect.id, limits, runs.len()).await?;
        }
        db.commit().await?;
        claim.runs.extend(runs);

        if !sorted.to_release.is_empty() || !sorted.awaiting_effect.is_empty() {
            let db = self.connect().await?;
            claim.released = db.turns_release(effect.id, &sorted.to_release).await?;
            claim
                .released
                .extend(db.parked_release(&sorted.awaiting_effect).await?);
        }
        Ok(Ok(()))
    }
}

impl Connection {
    async fn runs_claim(
        &self,
        effect: &Registered,
        wakes: &[(RunId, i32)],
        limits: &Limits,
        sorted: Option<&Sorted>,
    ) -> Result<Vec<Claimed>, Error> {
        let tied = |run| sorted.map_or(Some(false), |sorted| sorted.started.get(run).copied());
        let wakes: Vec<_> = wakes
            .iter()
            .filter_map(|(run, number)| Some((run.0, *number, tied(run)?)))
            .collect();
        if wakes.is_empty() {
            return Ok(Vec::new());
        }
        let (runs, numbers, tied) = (
            column(&wakes, |w| w.0),
            column(&wakes, |w| w.1),
            column(&wakes, |w| w.2),
        );
        let lease = limits.lease.as_secs_f64();
        let rows = self
            .query(
                RUN_CLAIM,
                &[
                    &effect.id.0,
                    &runs,
                    &numbers,
                    &tied,
                    &lease,
                    &sorted.is_some(),
                ],
            )
            .await?;
        Ok(column(&rows, |row| {
            let object: Option<Hash> = row.get("object_hash");
            let turn = object.filter(|_| row.get("ordered")).and_then(|hash| {
                let sequence = sorted?.objects.get(&hash)?.sequence;
                Some(Turn {
                    sequence,
                    tied: row.get("tied"),
                    fence: hash.fence_key(&effect.first_name),
                })
            });
            Claimed {
                run: row.get("id"),
                attempt: row.get("attempt_count"),
                spent: row.get::<_, i32>("spent").unsigned_abs(),
                idempotency_key: row
                    .get::<_, Hash>("key_hash")
                    .idempotency_key(&effect.first_name, row.get("generation")),
                placeholder: row.get("placeholder"),
                object,
                turn,
                event: StoredEvent::from_row(row),
            }
        }))
    }
}
