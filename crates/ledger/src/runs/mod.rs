//! Runs and their transitions.

mod claim;
mod create;
pub(crate) mod finish;
mod held;
mod order;
mod replay;
mod sweep;
mod turn;

use hookwell_model::{EffectId, RunId};
use jiff::Timestamp;
use tokio_postgres::Row;

pub use claim::{Claim, Claimed, Turn};
pub use create::{NewRun, Routed};
pub use finish::{Attempt, Finished};
pub use replay::Replay;
pub use sweep::Expired;

/// A run that needs a message. If that is never sent, the sweep issues another.
#[derive(Clone, Copy, Debug)]
pub struct Woken {
    pub run: RunId,
    pub effect: EffectId,
    pub number: i32,
    /// By the database's clock.
    pub issued_at: Timestamp,
}

/// Reads the columns `id`, `effect`, `wake` and `issued_at`.
pub(crate) fn woken(row: &Row) -> Woken {
    Woken {
        run: row.get("id"),
        effect: row.get("effect"),
        number: row.get("wake"),
        issued_at: row.get("issued_at"),
    }
}
