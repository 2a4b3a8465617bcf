//! Verifies, identifies and signs webhooks for Hookwell.
