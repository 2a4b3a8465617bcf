//! Hookwell's processor: turns each event into its business effects, once.
//!
//! Use this library to build a processor binary that has effects written in Rust. It takes the same config and flags as
//! `hookwell-processor`, and replaces it.
//!
//! ```no_run
#![doc = include_str!("../examples/credits.rs")]
//! ```

mod actions;
mod client;
mod context;
mod credential;
mod databases;
mod effect;
mod error;
mod fetch;
mod generation;
mod handler;
mod intake;
mod link;
mod meters;
mod operations;
mod outage;
mod ownership;
mod probe;
mod processor;
mod provider_api;
mod readiness;
mod reconcile;
mod rejections;
mod reroute;
mod retry;
mod route;
mod service;
mod spans;
mod tallies;
mod upkeep;
mod worker;

pub use handler::{Call, Failure, Handler};
pub use processor::Processor;
pub use {serde_json, tokio_postgres};

// For the `hookwell` command, and not stable.
#[doc(hidden)]
pub use {
    error::Error,
    ownership::take_over,
    probe::probe,
    service::{migrate, run},
};
