//! Stores a batch of events with their runs, in one transaction.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::connection::{Connection, column};
use crate::runs::woken;
use crate::text::storable;
use crate::{Content, EffectId, Error, EventFacts, EventId, Hash, Ledger, Routed, Woken};

pub struct NewEvent {
    pub facts: EventFacts,
    pub content: Content,
    pub delivery: i64,
    pub received_at: Timestamp,
    /// Why it is ignored or unreadable.
    pub reason: Option<String>,
    pub unreadable: bool,
    /// This replica's config lacks the source, so another replica must route the event.
    pub unknown_source: bool,
    /// The broker has handed this delivery out before, so its runs may be stored but never woken.
    pub redelivered: bool,
    pub runs: Vec<Routed>,
}

pub struct Stored {
    /// The indexes of the events that were not duplicates.
    pub new: Vec<usize>,
    pub woken: Vec<Woken>,
}

/// Ids are drawn in order of arrival, but rows go in by key, so that concurrent batches cannot deadlock.
/// An effect that some replica had within the hour, and this one lacks, is left a note to catch up.
const EVENT_INSERT: &str = "
    with batch as materialized (
        select nextval('hookwell.event_ids') as id, *
        from unnest($1::bytea[], $2::int8[], $3::timestamptz[], $4::timestamptz[], $5::int2[], $6::bool[], $7::bool[],
                    $8::bool[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[])
        with ordinality as b (key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source, event_id,
                              type, object_id, account, reason, traceparent, n)
    ), new as (
        insert into hookwell.events (id, key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source,
                                     event_id, type, object_id, account, reason, traceparent, considered)
        select id, key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source,
               event_id, type, object_id, account, reason, traceparent, $16
        from batch order by key, id
        on conflict (key) do nothing
        returning id, key, source, unreadable
    ), missed as (
        insert into hookwell.catch_ups (event, effect, source)
        select new.id, f.id, new.source from new, hookwell.effects f
        where f.id <> all($16) and f.seen_at > now() - interval '1 hour' and not new.unreadable
    )
    select id, key from new";

/// In `from`, `unnest` would copy each body into a tuple store first.
const BODY_INSERT: &str = "insert into hookwell.bodies select unnest($1::int8[]), unnest($2::bytea[]), unnest($3::bytea[])";

const SOURCE_MISSED: &str =
    "insert into hookwell.catch_ups (event, source) select * from unnest($1::int8[], $2::text[])";

const REDELIVERY_INSERT: &str = "
    insert into hookwell.redeliveries
    select e.id, d.delivery, d.received_at
    from unnest($1::bytea[], $2::int8[], $3::timestamptz[]) as d (key, delivery, received_at)
    join hookwell.events e using (key)
    where e.delivery <> d.delivery and not e.pruned
    order by 1, 2
    on conflict do nothing";

/// The first copy may be committed here and not yet on the synchronous standby, and a transaction that writes nothing
/// does not wait for that standby. Locking a row is a write.
const ORIGINALS_LOCK: &str = "select from hookwell.events where key = any($1) for key share";

/// The message is sent again under its old number: if the first copy did arrive, one of the two finds nothing to claim.
const RUNS_UNWOKEN: &str = "
    select r.id, r.effect, r.wake, clock_timestamp()
    from hookwell.events e join hookwell.runs r on r.event = e.id
    where e.key = any($1) and r.state = 'received' and r.wake = 1";

impl Ledger {
    /// Inserts the events that are new, with their runs, and counts the others' deliveries.
    pub async fn store(
        &self,
        events: &[NewEvent],
        considered: &[EffectId],
    ) -> Result<Stored, Error> {
        let keys = column(events, |event| {
            Hash::event(&event.facts.source, &event.facts.event_id)
        });
        let db = self.begin().await?;
        let mut inserted = db.event_insert(events, &keys, considered).await?;
        let (mut new, mut indexes, mut duplicates) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (event, key)) in events.iter().zip(&keys).enumerate() {
            match inserted.remove(key) {
                Some(id) => {
                    new.push((id, event));
                    indexes.push(index);
                }
                None => duplicates.push((key, event)),
            }
        }
        let routed: Vec<_> = new
            .iter()
            .flat_map(|(id, event)| event.runs.iter().map(|run| (*id, run)))
            .collect();
        let mut woken = db.duplicates_count(&duplicates).await?;
        let ((), created) =
            futures_util::try_join!(db.bodies_insert(&new), db.runs_create(&routed))?;
        woken.extend(created);
        db.unrouted_report(&new).await?;
        db.commit().await?;
        if let Some((id, _)) = new.last() {
            self.saw_row(id.0);
        }
        Ok(Stored {
            new: indexes,
            woken,
        })
    }
}

