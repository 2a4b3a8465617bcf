//! `[drill]`: what `hookwell drill` sends, and how it reads the business state. The services ignore it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::node::Node;
use crate::{Error, Secret, Source, SqlDatabase};

#[derive(Clone, Debug)]
pub struct Drill {
    pub source: Option<String>,
    /// Files, or directories of them, in the order in which they happened.
    pub events: Vec<PathBuf>,
    pub init_sql: Option<PathBuf>,
    pub state: Option<StateProbe>,
}

#[derive(Clone, Debug)]
pub enum StateProbe {
    Query {
        database: SqlDatabase,
        query: String,
    },
    Url(Secret),
}

impl Drill {
    pub(crate) fn read(node: &Node<'_>, sources: &BTreeMap<String, Source>) -> Result<Self, Error> {
        let [source, events, init_sql, state] =
            node.fields(["source", "events", "init_sql", "state"])?;
        Ok(Self {
            source: source.optional(|node| Ok(node.one_of("source", sources)?.name.clone()))?,
            events: events.list(Node::path)?,
            init_sql: init_sql.optional(Node::path)?,
            state: state.optional(StateProbe::read)?,
        })
    }
}

impl StateProbe {
    fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [database, query, url] = node.fields(["database", "query", "url"])?;
        match (query.is_set(), url.is_set()) {
            (true, false) => Ok(Self::Query {
                database: SqlDatabase::read(&database)?,
                query: query.text()?.to_owned(),
            }),
            (false, true) => Ok(Self::Url(
                Secret::read(&url)?.check(crate::alert::http_url)?,
            )),
            _ => Err(node.error("needs either `database` and `query`, or `url`")),
        }
    }
}
