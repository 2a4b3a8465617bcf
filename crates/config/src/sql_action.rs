//! `[effects.NAME.sql]`: a statement, and the database that it runs on.

use crate::node::Node;
use crate::services::postgres_url;
use crate::{Error, Expression, Secret};

#[derive(Clone, Debug)]
pub struct Sql {
    pub database: SqlDatabase,
    pub statement: String,
    /// For `$1`, `$2` and so on.
    pub params: Vec<Expression>,
}

#[derive(Clone, Debug)]
pub enum SqlDatabase {
    /// Hookwell's own.
    Ledger,
    Url(Secret),
}

impl Sql {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [database, statement, params] = node.fields(["database", "statement", "params"])?;
        Ok(Self {
            database: SqlDatabase::read(&database)?,
            statement: statement.text()?.to_owned(),
            params: params.list(Expression::read)?,
        })
    }
}

impl SqlDatabase {
    /// None for the ledger's.
    pub fn url(&self) -> Option<&Secret> {
        match self {
            Self::Ledger => None,
            Self::Url(url) => Some(url),
        }
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        match node.as_str() {
            Some("ledger") => Ok(Self::Ledger),
            None if !node.is_set() => Err(node.expected(r#""ledger" or a URL"#)),
            _ => Ok(Self::Url(Secret::read(node)?.check(|url| {
                postgres_url(url).map_err(|cause| format!(r#"{cause}, or "ledger""#))
            })?)),
        }
    }
}
