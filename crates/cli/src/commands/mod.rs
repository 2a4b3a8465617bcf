//! One module for each command.

pub mod backfill;
pub mod check;
pub mod dev;
pub mod events;
pub mod findings;
pub mod init;
pub mod mark_done;
pub mod migrate;
pub mod pause;
pub mod reconcile;
pub mod replay;
pub mod runs;
pub mod send;
pub mod show;
