//! Creates runs. The unique constraint on effect and key decides which are new.

use std::collections::HashMap;

use hookwell_model::{EffectId, EventFacts, EventId, Fault, Hash, RunKey, Version};

use super::woken;
use crate::connection::{Connection, column};
use crate::text::storable;
use crate::{Claimed, Error, Ledger, Woken};

/// What routing made of one event for one effect.
pub struct Routed {
    effect: EffectId,
    run: NewRun,
    /// Set for a placeholder.
    fault: Option<Fault>,
}

pub struct NewRun {
    pub key: RunKey,
    pub object: Option<Hash>,
    /// The run must wait for its object's turn.
    pub ordered: bool,
    /// If set, a run with a newer version supersedes this one.
    pub version: Option<Version>,
    /// It carries only this property of its object, so only that property's runs and a deletion supersede it.
    pub property: Option<Hash>,
    /// The run waits until this effect has processed this object.
    pub after: Option<(EffectId, Hash)>,
}

impl Routed {
    pub fn key_hash(&self) -> Hash {
        self.run.key.hash
    }

    pub fn run(effect: EffectId, run: NewRun) -> Self {
        Self {
            effect,
            run,
            fault: None,
        }
    }

    /// A `failed` run that is never performed: replaying it routes the event afresh.
    pub fn placeholder(effect: EffectId, event: &EventFacts, fault: Fault) -> Self {
        let run = NewRun {
            key: RunKey::placeholder(&event.source, &event.event_id),
            object: None,
            ordered: false,
            version: None,
            property: None,
            after: None,
        };
        Self {
            effect,
            run,
            fault: Some(fault),
        }
    }
}

const RUN_INSERT: &str = "
    with batch as materialized (
        select nextval('hookwell.run_ids') as id, *
        from unnest($1::int8[], $2::int4[], $3::bytea[], $4::text[], $5::bytea[], $6::text[], $7::bool[], $8::bytea[],
                    $9::int4[], $10::bytea[], $11::bytea[])
            as b (event, effect, key_hash, key, object_hash, error, ordered, version, after_effect, after_hash, property_hash)
    )
    insert into hookwell.runs (id, event, effect, key_hash, key, object_hash, ordered, version, after_effect, after_hash,
                               property_hash, last_error, placeholder, state, due_at, completed_at)
    select id, event, effect, key_hash, key, object_hash, ordered, version, after_effect, after_hash, property_hash,
           error, error is not null,
           case when error is null then 'received' else 'failed' end::hookwell.run_state,
           case when error is null then clock_timestamp() end,
           case when error is not null then clock_timestamp() end
    from batch order by effect, key_hash, id
    on conflict (effect, key_hash) do nothing
    returning id, effect, wake, clock_timestamp() as issued_at, key_hash";

/// A statement of its own: the insert cannot see a conflicting row that was committed while it waited.
const RUN_LINK: &str = "
    insert into hookwell.run_links
    select b.event, r.id from unnest($1::int8[], $2::int4[], $3::bytea[]) as b (event, effect, key_hash)
    join hookwell.runs r using (effect, key_hash)
    where r.event is distinct from b.event
    on conflict do nothing";

const PLACEHOLDER_REMOVE: &str = "
    with removed as (
        delete from hookwell.runs where id = $1 and attempt_count = $2 and state = 'processing' and placeholder
        returning id
    ), attempts as (
        delete from hookwell.attempts where run in (select id from removed)
    )
    select from removed";

const EVENT_IGNORE: &str = "
    update hookwell.events set reason = $2
    where id = $1 and not exists (select from hookwell.runs where event = $1)
                  and not exists (select from hookwell.run_links where event = $1)";

impl Connection {
    /// Inserts the runs whose keys are free, and points the other events at the run that has their key.
    pub(crate) async fn runs_create(
        &self,
        routed: &[(EventId, &Routed)],
    ) -> Result<Vec<Woken>, Error> {
        if routed.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self
            .query(
                RUN_INSERT,
                &[
                    &column(routed, |(event, _)| event.0),
                    &column(routed, |(_, r)| r.effect.0),
                    &column(routed, |(_, r)| r.run.key.hash.bytes()),
                    &column(routed, |(_, r)| storable(&r.run.key.text)),
                    &column(routed, |(_, r)| r.run.object.as_ref().map(Hash::bytes)),
                    &column(routed, |(_, r)| {
                        r.fault.as_ref().map(|fault| storable(&fault.message))
                    }),
                    &column(routed, |(_, r)| r.run.ordered),
                    &column(routed, |(_, r)| r.run.version.as_ref().map(Version::bytes)),
                    &column(routed, |(_, r)| r.run.after.map(|(effect, _)| effect.0)),
                    &column(routed, |(_, r)| {
                        r.run.after.as_ref().map(|(_, object)| object.bytes())
                    }),
                    &column(routed, |(_, r)| r.run.property.as_ref().map(Hash::bytes)),
                ],
            )
            .await?;
        let mut inserted: HashMap<(EffectId, Hash), _> = rows
            .iter()
            .map(|row| ((row.get("effect"), row.get("key_hash")), woken(row)))
            .collect();
        let (mut created, mut failed, mut late) = (Vec::new(), Vec::new(), Vec::new());
        for (event, r) in routed {
            match (inserted.remove(&(r.effect, r.run.key.hash)), &r.fault) {
                (Some(run), None) => created.push(run),
                (Some(run), Some(fault)) => failed.push((r.effect, fault.cause.as_str(), run.run)),
                (None, _) => late.push((event.0, r)),
            }
        }
        if !late.is_empty() {
            let (events, effects) = (
                column(&late, |(event, _)| *event),
                column(&late, |(_, r)| r.effect.0),
            );
            self.execute(
                RUN_LINK,
                &[
                    &events,
                    &effects,
                    &column(&late, |(_, r)| r.run.key.hash.bytes()),
                ],
            )
            .await?;
        }
        self.incidents_file(failed).await?;
        Ok(created)
    }
}

impl Ledger {
    /// Swaps a replayed placeholder for what routing says now: a run, or the reason why none is wanted.
    pub async fn placeholder_replace(
        &self,
        placeholder: &Claimed,
        event: EventId,
        routed: Result<&Routed, &str>,
    ) -> Result<Vec<Woken>, Error> {
        let db = self.begin().await?;
        let mut created = Vec::new();
        if db
            .execute(
                PLACEHOLDER_REMOVE,
                &[&placeholder.run.0, &placeholder.attempt],
            )
            .await?
            > 0
        {
            match routed {
                Ok(routed) => created = db.runs_create(&[(event, routed)]).await?,
                Err(reason) => drop(db.execute(EVENT_IGNORE, &[&event.0, &reason]).await?),
            }
        }
        db.commit().await?;
        Ok(created)
    }
}
