//! Stores a batch of events with their runs, in one transaction.

use std::collections::{BTreeSet, HashMap};

use hookwell_model::{Content, EffectId, EventFacts, EventId, Hash, IncidentKind};
use jiff::Timestamp;

use crate::connection::{Connection, column};
use crate::events::header_lines;
use crate::runs::woken;
use crate::text::storable;
use crate::{Error, Ledger, Routed, Woken};

pub struct NewEvent {
    pub facts: EventFacts,
    pub content: Content,
    /// Events with one id and different variants are different events.
    pub variant: Option<String>,
    /// Events with one content digest are one event, whatever their ids.
    pub content_digest: Option<String>,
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
    /// The indexes of those that were not stored, because another event has their id.
    pub id_taken: Vec<usize>,
    pub woken: Vec<Woken>,
}

/// Ids are drawn in order of arrival, but rows go in by key, so that concurrent batches cannot deadlock.
/// If another replica had an effect within the last hour that this one lacks, a row in `catch_ups` asks it to route the event.
const EVENT_INSERT: &str = "
    with batch as materialized (
        select nextval('hookwell.event_ids') as id, *
        from unnest($1::bytea[], $2::int8[], $3::timestamptz[], $4::timestamptz[], $5::int2[], $6::bool[], $7::bool[],
                    $8::bool[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[],
                    $17::text[], $18::text[])
        with ordinality as b (key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source, event_id,
                              type, object_id, account, reason, traceparent, variant, content, n)
    ), new as (
        insert into hookwell.events (id, key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source,
                                     event_id, type, object_id, account, reason, traceparent, considered, variant, content)
        select id, key, delivery, received_at, time, rank, livemode, reconciled, unreadable, source,
               event_id, type, object_id, account, reason, traceparent, $16, variant, content
        from batch order by key, id
        on conflict do nothing
        returning id, source, unreadable, account, livemode
    ), accounts as (
        insert into hookwell.accounts
        select distinct source, account from new where account is not null and livemode is not null order by 1, 2
        on conflict do nothing
    ), missed as (
        insert into hookwell.catch_ups (event, effect, source)
        select new.id, f.id, new.source from new, hookwell.effects f
        where f.id <> all($16) and f.seen_at > now() - interval '1 hour' and not new.unreadable
    )
    select n - 1 as index, id from new join batch using (id)";

/// `unnest` is in the select list, because in `from` it would first copy each body into a tuple store.
const BODY_INSERT: &str = "insert into hookwell.bodies select unnest($1::int8[]), unnest($2::bytea[]), unnest($3::bytea[])";

const SOURCE_MISSED: &str =
    "insert into hookwell.catch_ups (event, source) select * from unnest($1::int8[], $2::text[])";

/// For each event that was not inserted: the one that kept it out, and whether that is another event with its id.
///
/// That one may be committed here and not yet on the synchronous standby, and a transaction that writes nothing does
/// not wait for the standby. Locking a row is a write.
const ORIGINALS_LOCK: &str = "
    select d.n - 1 as index, e.id,
        d.variant is not null and coalesce(e.variant <> d.variant or e.account <> d.account, false) as id_taken
    from unnest($1::bytea[], $2::text[], $3::text[], $4::text[], $5::text[]) with ordinality as d (key, source, content, variant, account, n)
    join hookwell.events e on e.id = coalesce(
        (select id from hookwell.events where key = d.key),
        (select id from hookwell.events where source = d.source and content = d.content))
    for key share of e";

const REDELIVERY_INSERT: &str = "
    insert into hookwell.redeliveries
    select e.id, d.delivery, d.received_at
    from unnest($1::int8[], $2::int8[], $3::timestamptz[]) as d (id, delivery, received_at)
    join hookwell.events e using (id)
    where e.delivery <> d.delivery and not e.pruned
    order by 1, 2
    on conflict do nothing";

/// The message is sent again under its old number: if the first copy did arrive, one of the two finds nothing to claim.
const RUNS_UNWOKEN: &str = "
    select r.id, r.effect, r.wake, clock_timestamp() as issued_at
    from hookwell.runs r
    where r.event = any($1) and r.state = 'received' and r.wake = 1";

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
        let inserted = db.event_insert(events, &keys, considered).await?;
        let (mut new, mut indexes, mut duplicates) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (event, key)) in events.iter().zip(&keys).enumerate() {
            match inserted.get(&(index as i64)) {
                Some(&id) => {
                    new.push((id, event));
                    indexes.push(index);
                }
                None => duplicates.push((index, key, event)),
            }
        }
        let routed: Vec<_> = new
            .iter()
            .flat_map(|(id, event)| event.runs.iter().map(|run| (*id, run)))
            .collect();
        let (originals, id_taken) = db.originals_lock(&duplicates).await?;
        let mut woken = db.duplicates_count(&originals).await?;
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
            id_taken,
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
    ) -> Result<HashMap<i64, EventId>, Error> {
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
                    &column(events, |e| &e.variant),
                    &column(events, |e| &e.content_digest),
                ],
            )
            .await?;
        Ok(rows
            .iter()
            .map(|row| (row.get("index"), row.get("id")))
            .collect())
    }

    async fn bodies_insert(&self, new: &[(EventId, &NewEvent)]) -> Result<(), Error> {
        if !new.is_empty() {
            let ids = column(new, |(id, _)| id.0);
            let headers = column(new, |(_, event)| header_lines(&event.content));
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

    /// Sorts events that were not inserted into duplicates, each with its original, and the indexes of the others.
    async fn originals_lock<'a>(
        &self,
        kept_out: &[(usize, &Hash, &'a NewEvent)],
    ) -> Result<(Vec<(EventId, &'a NewEvent)>, Vec<usize>), Error> {
        let (mut duplicates, mut id_taken) = (Vec::new(), Vec::new());
        if kept_out.is_empty() {
            return Ok((duplicates, id_taken));
        }
        let rows = self
            .query(
                ORIGINALS_LOCK,
                &[
                    &column(kept_out, |(_, key, _)| key.bytes()),
                    &column(kept_out, |(.., event)| &event.facts.source),
                    &column(kept_out, |(.., event)| &event.content_digest),
                    &column(kept_out, |(.., event)| &event.variant),
                    &column(kept_out, |(.., event)| &event.facts.account),
                ],
            )
            .await?;
        for row in rows {
            let (index, _, event) = kept_out[row.get::<_, i64>("index") as usize];
            match row.get("id_taken") {
                true => id_taken.push(index),
                false => duplicates.push((row.get("id"), event)),
            }
        }
        Ok((duplicates, id_taken))
    }

    async fn duplicates_count(
        &self,
        duplicates: &[(EventId, &NewEvent)],
    ) -> Result<Vec<Woken>, Error> {
        let delivered: Vec<_> = duplicates
            .iter()
            .filter(|(_, event)| !event.facts.reconciled)
            .collect();
        if !delivered.is_empty() {
            self.execute(
                REDELIVERY_INSERT,
                &[
                    &column(&delivered, |(original, _)| original.0),
                    &column(&delivered, |(_, event)| event.delivery),
                    &column(&delivered, |(_, event)| event.received_at),
                ],
            )
            .await?;
        }
        let interrupted: Vec<_> = duplicates
            .iter()
            .filter(|(_, event)| event.redelivered)
            .map(|(original, _)| original.0)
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
                IncidentKind::UnreadableEvents,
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
