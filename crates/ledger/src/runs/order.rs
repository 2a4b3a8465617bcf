//! The part of a claim that keeps order. Runs are locked first, then their objects, each in key order.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use hookwell_model::{EffectId, Hash, RunId, Version};

use super::turn::{Candidate, Decision, Object, decide};
use crate::Error;
use crate::connection::{Connection, column};

/// Whether the run that last started for object `o` still has its turn.
macro_rules! turn_is_taken {
    () => {
        "exists (select from hookwell.runs h
                 where h.id = o.run and (h.state = 'processing' or h.turn_until > clock_timestamp()) offset 0)"
    };
}
pub(super) use turn_is_taken;

/// Whether the prerequisite of run `r` has been processed.
macro_rules! prerequisite_is_met {
    () => {
        "exists (select from hookwell.runs p
                 where p.effect = r.after_effect and p.object_hash = r.after_hash and p.performed offset 0)"
    };
}
pub(super) use prerequisite_is_met;

const RUNS_LOCK: &str = concat!(
    "select r.id, case when r.ordered then r.object_hash end as ordered_object, r.version, r.after_effect is null or ",
    prerequisite_is_met!(),
    " as prerequisite_met, r.property_hash
    from hookwell.runs r join unnest($2::int8[], $3::int4[]) as w (run, number) on r.id = w.run
    where r.wake = w.number and r.effect + 0 = $1 and r.state in ('received', 'retry_scheduled')
    order by r.id for no key update of r"
);

const OBJECTS_LOCK: &str = "
    insert into hookwell.objects as o (effect, hash) select $1, hash from unnest($2::bytea[]) as hash order by hash
    on conflict (effect, hash) do update set sequence = o.sequence where false";

/// Separate from the lock, so that it sees what a concurrent claim committed while the lock was awaited.
const OBJECTS_READ: &str = concat!(
    "select o.hash, o.version, o.run, greatest(o.sequence, (select max(sequence) from hookwell.sequence_floor)) as sequence, ",
    turn_is_taken!(),
    " as busy from hookwell.objects o where o.effect = $1 and o.hash = any($2)"
);

/// Records the runs that have started, and supersedes their objects' older runs that are waiting or scheduled for a
/// retry. A run that carries one property is superseded here only by a deletion (rank 2, the version's last byte).
const OBJECTS_ADVANCE: &str = "
    with advanced as (
        insert into hookwell.objects (effect, hash, version, run, sequence)
        select $1, * from unnest($2::bytea[], $3::bytea[], $4::int8[], $5::int8[])
        on conflict (effect, hash) do update
        set version = excluded.version, run = excluded.run, sequence = excluded.sequence, updated_at = now()
        returning hash, version, run
    )
    update hookwell.runs r
    set state = 'superseded', superseded_by = a.run, due_at = null, completed_at = clock_timestamp()
    from advanced a, lateral (
        select id from hookwell.runs
        where effect = $1 and object_hash = a.hash and version < a.version and state in ('waiting', 'retry_scheduled')
            and (property_hash is null or get_byte(a.version, 16) = 2)
        for no key update skip locked
    ) older
    where r.id = older.id";

const RUN_SUPERSEDE: &str = "
    update hookwell.runs r set state = 'superseded', superseded_by = s.by, due_at = null, completed_at = clock_timestamp()
    from unnest($1::int8[], $2::int8[]) as s (run, by)
    where r.id = s.run and r.state in ('received', 'retry_scheduled')";

const RUN_AWAIT_EFFECT: &str = "
    update hookwell.runs set state = 'waiting', due_at = clock_timestamp() + make_interval(secs => $2)
    where id = any($1) and state in ('received', 'retry_scheduled')";

const RUN_AWAIT_TURN: &str = "
    update hookwell.runs set state = 'waiting', due_at = clock_timestamp(), after_effect = null
    where id = any($1) and state in ('received', 'retry_scheduled')";

/// What became of a batch of woken runs.
#[derive(Default)]
pub(super) struct Sorted {
    /// The runs to be leased, each with whether it is tied.
    pub started: HashMap<RunId, bool>,
    pub objects: HashMap<Hash, Object>,
    /// The objects whose turn those runs take, as they are to be written.
    pub advanced: Vec<(Hash, Object)>,
    /// The objects of runs that wait for their turn, or were woken for it and did not take it.
    pub to_release: Vec<Hash>,
    pub awaiting_effect: Vec<i64>,
}

