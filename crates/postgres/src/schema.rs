//! Puts the configured schema's name into statements, since `search_path` does not survive PgBouncer.

use std::sync::Arc;

/// The schema that `hookwell.` stands for in a statement.
#[derive(Clone)]
pub struct Schema {
    quoted: Option<Arc<str>>,
    /// The number of the newest migration.
    pub(crate) version: usize,
}

impl Schema {
    /// Leaves statements as they are written. For a user's own database or SQL.
    pub const VERBATIM: Self = Self {
        quoted: None,
        version: 0,
    };

    pub fn new(name: &str, version: usize) -> Self {
        let quoted = Some(format!("\"{}\"", name.replace('"', "\"\"")).into());
        Self { quoted, version }
    }

    pub fn quoted(&self) -> &str {
        self.quoted.as_deref().unwrap_or("hookwell")
    }

    pub(crate) fn apply(&self, sql: &str) -> String {
        sql.replace("hookwell.", &format!("{}.", self.quoted()))
    }
}
