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
    Telemetry(#[from] hookwell_telemetry::Error),
    #[error("effect `{effect}`: {cause}")]
    Effect { effect: String, cause: String },
    #[error("source `{name}`: {cause}")]
    Source { name: String, cause: String },
    #[error("alert `{name}`: {cause}")]
    Alert { name: String, cause: String },
    #[error("with the new `broker` settings, {0}")]
    NewBroker(#[from] hookwell_broker::PublishError),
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
