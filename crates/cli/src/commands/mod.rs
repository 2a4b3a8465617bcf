//! One module for each command.

pub mod backfill;
pub mod check;
pub mod dev;
pub mod drill;
pub mod erase;
pub mod events;
pub mod findings;
pub mod incidents;
pub mod init;
pub mod mark_done;
pub mod migrate;
pub mod pause;
pub mod reconcile;
pub mod rejections;
pub mod replay;
pub mod runs;
pub mod send;
pub mod show;
pub mod status;
pub mod tail;
pub mod take_over;
