//! Creates the runs that stored events lack, and records work that was done before Hookwell was installed.

use hookwell_model::{EffectId, EventId, Hash, RunKey};
use jiff::Timestamp;

use crate::connection::{Connection, column};
use crate::events::event_columns;
use crate::text::storable;
use crate::{Error, Ledger, Routed, StoredEvent, Woken};

const BACKFILL_READ: &str = concat!(
    "select ",
    event_columns!(),
    " from hookwell.events e join hookwell.bodies b on b.event = e.id
    where e.id > $4 and e.source = any($2) and e.received_at >= $3 and not e.unreadable
      and not exists (select from hookwell.runs where event = e.id and effect + 0 = $1 offset 0)
      and not exists (select from hookwell.run_links l join hookwell.runs r on r.id = l.run
                      where l.event = e.id and r.effect + 0 = $1 offset 0)
    order by e.id limit 100"
);

const CATCH_UP_READ: &str = concat!(
    "select c.event as noted, c.effect, ",
    event_columns!(),
    " from (select * from hookwell.catch_ups where effect = any($1) or (effect is null and source = any($2)) limit 100) c
    left join hookwell.events e on e.id = c.event left join hookwell.bodies b on b.event = c.event
    order by c.event"
);

/// An event that another replica could not route in full.
pub struct Missed {
    id: i64,
    /// None if that replica lacked the whole source.
    pub effect: Option<EffectId>,
    pub event: Option<StoredEvent>,
}

impl Ledger {
    /// The next stored events since a time that have no run of an effect.
    pub async fn events_lacking(
        &self,
        effect: EffectId,
        sources: &[String],
        since: Timestamp,
        after: EventId,
    ) -> Result<Vec<StoredEvent>, Error> {
        let rows = self
            .search(BACKFILL_READ, &[&effect.0, &sources, &since, &after.0])
            .await?;
        Ok(rows.iter().filter_map(StoredEvent::from_row).collect())
    }

    /// Returns those of the keys that already have a run of this effect.
    pub async fn keys_taken(&self, effect: EffectId, keys: &[Hash]) -> Result<Vec<Hash>, Error> {
        const SQL: &str =
            "select key_hash from hookwell.runs where effect = $1 and key_hash = any($2)";
        let rows = self
            .search(SQL, &[&effect.0, &column(keys, Hash::bytes)])
            .await?;
        Ok(column(&rows, |row| row.get("key_hash")))
    }

    pub async fn backfill(&self, routed: &[(EventId, Routed)]) -> Result<Vec<Woken>, Error> {
        let db = self.begin().await?;
        let created = db.runs_add(routed).await?;
        db.commit().await?;
        Ok(created)
    }

    pub async fn missed(
        &self,
        effects: &[EffectId],
        sources: &[&str],
    ) -> Result<Vec<Missed>, Error> {
        let rows = self
            .query(
                CATCH_UP_READ,
                &[&column(effects, |effect| effect.0), &sources],
            )
            .await?;
        Ok(column(&rows, |row| Missed {
            id: row.get("noted"),
            effect: row.get("effect"),
            event: StoredEvent::from_row(row),
        }))
    }

    /// Stores what routing made of missed events. If two replicas do so at once, the unique constraint keeps one run.
    pub async fn catch_up(
        &self,
        missed: &[Missed],
        routed: &[(EventId, Routed)],
        ignored: &[(EventId, String)],
    ) -> Result<Vec<Woken>, Error> {
        const DONE: &str = "
            delete from hookwell.catch_ups c using unnest($1::int8[], $2::int4[]) as d (event, effect)
            where c.event = d.event and c.effect is not distinct from d.effect";
        const IGNORE: &str = "
            update hookwell.events e set reason = i.reason from unnest($1::int8[], $2::text[]) as i (event, reason)
            where e.id = i.event and e.reason is not null";
        let db = self.begin().await?;
        db.execute(
            DONE,
            &[
                &column(missed, |m| m.id),
                &column(missed, |m| m.effect.map(|effect| effect.0)),
            ],
        )
        .await?;
        db.execute(
            IGNORE,
            &[
                &column(ignored, |(event, _)| event.0),
                &column(ignored, |(_, reason)| reason),
            ],
        )
        .await?;
        let created = db.runs_add(routed).await?;
        db.commit().await?;
        Ok(created)
    }

    /// Records keys as processed, each with the object that it also stands for. A key that has a run keeps it.
    pub async fn mark_done(&self, effect: EffectId, done: &[(RunKey, Hash)]) -> Result<(), Error> {
        const SQL: &str = "
            insert into hookwell.runs (id, effect, key_hash, key, object_hash, state, performed, completed_at, note)
            select nextval('hookwell.run_ids'), $1, *, 'processed', true, now(), 'marked as done'
            from (select * from unnest($2::bytea[], $3::text[], $4::bytea[]) order by 1) done
            on conflict (effect, key_hash) do nothing";
        let (hashes, texts) = (
            column(done, |(key, _)| key.hash.bytes()),
            column(done, |(key, _)| storable(&key.text)),
        );
        self.execute(
            SQL,
            &[
                &effect.0,
                &hashes,
                &texts,
                &column(done, |(_, object)| object.bytes()),
            ],
        )
        .await
    }
}

impl Connection {
    /// Creates runs for events that are already stored, and so no longer ignored.
    async fn runs_add(&self, routed: &[(EventId, Routed)]) -> Result<Vec<Woken>, Error> {
        const WANTED: &str =
            "update hookwell.events set reason = null where id = any($1) and reason is not null";
        self.execute(WANTED, &[&column(routed, |(event, _)| event.0)])
            .await?;
        self.runs_create(&column(routed, |(event, routed)| (*event, routed)))
            .await
    }
}
