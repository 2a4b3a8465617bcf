//! Hookwell's Postgres ledger: migrations, transitions and queries.
