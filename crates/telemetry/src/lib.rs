//! Hookwell's logs, metrics and health endpoints.
