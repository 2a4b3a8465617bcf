//! Events, with the state that their runs give them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use tokio_postgres::Row;

use super::{Conditions, Page, RunDetail, Window};
use crate::connection::{Connection, column};
use crate::{Error, EventId, Hash, Ledger, RunId, RunKey, RunState};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    pub source: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[schemars(with = "Option<String>")]
    pub state: Option<EventState>,
    /// An event id, an object id, a business key, or an id of Hookwell's for an event or a run.
    pub q: Option<String>,
    pub event_id: Option<String>,
    pub object_id: Option<String>,
    /// Of receipt.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventState {
    Ignored,
    Reconciled,
    /// That of its worst run. An unreadable event is `failed`.
    Run(RunState),
}

impl<'de> Deserialize<'de> for EventState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "ignored" => Ok(Self::Ignored),
            "reconciled" => Ok(Self::Reconciled),
            other => {
                let state: StrDeserializer<'_, D::Error> = other.into_deserializer();
                let listed =
                    |error| serde::de::Error::custom(format!("{error}, `ignored`, `reconciled`"));
                RunState::deserialize(state).map(Self::Run).map_err(listed)
            }
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EventView {
    pub id: EventId,
    pub source: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub state: String,
    pub event_id: Option<String>,
    pub object_id: Option<String>,
    pub origin: &'static str,
    /// Requests from the provider. Reconciliation is not one.
    pub deliveries: i64,
    pub reason: Option<String>,
    /// Of the effects that it points to, worst first.
    pub effects: Vec<String>,
    /// The last error of its worst run, unless that has succeeded since.
    pub error: Option<String>,
    pub received_at: Timestamp,
    pub time: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventView,
    /// When the first 100 deliveries after the first were received.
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

/// An unfinished state is found from the backlog, not by working out the state of every event.
const WITH_UNFINISHED_RUNS: &str = "
    e.id in (with r as (
        select id, event from hookwell.runs
        where state = ? and due_at is not null and effect = any(array(select id from hookwell.effects))
    ) select event from r union all select l.event from r join hookwell.run_links l on l.run = r.id)";

/// The newest events that may be in a final state other than `processed`, which are few.
const WITH_UNPERFORMED_RUNS: &str = "
    (select distinct event from hookwell.runs where state = $1 and event < $2 order by 1 desc limit $3)
    union (select distinct l.event from hookwell.run_links l join hookwell.runs r on r.id = l.run
        where r.state = $1 and l.event < $2 order by 1 desc limit $3)
    union (select id from hookwell.events
        where $1 = 'failed' and reason is not null and unreadable and id < $2 order by 1 desc limit $3)
    order by 1 desc limit $3";

impl EventState {
    fn narrow(self, conditions: &mut Conditions) {
        let name = match self {
            Self::Ignored => {
                conditions.require("e.reason is not null and not e.unreadable");
                "ignored"
            }
            Self::Reconciled => {
                conditions.require("e.reconciled");
                "reconciled"
            }
            Self::Run(state) => {
                conditions.bind(WITH_UNFINISHED_RUNS, state.is_unfinished().then_some(state));
                state.as_str()
            }
        };
        conditions.bind("s.state = ?", Some(name));
    }
}

fn event_view(row: &Row) -> EventView {
    EventView {
        id: EventId(row.get("id")),
        source: row.get("source"),
        kind: row.get("type"),
        state: row.get("state"),
        event_id: row.get("event_id"),
        object_id: row.get("object_id"),
        origin: if row.get("reconciled") {
            "reconciliation"
        } else {
            "webhook"
        },
        deliveries: row.get("deliveries"),
        reason: row.get("reason"),
        effects: row.get::<_, Option<_>>("effects").unwrap_or_default(),
        error: row.get("error"),
        received_at: row.get("received_at"),
        time: row.get("time"),
    }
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
    /// The events that a person may mean by `text`.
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
        // The key of a run that is once per event is also that event's.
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
        Ok(column(&rows, |row| row.get(0)))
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
        // Takes ever more candidates, until the page is full or they run out.
        let (mut data, mut stride) = (Vec::new(), i64::from(window.limit) + 1);
        loop {
            let rows = db
                .search(
                    WITH_UNPERFORMED_RUNS,
                    &[&state, &window.cursor.unwrap_or(i64::MAX), &stride],
                )
                .await?;
            let candidates: Vec<i64> = column(&rows, |row| row.get(0));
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
            .map(event_view);
        let runs = db.runs_of(id).await?;
        let again =
            "select received_at from hookwell.redeliveries where event = $1 order by 1 limit 100";
        let redelivered_at = column(&db.query(again, &[&id.0]).await?, |row| row.get(0));
        db.commit().await?;
        Ok(event.map(|event| EventDetail {
            event,
            redelivered_at,
            runs,
        }))
    }
}
