//! What can go wrong between Hookwell and Postgres.

use std::error::Error as _;

use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL is left out of the message: it holds the password.
    #[error("the database URL is not valid: {0}")]
    Url(String),
    #[error("cannot trust the certificates in {}: {}", .0.display(), .1)]
    CaFile(std::path::PathBuf, String),
    #[error("{}", describe(.0))]
    Postgres(#[from] tokio_postgres::Error),
    #[error("the database did not answer in time")]
    Timeout,
    #[error("no database connection is available: {0}")]
    Pool(String),
    #[error(
        "effects `{0}` and `{1}` each have runs of their own, so one cannot be renamed from the other"
    )]
    RenameOntoExisting(String, String),
    #[error(
        "effects `{0}` and `{1}` are one effect in the ledger, since one was renamed from the other; choose a new name"
    )]
    SameEffect(String, String),
}

impl Error {
    /// The five-character SQLSTATE, if the server refused a statement.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Postgres(error) => error.code().map(SqlState::code),
            _ => None,
        }
    }

    /// The statement's data was refused, so trying it again cannot help.
    pub fn is_data(&self) -> bool {
        self.code().is_some_and(|code| {
            ["22", "23", "54"]
                .iter()
                .any(|class| code.starts_with(class))
        })
    }

    /// Not an outage: the same request would be refused again.
    pub fn is_final(&self) -> bool {
        self.is_data() || matches!(self, Self::RenameOntoExisting(..) | Self::SameEffect(..))
    }

    /// The server's own words, which may quote values and so belong in the ledger, not in a log.
    pub fn server_message(&self) -> Option<&str> {
        match self {
            Self::Postgres(error) => error.as_db_error().map(|db| db.message()),
            _ => None,
        }
    }
}

impl From<deadpool_postgres::PoolError> for Error {
    fn from(error: deadpool_postgres::PoolError) -> Self {
        match error {
            deadpool_postgres::PoolError::Backend(error) => Self::Postgres(error),
            other => Self::Pool(other.to_string()),
        }
    }
}

/// tokio-postgres displays only "db error". A server's detail line is left out, as it quotes whole rows.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(db), _) if db.code().code().starts_with("22") => {
            format!("invalid data (SQLSTATE {})", db.code().code())
        }
        (Some(db), _) => format!("{} (SQLSTATE {})", db.message(), db.code().code()),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
