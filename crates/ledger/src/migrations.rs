//! The list of migrations, oldest first.

/// A released migration never changes, and each must leave the previous release able to run.
pub(crate) const MIGRATIONS: &[(i32, &str)] = &[
    (1, include_str!("../migrations/0001_ledger.sql")),
    (2, include_str!("../migrations/0002_events.sql")),
    (3, include_str!("../migrations/0003_effects.sql")),
    (4, include_str!("../migrations/0004_identity.sql")),
];
