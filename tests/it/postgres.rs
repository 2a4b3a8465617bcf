//! Postgres as it is really run: behind poolers, with standbys, under locks and with few privileges.
