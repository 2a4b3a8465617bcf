//! Turns TOML into the config's types, so that every error has a line and a key, and none quotes a value.

pub(crate) mod current;
mod deserializer;
mod node;
pub(crate) mod units;
pub(crate) mod values;

pub(crate) use deserializer::deserialize;
pub(crate) use node::{Node, line_at};
