//! Tells this ledger from any other.
