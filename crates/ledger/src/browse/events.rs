//! Events, with the state that their runs give them.

use hookwell_model::{EventId, Hash, RunId, RunKey, RunState};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

use super::states::variant;
use super::{Conditions, EventState, Origin, Page, RunDetail, Window};
use crate::connection::{Connection, column};
use crate::{Error, Ledger};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    pub source: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,

    pub state: Option<EventState>,
    /// An event id, an object id, a business key, or an id of Hookwell's for an event or a run.
    pub q: Option<String>,
    pub event_id: Option<String>,
    pub object_id: Option<String>,
    /// `since` and `until` apply to the time of receipt.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventView {
    pub id: EventId,
    pub source: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub state: EventState,
    pub event_id: Option<String>,
    pub object_id: Option<String>,
    pub origin: Origin,
    /// How many requests from the provider held it. Recovery by reconciliation does not count.
    pub deliveries: i64,
    pub reason: Option<String>,
    /// The names of the effects whose runs it points to, worst run first.
    pub effects: Vec<String>,
    /// The last error of its worst run, unless that run has since succeeded.
    pub error: Option<String>,
    pub received_at: Timestamp,
    pub time: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventView,
    /// When it was delivered again. Only the first 100 times are listed.
    pub redelivered_at: Vec<Timestamp>,
    pub runs: Vec<RunDetail>,
}

const SELECT: &str = "
    select e.id, e.source, e.type, s.state, e.event_id, e.object_id, e.reconciled, e.reason, e.received_at, e.time,
        s.effects, s.error,
           (not e.reconciled)::int + (select count(*) from hookwell.redeliveries where event = e.id) as deliveries
    from hookwell.events e, lateral (
        select case when e.unreadable then 'failed'
                    when max(r.state) is null then 'ignored'
                    when e.reconciled and max(r.state) <= 'superseded' then 'reconciled'
                    else max(r.state)::text end as state,
            array_agg((select name from hookwell.effects where id = r.effect) order by r.state desc) as effects,
            (array_agg(r.last_error order by r.state desc) filter (where r.state > 'discarded'))[1] as error
        from (select state, effect, last_error from hookwell.runs where event = e.id
              union all
              select r.state, r.effect, r.last_error from hookwell.run_links l join hookwell.runs r on r.id = l.run where l.event = e.id) r
    ) s";

/// Finds events in an unfinished state by starting from the unfinished runs, which is faster than working out the state
/// of every event.
const WITH_UNFINISHED_RUNS: &str = "
    e.id in (with r as (
        select id, event from hookwell.runs
        where state = ? and due_at is not null and effect = any(array(select id from hookwell.effects))
    ) select event from r union all select l.event from r join hookwell.run_links l on l.run = r.id)";

/// Finds the newest events that may be in a final state other than `processed`. Such events are rare, so a scan of all
/// events would be slow to fill a page.
const WITH_UNPERFORMED_RUNS: &str = "
    (select distinct event from hookwell.runs where state = $1 and event < $2 order by 1 desc limit $3)
    union (select distinct l.event from hookwell.run_links l join hookwell.runs r on r.id = l.run
        where r.state = $1 and l.event < $2 order by 1 desc limit $3)
    union (select id from hookwell.events
        where $1 = 'failed' and reason is not null and unreadable and id < $2 order by 1 desc limit $3)
    order by 1 desc limit $3";

impl EventState {
    fn narrow(self, conditions: &mut Conditions) {
        match self {
            Self::Ignored => conditions.require("e.reason is not null and not e.unreadable"),
            Self::Reconciled => conditions.require("e.reconciled"),
            Self::Run(state) => {
                conditions.bind(WITH_UNFINISHED_RUNS, state.is_unfinished().then_some(state));
            }
        }
        conditions.bind("s.state = ?", Some(self.to_string()));
    }
}

fn event_view(row: &Row) -> Result<EventView, Error> {
    Ok(EventView {
        id: row.get("id"),
        source: row.get("source"),
        kind: row.get("type"),
        state: variant(row, "state")?,
        event_id: row.get("event_id"),
        object_id: row.get("object_id"),
        origin: if row.get("reconciled") {
            Origin::Reconciliation
        } else {
            Origin::Webhook
        },
        deliveries: row.get("deliveries"),
        reason: row.get("reason"),
        effects: row.get::<_, Option<_>>("effects").unwrap_or_default(),
        error: row.get("error"),
        received_at: row.get("received_at"),
        time: row.get("time"),
    })
}

