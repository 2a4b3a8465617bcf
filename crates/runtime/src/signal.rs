use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// A token that the first SIGTERM or SIGINT cancels. Needs a tokio runtime.
pub fn shutdown_on_signal() -> Result<CancellationToken, Error> {
    let shutdown = CancellationToken::new();
    for (kind, name) in [
        (SignalKind::terminate(), "SIGTERM"),
        (SignalKind::interrupt(), "SIGINT"),
    ] {
        let mut signals = signal(kind).map_err(Error::Signal)?;
        let shutdown = shutdown.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                tracing::info!(signal = name, "shutting down");
                shutdown.cancel();
            }
        });
    }
    Ok(shutdown)
}
