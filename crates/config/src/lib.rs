//! Hookwell's config file, secrets and expressions.
