//! One module for each command.

pub mod check;
pub mod dev;
pub mod events;
pub mod init;
pub mod migrate;
pub mod replay;
pub mod runs;
pub mod send;
pub mod show;