impl Connection {
    /// Holds or supersedes the runs that must not start now. The runs that may start stay locked for the caller.
    pub(super) async fn runs_sort(
        &self,
        effect: EffectId,
        wakes: &[(RunId, i32)],
        after_timeout: Duration,
    ) -> Result<Sorted, Error> {
        let (runs, numbers) = (column(wakes, |wake| wake.0.0), column(wakes, |wake| wake.1));
        let rows = self.query(RUNS_LOCK, &[&effect.0, &runs, &numbers]).await?;
        let mut candidates = column(&rows, |row| Candidate {
            run: row.get("id"),
            object: row.get("ordered_object"),
            version: row
                .get::<_, Option<&[u8]>>("version")
                .and_then(Version::stored),
            prerequisite_met: row.get("prerequisite_met"),
            property: row.get("property_hash"),
        });
        candidates.dedup_by_key(|candidate| candidate.run);
        candidates.sort_by_key(|candidate| Reverse(candidate.version));

        let mut sorted = Sorted {
            objects: self.objects_lock(effect, &candidates).await?,
            ..Sorted::default()
        };
        let (mut superseded, mut awaiting_turn) = (Vec::new(), Vec::new());
        for candidate in &candidates {
            let rows = [candidate.object, candidate.property];
            let [mut object, mut property] = rows.map(|hash| sorted.objects.get(&hash?).copied());
            match decide(candidate, object.as_mut(), property.as_mut()) {
                Decision::Start { tied } => {
                    sorted.started.insert(candidate.run, tied);
                    let moved = rows
                        .into_iter()
                        .zip([object, property])
                        .filter_map(|(hash, row)| hash.zip(row));
                    sorted.objects.extend(moved.clone());
                    sorted.advanced.extend(moved);
                    continue;
                }
                Decision::Superseded { by } => {
                    superseded.push((candidate.run.0, by.map(|run| run.0)))
                }
                Decision::AwaitEffect => sorted.awaiting_effect.push(candidate.run.0),
                Decision::AwaitTurn => awaiting_turn.push(candidate.run.0),
            }
            sorted.to_release.extend(candidate.object);
        }

        if !superseded.is_empty() {
            self.execute(
                RUN_SUPERSEDE,
                &[&column(&superseded, |s| s.0), &column(&superseded, |s| s.1)],
            )
            .await?;
        }
        if !sorted.awaiting_effect.is_empty() {
            self.execute(
                RUN_AWAIT_EFFECT,
                &[&sorted.awaiting_effect, &after_timeout.as_secs_f64()],
            )
            .await?;
        }
        if !awaiting_turn.is_empty() {
            self.execute(RUN_AWAIT_TURN, &[&awaiting_turn]).await?;
        }
        Ok(sorted)
    }

    async fn objects_lock(
        &self,
        effect: EffectId,
        candidates: &[Candidate],
    ) -> Result<HashMap<Hash, Object>, Error> {
        let mut hashes: Vec<_> = candidates
            .iter()
            .flat_map(|candidate| candidate.object.iter().chain(&candidate.property))
            .map(Hash::bytes)
            .collect();
        if hashes.is_empty() {
            return Ok(HashMap::new());
        }
        hashes.sort_unstable();
        hashes.dedup();
        let rows = self
            .query_after(OBJECTS_LOCK, OBJECTS_READ, &[&effect.0, &hashes])
            .await?;
        let objects = rows.iter().map(|row| {
            let object = Object {
                version: row
                    .get::<_, Option<&[u8]>>("version")
                    .and_then(Version::stored),
                run: row.get("run"),
                sequence: row.get("sequence"),
                busy: row.get("busy"),
            };
            (row.get("hash"), object)
        });
        Ok(objects.collect())
    }

    pub(super) async fn objects_advance(
        &self,
        effect: EffectId,
        objects: &[(Hash, Object)],
    ) -> Result<(), Error> {
        if !objects.is_empty() {
            let hashes = column(objects, |(hash, _)| hash.bytes());
            let versions = column(objects, |(_, object)| {
                object.version.as_ref().map(Version::bytes)
            });
            let runs = column(objects, |(_, object)| object.run.map(|run| run.0));
            let sequences = column(objects, |(_, object)| object.sequence);
            self.execute(
                OBJECTS_ADVANCE,
                &[&effect.0, &hashes, &versions, &runs, &sequences],
            )
            .await?;
        }
        Ok(())
    }
}
