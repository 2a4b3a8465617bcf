//! Hookwell's Postgres ledger: migrations, transitions and queries. All of Hookwell's SQL is here.
//!
//! Every change of a run's state is one named statement, guarded by the state and the attempt or wake number it expects.

pub mod browse;
mod connection;
mod effects;
mod erase;
mod error;
mod events;
mod gate;
mod group;
mod identity;
mod ids;
mod incidents;
mod inspect;
mod intake;
mod journal;
mod keys;
mod markers;
mod migrate;
mod param;
mod postgres;
pub mod prune;
mod quarantine;
pub mod reconcile;
mod reroute;
mod runs;
mod sessions;
mod target;
mod text;
mod version;

pub use connection::Ledger;
pub use effects::{EffectName, Registered};
pub use erase::*;
pub use error::Error;
pub use events::{Content, EventFacts, StoredEvent};
pub use gate::{Closed, Limits};
pub use group::{GroupError, Member};
pub use ids::{
    EffectId, EventId, FindingId, IncidentId, InvalidId, MessageId, PassId, ReplayId, RunId,
};
pub use incidents::{Alert, Resolution, Resolved, Route};
pub use intake::*;
pub use journal::AuditEntry;
pub use keys::{Hash, RunKey};
pub use markers::Markers;
pub use param::Param;
pub use postgres::{Address, Pool};
pub use reroute::Missed;
pub use runs::{
    Attempt, Claim, Claimed, Expired, Fault, Finished, NewRun, Outcome, Replay, Routed, RunState,
    Turn, Verdict, Woken,
};
pub use target::{Commit, Session, Target, Work};
pub use version::Version;
