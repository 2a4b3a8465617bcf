//! Why ingest cannot start, or cannot take a new config.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] hookwell_config::Error),
    #[error(transparent)]
    Broker(#[from] hookwell_broker::SettingsError),
    #[error(transparent)]
    Runtime(#[from] hookwell_runtime::Error),
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Certificate {
        path: std::path::PathBuf,
        cause: String,
    },
    #[error("turning `ingest.tls` on or off takes a restart")]
    TlsSwitched,
    #[error("with the new `broker` settings, {0}")]
    NewBroker(#[from] hookwell_broker::PublishError),
    #[error("the HTTP server failed: {0}")]
    Server(#[from] std::io::Error),
}
