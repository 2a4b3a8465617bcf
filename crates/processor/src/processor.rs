//! A processor binary: the stock one, or a team's own with its handlers.

use std::process::ExitCode;

use hookwell_destinations::{Handler, Handlers};

use crate::service;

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
        self.handlers.add(name, handler);
        self
    }

    /// Reads the command line and the config, sets up logging, and works until SIGTERM or SIGINT.
    ///
    /// Needs tokio's multi-thread runtime, which is what `#[tokio::main]` starts.
    pub async fn run(self) -> ExitCode {
        let about = "Turns the events that hookwell-ingest accepted into their business effects";
        let serve = |config, tasks| service::serve(config, self.handlers, tasks);
        hookwell_runtime::main("hookwell-processor", about, serve).await
    }
}
