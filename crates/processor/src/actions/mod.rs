//! What an effect does when it is performed.

mod grouping;
mod handler;
mod http;
mod http_request;
mod params;
mod sql;
mod transaction;

use std::time::Duration;

use hookwell_config::{Config, Scope, SqlDatabase};
use hookwell_ledger::{Attempt, Claimed, Fault, Ledger, Outcome, Target};
use hookwell_providers::Provider;
use hookwell_runtime::{TraceParent, Traces};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::Error;
use crate::fetch::{Apis, Fetcher};
pub(crate) use handler::Handlers;
use handler::Rust;
use http::Http;
use sql::Sql;

pub(crate) struct Action {
    pub fetcher: Fetcher,
    kind: Kind,
}

enum Kind {
    Http(Box<Http>),
    Sql(Sql),
    Handler(Rust),
}

/// What one attempt works on.
pub(crate) struct Job<'a> {
    pub run: &'a Claimed,
    pub provider: Provider,
    pub scope: Scope,
    /// `scope` holds the current object, not the event's.
    pub fetched: bool,
    pub trace: TraceParent,
    pub traces: &'a Traces,
    pub masks: &'a hookwell_config::Masks,
    pub deadline: Instant,
}

/// For each effect that writes to a database, on one replica, unless it has a `concurrency`.
const CONNECTIONS: usize = 8;

fn limit(effect: &hookwell_config::Effect) -> Option<usize> {
    effect.concurrency.map(|limit| limit.min(1024) as usize)
}

/// The most attempts at a time on one replica.
pub(crate) fn slots(effect: &hookwell_config::Effect) -> usize {
    limit(effect).unwrap_or(match effect.action {
        hookwell_config::Action::Http(_) => 64,
        hookwell_config::Action::Sql(_) => grouping::MAX_WINDOW,
        hookwell_config::Action::Handler(_) => CONNECTIONS,
    })
}

impl Action {
    /// Reads the secrets that the effect needs. Connects to nothing yet.
    pub fn new(
        effect: &hookwell_config::Effect,
        config: &Config,
        ledger: &Ledger,
        handlers: &Handlers,
        apis: &Apis,
    ) -> Result<Self, Error> {
        // Each effect has its own pool, so that a slow statement starves neither the ledger nor another effect.
        let connections = limit(effect).unwrap_or(CONNECTIONS);
        let target = |database: &SqlDatabase| {
            let pool = crate::databases::pool(config, database, connections)?;
            Ok::<_, Error>(match database {
                SqlDatabase::Ledger => Target::beside(ledger, pool),
                SqlDatabase::Url(_) => Target::elsewhere(pool, config.retention.keys),
            })
        };
        let kind = match &effect.action {
            hookwell_config::Action::Http(http) => {
                Kind::Http(Box::new(Http::new(effect, http, config)?))
            }
            hookwell_config::Action::Sql(sql) => {
                Kind::Sql(Sql::new(sql, target(&sql.database)?, connections))
            }
            hookwell_config::Action::Handler(wanted) => {
                let missing = || {
                    Error::effect(
                        &effect.name,
                        format!(
                            "this binary has no handler `{}`; run a processor that registers it",
                            wanted.name
                        ),
                    )
                };
                let handler = handlers.get(&wanted.name).ok_or_else(missing)?.clone();
                Kind::Handler(Rust {
                    handler,
                    target: target(&wanted.database)?,
                })
            }
        };
        Ok(Self {
            fetcher: Fetcher::new(effect, apis)?,
            kind,
        })
    }

    /// How many attempts it can take at a time just now, if that is fewer than its slots.
    pub fn window(&self) -> Option<usize> {
        match &self.kind {
            Kind::Sql(sql) => Some(sql.grouping.window()),
            Kind::Http(_) | Kind::Handler(_) => None,
        }
    }

    /// The database that it writes to.
    pub fn target(&self) -> Option<&Target> {
        match &self.kind {
            Kind::Http(_) => None,
            Kind::Sql(sql) => Some(&sql.target),
            Kind::Handler(handler) => Some(&handler.target),
        }
    }

    /// Notes what the destination said in `attempt`.
    pub async fn perform(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Ended, Ended> {
        match &self.kind {
            Kind::Http(http) => http.perform(job, attempt).await,
            Kind::Sql(sql) => sql.perform(job, attempt).await,
            Kind::Handler(handler) => Box::pin(handler.perform(job, attempt)).await,
        }
    }
}

/// Waits for a share of what an effect's runs have in common, but leaves most of the attempt's time for its work.
pub(crate) async fn share(
    of: &Semaphore,
    permits: u32,
    deadline: Instant,
) -> Result<SemaphorePermit<'_>, Ended> {
    let patience = deadline.duration_since(Instant::now()) / 4;
    let share = tokio::time::timeout(patience, of.acquire_many(permits)).await;
    share
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| Ended::deferred("it waited too long behind other runs"))
}

/// How an attempt ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub outcome: Outcome,
    pub fault: Option<Fault>,
    pub retry_after: Option<Duration>,
    /// `retry_after` holds back the whole effect, not only this run.
    pub slows_effect: bool,
    /// The ledger needs no report: it has the result, or the run is another worker's by now.
    pub recorded: bool,
    /// It never started, for a reason that says nothing of this run.
    pub deferred: bool,
}

impl Ended {
    pub fn processed() -> Self {
        Self {
            outcome: Outcome::Processed,
            fault: None,
            retry_after: None,
            slows_effect: false,
            recorded: false,
            deferred: false,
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

    fn deferred(reason: impl std::fmt::Display) -> Self {
        Self {
            deferred: true,
            ..Self::error(Fault::new(
                "not started",
                format!("{reason}; this does not count as an attempt"),
            ))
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
