//! Hookwell's operator API, served by the processor.

mod auth;
mod error;
mod events;
mod paging;
mod replays;
mod runs;
mod server;

use futures_util::future::BoxFuture;
use hookwell_ledger::Woken;

pub use auth::Tokens;
pub use server::serve;

/// What the API needs from the processor that serves it.
pub trait Processor: Send + Sync + 'static {
    /// Sends these runs their messages. If that fails, the sweep finds them.
    fn wake(&self, runs: Vec<Woken>) -> BoxFuture<'_, ()>;
}
