//! Why a processor cannot start, or cannot take a new config.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] hookwell_config::Error),
    #[error(transparent)]
    Broker(#[from] hookwell_broker::SettingsError),
    #[error(transparent)]
    Ledger(#[from] hookwell_ledger::Error),
    #[error(transparent)]
    Telemetry(#[from] hookwell_runtime::Error),
    #[error("effect `{effect}`: {cause}")]
    Effect { effect: String, cause: String },
    #[error("source `{name}`: {cause}")]
    Source { name: String, cause: String },
    #[error("alert `{name}`: {cause}")]
    Alert { name: String, cause: String },
    #[error("with the new `broker` settings, {0}")]
    NewBroker(#[from] hookwell_broker::PublishError),
    #[error(
        "the queues `{0}.*` belong to another ledger, and each ledger would get only some of the events. Give this \
         installation queues of its own, as with `broker.prefix = \"{0}_2\"`; or, if this ledger replaces the other, run \
         `hookwell take-over` with this config"
    )]
    Foreign(String),
    #[error("cannot take over the queues: {0}")]
    TakeOver(#[source] hookwell_broker::LinkError),
    #[error("the ledger's table `identity` is missing or empty; restore it from a backup")]
    NoIdentity,
    #[error("the admin port: {0}")]
    Admin(#[source] std::io::Error),
    #[error("a task ended unexpectedly: {0}")]
    Task(#[from] tokio::task::JoinError),
}

impl Error {
    pub(crate) fn source(name: &str, cause: impl ToString) -> Self {
        Self::Source {
            name: name.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn effect(effect: &str, cause: impl ToString) -> Self {
        Self::Effect {
            effect: effect.to_owned(),
            cause: cause.to_string(),
        }
    }
}
