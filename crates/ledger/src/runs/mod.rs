//! Runs and their transitions.

mod claim;
mod create;
pub(crate) mod finish;
mod held;
mod order;
mod replay;
mod sweep;
mod turn;

use jiff::Timestamp;
use tokio_postgres::Row;

pub use claim::{Claim, Claimed, Turn};
pub use create::{NewRun, Routed};
pub use finish::{Attempt, Finished};
pub use replay::Replay;
pub use sweep::Expired;

use crate::{EffectId, RunId};

/// A run that needs a message. If that is never sent, the sweep issues another.
#[derive(Clone, Copy, Debug)]
pub struct Woken {
    pub run: RunId,
    pub effect: EffectId,
    pub number: i32,
    /// On the ledger's clock.
    pub issued_at: Timestamp,
}

/// Reads a row that starts `id, effect, wake, clock_timestamp()`.
pub(crate) fn woken(row: &Row) -> Woken {
    Woken {
        run: RunId(row.get(0)),
        effect: EffectId(row.get(1)),
        number: row.get(2),
        issued_at: row.get(3),
    }
}
