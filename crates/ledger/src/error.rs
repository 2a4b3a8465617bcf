//! What can go wrong between Hookwell and Postgres.

use std::error::Error as _;

use deadpool::managed::PoolError;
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
    #[error(
        "the database does not offer the TLS that is asked for ({0}); mend the server, or the URL's `sslmode` or `sslrootcert`"
    )]
    Tls(String),
    #[error("the database {0}")]
    WrongServer(&'static str),
    #[error(
        "the commit's wait for the synchronous standby was cancelled, so a failover may lose it"
    )]
    Unreplicated,
    /// Nothing was written, and a new transaction will do better.
    #[error("the database changed under this connection")]
    Stale,
    #[error(
        "role {role} cannot keep markers in database {database}; have an administrator run there: {statements}"
    )]
    Markers {
        role: String,
        database: String,
        statements: String,
    },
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
    /// Tells a server that takes TLS away from one that is away, which may also break off a handshake.
    pub(crate) fn connecting(error: tokio_postgres::Error) -> Self {
        let refusal = error
            .source()
            .filter(|cause| match cause.downcast_ref::<std::io::Error>() {
                Some(io) => matches!(
                    io.get_ref().and_then(|inner| inner.downcast_ref()),
                    Some(rustls::Error::InvalidCertificate(_) | rustls::Error::PeerIncompatible(_))
                ),
                // tokio-postgres has no type for this one.
                None => cause.to_string() == "server does not support TLS",
            });
        match refusal {
            Some(cause) => Self::Tls(cause.to_string()),
            None => Self::Postgres(error),
        }
    }

    /// The server is there, and someone must change it or the config before it can be used.
    pub fn needs_an_operator(&self) -> bool {
        matches!(self, Self::Tls(_) | Self::Markers { .. })
    }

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

impl From<PoolError<Error>> for Error {
    fn from(error: PoolError<Error>) -> Self {
        match error {
            PoolError::Backend(error) => error,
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