impl Connection {
    async fn event_insert(
        &self,
        events: &[NewEvent],
        keys: &[Hash],
        considered: &[EffectId],
    ) -> Result<HashMap<Hash, EventId>, Error> {
        let rows = self
            .query(
                EVENT_INSERT,
                &[
                    &column(keys, Hash::bytes),
                    &column(events, |e| e.delivery),
                    &column(events, |e| e.received_at),
                    &column(events, |e| e.facts.time),
                    &column(events, |e| e.facts.rank),
                    &column(events, |e| e.facts.livemode),
                    &column(events, |e| e.facts.reconciled),
                    &column(events, |e| e.unreadable),
                    &column(events, |e| &e.facts.source),
                    &column(events, |e| &e.facts.event_id),
                    &column(events, |e| &e.facts.kind),
                    &column(events, |e| &e.facts.object_id),
                    &column(events, |e| &e.facts.account),
                    &column(events, |e| e.reason.as_deref().map(storable)),
                    &column(events, |e| &e.facts.traceparent),
                    &column(considered, |effect| effect.0),
                ],
            )
            .await?;
        Ok(rows
            .iter()
            .map(|row| (Hash::stored(row.get(1)), EventId(row.get(0))))
            .collect())
    }

    async fn bodies_insert(&self, new: &[(EventId, &NewEvent)]) -> Result<(), Error> {
        if !new.is_empty() {
            let ids = column(new, |(id, _)| id.0);
            let headers = column(new, |(_, event)| event.content.header_lines());
            self.execute(
                BODY_INSERT,
                &[
                    &ids,
                    &headers,
                    &column(new, |(_, event)| &event.content.body[..]),
                ],
            )
            .await?;
        }
        Ok(())
    }

    async fn duplicates_count(
        &self,
        duplicates: &[(&Hash, &NewEvent)],
    ) -> Result<Vec<Woken>, Error> {
        if !duplicates.is_empty() {
            self.execute(
                ORIGINALS_LOCK,
                &[&column(duplicates, |(key, _)| key.bytes())],
            )
            .await?;
        }
        let delivered: Vec<_> = duplicates
            .iter()
            .filter(|(_, event)| !event.facts.reconciled)
            .collect();
        if !delivered.is_empty() {
            let keys = column(&delivered, |(key, _)| key.bytes());
            let ids = column(&delivered, |(_, event)| event.delivery);
            self.execute(
                REDELIVERY_INSERT,
                &[
                    &keys,
                    &ids,
                    &column(&delivered, |(_, event)| event.received_at),
                ],
            )
            .await?;
        }
        let interrupted: Vec<_> = duplicates
            .iter()
            .filter(|(_, event)| event.redelivered)
            .map(|(key, _)| key.bytes())
            .collect();
        if interrupted.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .query(RUNS_UNWOKEN, &[&interrupted])
            .await?
            .iter()
            .map(woken)
            .collect())
    }

    /// Unreadable events need a person; those of an unknown source need a replica that knows it.
    async fn unrouted_report(&self, new: &[(EventId, &NewEvent)]) -> Result<(), Error> {
        let unreadable: BTreeSet<_> = new
            .iter()
            .filter(|(_, event)| event.unreadable)
            .map(|(_, event)| &event.facts.source)
            .collect();
        for source in unreadable {
            self.incident_open(
                crate::browse::IncidentKind::UNREADABLE,
                source,
                "a delivery could not be parsed or identified",
                None,
            )
            .await?;
        }
        let unknown: Vec<_> = new
            .iter()
            .filter(|(_, event)| event.unknown_source)
            .collect();
        if !unknown.is_empty() {
            let sources = column(&unknown, |(_, event)| &event.facts.source);
            self.execute(
                SOURCE_MISSED,
                &[&column(&unknown, |(id, _)| id.0), &sources],
            )
            .await?;
        }
        Ok(())
    }
}
