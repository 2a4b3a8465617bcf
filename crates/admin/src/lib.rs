//! Hookwell's operator API, served by the processor.

mod auth;
mod effects;
mod error;
mod events;
mod paging;
mod reconciliations;
mod replays;
mod runs;
mod server;

use futures_util::future::BoxFuture;
use hookwell_ledger::Woken;
use hookwell_ledger::reconcile::Subject;
use jiff::Timestamp;

pub use auth::Tokens;
pub use server::{Backend, serve};

/// What the API needs from the processor that serves it.
pub trait Processor: Send + Sync + 'static {
    /// Sends these runs their messages. If that fails, the sweep finds them.
    fn wake(&self, runs: Vec<Woken>) -> BoxFuture<'_, ()>;

    /// Whether its config has this check, or `reconcile` on this source.
    fn reconciles(&self, subject: &Subject) -> bool;

    /// Creates the runs that stored events lack, and says how many.
    fn backfill<'a>(
        &'a self,
        effect: &'a str,
        since: Timestamp,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<u64, OperationError>>;

    /// Records keys or objects as processed, and says how many were new.
    fn mark_done<'a>(
        &'a self,
        effect: &'a str,
        keys: &'a [String],
        dry_run: bool,
    ) -> BoxFuture<'a, Result<u64, OperationError>>;
}

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error("there is no effect `{0}`")]
    UnknownEffect(String),
    #[error(transparent)]
    Ledger(#[from] hookwell_ledger::Error),
}
