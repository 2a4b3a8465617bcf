use std::io;
use std::net::SocketAddr;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "HOOKWELL_LOG is {0:?}; expected a level such as \"debug\", or a list such as \"info,hookwell_ingest=debug\""
    )]
    LogFilter(String),
    #[error("HOOKWELL_LOG_FORMAT is {0:?}; expected \"json\" or \"text\"")]
    LogFormat(String),
    #[error("cannot listen on {address} ({listener}): {cause}")]
    Listen {
        listener: &'static str,
        address: SocketAddr,
        cause: io::Error,
    },
    #[error("cannot start the ops server: {0}")]
    Ops(io::Error),
    #[error("cannot set up metrics: {0}")]
    Metrics(#[from] opentelemetry_sdk::error::OTelSdkError),
    #[error("cannot listen for signals: {0}")]
    Signal(io::Error),
    #[error("a task ended unexpectedly, with the panic above")]
    Crashed,
}
