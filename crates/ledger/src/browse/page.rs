//! Lists are read a page at a time, from newest to oldest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which page of a list to read.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The previous page's `next`.
    pub cursor: Option<i64>,
    pub limit: u16,
}

impl Window {
    /// The first page.
    pub const fn newest(limit: u16) -> Self {
        Self {
            cursor: None,
            limit,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next: Option<String>,
}
