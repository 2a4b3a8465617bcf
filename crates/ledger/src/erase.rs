//! Erasure: clears what can be read of some events. Their hashes stay, so a second delivery still does nothing.

use hookwell_model::{Content, EventId, Hash, RunKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connection::{Connection, column};
use crate::{Error, Ledger, events};

/// What to erase, within one source.
#[derive(Clone, Copy)]
pub enum Erase {
    Object,
    Event,
    Containing,
}

/// The value that an erasure is about, and how to recognise it.
pub trait Sought {
    fn value(&self) -> &str;
    fn is_in_text(&self, text: &str) -> bool;
    fn is_in_content(&self, content: &Content) -> bool;
    fn may_be_in_message(&self, message: &[u8]) -> bool;
    /// A Postgres regular expression that finds it in plain text.
    fn pattern(&self) -> String;
}

#[derive(Clone, Copy)]
pub struct EraseOptions {
    /// Runs that are not performed yet are discarded, rather than waited for.
    pub discard: bool,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    /// Events.
    pub matched: u64,
    /// Those of them that have a run still to be performed. Each is erased once its runs have ended.
    pub waiting: u64,
    /// With `discard`, the runs that were not performed yet.
    pub discarded: u64,
    /// Quarantined messages that hold the text. They are left alone, since each may be the only copy of other events.
    pub quarantined: u64,
}

/// The next events of a source, with all their text. A large body is read apart.
const EVENTS_READ: &str = "
    select e.id, b.headers, case when octet_length(b.body) <= 262144 then b.body end as body, b.event is not null as has_body,
        concat_ws(E'\n', event_id, object_id, account, reason, (
            select string_agg(concat_ws(E'\n', key, last_error, note, error, response), E'\n')
            from hookwell.runs r left join hookwell.attempts a on a.run = r.id where r.event = e.id)) as text
    from hookwell.events e left join hookwell.bodies b on b.event = e.id
    where e.id > $1 and source = $2 and not pruned order by e.id limit 200";

/// Locked, so that none is replayed between this and its event's erasure.
const RUNS_LOCK: &str = "
    select event, state > 'discarded' as unperformed from hookwell.runs where event = any($1) order by id for no key update";

const ERASURES_DEFER: &str =
    "insert into hookwell.erasures_due select unnest($1::int8[]) on conflict do nothing";

const ERASURES_READY: &str = "
    select event from hookwell.erasures_due d
    where not exists (select from hookwell.runs where event = d.event and state > 'discarded')
    limit 500 for update skip locked";

/// An attempt under way finds its run no longer processing, and so records nothing. It keeps its object's turn until its lease ends.
const RUN_DISCARD_ERASED: &str = "
    update hookwell.runs set state = 'discarded', due_at = null, completed_at = clock_timestamp(),
        turn_until = case when ordered and state = 'processing' then due_at else turn_until end
    where event = any($1) and state > 'discarded'";

/// A run that these events only point to loses its key too, since that is also theirs.
const EVENTS_ERASE: &str = "
    with runs as (
        update hookwell.runs set key = null, last_error = null, note = 'erased'
        where id = any(array(select id from hookwell.runs where event = any($1)
            union select run from hookwell.run_links where event = any($1)))
        returning id
    ), attempts as (update hookwell.attempts set error = null, response = null where run = any(array(select id from runs))),
    due as (delete from hookwell.erasures_due where event = any($1)),
    bodies as (delete from hookwell.bodies where event = any($1))
    update hookwell.events set event_id = null, object_id = null, account = null,
        reason = case when reason is not null then 'erased' end
    where id = any($1)";

const QUARANTINE_NEXT: &str =
    "select id, message from hookwell.quarantine where id > $1 order by id limit 1";

/// The small tables, where the value may have come from the provider's API or from what people typed. `$5` finds it.
const MENTIONS_ERASE: &str = "
    with findings as (
        delete from hookwell.findings where source = $1 and (object_id = $2 or ($3 and object_id || ' ' || differences ~ $5))
    ), imported as (
        update hookwell.runs set key = null where event is null and ($3 and key ~ $5 or key_hash = any($4))
    ), audit as (
        update hookwell.audit
        set detail = regexp_replace(detail, $5, '[erased]', 'g'), outcome = regexp_replace(outcome, $5, '[erased]', 'g')
        where length($2) > 3 and concat_ws(' ', detail, outcome) ~ $5
    ), replays as (
        update hookwell.replays set filter = regexp_replace(filter, $5, '[erased]', 'g') where length($2) > 3 and filter ~ $5
    ), passes as (
        update hookwell.passes set error = regexp_replace(error, $5, '[erased]', 'g') where length($2) > 3 and error ~ $5
    )
    update hookwell.incidents
    set root_cause = regexp_replace(root_cause, $5, '[erased]', 'g'), resolution = regexp_replace(resolution, $5, '[erased]', 'g')
    where length($2) > 3 and concat_ws(' ', root_cause, resolution) ~ $5";

impl Ledger {
    /// None if the ledger knows no such source. Safe to repeat after an error.
    pub async fn erase(
        &self,
        source: &str,
        what: Erase,
        sought: &impl Sought,
        options: EraseOptions,
    ) -> Result<Option<Erased>, Error> {
        let sources = self.connect().await?.source_names().await?;
        if !sources.iter().any(|known| known == source) {
            return Ok(None);
        }
        let found = self.events_find(source, what, sought).await?;
        let mut erased = Erased {
            quarantined: self.quarantined_count(sought).await?,
            ..Erased::default()
        };
        for batch in found.chunks(500) {
            let db = self.begin().await?;
            db.events_erase(batch, options, &mut erased).await?;
            db.commit().await?;
        }
        if !options.dry_run {
            let (anywhere, keys) = (
                matches!(what, Erase::Containing),
                RunKey::candidates(sought.value(), &sources),
            );
            let db = self.connect().await?;
            db.search(
                MENTIONS_ERASE,
                &[
                    &source,
                    &sought.value(),
                    &anywhere,
                    &column(&keys, Hash::bytes),
                    &sought.pattern(),
                ],
            )
            .await?;
        }
        Ok(Some(erased))
    }

    /// Erases some of the events that waited for their runs to end. False if there were none.
    pub async fn erasures_finish(&self) -> Result<bool, Error> {
        let db = self.begin().await?;
        let ready: Vec<i64> = column(&db.query(ERASURES_READY, &[]).await?, |row| {
            row.get("event")
        });
        if !ready.is_empty() {
            db.events_erase(
                &ready,
                EraseOptions {
                    discard: false,
                    dry_run: false,
                },
                &mut Erased::default(),
            )
            .await?;
        }
        db.commit().await.map(|()| !ready.is_empty())
    }

    async fn events_find(
        &self,
        source: &str,
        what: Erase,
        sought: &impl Sought,
    ) -> Result<Vec<i64>, Error> {
        const BY_OBJECT: &str =
            "select id from hookwell.events where source = $1 and object_id = $2";
        const BY_KEY: &str =
            "select id from hookwell.events where key = $1 and event_id is not null";
        let rows = match what {
            Erase::Object => self.search(BY_OBJECT, &[&source, &sought.value()]).await?,
            Erase::Event => {
                self.search(BY_KEY, &[&Hash::event(source, sought.value()).bytes()])
                    .await?
            }
            Erase::Containing => return self.events_containing(source, sought).await,
        };
        Ok(column(&rows, |row| row.get("id")))
    }

    async fn events_containing(
        &self,
        source: &str,
        sought: &impl Sought,
    ) -> Result<Vec<i64>, Error> {
        let (mut found, mut last) = (Vec::new(), 0_i64);
        loop {
            let rows = self.search(EVENTS_READ, &[&last, &source]).await?;
            if rows.is_empty() {
                return Ok(found);
            }
            for row in rows {
                last = row.get("id");
                let content = match events::content(&row) {
                    None if row.get("has_body") => self.content(EventId(last)).await?,
                    content => content,
                };
                if sought.is_in_text(row.get("text"))
                    || content.is_some_and(|content| sought.is_in_content(&content))
                {
                    found.push(last);
                }
            }
        }
    }

    async fn quarantined_count(&self, sought: &impl Sought) -> Result<u64, Error> {
        let (db, mut count, mut last) = (self.connect().await?, 0, 0_i64);
        while let Some(row) = db.query(QUARANTINE_NEXT, &[&last]).await?.pop() {
            last = row.get("id");
            count += u64::from(sought.may_be_in_message(row.get("message")));
        }
        Ok(count)
    }
}

impl Connection {
    async fn events_erase(
        &self,
        events: &[i64],
        options: EraseOptions,
        counts: &mut Erased,
    ) -> Result<(), Error> {
        let runs = self.search(RUNS_LOCK, &[&events]).await?;
        let unperformed: Vec<i64> = runs
            .iter()
            .filter(|run| run.get("unperformed"))
            .map(|run| run.get("event"))
            .collect();
        let (waiting, now): (Vec<i64>, Vec<i64>) = events
            .iter()
            .partition(|event| !options.discard && unperformed.contains(event));
        counts.matched += events.len() as u64;
        counts.waiting += waiting.len() as u64;
        counts.discarded += if options.discard {
            unperformed.len() as u64
        } else {
            0
        };
        if !options.dry_run {
            self.search(ERASURES_DEFER, &[&waiting]).await?;
            self.search(RUN_DISCARD_ERASED, &[&now]).await?;
            self.search(EVENTS_ERASE, &[&now]).await?;
        }
        Ok(())
    }
}
