//! Erasure: clears what can be read of some events. Their hashes stay, so a second delivery still does nothing.

use schemars::JsonSchema;
use serde::Serialize;

use crate::connection::{Connection, column};
use crate::{Error, Hash, Ledger, RunKey};

/// How many events' bodies one statement searches.
const STRIDE: i64 = 2000;

/// What to erase, within one source.
#[derive(Clone, Copy)]
pub enum Erase<'a> {
    Object(&'a str),
    Event(&'a str),
    Containing(&'a str),
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Erased {
    /// Events.
    pub matched: u64,
    /// Their runs that were not performed yet. With no body they never can be, so they are discarded.
    pub discarded: u64,
    /// Quarantined messages that hold the text. They are left alone, since each may be the only copy of other events.
    pub quarantined: u64,
}

const CONTAINING: &str = "
    select id from hookwell.events e where id >= $1 and id < $2 and source = $3 and not pruned and (
        strpos(concat_ws(E'\\n', event_id, object_id, account, reason), $4) > 0
        or exists (select from hookwell.bodies, unnest($5::bytea[]) form
            where event = e.id and (position(form in body) > 0 or position(form in headers) > 0))
        or exists (select from hookwell.runs r left join hookwell.attempts a on a.run = r.id
            where r.event = e.id and strpos(concat_ws(E'\\n', key, last_error, note, error, response), $4) > 0))";

const UNPERFORMED: &str =
    "select count(*) from hookwell.runs where event = any($1) and state > 'discarded'";

/// An attempt under way finds its run gone, and so records nothing. It keeps its object's turn until its lease ends.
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
    bodies as (delete from hookwell.bodies where event = any($1))
    update hookwell.events set event_id = null, object_id = null, account = null,
        reason = case when reason is not null then 'erased' end
    where id = any($1)";

const QUARANTINED: &str = "
    select count(*) from hookwell.quarantine where exists (select from unnest($1::bytea[]) form where position(form in message) > 0)";

/// The small tables, where the text may have come from the provider's API or from what people typed.
const MENTIONS_ERASE: &str = "
    with findings as (
        delete from hookwell.findings where source = $1 and (object_id = $2 or ($3 and strpos(object_id || differences, $2) > 0))
    ), imported as (
        update hookwell.runs set key = null where event is null and ($3 and strpos(key, $2) > 0 or key_hash = any($4))
    ), audit as (
        update hookwell.audit set detail = replace(detail, $2, '[erased]'), outcome = replace(outcome, $2, '[erased]')
        where length($2) > 3 and strpos(concat(detail, outcome), $2) > 0
    ), replays as (
        update hookwell.replays set filter = replace(filter, $2, '[erased]') where length($2) > 3 and strpos(filter, $2) > 0
    ), passes as (
        update hookwell.passes set error = replace(error, $2, '[erased]') where length($2) > 3 and strpos(error, $2) > 0
    )
    update hookwell.incidents set root_cause = replace(root_cause, $2, '[erased]'), resolution = replace(resolution, $2, '[erased]')
    where length($2) > 3 and strpos(concat(root_cause, resolution), $2) > 0";

impl Ledger {
    /// None if the ledger knows no such source. Safe to repeat after an error.
    pub async fn erase(
        &self,
        source: &str,
        what: Erase<'_>,
        dry_run: bool,
    ) -> Result<Option<Erased>, Error> {
        let db = self.connect().await?;
        let sources = db.source_names().await?;
        if !sources.iter().any(|known| known == source) {
            return Ok(None);
        }
        let (Erase::Object(text) | Erase::Event(text) | Erase::Containing(text)) = what;
        let (forms, mut erased) = (spellings(text), Erased::default());
        let mut found = Vec::new();
        match what {
            Erase::Object(id) => {
                found = db
                    .search(
                        "select id from hookwell.events where source = $1 and object_id = $2",
                        &[&source, &id],
                    )
                    .await?;
            }
            Erase::Event(id) => {
                let key = Hash::event(source, id);
                found = db
                    .search(
                        "select id from hookwell.events where key = $1 and event_id is not null",
                        &[&key.bytes()],
                    )
                    .await?;
            }
            Erase::Containing(_) => {
                let ends = "select coalesce(min(id), 1), coalesce(max(id), 0) from hookwell.events";
                let ends = db.search(ends, &[]).await?.remove(0);
                for from in (ends.get::<_, i64>(0)..=ends.get(1)).step_by(STRIDE as usize) {
                    found.extend(
                        db.search(
                            CONTAINING,
                            &[&from, &(from + STRIDE), &source, &text, &forms],
                        )
                        .await?,
                    );
                }
            }
        }
        erased.quarantined = db.search(QUARANTINED, &[&forms]).await?[0]
            .get::<_, i64>(0)
            .unsigned_abs();
        drop(db);
        for batch in found.chunks(500) {
            let db = self.begin().await?;
            erased.matched += batch.len() as u64;
            erased.discarded += db
                .events_erase(&column(batch, |row| row.get(0)), dry_run)
                .await?;
            db.commit().await?;
        }
        if !dry_run {
            let anywhere = matches!(what, Erase::Containing(_));
            let keys = RunKey::candidates(text, &sources);
            let db = self.connect().await?;
            db.search(
                MENTIONS_ERASE,
                &[&source, &text, &anywhere, &column(&keys, Hash::bytes)],
            )
            .await?;
        }
        Ok(Some(erased))
    }
}

impl Connection {
    /// Says how many runs that discards.
    async fn events_erase(&self, events: &[i64], dry_run: bool) -> Result<u64, Error> {
        let unperformed: i64 = self.search(UNPERFORMED, &[&events]).await?[0].get(0);
        if !dry_run {
            self.search(RUN_DISCARD_ERASED, &[&events]).await?;
            self.search(EVENTS_ERASE, &[&events]).await?;
        }
        Ok(unperformed.unsigned_abs())
    }
}

/// The text as it is, and as JSON and forms escape it.
fn spellings(text: &str) -> Vec<Vec<u8>> {
    let quoted = serde_json::Value::from(text).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let ascii = |escape: fn(u16) -> String| -> String {
        let unit = |unit| {
            u8::try_from(unit)
                .ok()
                .filter(u8::is_ascii)
                .map_or_else(|| escape(unit), |byte| char::from(byte).into())
        };
        json.encode_utf16().map(unit).collect()
    };
    let (lower, upper) = (
        ascii(|unit| format!("\\u{unit:04x}")),
        ascii(|unit| format!("\\u{unit:04X}")),
    );
    let form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let (slashes, spaces) = (lower.replace('/', "\\/"), form.replace('+', "%20"));
    let mut all = Vec::from(
        [
            text.to_owned(),
            json.to_owned(),
            lower,
            upper,
            slashes,
            form,
            spaces,
        ]
        .map(String::into_bytes),
    );
    all.sort_unstable();
    all.dedup();
    all
}
