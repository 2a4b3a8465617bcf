//! Events, with the state that their runs give them.

use jiff::Timestamp;
use serde::de::IntoDeserializer;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use tokio_postgres::Row;

use super::{Conditions, Page, RunDetail, Window};
use crate::connection::column;
use crate::{Error, EventId, Hash, Ledger, RunState};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    pub source: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub state: Option<EventState>,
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

#[derive(Debug, Serialize)]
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
    pub received_at: Timestamp,
    pub time: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventView,
    pub runs: Vec<RunDetail>,
}

const SELECT: &str = "
    select e.id, e.source, e.type, s.state, e.event_id, e.object_id, e.reconciled, e.reason, e.received_at, e.time,
           (not e.reconciled)::int + (select count(*) from hookwell.redeliveries where event = e.id) as deliveries
    from hookwell.events e, lateral (
        select case when e.unreadable then 'failed'
                    when max(r.state) is null then 'ignored'
                    when e.reconciled and max(r.state) <= 'superseded' then 'reconciled'
                    else max(r.state)::text end as state
        from (select state from hookwell.runs where event = e.id
              union all
              select r.state from hookwell.run_links l join hookwell.runs r on r.id = l.run where l.event = e.id) r
    ) s";

/// Rare states are found from their runs' partial indexes, not by working out the state of every event.
macro_rules! with_runs {
    ($runs:literal, $more:literal) => {
        concat!(
            "e.id in (with r as (select id, event from hookwell.runs where state = ? ",
            $runs,
            ") select event from r union all select l.event from r join hookwell.run_links l on l.run = r.id ",
            $more,
            ")"
        )
    };
}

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
            Self::Run(RunState::Processed) => "processed",
            Self::Run(state) => {
                let clause = match state {
                    RunState::Failed => {
                        with_runs!(
                            "",
                            "union all select id from hookwell.events where reason is not null and unreadable"
                        )
                    }
                    _ if state.is_unfinished() => {
                        with_runs!(
                            "and due_at is not null and effect = any(array(select id from hookwell.effects))",
                            ""
                        )
                    }
                    _ => with_runs!("", ""),
                };
                conditions.bind(clause, Some(state));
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
        received_at: row.get("received_at"),
        time: row.get("time"),
    }
}

impl Ledger {
    pub async fn events(
        &self,
        filter: &EventFilter,
        window: Window,
    ) -> Result<Page<EventView>, Error> {
        let db = self.connect().await?;
        let mut conditions = Conditions::default();
        conditions.require("not e.pruned");
        conditions.bind("e.source = ?", filter.source.clone());
        conditions.bind("e.type = ?", filter.kind.clone());
        conditions.bind("e.object_id = ?", filter.object_id.clone());
        conditions.bind("e.received_at >= ?", filter.since);
        conditions.bind("e.received_at < ?", filter.until);
        if let Some(event_id) = &filter.event_id {
            let keys = column(&db.source_names().await?, |source| {
                Hash::event(source, event_id).bytes().to_vec()
            });
            conditions.bind("e.key = any(?)", Some(keys));
        }
        if let Some(state) = filter.state {
            state.narrow(&mut conditions);
        }
        conditions
            .page(&db, SELECT, "e.id < ?", window, event_view)
            .await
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
        db.commit().await?;
        Ok(event.map(|event| EventDetail { event, runs }))
    }
}
