//! What an effect does when it is performed.

mod http;
mod http_request;
mod sql;
mod transaction;

use std::time::Duration;

use hookwell_config::{Config, Scope};
use hookwell_ledger::{Attempt, Claimed, Fault, Ledger, Outcome};
use hookwell_providers::Provider;
use hookwell_telemetry::TraceParent;
use tokio::time::Instant;

use crate::Error;
use http::Http;
use sql::Sql;

pub(crate) enum Action {
    Http(Box<Http>),
    Sql(Sql),
}

/// What one attempt works on.
pub(crate) struct Job<'a> {
    pub run: &'a Claimed,
    pub provider: Provider,
    pub scope: Scope,
    pub trace: TraceParent,
    pub deadline: Instant,
}

/// Attempts at a time on one replica. A transaction holds a connection, which is dearer than a socket.
pub(crate) fn slots(effect: &hookwell_config::Effect) -> usize {
    match effect.action {
        hookwell_config::Action::Http(_) => 64,
        hookwell_config::Action::Sql(_) => 8,
    }
}

impl Action {
    /// Reads the secrets that the effect needs. Connects to nothing yet.
    pub fn new(
        effect: &hookwell_config::Effect,
        config: &Config,
        ledger: &Ledger,
    ) -> Result<Self, Error> {
        Ok(match &effect.action {
            hookwell_config::Action::Http(http) => {
                Self::Http(Box::new(Http::new(effect, http, config)?))
            }
            hookwell_config::Action::Sql(sql) => {
                Self::Sql(Sql::new(sql, slots(effect), config, ledger)?)
            }
        })
    }

    /// Notes what the destination said in `attempt`.
    pub async fn perform(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Ended, Ended> {
        match self {
            Self::Http(http) => http.perform(job, attempt).await,
            Self::Sql(sql) => sql.perform(job, attempt).await,
        }
    }
}

/// How an attempt ended.
pub(crate) struct Ended {
    pub outcome: Outcome,
    pub fault: Option<Fault>,
    pub retry_after: Option<Duration>,
    /// The ledger needs no report: it has the result, or the run is another worker's by now.
    pub recorded: bool,
}

impl Ended {
    pub fn processed() -> Self {
        Self {
            outcome: Outcome::Processed,
            fault: None,
            retry_after: None,
            recorded: false,
        }
    }

    pub fn recorded() -> Self {
        Self {
            recorded: true,
            ..Self::processed()
        }
    }

    pub fn error(fault: Fault) -> Self {
        Self {
            outcome: Outcome::Error,
            fault: Some(fault),
            ..Self::processed()
        }
    }

    pub fn gave_up(fault: Fault) -> Self {
        Self {
            outcome: Outcome::GaveUp,
            ..Self::error(fault)
        }
    }

    pub fn unknown(fault: Fault) -> Self {
        Self {
            outcome: Outcome::Unknown,
            ..Self::error(fault)
        }
    }
}
