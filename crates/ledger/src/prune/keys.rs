//! Prunes the keys of runs and objects. Their markers are deleted first, because a marker that outlived its key would
//! make a later event look already done.

use std::time::Duration;

use futures_util::future::join_all;
use hookwell_model::{EffectId, Hash};
use jiff::Timestamp;
use tokio_postgres::Row;

use crate::connection::{Connection, column};
use crate::{Error, Ledger, Markers, Registered};

/// How long deleting markers may take. The ledger's transaction stays open meanwhile, and may be idle for twice this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// One of this replica's effects.
pub struct Configured<'a> {
    pub effect: &'a Registered,
    /// None unless it writes to another database.
    pub markers: Option<&'a Markers>,
}

const MARKERS_NOTE: &str = "
    update hookwell.effects set has_markers = id = any($2) where id = any($1) and has_markers <> (id = any($2))";

/// A run stays for as long as an event that is still readable points to it. `$2` lists the effects whose markers are in reach.
const RUNS_LOCK: &str = "
    select effect, key_hash, generation, id from hookwell.runs r
    where id = any($3) and (pruned or event is null) and completed_at < $1
        and effect in (select id from hookwell.effects where id = any($2) or not has_markers)
        and not exists (select from hookwell.run_links where run = r.id)
    for update skip locked";

const RUNS_DELETE: &str = "delete from hookwell.runs where id = any($1)";

/// Without its object's version, an old run that is replayed would overwrite a newer one.
const OBJECTS_LOCK: &str = "
    select effect, hash from hookwell.objects o
    where updated_at < $1 and effect in (select id from hookwell.effects where id = any($2) or not has_markers)
        and (effect, hash) not in (
            select effect, object_hash from hookwell.runs where due_at is not null and object_hash is not null
            union all select effect, object_hash from hookwell.runs where state in ('failed', 'dead_letter') and object_hash is not null)
    limit 5000 for update skip locked";

const OBJECTS_DELETE: &str = "
    with deleted as (
        delete from hookwell.objects where (effect, hash) in (select * from unnest($1::int4[], $2::bytea[])) returning sequence
    )
    update hookwell.sequence_floor f set sequence = d.highest from (select max(sequence) from deleted) d (highest)
    where f.sequence < d.highest";

type PassedOver = Vec<(EffectId, Error)>;

impl Ledger {
    /// Records which of these effects leave markers, for the replicas that lack them and for when they are removed.
    pub async fn markers_note(&self, effects: &[Configured<'_>]) -> Result<(), Error> {
        let all = column(effects, |configured| configured.effect.id.0);
        let marked = in_reach(effects, &Vec::new());
        self.execute(MARKERS_NOTE, &[&all, &marked]).await
    }
}

impl Connection {
    pub(super) async fn runs_prune(
        &self,
        runs: &[i64],
        cutoff: Timestamp,
        effects: &[Configured<'_>],
        passed_over: &mut PassedOver,
    ) -> Result<(), Error> {
        let reached = in_reach(effects, passed_over);
        let mut rows = self.search(RUNS_LOCK, &[&cutoff, &reached, &runs]).await?;
        // Each replay of a processed run has left a marker of its own.
        let keys = |row: &Row, name: &str| {
            let (hash, generations) = (row.get::<_, Hash>("key_hash"), 0..=row.get("generation"));
            generations
                .map(|generation| hash.idempotency_key(name, generation))
                .collect()
        };
        unmark(&mut rows, keys, effects, passed_over).await;
        let ids: Vec<i64> = column(&rows, |row| row.get("id"));
        self.search(RUNS_DELETE, &[&ids]).await.map(drop)
    }

    /// False if none was left.
    pub(super) async fn objects_prune(
        &self,
        cutoff: Timestamp,
        effects: &[Configured<'_>],
        passed_over: &mut PassedOver,
    ) -> Result<bool, Error> {
        let reached = in_reach(effects, passed_over);
        let mut rows = self.search(OBJECTS_LOCK, &[&cutoff, &reached]).await?;
        let keys = |row: &Row, name: &str| vec![row.get::<_, Hash>("hash").fence_key(name)];
        unmark(&mut rows, keys, effects, passed_over).await;
        let owners: Vec<i32> = column(&rows, |row| row.get("effect"));
        let hashes: Vec<&[u8]> = column(&rows, |row| row.get("hash"));
        self.search(OBJECTS_DELETE, &[&owners, &hashes]).await?;
        Ok(!rows.is_empty())
    }
}

fn in_reach(effects: &[Configured<'_>], passed_over: &PassedOver) -> Vec<i32> {
    let marked = effects
        .iter()
        .filter(|configured| configured.markers.is_some());
    marked
        .map(|configured| configured.effect.id.0)
        .filter(|id| !passed_over.iter().any(|(effect, _)| effect.0 == *id))
        .collect()
}

/// Deletes the rows' markers, and takes out the rows whose markers may still be there.
async fn unmark(
    rows: &mut Vec<Row>,
    keys: impl Fn(&Row, &str) -> Vec<String>,
    effects: &[Configured<'_>],
    passed_over: &mut PassedOver,
) {
    let is_of = |row: &Row, effect: EffectId| row.get::<_, i32>("effect") == effect.0;
    let mut deletions = Vec::new();
    for Configured { effect, markers } in effects {
        let Some(markers) = markers else { continue };
        let own = rows.iter().filter(|row| is_of(row, effect.id));
        let keys: Vec<_> = own.flat_map(|row| keys(row, &effect.first_name)).collect();
        if !keys.is_empty() {
            deletions.push(async move {
                let deleted = tokio::time::timeout(PATIENCE, markers.delete(&keys)).await;
                Some((effect.id, deleted.unwrap_or(Err(Error::Timeout)).err()?))
            });
        }
    }
    passed_over.extend(join_all(deletions).await.into_iter().flatten());
    rows.retain(|row| !passed_over.iter().any(|(effect, _)| is_of(row, *effect)));
}
