//! The database that a SQL effect or a handler writes to, and how its writes happen exactly once.

mod group;
mod markers;
mod proof;
mod session;

pub use group::{GroupError, Member};
pub use markers::Markers;
pub use proof::{Commit, Work};
pub use session::{Session, Target};
