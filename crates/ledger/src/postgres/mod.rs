//! How Hookwell reaches a Postgres database, the ledger's or a user's: from its URL to an open transaction.

mod address;
mod backend;
mod certificate;
mod dialer;
mod link;
mod pool;
mod settings;
mod tls;

pub use address::Address;
pub(crate) use link::Rules;
pub use pool::Pool;
pub(crate) use pool::Pooled;
