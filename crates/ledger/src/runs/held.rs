//! Wakes runs that are held with no message.
//!
//! A run commits that it is waiting, and then checks whether it still must. The run that it waits for commits its end,
//! and then looks for waiting runs. Since both look after committing, at least one sees the other. If a process crashes
//! between its commit and its look, the sweep wakes the run.

use hookwell_model::{EffectId, Hash};

use super::order::{prerequisite_is_met, turn_is_taken};
use super::woken;
use crate::connection::{Connection, column};
use crate::{Error, Ledger, Woken};

macro_rules! run_release {
    ($($runs:tt)+) => {
        concat!(
            "update hookwell.runs set state = 'received', wake = wake + 1, due_at = clock_timestamp()
             where state = 'waiting' and id = any(array(",
            $($runs)+,
            ")) returning id, effect, wake, clock_timestamp() as issued_at"
        )
    };
}

/// Only the newest of an object's waiting runs is woken. Starting it supersedes the older ones.
/// Those runs are looked for first, since there usually are none.
const TURN_RELEASE: &str = run_release!(
    "select next.id from unnest($2::bytea[]) as object (hash), lateral (
         select id, object_hash from hookwell.runs
         where effect = $1 and object_hash = object.hash and state = 'waiting' and after_effect is null
         order by version desc, id limit 1
     ) next, lateral (select run from hookwell.objects where effect = $1 and hash = next.object_hash offset 0) o
     where not ",
    turn_is_taken!()
);

const TURNS_FREE: &str = concat!(
    "select o.hash from (
         select distinct object_hash from hookwell.runs where effect = $1 and state = 'waiting' and after_effect is null
     ) w join hookwell.objects o on o.effect = $1 and o.hash = w.object_hash
     where not ",
    turn_is_taken!(),
    " limit $2"
);

const PARKED_RELEASE: &str = run_release!(
    "select r.id from hookwell.runs r where r.id = any($1) and ",
    prerequisite_is_met!()
);

const DEPENDANTS_RELEASE: &str = run_release!(
    "select r.id from hookwell.runs r where r.state = 'waiting' and r.after_effect = $1 and r.after_hash = any($2) and ",
    prerequisite_is_met!(),
    " limit 2000 for no key update skip locked"
);

const MET_RELEASE: &str = run_release!(
    "select r.id from hookwell.runs r where r.state = 'waiting' and r.after_effect is not null and r.effect + 0 = $1 and ",
    prerequisite_is_met!(),
    " limit $2 for no key update skip locked"
);

/// Looks at the prerequisite in the same statement, so that no run times out on one that is met.
const RUN_TIME_OUT: &str = concat!(
    "update hookwell.runs w
     set state = 'dead_letter', due_at = null, completed_at = clock_timestamp(),
         last_error = format('waited too long for effect `%s` to process its object',
                             (select name from hookwell.effects where id = w.after_effect))
     where state = 'waiting' and id = any(array(
         select r.id from hookwell.runs r
         where r.effect = $1 and r.state = 'waiting' and r.due_at < now() and r.after_effect is not null and not ",
    prerequisite_is_met!(),
    " limit $2 for no key update skip locked)) returning id"
);

impl Connection {
    pub(super) async fn turns_release(
        &self,
        effect: EffectId,
        objects: &[Hash],
    ) -> Result<Vec<Woken>, Error> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        Ok(column(
            &self
                .query(TURN_RELEASE, &[&effect.0, &column(objects, Hash::bytes)])
                .await?,
            woken,
        ))
    }

    pub(super) async fn parked_release(&self, runs: &[i64]) -> Result<Vec<Woken>, Error> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        Ok(column(&self.query(PARKED_RELEASE, &[&runs]).await?, woken))
    }
}

impl Ledger {
    /// After attempts have ended: passes on the `turns` they had, and wakes the runs that waited for the effect to
    /// process the `processed` objects.
    pub async fn release_held(
        &self,
        effect: EffectId,
        turns: &[Hash],
        processed: &[Hash],
    ) -> Result<Vec<Woken>, Error> {
        let db = self.connect().await?;
        let mut released = db.turns_release(effect, turns).await?;
        if !processed.is_empty() {
            released.extend(
                db.query(
                    DEPENDANTS_RELEASE,
                    &[&effect.0, &column(processed, Hash::bytes)],
                )
                .await?
                .iter()
                .map(woken),
            );
        }
        Ok(released)
    }

    /// Wakes an effect's held runs that nobody woke, and gives up on those that have waited too long.
    pub async fn reexamine_held(&self, effect: EffectId, limit: i64) -> Result<Vec<Woken>, Error> {
        const ANY_HELD: &str = "
            select from hookwell.runs where effect = $1 and state = 'waiting' and due_at is not null order by due_at limit 1";
        if self.query(ANY_HELD, &[&effect.0]).await?.is_empty() {
            return Ok(Vec::new());
        }
        let db = self.begin().await?;
        let free = column(&db.query(TURNS_FREE, &[&effect.0, &limit]).await?, |row| {
            row.get("hash")
        });
        let mut released = db.turns_release(effect, &free).await?;
        released.extend(
            db.query(MET_RELEASE, &[&effect.0, &limit])
                .await?
                .iter()
                .map(woken),
        );
        let dead = db.query(RUN_TIME_OUT, &[&effect.0, &limit]).await?;
        db.incidents_file(column(&dead, |row| {
            (effect, "waited too long", row.get("id"))
        }))
        .await?;
        db.commit().await?;
        Ok(released)
    }
}
