//! Runs and their transitions.

mod claim;
mod create;
pub(crate) mod finish;
mod held;
mod order;
mod replay;
mod sweep;
mod turn;

use bytes::BytesMut;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

pub use claim::{Claim, Claimed, Turn};
pub use create::{NewRun, Routed};
pub use finish::{Attempt, Fault, Finished, Outcome, Verdict};
pub use replay::Replay;
pub use sweep::Expired;

use crate::{EffectId, RunId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Received,
    Waiting,
    Processing,
    RetryScheduled,
    Processed,
    Superseded,
    Failed,
    DeadLetter,
    Discarded,
}

impl RunState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Received => "received",
            Self::Waiting => "waiting",
            Self::Processing => "processing",
            Self::RetryScheduled => "retry_scheduled",
            Self::Processed => "processed",
            Self::Superseded => "superseded",
            Self::Failed => "failed",
            Self::DeadLetter => "dead_letter",
            Self::Discarded => "discarded",
        }
    }

    pub fn is_unfinished(self) -> bool {
        matches!(
            self,
            Self::Received | Self::Waiting | Self::Processing | Self::RetryScheduled
        )
    }
}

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

impl ToSql for RunState {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.as_str().as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(ty: &Type) -> bool {
        ty.name() == "run_state"
    }

    to_sql_checked!();
}
