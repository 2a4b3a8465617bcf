use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Stack(#[from] hookwell_stack::Error),
    #[error("Postgres: {0:?}")]
    Postgres(#[from] tokio_postgres::Error),
    #[error("RabbitMQ: {0}")]
    Broker(#[from] lapin::Error),
    #[error(transparent)]
    Pool(#[from] deadpool_postgres::BuildError),
    #[error("cannot run {}: {cause}; `make bench` builds it", path.display())]
    Spawn {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{name} did not become ready:\n{log}")]
    NotReady { name: &'static str, log: String },
    #[error("{0} did not answer 200")]
    Refused(&'static str),
    #[error("progress stopped at {reached} of {goal} {what}")]
    Stalled {
        what: &'static str,
        reached: u64,
        goal: u64,
    },
    #[error("the books do not balance: {sent} requests, but {found} {what}")]
    Unbalanced {
        sent: u64,
        what: &'static str,
        found: u64,
    },
    #[error("the books do not balance: the newest event of {0} objects was not performed")]
    Stale(u64),
}
