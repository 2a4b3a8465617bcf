//! Hookwell's processor: turns each event into its business effects, once.

mod actions;
mod client;
mod context;
mod dead;
mod effect;
mod error;
mod intake;
mod meters;
mod outage;
mod readiness;
mod retry;
mod route;
mod service;
mod upkeep;
mod worker;

pub use error::Error;
pub use service::{migrate, run};
