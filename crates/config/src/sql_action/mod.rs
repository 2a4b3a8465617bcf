//! `[effects.NAME.sql]`: a statement, and the database that it runs on.

mod verb;

use crate::node::Node;
use crate::services::postgres_url;
use crate::{Error, Expression, Secret};

#[derive(Clone, Debug)]
pub struct Sql {
    pub database: SqlDatabase,
    pub statement: String,
    /// For `$1`, `$2` and so on.
    pub params: Vec<Expression>,
    pub no_rows: NoRows,
}

/// What becomes of a run whose statement changed no row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRows {
    Fail,
    Retry,
    Ok,
}

#[derive(Clone, Debug)]
pub enum SqlDatabase {
    /// Hookwell's own.
    Ledger,
    Url(Secret),
}

impl Sql {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [database, statement, params, no_rows] =
            node.fields(["database", "statement", "params", "no_rows"])?;
        let (database, statement) = (SqlDatabase::read(&database)?, statement.text()?);
        // An insert that meets a conflict, or a delete that finds nothing, leaves what was asked for. An update does not.
        let usual = if verb::is_update(statement) {
            NoRows::Fail
        } else {
            NoRows::Ok
        };
        Ok(Self {
            database,
            statement: statement.to_owned(),
            params: params.list(Expression::read)?,
            no_rows: no_rows.or(usual, |node| {
                node.choice(&[
                    ("fail", NoRows::Fail),
                    ("retry", NoRows::Retry),
                    ("ok", NoRows::Ok),
                ])
            })?,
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
