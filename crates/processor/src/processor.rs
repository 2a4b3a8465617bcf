//! A processor binary: the stock one, or a team's own with its handlers.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use hookwell_config::Config;

use crate::actions::Handlers;
use crate::{Error, Handler, service};

/// Turns the events that hookwell-ingest accepted into their business effects.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The config file [default: $HOOKWELL_CONFIG, else hookwell.toml]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
}

/// Everything that `hookwell-processor` does, plus the handlers given to it.
#[derive(Default)]
#[must_use]
pub struct Processor {
    handlers: Handlers,
}

impl Processor {
    /// A processor with no handlers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes `handler` perform the effects whose config says `handler = "name"`.
    pub fn handler(mut self, name: &str, handler: impl Handler) -> Self {
        self.handlers.insert(name.to_owned(), Arc::new(handler));
        self
    }

    /// Reads the command line and the config, sets up logging, and works until SIGTERM or SIGINT.
    ///
    /// Needs tokio's multi-thread runtime, which is what `#[tokio::main]` starts.
    pub async fn run(self) -> ExitCode {
        match self.serve(Arguments::parse()).await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            }
        }
    }

    async fn serve(self, arguments: Arguments) -> Result<(), Error> {
        let logs = hookwell_runtime::init_logs("hookwell-processor")?;
        let config = Config::load(Config::locate(arguments.config))?;
        let served = service::serve(
            config,
            &self.handlers,
            hookwell_runtime::shutdown_on_signal()?,
        )
        .await;
        logs.flush().await;
        served
    }
}
