//! Hookwell's Postgres ledger: migrations, transitions and queries. All of Hookwell's SQL is here.
//!
//! Every change of a run's state is one named statement, guarded by the state and the attempt or wake number it expects.

pub mod browse;
mod connection;
mod effects;
mod erase;
mod events;
mod gate;
mod identity;
mod incidents;
mod intake;
mod journal;
mod migrate;
mod migrations;
pub mod prune;
mod quarantine;
pub mod reconcile;
mod reroute;
mod runs;
mod sessions;
mod target;
mod text;

pub use connection::Ledger;
pub use effects::{EffectName, Registered};
pub use erase::*;
pub use events::StoredEvent;
pub use gate::{Closed, Limits};
pub use hookwell_postgres::Error;
pub use incidents::{Alert, Resolution, Resolved, Route};
pub use intake::*;
pub use journal::AuditEntry;
pub use reroute::Missed;
pub use runs::{Attempt, Claim, Claimed, Expired, Finished, NewRun, Replay, Routed, Turn, Woken};
pub use target::{Commit, GroupError, Markers, Member, Session, Target, Work};
