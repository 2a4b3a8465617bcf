//! What an effect is performed on. Each kind is a module that implements [`Destination`], and [`open`] picks one.

mod destination;
mod error;
mod handler;
mod http;
mod job;
mod open;
mod outcome;
mod sql;
mod transaction;

pub use destination::Destination;
pub use error::Error;
pub use handler::{Call, Failure, Handler, Handlers};
pub use job::{Job, share};
pub use open::{open, pool};
pub use outcome::{Outcome, in_setting};
