//! The one way in which a binary starts and ends.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use hookwell_config::Config;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{Error, Tasks, logs};

#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The config file [default: $HOOKWELL_CONFIG, else hookwell.toml]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
}

/// A service's whole `main`: reads the command line and the config, and launches `serve`.
pub async fn main<E: Display + From<Error> + From<hookwell_config::Error>>(
    name: &'static str,
    about: &'static str,
    serve: impl AsyncFnOnce(Config, Tasks) -> Result<(), E>,
) -> ExitCode {
    let matches = Arguments::command().name(name).about(about).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let path = Config::locate(arguments.config);
    match launch(name, async |tasks| serve(Config::load(path)?, tasks).await).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Sets up logging and signals, and runs `serve` until it returns or one of its tasks panics.
pub async fn launch<E: From<Error>>(
    name: &'static str,
    serve: impl AsyncFnOnce(Tasks) -> Result<(), E>,
) -> Result<(), E> {
    let logs = logs::init_logs(name)?;
    let tasks = Tasks::default();
    stop_on_signal(&tasks.stop)?;
    let served = tokio::select! {
        biased;
        () = tasks.crashed() => Err(Error::Crashed.into()),
        served = serve(tasks.clone()) => served,
    };
    logs.flush().await;
    served
}

/// Cancels `stop` at the first SIGTERM or SIGINT.
pub fn stop_on_signal(stop: &CancellationToken) -> Result<(), Error> {
    for (kind, name) in [
        (SignalKind::terminate(), "SIGTERM"),
        (SignalKind::interrupt(), "SIGINT"),
    ] {
        let mut signals = signal(kind).map_err(Error::Signal)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                tracing::info!(signal = name, "shutting down");
                stop.cancel();
            }
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_any_group_ends_the_launch() {
        let served = launch("test", async |tasks: Tasks| {
            tasks.group().group().spawn(async { panic!("on purpose") });
            std::future::pending::<Result<(), Error>>().await
        });
        let served = tokio::time::timeout(std::time::Duration::from_secs(60), served).await;
        assert!(matches!(served, Ok(Err(Error::Crashed))));
    }
}
