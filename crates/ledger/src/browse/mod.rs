//! What people look up. The views here are the admin API's JSON.

mod events;
mod incidents;
mod logs;
mod reconciliation;
mod runs;
pub(crate) mod status;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

pub use crate::IncidentKind;
pub use events::{EventDetail, EventFilter, EventState, EventView};
pub use incidents::{IncidentFilter, IncidentView};
pub use logs::{AuditView, MessageView, RejectionFilter, RejectionView, ReplayView};
pub use reconciliation::{FindingFilter, FindingView, PassFilter, PassView};
pub use runs::{AttemptView, RunDetail, RunFilter, RunView};
pub use status::{COUNT_LIMIT, EffectView, Reconciled, Status, Tally};

use crate::Error;
use crate::connection::Connection;

/// A stretch of a list that runs from newest to oldest.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The previous page's `next`.
    pub cursor: Option<i64>,
    pub limit: u16,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next: Option<String>,
}

/// Which findings or incidents to list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Openness {
    #[default]
    Open,
    Closed,
    All,
}

impl Openness {
    fn narrow(self, conditions: &mut Conditions) {
        match self {
            Self::Open => conditions.require("closed_at is null"),
            Self::Closed => conditions.require("closed_at is not null"),
            Self::All => {}
        }
    }
}

/// A `where` clause made of fixed text. Values are always bound.
#[derive(Default)]
pub(crate) struct Conditions {
    clauses: Vec<String>,
    values: Vec<Box<dyn ToSql + Send + Sync>>,
}

impl Conditions {
    pub(crate) fn require(&mut self, clause: &'static str) {
        self.clauses.push(clause.to_owned());
    }

    /// Adds the clause, with the value for each `?`, if there is a value.
    pub(crate) fn bind(
        &mut self,
        clause: &'static str,
        value: Option<impl ToSql + Send + Sync + 'static>,
    ) {
        if let Some(value) = value {
            self.values.push(Box::new(value));
            self.clauses
                .push(clause.replace('?', &format!("${}", self.values.len())));
        }
    }

    pub(crate) async fn search(
        &self,
        db: &Connection,
        select: &str,
        tail: &str,
    ) -> Result<Vec<Row>, Error> {
        let clauses: String = self
            .clauses
            .iter()
            .map(|clause| format!(" and ({clause})"))
            .collect();
        let values: Vec<_> = self.values.iter().map(|value| &**value as _).collect();
        db.search(&format!("{select} where true{clauses} {tail}"), &values)
            .await
    }

    /// One page, newest first. The first column of `select` is the id, which `before` compares with the cursor.
    pub(crate) async fn page<T>(
        mut self,
        db: &Connection,
        select: &str,
        before: &'static str,
        window: Window,
        view: impl Fn(&Row) -> T,
    ) -> Result<Page<T>, Error> {
        self.bind(before, window.cursor);
        let limit = usize::from(window.limit);
        let mut rows = self
            .search(db, select, &format!("order by 1 desc limit {}", limit + 1))
            .await?;
        let more = rows.len() > limit;
        rows.truncate(limit);
        let next = rows
            .last()
            .filter(|_| more)
            .map(|row| row.get::<_, i64>(0).to_string());
        Ok(Page {
            data: rows.iter().map(view).collect(),
            next,
        })
    }
}

impl Connection {
    /// Keys are found by their hashes, which include the source.
    pub(crate) async fn source_names(&self) -> Result<Vec<String>, Error> {
        const SQL: &str = "select name from hookwell.sources union select source from hookwell.catch_ups where effect is null";
        Ok(self
            .query(SQL, &[])
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect())
    }
}