impl EventFilter {
    async fn conditions(&self, db: &Connection, window: Window) -> Result<Conditions, Error> {
        let mut conditions = Conditions::default();
        conditions.require("not e.pruned");
        conditions.bind("e.source = ?", self.source.clone());
        if let Some(kind) = &self.kind {
            // The index on types starts with the source.
            conditions.bind("e.source = any(?)", Some(db.source_names().await?));
            conditions.bind("e.type = ?", Some(kind.clone()));
        }
        if let Some(text) = &self.q {
            conditions.bind(
                "e.id = any(?)",
                Some(db.events_find(text.trim(), window).await?),
            );
        }
        conditions.bind("e.object_id = ?", self.object_id.clone());
        conditions.bind("e.received_at >= ?", self.since);
        conditions.bind("e.received_at < ?", self.until);
        if let Some(event_id) = &self.event_id {
            let keys = column(&db.source_names().await?, |source| {
                Hash::event(source, event_id).bytes().to_vec()
            });
            conditions.bind("e.key = any(?)", Some(keys));
        }
        if let Some(state) = self.state {
            state.narrow(&mut conditions);
        }
        Ok(conditions)
    }
}

impl Connection {
    /// Finds the events that have `text` as an event id, an object id, a business key or one of Hookwell's own ids.
    async fn events_find(&self, text: &str, window: Window) -> Result<Vec<i64>, Error> {
        const SQL: &str = "
            with r as (
                select id, event from hookwell.runs
                where id = $4 or (effect = any(array(select id from hookwell.effects)) and key_hash = any($2))
            )
            select id from (
                select id from hookwell.events where key = any($2) or object_id = $1 or id = $3
                union select event from r
                union select l.event from r join hookwell.run_links l on l.run = r.id
            ) found where id < $5 order by id desc limit 10000";
        // These hashes find events too: a run with no business key has the same hash as its event.
        let hashes = RunKey::candidates(text, &self.source_names().await?);
        let (event, run) = (
            text.parse().ok().map(|id: EventId| id.0),
            text.parse().ok().map(|id: RunId| id.0),
        );
        let before = window.cursor.unwrap_or(i64::MAX);
        let rows = self
            .search(
                SQL,
                &[&text, &column(&hashes, Hash::bytes), &event, &run, &before],
            )
            .await?;
        Ok(column(&rows, |row| row.get("id")))
    }
}

impl Ledger {
    pub async fn events(
        &self,
        filter: &EventFilter,
        mut window: Window,
    ) -> Result<Page<EventView>, Error> {
        let db = self.connect().await?;
        let state = match filter.state {
            Some(EventState::Run(state))
                if state != RunState::Processed && !state.is_unfinished() =>
            {
                state
            }
            _ => {
                return filter
                    .conditions(&db, window)
                    .await?
                    .page(&db, SELECT, "e.id < ?", window, event_view)
                    .await;
            }
        };
        // The other filters may reject candidates, so read them in growing batches until the page is full or none is left.
        let (mut data, mut stride) = (Vec::new(), i64::from(window.limit) + 1);
        loop {
            let rows = db
                .search(
                    WITH_UNPERFORMED_RUNS,
                    &[&state, &window.cursor.unwrap_or(i64::MAX), &stride],
                )
                .await?;
            let candidates: Vec<i64> = column(&rows, |row| row.get("event"));
            let rest = candidates.get(stride as usize - 1).copied();
            let mut conditions = filter.conditions(&db, window).await?;
            conditions.bind("e.id = any(?)", Some(candidates));
            let page = conditions
                .page(&db, SELECT, "e.id < ?", window, event_view)
                .await?;
            window = Window {
                cursor: rest,
                limit: window.limit - page.data.len() as u16,
            };
            data.extend(page.data);
            if window.limit == 0 || rest.is_none() {
                let more = page.next.is_some() || rest.is_some();
                let next = data
                    .last()
                    .filter(|_| more)
                    .map(|event| event.id.0.to_string());
                return Ok(Page { data, next });
            }
            stride = (stride * 8).min(20_000);
        }
    }

    pub async fn event(&self, id: EventId) -> Result<Option<EventDetail>, Error> {
        // One snapshot, so that the event, its runs and their attempts agree.
        let db = self.snapshot().await?;
        let mut conditions = Conditions::default();
        conditions.bind("e.id = ? and not e.pruned", Some(id.0));
        let event = conditions
            .search(&db, SELECT, "")
            .await?
            .first()
            .map(event_view)
            .transpose()?;
        let runs = db.runs_of(id).await?;
        let again =
            "select received_at from hookwell.redeliveries where event = $1 order by 1 limit 100";
        let redelivered_at = column(&db.query(again, &[&id.0]).await?, |row| {
            row.get("received_at")
        });
        db.commit().await?;
        Ok(event.map(|event| EventDetail {
            event,
            redelivered_at,
            runs,
        }))
    }
}
